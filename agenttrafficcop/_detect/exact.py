"""The exact window: A,A,A and A,B,A on the digests of whole steps."""

from .._policy import Policy
from .._verdicts import Action
from .findings import Finding, Window

# What each length of a pattern calls for. Recorded chats show A,B,A in 4% of successful runs and A,B,A,B,A in 0.04%,
# so messages and tool calls have to confirm a cycle before it stops them.
_AT_ONCE = {3: Action.STOP}
_CONFIRMED_REPEAT = {2: Action.HINT, 3: Action.STOP}
_CONFIRMED_CYCLE = {3: Action.WARN, 4: Action.HINT, 5: Action.STOP}


def exact(window: Window, policy: Policy) -> Finding | None:
    if window[-1].empty:
        return None
    steps = tuple(step for step in window if not step.empty)[-5:]
    for period, pattern, confirmed in ((1, "repeat", _CONFIRMED_REPEAT), (2, "cycle", _CONFIRMED_CYCLE)):
        tail = _periodic_tail(steps, period)
        if len(tail) > period:
            at_once = policy.mode == "strict" or all(step.kind == "handoff" for step in tail)
            ladder = _AT_ONCE if at_once else confirmed
            length = min(len(tail), max(ladder))
            if length not in ladder:
                return None
            return Finding(ladder[length], pattern, tail, (length - period) / (max(ladder) - period))
    return None


def _periodic_tail(steps: Window, period: int) -> Window:
    """The longest ending in which each step equals the one `period` before it."""
    start = len(steps) - period
    while start > 0 and steps[start - 1].digest == steps[start - 1 + period].digest:
        start -= 1
    return steps[max(start, 0) :]
