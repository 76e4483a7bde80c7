import importlib
from contextlib import ExitStack

import anthropic
import openai
import pytest

from agenttrafficcop import Stopped
from agenttrafficcop._server import Gateway, create_app
from support.provider import Provider, calls
from support.sdk_agents import Chat, Messages, Responses, client_for
from support.servers import running


@pytest.fixture
def provider():
    """Its model searches for ever, until the test gives it another script."""
    with Provider(lambda request: calls(("search", {"query": "owls"}))) as provider:
        yield provider


@pytest.fixture(params=[Chat, Responses, Messages])
def api(request):
    return request.param


@pytest.fixture(params=["sync", "async", "gateway"])
def way(request):
    return request.param


@pytest.fixture
def stop(way):
    """What a stop raises."""
    return (openai.UnprocessableEntityError, anthropic.UnprocessableEntityError) if way == "gateway" else Stopped


@pytest.fixture
def connect(api, way, provider):
    """Gives a real client whose requests the guard checks."""
    with ExitStack() as stack:

        def connect(guard, session=None, **options):
            if way == "gateway":
                origin = stack.enter_context(
                    running(create_app(guard, gateway=Gateway(guard, provider.origin, **options)))
                )
                return client_for(api, origin, default_headers={"X-Session-Id": session} if session else {})
            client = client_for(api, provider.origin, is_async=way == "async")
            adapter = importlib.import_module(f"agenttrafficcop.integrations.{api.sdk}")
            guarded = adapter.guarded_client(client, guard=guard, session=session, **options)
            assert type(guarded) is type(client)
            return guarded

        yield connect
