"""The one place where the library's own failures are swallowed, so that they never reach the agent."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import Stopped

log = logging.getLogger("agenttrafficcop")


class Faults:
    """Logs and counts the faults of one guard."""

    def __init__(self) -> None:
        self.count = 0
        self._reported: set[tuple[str, type]] = set()

    def note(self, doing: str, error: Exception) -> None:
        """Record a fault. Only the first of each kind is logged as an error, since it may recur on every step."""
        self.count += 1
        kind = (doing, type(error))
        level = logging.DEBUG if kind in self._reported else logging.ERROR
        self._reported.add(kind)
        log.log(level, "Fault while %s; the agent goes on.", doing, exc_info=error, extra={"fault": True})

    @contextmanager
    def shield(self, doing: str) -> Iterator[None]:
        """Swallow a fault in the block. A stop, a cancellation and a keyboard interrupt pass through."""
        try:
            yield
        except Stopped:
            raise
        except Exception as error:
            self.note(doing, error)
