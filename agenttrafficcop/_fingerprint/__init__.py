"""Turns a step into the small record that is stored and compared."""

from .canonical import Unreadable, canonical
from .prints import Fingerprint, fingerprint, unknown

__all__ = ["Fingerprint", "Unreadable", "canonical", "fingerprint", "unknown"]
