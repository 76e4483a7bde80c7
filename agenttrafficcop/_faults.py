"""The one place where the library's own failures are swallowed, so that they never reach the agent."""

from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from ._errors import Stopped

if TYPE_CHECKING:
    from logging import Logger


def log() -> "Logger":
    """The library's logger. A healthy run logs nothing, and need not wait for `logging` to load."""
    import logging

    return logging.getLogger("agenttrafficcop")


class Faults:
    """Logs and counts the faults of one guard."""

    def __init__(self) -> None:
        self.count = 0
        self._reported: set[tuple[str, type]] = set()

    def note(self, doing: str, error: Exception) -> None:
        """Record a fault. Only the first of each kind is logged as an error, since it may recur on every step."""
        self.count += 1
        kind = (doing, type(error))
        with suppress(Exception):  # out of files or of stack, the log fails too
            write = log().debug if kind in self._reported else log().error
            self._reported.add(kind)
            write("Fault while %s; the agent goes on.", doing, exc_info=error, extra={"fault": True})

    def shield(self, doing: str) -> AbstractContextManager[None]:
        """Swallow a fault in the block. A stop, a cancellation and a keyboard interrupt pass through."""
        return _Shield(self, doing)


class _Shield(AbstractContextManager[None]):
    def __init__(self, faults: Faults, doing: str) -> None:
        self._faults, self._doing = faults, doing

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception) or isinstance(error, Stopped):
            return False
        self._faults.note(self._doing, error)
        return True
