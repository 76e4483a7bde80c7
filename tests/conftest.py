import logging
import os
import time

import pytest
from hypothesis import HealthCheck, settings

from agenttrafficcop import Guard
from support.environment import QUIET

os.environ.update(QUIET)  # before any framework is imported
settings.register_profile(
    "seeded", derandomize=True, max_examples=200, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AGENTTRAFFICCOP_")]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def faults(request):
    """The internal faults that were swallowed. Any of them fails a test that is not marked `faults`."""
    swallowed = []

    class Collector(logging.Handler):
        def emit(self, record):
            if getattr(record, "fault", False):
                swallowed.append(record.exc_info[1])

    logger, collector = logging.getLogger("agenttrafficcop"), Collector()
    logger.addHandler(collector)
    yield swallowed
    logger.removeHandler(collector)
    if swallowed and not request.node.get_closest_marker("faults"):
        raise swallowed[0]


@pytest.fixture
def verdicts():
    """Every verdict of the `guard` fixture."""
    return []


@pytest.fixture
def guard(verdicts):
    with Guard(on_verdict=verdicts.append) as guard:
        yield guard


@pytest.fixture
def wait(monkeypatch):
    """Stops the wall clock, and gives a function that moves it on."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def wait(seconds):
        now[0] += seconds

    return wait
