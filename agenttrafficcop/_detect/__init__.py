"""Detectors: pure functions from a window of fingerprints and a policy to a finding."""

from collections.abc import Callable

from .._fingerprint import Fingerprint
from .._policy import Policy
from .._verdicts import Action, Verdict
from .custom import ask
from .exact import exact
from .explain import explain
from .findings import Finding, Window
from .novelty import Adds, echo
from .polling import polling
from .stall import stall

__all__ = ["Window", "detect", "is_progress", "judge"]

_gravity = tuple(Action).index


def detect(window: Window, policy: Policy) -> Finding | None:
    """The gravest thing that the newest step shows. Among equals, the more exact detector speaks."""
    plain = exact(window, policy)
    if policy.mode == "strict":
        return plain
    gravest = plain
    for found in (polling(window, policy), stall(window, policy)):
        # A loop that is nothing more than an exact pattern keeps that pattern's fixed thresholds.
        if found is None or (plain and found.steps[0] is plain.steps[0]):
            continue
        if gravest is None or _gravity(found.action) > _gravity(gravest.action):
            gravest = found
    return gravest


def judge(
    window: Window, policy: Policy, session: str, fault: Callable[[str, Exception], None]
) -> tuple[Verdict | None, Window]:
    """The gravest verdict of our detectors and the user's, with the steps that it is about."""
    finding = detect(window, policy)
    verdict, steps = (explain(finding, session), finding.steps) if finding else (None, ())
    if policy.detectors and policy.mode != "strict" and not window[-1].exempt:
        records = tuple(map(Fingerprint.record, window))
        for detector in policy.detectors:
            try:
                own = ask(detector, records, session)
            except Exception as error:
                fault("running a custom detector", error)
                continue
            if own and (verdict is None or _gravity(own.action) > _gravity(verdict.action)):
                verdict, steps = own, window[-len(own.evidence) :]
    return verdict, steps


def is_progress(window: Window, policy: Policy) -> bool:
    return echo(window, len(window) - 1, policy).adds is Adds.PROGRESS
