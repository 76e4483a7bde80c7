"""What every store does. The contract is private, and one test suite holds all stores to it."""

from typing import Protocol

from .._reports import Incident
from .events import Event
from .session import Outcome, Session


class Store(Protocol):
    blocking: bool
    """Whether a call may wait for I/O, and so must stay off an event loop."""

    def apply(self, name: str, event: Event) -> Outcome:
        """Apply the event atomically, starting the session if need be. An accepted halt files its incident."""

    def read(self, name: str, now: float) -> Session | None:
        """The session, unless it is unknown or has expired."""

    def forget(self, name: str) -> None:
        """Drop the session and keep its incidents."""

    def incidents(self, session: str | None, limit: int) -> list[Incident]:
        """Newest first."""

    def close(self) -> None: ...
