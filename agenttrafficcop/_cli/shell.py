"""What the commands share: their settings, their store, their errors and their way of printing."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from .._errors import ConfigError, TrafficCopError
from .._fingerprint.excerpts import printable
from .._guard import Guard
from .._settings import read_settings

DEFAULT_SETTINGS = Path("agenttrafficcop.toml")
BAD_INPUT = 2

config_option = click.option(
    "--config",
    metavar="FILE",
    envvar="AGENTTRAFFICCOP_CONFIG",
    help=f"The settings file. [default: AGENTTRAFFICCOP_CONFIG, else {DEFAULT_SETTINGS} if it is here]",
)
store_option = click.option(
    "--store",
    metavar="URL",
    help="[default: the settings file's, else AGENTTRAFFICCOP_STORE, else a SQLite file in your data folder]",
)
program_option = click.option(
    "--user-is-program", is_flag=True, help="User messages after the first come from a program, as in a ReAct loop."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each.")


class Commands(click.Group):
    """Shows an error that the user can mend as one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (TrafficCopError, ImportError) as error:
            say(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)


def settings(config: str | None) -> dict[str, Any]:
    path = config or (DEFAULT_SETTINGS if DEFAULT_SETTINGS.is_file() else None)
    return read_settings(path) if path else {}


def open_guard(config: str | None, store: str | None, *, operator: bool = False) -> Guard:
    """The guard that the options describe. An `operator` acts on a store that others fill, and on nothing else."""
    options = settings(config)
    url = store or options.get("store") or os.environ.get("AGENTTRAFFICCOP_STORE") or f"sqlite:///{data_file()}"
    if operator:
        if url == "memory://":
            raise ConfigError("memory:// is private to one process. Name a SQLite or Redis store")
        if isinstance(url, str) and url.startswith("sqlite:///") and not Path(url[10:]).expanduser().exists():
            raise ConfigError(f"there is no store at {url}. Name the one that your agents use with --store")
        options["fail_closed"] = True
    options["store"] = url
    return Guard(**options)


def data_file() -> Path:
    if folder := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_DATA_HOME"):
        base = Path(folder)
    else:
        base = Path.home() / ("Library/Application Support" if sys.platform == "darwin" else ".local/share")
    return base / "agenttrafficcop/cop.db"


def say(text: str, *, indent: int = 0, err: bool = False, **style: Any) -> None:
    """Print one line. It may hold text from a log or an agent, so no control character gets through."""
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    line = " " * indent + printable(text).encode(encoding, "replace").decode(encoding)
    click.echo(click.style(line, **style) if style else line, file=sys.stderr if err else sys.stdout)


def say_json(value: object) -> None:
    click.echo(json.dumps(value).replace("\x7f", "\\u007f"), file=sys.stdout)


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)  # in a pipe, a row stays one line
