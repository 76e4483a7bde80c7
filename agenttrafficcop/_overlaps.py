"""Tells parallel calls from those that follow one another."""

from contextlib import suppress
from contextvars import ContextVar
from typing import Self

_enclosing: ContextVar[tuple["Overlap", ...]] = ContextVar("agenttrafficcop calls", default=())
_running: dict["Overlap", None] = {}


class Overlap:
    """Wraps one call. A call that it makes itself is part of it, and no overlap."""

    def __init__(self, session: str, *, is_tool: bool) -> None:
        self._session, self.is_tool = session, is_tool
        self.happened = False
        """Whether another call of the session ran at some time during this one."""

    def __enter__(self) -> Self:
        enclosing = _enclosing.get()
        _running[self] = None
        for other in list(_running):
            if other._session == self._session and other is not self and other not in enclosing:
                self.happened = other.happened = True
        self._token = _enclosing.set((*enclosing, self))
        return self

    def __exit__(self, *exc_info: object) -> None:
        del _running[self]
        with suppress(ValueError):  # an abandoned coroutine is closed in another context
            _enclosing.reset(self._token)


def inside_a_tool() -> bool:
    return any(call.is_tool for call in _enclosing.get())
