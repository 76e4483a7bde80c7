import time

import pytest

from agenttrafficcop import Guard


@pytest.fixture
def guard():
    with Guard() as guard:
        yield guard


@pytest.fixture
def wait(monkeypatch):
    """Stops the wall clock, and gives a function that moves it on."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def wait(seconds):
        now[0] += seconds

    return wait
