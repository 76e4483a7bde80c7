"""Where a step belongs."""

import os
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ._errors import ConfigError
from ._limits import Limits


class Scope(NamedTuple):
    session: str
    branch: str = ""
    labels: Mapping[str, str] | None = None
    limits: Limits | None = None
    """In place of the guard's own."""
    steps_left: int | None = None
    """The steps until the framework's own cap, where an adapter knows it."""
    asks_later: bool = False
    """Whether the adapter calls the `ask_human` handler itself, at a point where the framework can pause."""


@lru_cache(1024)
def scope_of(session: str) -> Scope:
    """The main branch of a session that a caller names, as they may on every step."""
    return Scope(session_id(session))


def fresh_id(prefix: str = "run") -> str:
    return f"{prefix}-{os.urandom(8).hex()}"


def storable(value: object) -> str:
    """The value as text that any store or service takes: a lone surrogate is spelled out."""
    text = str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def session_id(value: object) -> str:
    """A caller's session id as text. Numbers and UUIDs are common ids, so they are taken too."""
    if value is None or callable(value) or not (text := storable(value)):
        raise ConfigError(f"session must be a non-empty string, not {value!r}")
    return text
