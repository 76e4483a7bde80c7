"""The default store: bounded, and private to one guard."""

from collections import OrderedDict, deque
from itertools import islice
from threading import RLock

from .._forks import renew_after_fork
from .._reports import Incident
from .events import Event, Halt
from .session import Outcome, Session

CAPACITY = 10_000


class MemoryStore:
    """Keeps up to `capacity` each of running sessions, stopped sessions and incidents, and drops the idlest first."""

    blocking = False

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._capacity = capacity
        # Kept apart, so that no amount of healthy traffic can push out a latch.
        self._running: OrderedDict[str, Session] = OrderedDict()
        self._stopped: OrderedDict[str, Session] = OrderedDict()
        self._incidents: deque[Incident] = deque(maxlen=capacity)
        self._lock = RLock()
        renew_after_fork(self)

    def after_fork(self) -> None:
        self._lock = RLock()

    def apply(self, name: str, event: Event) -> Outcome:
        with self._lock:
            session = self._running.pop(name, None) or self._stopped.pop(name, None)
            if session is None or session.expires <= event.time:
                session = Session.starting_at(event)
                self._drop_expired(event.time)
            outcome = session.apply(event)
            shelf = self._stopped if session.stop else self._running
            shelf[name] = session
            if len(shelf) > self._capacity:
                shelf.popitem(last=False)
            if outcome.accepted and isinstance(event.body, Halt):
                self._incidents.append(event.body.incident)
            return outcome

    def read(self, name: str, now: float) -> Session | None:
        with self._lock:
            session = self._running.get(name) or self._stopped.get(name)
            return session if session and session.expires > now else None

    def forget(self, name: str) -> None:
        with self._lock:
            self._running.pop(name, None)
            self._stopped.pop(name, None)

    def incidents(self, session: str | None, limit: int) -> list[Incident]:
        with self._lock:
            return list(islice((each for each in reversed(self._incidents) if session in (None, each.session)), limit))

    def close(self) -> None:
        """There is nothing to release, and the incidents stay readable."""

    def _drop_expired(self, now: float) -> None:
        for shelf in (self._running, self._stopped):
            while shelf and next(iter(shelf.values())).expires <= now:
                shelf.popitem(last=False)
