import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from agenttrafficcop import Guard, Message, Stopped, Usage, __version__
from support.command import command, json_lines
from support.environment import run
from support.steps import loop
from support.webhooks import MockDiscord, MockSlack, MockWebhook, Reply

URL = "sqlite:///cop.db"


@pytest.fixture
def guard():
    with Guard(store=URL) as guard:
        guard.observe(Usage(cost_usd=0.25), session="stuck")
        loop(guard, "stuck")
        guard.observe(Message("Hello."), session="fine\x1b[2J[bold]")
        yield guard


def test_version():
    assert run(Path(sys.executable).with_name("agenttrafficcop"), "--version") == f"agenttrafficcop {__version__}\n"


def test_sessions(guard):
    listed = json_lines(command("sessions", "--store", URL, "--json"))
    assert listed == [guard.status(name).to_dict() for name in ("fine\x1b[2J[bold]", "stuck")]
    heading, fine, stuck = map(str.split, command("sessions", "--store", URL).stdout.splitlines())
    assert (heading[0], fine[:4]) == ("Session", ["fine\ufffd[2J[bold]", "running", "1", "-"])
    assert stuck[:5] == ["stuck", "stopped:", "repeat", "3", "$0.2500"]


def test_incidents(guard):
    assert json_lines(command("incidents", "--store", URL, "--json")) == [guard.incidents()[0].to_dict()]
    assert guard.incidents()[0].verdict.reason in command("incidents", "--store", URL).stdout
    assert command("incidents", "--store", URL, "--session", "other").stdout == "There are no incidents.\n"


def test_stop_and_resume_reach_the_agent(guard, monkeypatch):
    monkeypatch.setenv("AGENTTRAFFICCOP_STORE", URL)
    assert command("resume", "stuck").stdout == "Resumed stuck.\n"
    assert guard.check("again", session="stuck").action == "continue"
    assert command("stop", "stuck", "--reason", "Enough.").stdout == "Stopped stuck.\n"
    with pytest.raises(Stopped, match="Enough"):
        guard.check("new", session="stuck")
    assert "Is the id right?" in command("stop", "stuk").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("resume", "nobody", "--store", URL), "no live session 'nobody'"),
        (("sessions", "--store", "sqlite:///typo.db"), "there is no store at sqlite:///typo.db"),
        (("sessions",), "agenttrafficcop/cop.db"),
        (("stop", "a", "--store", "memory://"), "private to one process"),
        (("stop", "a", "--store", "sqlite:///junk.db"), "cannot be used"),
        (("incidents", "--store", "sqlite:///junk.db"), "cannot be used"),
        (("incidents", "--store", "postgres://a:secret@db"), "store must be"),
        (("sessions", "--config", "missing.toml"), "missing.toml cannot be read"),
        (("serve", "--host", "0.0.0.0"), "token"),
        (("test-alert",), "no channel is set"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(guard, arguments, cause):
    Path("junk.db").write_text("This is no database." * 99)
    result = command(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
    assert "secret" not in result.stderr


def test_a_test_alert_reaches_each_channel(monkeypatch):
    with MockSlack() as slack, MockDiscord() as discord:
        monkeypatch.setenv("AGENTTRAFFICCOP_SLACK_WEBHOOK", slack.url)
        monkeypatch.setenv("AGENTTRAFFICCOP_DISCORD_WEBHOOK", discord.url)
        result = command("test-alert")
    assert (result.exit_code, result.stdout) == (0, "Slack: delivered\nDiscord: delivered\n")
    assert all("This is a test." in str(service.messages) for service in (slack, discord))


def test_a_test_alert_that_fails_says_why_and_hides_the_url():
    with MockWebhook(Reply(404)) as hook:
        result = command("test-alert", "--webhook", hook.url)
    assert (result.exit_code, "404" in result.output, hook.secret in result.output) == (1, True, False)


def test_serve_uses_the_settings_file_and_a_store_in_the_data_folder(tmp_path):
    Path("agenttrafficcop.toml").write_text("[limits]\nsteps = 2")
    arguments = [sys.executable, "-m", "agenttrafficcop", "serve", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            words = (server.stdout.readline() + server.stdout.readline()).split()
            address = next(word for word in words if word.startswith("http://127.0.0.1:")).rstrip("/")
            replies = [httpx.post(f"{address}/v1/check", json={"session": "s", "payload": n}) for n in range(2)]
        finally:
            server.terminate()
    assert f"sqlite:///{tmp_path}/data/agenttrafficcop/cop.db" in words
    assert [reply.status_code for reply in replies] == [200, 422]
    assert [each["verdict"]["pattern"] for each in json_lines(command("incidents", "--json"))] == ["limit"]
