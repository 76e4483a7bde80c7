from contextlib import ExitStack

import pytest

from support.provider import Provider


@pytest.fixture
def serve():
    """Starts a provider with a script."""
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(Provider(script))


@pytest.fixture(autouse=True)
def own_storage(monkeypatch, tmp_path):
    monkeypatch.setenv("CREWAI_STORAGE_DIR", str(tmp_path))


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore::DeprecationWarning:crewai")
    config.addinivalue_line("filterwarnings", "ignore:.*cannot be saved in a checkpoint")
