import httpx
import pytest
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.responses import Response

from agenttrafficcop import Message, Stopped
from agenttrafficcop.integrations.starlette import stopped_handler
from support.servers import running


@pytest.mark.parametrize("kind", [FastAPI, Starlette])
def test_a_stop_is_a_422_that_tells_nothing_of_the_agent(kind, guard):
    def ask(request):
        guard.check(Message("private words", agent="private name"), session="private id")
        return Response()

    app = kind()
    app.add_exception_handler(Stopped, stopped_handler)
    app.router.add_route("/ask", ask)
    with running(app) as address:
        replies = [httpx.get(f"{address}/ask", trust_env=False) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 422]
    assert (replies[2].json()["pattern"], "private" in replies[2].text) == ("repeat", False)
