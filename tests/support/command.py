"""Runs the `agenttrafficcop` command in this process."""

import json

from click.testing import CliRunner

from agenttrafficcop._cli import main


def command(*arguments, stdin=None):
    runner = CliRunner()
    runner.mix_stderr = False  # for click 8.1
    return runner.invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def scan(log, *options):
    """The runs that `scan` finds in a log, which is bytes or a JSON value. It must find nothing wrong."""
    result = command("scan", "-", "--json", *options, stdin=log if isinstance(log, bytes) else json.dumps(log))
    runs = json_lines(result)
    assert (result.stderr, result.exit_code) == ("", int(any(run["pattern"] for run in runs)))
    return runs
