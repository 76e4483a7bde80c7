import socket

import pytest

from agenttrafficcop._server.access import MAX_BODY
from support.command import command

STEP = {"session": "s", "payload": 1}
PATHS = ["/", "/sessions", "/metrics", "/openapi.json", "/api/incidents", "/api/sessions/s", "/static/style.css"]


@pytest.mark.parametrize(
    ("credentials", "status"),
    [
        ({}, 401),
        ({"headers": {"Authorization": "Bearer wrong"}}, 401),
        ({"headers": {"Authorization": b"Basic \xff"}}, 401),
        ({"auth": ("s3cret", "")}, 401),
        ({"headers": {"Authorization": "Bearer s3cret"}}, 200),
        ({"headers": {"X-AgentTrafficCop-Token": "s3cret"}}, 200),
        ({"auth": ("anyone", "s3cret")}, 200),
    ],
)
def test_a_token_guards_all_but_the_health_check(serve, guard, credentials, status):
    client = serve(guard, token="s3cret")
    assert {client.get(path, **credentials).status_code for path in PATHS} == {status}
    assert client.post("/v1/check", json=STEP, **credentials).status_code == status
    assert client.get("/healthz").status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Host": "elsewhere.example"}, 400),
        ({"Host": "localhost.elsewhere.example"}, 400),
        ({"Host": "[broken"}, 400),
        ({"Host": "localhost:8422", "Origin": "http://localhost:8422"}, 200),
        ({"Host": "[::1]:8422"}, 200),
        ({"Host": "COP.example", "Origin": "https://cop.example"}, 200),
        ({"Origin": "https://cop.example", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_other_origins_and_unknown_hosts_are_refused(serve, guard, headers, status):
    client = serve(guard, allowed_hosts=["cop.example"])
    assert client.post("/v1/check", json=STEP, headers=headers).status_code == status
    assert client.get("/", headers=headers).status_code == status
    assert guard.status("s").steps == (status == 200)


def test_a_link_from_an_alert_opens(client):
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(MAX_BODY, 200), (MAX_BODY + 1, 413)])
def test_the_body_is_capped(client, chunked, size, status):
    body = b'{"session": "s", "payload": 1}'.ljust(size)
    assert client.post("/v1/check", content=iter([body]) if chunked else body).status_code == status


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = command("serve", "--store", "memory://", "--port", taken.getsockname()[1])
    assert (result.exit_code, "cannot be listened on" in result.stderr) == (2, True)
