"""Stores hold sessions and incidents. They know no detection rule."""

from .._errors import ConfigError
from .contract import Store
from .memory import MemoryStore

__all__ = ["Store", "open_store"]


def open_store(url: str) -> Store:
    if url != "memory://":
        raise ConfigError("store must be 'memory://'")
    return MemoryStore()
