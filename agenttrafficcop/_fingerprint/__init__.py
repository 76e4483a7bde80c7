"""Turns a step into the small record that is stored and compared."""

from .canonical import Unreadable, canonical
from .prints import Fingerprint, digest_of, fingerprint, unknown
from .reading import Reading

__all__ = ["Fingerprint", "Reading", "Unreadable", "canonical", "digest_of", "fingerprint", "unknown"]
