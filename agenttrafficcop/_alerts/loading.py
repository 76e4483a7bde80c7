"""Loads the HTTP client at the first alert, so that importing the library stays quick."""

import os
from threading import RLock
from typing import TYPE_CHECKING

from .notifier import Notifier

if TYPE_CHECKING:
    from .courier import Courier

# A fork waits for the loading to end. A child made halfway through would inherit import locks that nobody will
# release, and would hang at its own `import httpx`.
_loading = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


def open_courier(notifier: Notifier) -> "Courier":
    with _loading:
        from .courier import Courier

        return Courier(notifier)
