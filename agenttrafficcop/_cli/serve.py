"""`agenttrafficcop serve`."""

import click

from .shell import config_option, open_guard, store_option


@click.command()
@store_option
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8422, show_default=True, metavar="N")
@click.option(
    "--token", envvar="AGENTTRAFFICCOP_TOKEN", help="What callers must show. [default: AGENTTRAFFICCOP_TOKEN]"
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A further name that the server answers to.")
@config_option
def serve(
    store: str | None, host: str, port: int, token: str | None, allow_host: tuple[str, ...], config: str | None
) -> None:
    """Run the dashboard and the HTTP service."""
    from .. import _server

    _server.serve(open_guard(config, store), host=host, port=port, token=token, allowed_hosts=allow_host)
