import pytest

from support.agentchat_kit import Setup


@pytest.fixture(params=["condition", "model", "both"])
def setup(request, guard):
    return Setup(request.param, guard)
