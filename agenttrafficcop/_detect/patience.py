"""Reasons to give a run longer than usual."""

from .._policy import Policy, rule_for
from .findings import Window

REPEATS = 3
_RAPID_SECONDS = 1.0


def repeats_to_stop(window: Window, policy: Policy) -> int:
    """How many of the newest step in a row stop the run. Every other threshold scales with it."""
    step = window[-1]
    repeats = rule_for(policy, step.agent, step.tool).repeats or REPEATS
    if policy.adaptive and len(window) > 1:
        recent = window[-REPEATS:]
        if step.time - recent[0].time < _RAPID_SECONDS * (len(recent) - 1):
            return min(2 * repeats - 1, policy.window)
    return repeats


def is_excused(steps: Window) -> bool:
    """Whether the steps hold a reason to come round again: a job that still runs, or an exempt step."""
    return any(step.exempt or (step.reading and step.reading.waiting) for step in steps)
