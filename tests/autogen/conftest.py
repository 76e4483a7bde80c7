import pytest

from agenttrafficcop import Guard
from support.agentchat_kit import Setup


@pytest.fixture
def verdicts():
    return []


@pytest.fixture
def guard(verdicts):
    return Guard(on_verdict=verdicts.append)


@pytest.fixture(params=["condition", "model", "both"])
def setup(request, guard):
    return Setup(request.param, guard)
