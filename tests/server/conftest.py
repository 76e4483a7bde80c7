from contextlib import ExitStack

import httpx
import pytest

from agenttrafficcop import Guard
from agenttrafficcop._server import create_app
from support.servers import running


@pytest.fixture
def serve():
    """Starts a server for a guard, and gives a client of it."""
    with ExitStack() as stack:

        def serve(guard, **options):
            address = stack.enter_context(running(create_app(guard, **options)))
            return stack.enter_context(httpx.Client(base_url=address, timeout=60, trust_env=False))

        yield serve


@pytest.fixture
def guard(tmp_path):
    return Guard(store=f"sqlite:///{tmp_path}/cop.db")


@pytest.fixture
def client(serve, guard):
    return serve(guard)
