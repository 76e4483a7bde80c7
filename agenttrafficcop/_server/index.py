"""The summaries of a store's incidents, held in memory so that a page can count and filter all of them."""

import time
from collections.abc import Mapping
from threading import Lock
from typing import NamedTuple, Self

from .._reports import Incident
from .._stores import Store
from .._stores.contract import Summary

_BATCH = 5000


class Filter(NamedTuple):
    """An empty field lets everything through."""

    session: str = ""
    pattern: str = ""
    agent: str = ""
    label: str = ""
    """As `name=value`."""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        return cls(*(query.get(name, "") for name in cls._fields))

    def admits(self, each: Summary) -> bool:
        if self.label:
            name, _, value = self.label.partition("=")
            if each.labels.get(name) != value:
                return False
        return (
            self.session in ("", each.session)
            and self.pattern in ("", each.pattern)
            and (not self.agent or self.agent in each.agents)
        )


class Index:
    """Each look reads only what was filed since the last one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[int, Summary] = {}
        self._lock = Lock()

    def find(self, wanted: Filter | None = None) -> dict[int, Summary]:
        """The incidents by their numbers, newest first."""
        with self._lock:
            self._refresh()
            known = reversed(self._known.items())
            return {n: each for n, each in known if wanted.admits(each)} if wanted and any(wanted) else dict(known)

    def load(self, summaries: list[Summary]) -> list[Incident]:
        return [incident for each in summaries if (incident := self._store.incident(each.id))]

    def _refresh(self) -> None:
        last = next(reversed(self._known), 0)
        if last and self._store.summaries(last - 1, 1) != [(last, self._known[last])]:
            self._known, last = {}, 0  # the store was emptied or replaced, and counts anew
        while batch := self._store.summaries(last, _BATCH):
            self._known.update(batch)
            last = batch[-1][0]
        now = time.time()
        for number in [number for number, each in self._known.items() if each.expires <= now]:
            del self._known[number]
