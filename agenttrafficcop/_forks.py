"""Renews locks and threads in a forked child, where the parent's may be held or gone."""

import os
from typing import Protocol
from weakref import WeakSet


class Renewable(Protocol):
    def after_fork(self) -> None: ...


_living: WeakSet[Renewable] = WeakSet()


def renew_after_fork(owner: Renewable) -> None:
    """Have `owner.after_fork()` called in each forked child, for as long as the owner lives."""
    _living.add(owner)


def _renew() -> None:
    for owner in list(_living):
        owner.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
