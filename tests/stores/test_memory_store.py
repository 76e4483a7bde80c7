import pytest

from agenttrafficcop import Guard
from agenttrafficcop._stores.memory import CAPACITY
from support.steps import loop


@pytest.fixture
def kind():
    return "memory"


def test_idle_sessions_are_evicted_but_not_busy_or_stopped_ones(guard):
    loop(guard, "stopped")
    guard.check("a", session="idle")
    for n in range(CAPACITY):
        guard.check("a", session=f"run-{n}")
        if n % 1000 == 0:
            guard.check(n, session="busy")
    assert guard.status("idle").steps == 0
    assert guard.status("busy").steps == 10
    assert guard.status("stopped").verdict.pattern == "repeat"


def test_expired_sessions_are_released(wait):
    guard = Guard(session_ttl=1)
    guard.check("a", session="old")
    wait(2)
    guard.check("a", session="new")
    assert list(guard._engine.store._running) == ["new"]


def test_the_window_is_bounded(guard):
    for n in range(100):
        guard.check(n)
    assert [step.excerpt for step in guard.status().recent] == [str(n) for n in range(60, 100)]
