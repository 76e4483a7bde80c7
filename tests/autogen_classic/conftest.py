from contextlib import ExitStack

import pytest

from agenttrafficcop.integrations.autogen_classic import guard_agents
from support.classic_agents import by_hook, stacked
from support.provider import Provider


@pytest.fixture
def serve():
    """Starts a provider with a script, or with the one answer that it always gives."""
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(Provider(script if callable(script) else lambda request: script))


@pytest.fixture(params=[guard_agents, by_hook, stacked])
def attach(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def chat(request):
    """Runs a chat with `initiate_chat` or with `a_initiate_chat`."""

    async def start(sender, recipient, message="Find the report.", **options):
        if request.param == "sync":
            return sender.initiate_chat(recipient, message=message, silent=True, **options)
        return await sender.a_initiate_chat(recipient, message=message, silent=True, **options)

    return start
