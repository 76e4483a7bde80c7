"""Choosing channels, and the errors for bad settings."""

import traceback

import pytest

from agenttrafficcop import ConfigError, Discord, Guard, Slack, Webhook
from support.steps import loop
from support.webhooks import MockDiscord, MockSlack, MockWebhook

SECRET = "s3cret"


def refusal(build):
    with pytest.raises(ConfigError) as caught:
        build()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (None, "must be a str"),
        ("", "must start with"),
        (f"localhost/{SECRET}", "must start with"),
        (f"https:///{SECRET}", "host and port"),
        (f"https://localhost:{SECRET}/", "host and port"),
        (f"https://[{SECRET}/", "host and port"),
        (f"https://localhost/a\n{SECRET}", "control character"),
        (f"http://hooks.slack.com/{SECRET}", "unencrypted"),
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(kind, url, cause):
    message = refusal(lambda: kind(url))
    assert message.startswith(f"{kind.__name__} url")
    assert cause in message


@pytest.mark.parametrize(
    "headers", [SECRET, {f"Key: {SECRET}": ""}, {"Key": f"a\n{SECRET}"}, {"Key": None}, {"Content-Length": "1"}]
)
def test_bad_headers_are_refused(headers):
    assert refusal(lambda: Webhook("http://localhost/", headers=headers)).startswith("headers")


def test_excerpts_must_be_a_bool(kind):
    assert refusal(lambda: kind("http://localhost/", excerpts="no")).startswith("excerpts")


@pytest.mark.parametrize("alerts", [SECRET, [SECRET], Slack(f"http://localhost/{SECRET}"), [Slack], 3])
def test_alerts_must_be_a_list_of_notifiers(alerts):
    assert refusal(lambda: Guard(alerts=alerts)).startswith("alerts")


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("AGENTTRAFFICCOP_DISCORD_WEBHOOK", SECRET)
    assert refusal(Guard).startswith("AGENTTRAFFICCOP_DISCORD_WEBHOOK")


def test_the_repr_holds_no_url(kind):
    assert repr(kind(f"http://localhost/{SECRET}")) == f"<{kind.__name__} excerpts=True>"


def test_the_environment_names_the_default_channels(monkeypatch):
    with MockSlack() as slack, MockDiscord() as discord:
        monkeypatch.setenv("AGENTTRAFFICCOP_SLACK_WEBHOOK", f"{slack.url}\n")
        monkeypatch.setenv("AGENTTRAFFICCOP_DISCORD_WEBHOOK", discord.url)
        for alerts in None, [], [Discord(discord.url)]:
            with Guard(alerts=alerts) as guard:
                loop(guard)
    assert (len(slack.messages), len(discord.messages)) == (1, 2)


@pytest.mark.parametrize(("exempt", "counts"), [("", (1, 0)), ("localhost,127.0.0.1", (0, 1))])
def test_the_environment_names_the_proxy(monkeypatch, exempt, counts):
    with MockWebhook() as proxy, MockWebhook() as service:
        monkeypatch.setenv("http_proxy", proxy.origin)
        monkeypatch.setenv("no_proxy", exempt)
        with Guard(alerts=[Webhook(service.url)]) as guard:
            loop(guard)
    assert (len(proxy.messages), len(service.messages)) == counts


def test_a_bad_proxy_is_logged_and_the_next_alert_tries_again(monkeypatch, caplog):
    with MockWebhook() as service, Guard(alerts=[Webhook(service.url)]) as guard:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", f"gopher://{SECRET}@127.0.0.1")
        loop(guard, "first")
        assert guard.flush(30)
        monkeypatch.setenv("no_proxy", "*")
        loop(guard, "second")
    assert "proxy" in caplog.text
    assert SECRET not in caplog.text
    assert [message["omitted"] for message in service.messages] == [1]
