"""Detectors: pure functions from a window of fingerprints and a policy to a finding."""

from .._policy import Policy
from .exact import exact
from .explain import explain
from .findings import Finding, Window

__all__ = ["Finding", "Window", "detect", "explain"]


def detect(window: Window, policy: Policy) -> Finding | None:
    """What the newest step of the window shows, if anything."""
    return exact(window, policy)
