"""The exact window: A,A,A and A,B,A on the digests of whole steps."""

from .._policy import Policy
from .._verdicts import Action
from .findings import Finding, Window
from .patience import is_excused, repeats_to_stop


def exact(window: Window, policy: Policy) -> Finding | None:
    newest = window[-1]
    if newest.empty:
        return None
    if len(window) > 2:  # nearly every step is new, and two comparisons show it
        second, third = window[-2], window[-3]
        if second.digest != newest.digest != third.digest and not (second.empty or third.empty):
            return None
    steps = tuple([step for step in window if not step.empty])
    for period, pattern in ((1, "repeat"), (2, "cycle")):
        if len(steps) > period and steps[-1].digest == steps[-1 - period].digest:
            tail = _periodic_tail(steps, period)
            return None if is_excused(tail) else _grade(tail, period, pattern, repeats_to_stop(window, policy), policy)
    return None


def _grade(tail: Window, period: int, pattern: str, repeats: int, policy: Policy) -> Finding | None:
    # Recorded chats show A,B,A in 4% of successful runs and A,B,A,B,A in 0.04%. So in messages and tool calls a
    # cycle has to be confirmed, and there is time for a hint.
    at_once = policy.mode == "strict" or all(step.kind == "handoff" for step in tail)
    rounds = max(repeats - 2, 1) if at_once and period == 2 else repeats - 1
    needed = min(period * rounds + 1, policy.window)
    if len(tail) >= needed:
        action = Action.STOP
    elif at_once:
        return None
    else:
        action = Action.HINT if len(tail) == needed - 1 else Action.WARN
    return Finding(action, pattern, tail[-needed:], min((len(tail) - period) / (needed - period), 1.0))


def _periodic_tail(steps: Window, period: int) -> Window:
    """The longest ending in which each step equals the one `period` before it."""
    start = len(steps) - period
    while start > 0 and steps[start - 1].digest == steps[start - 1 + period].digest:
        start -= 1
    return steps[start:]
