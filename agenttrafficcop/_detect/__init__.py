"""Detectors: pure functions from a window of fingerprints and a policy to a finding."""

from .._policy import Policy
from .._verdicts import Action
from .custom import ask
from .exact import exact
from .explain import explain
from .findings import Finding, Window
from .polling import polling
from .stall import stall

__all__ = ["Finding", "Window", "ask", "detect", "explain", "gravity"]

gravity = tuple(Action).index


def detect(window: Window, policy: Policy) -> Finding | None:
    """The gravest thing that the newest step shows. Among equals, the more exact detector speaks."""
    plain = exact(window, policy)
    if policy.mode == "strict":
        return plain
    findings = [found for detector in (polling, stall) if (found := detector(window, policy))]
    if plain:  # a loop that is nothing more than an exact pattern keeps that pattern's fixed thresholds
        findings = [plain, *(found for found in findings if found.steps[0] is not plain.steps[0])]
    return max(findings, key=lambda found: gravity(found.action), default=None)
