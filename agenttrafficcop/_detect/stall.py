"""The inexact detector: evidence builds up over steps that add nothing, and progress drains it."""

from .._policy import Policy, rule_for
from .._verdicts import Action
from .findings import Finding, Window
from .novelty import Adds, Echo, echo
from .patience import REPEATS, repeats_to_stop
from .similarity import rewording_test

HINT_AT, STOP_AT = 1.5, 4.0

# The evidence that each kind of step gives. The manual has the reason for each, and the benchmark checks them.
WEIGHTS = {
    "weak": 0.5,  # a first retry, another call with the same outcome, an empty reply, a program's fixed prompt
    "reworded_call": 0.8,
    "third_time": 1.0,
    "old_words": 1.25,
    "fruitless_search": 4 / 3,
    "routine": 0.25,  # a repeat with progress since last time, such as a check after an edit
    "carried": 1.0,  # the most that outlives a step of progress, and the most that routine adds between two
}
_NO_EVIDENCE = (Adds.PROGRESS, Adds.NOTHING_YET)
_BABBLE = STOP_AT / 2
_MAX_EVIDENCE = 13  # shows a whole cycle of twelve


def stall(window: Window, policy: Policy) -> Finding | None:
    last = len(window) - 1
    newest = echo(window, last, policy)
    if newest.adds in _NO_EVIDENCE:
        return None
    stretch = _stretch(window, last - 1, policy) | {last: newest}
    progress = min(stretch) - 1
    if _is_routine(newest, progress):
        return None
    before = _stretch(window, progress - 1, policy)
    level = min(sum(_gains(window, before).values()), WEIGHTS["carried"])
    scale, hinted, action = _scale(window, policy), False, None
    for at, gain in _gains(window, stretch).items():
        level += gain
        if gain and not _is_routine(stretch[at], progress):
            share = round(level * scale, 6)
            action = Action.STOP if hinted and share >= STOP_AT else Action.HINT if share >= HINT_AT else None
            hinted = action is not None
    if action is None:
        return None
    first = min(at if found.of is None else max(found.of, progress) for at, found in stretch.items() if _repeats(found))
    steps = window[first:][-_MAX_EVIDENCE:]
    return Finding(action, _pattern(window, stretch, policy), steps, min(level * scale / STOP_AT, 1.0))


def _stretch(window: Window, end: int, policy: Policy) -> dict[int, Echo]:
    """The steps up to `end` that came after the last progress, by position."""
    found = []
    for at in range(end, -1, -1):
        if (each := echo(window, at, policy)).adds is Adds.PROGRESS:
            break
        found.append((at, each))
    return dict(reversed(found))


def _repeats(found: Echo) -> bool:
    return found.adds is not Adds.NOTHING_YET


def _is_routine(found: Echo, progress: int) -> bool:
    return found.of is not None and found.of < progress


def _gains(window: Window, stretch: dict[int, Echo]) -> dict[int, float]:
    progress = min(stretch, default=0) - 1
    gains, routine_left = {}, WEIGHTS["carried"]
    for at, found in stretch.items():
        if _is_routine(found, progress):
            gains[at] = min(WEIGHTS["routine"], routine_left)
            routine_left -= gains[at]
        else:
            gains[at] = _weight(window, at, found)
    return gains


def _weight(window: Window, at: int, found: Echo) -> float:
    step = window[at]
    match found.adds:
        case Adds.SAME_STEP if step.kind != "message" and sum(map(step.matches, window[:at])) > 1:
            return WEIGHTS["third_time"]
        case Adds.SAME_STEP | Adds.SAME_RESULT | Adds.EMPTY:
            return WEIGHTS["weak"]
        case Adds.REWORDED_CALL:
            return WEIGHTS["reworded_call"]
        case Adds.FRUITLESS_SEARCH:
            return WEIGHTS["fruitless_search"]
        case Adds.OLD_WORDS:
            return WEIGHTS["old_words"] * found.share
        case Adds.BABBLE:
            return _BABBLE
    return 0.0


def _scale(window: Window, policy: Policy) -> float:
    step = window[-1]
    sensitivity = rule_for(policy, step.agent, step.tool).sensitivity or policy.sensitivity
    return float(sensitivity) * min((REPEATS - 1) / (repeats_to_stop(window, policy) - 1), 1)


def _pattern(window: Window, stretch: dict[int, Echo], policy: Policy) -> str:
    step, newest = window[-1], stretch[len(window) - 1]
    if newest.adds is Adds.BABBLE:
        return "babble"
    if step.empty or newest.of is None:
        return "stall"
    same_error = [found for found in stretch.values() if found.adds in (Adds.SAME_RESULT, Adds.REWORDED_CALL)]
    if step.reading and step.reading.failed and same_error:
        return "same_error"
    if step.matches(window[newest.of]):
        return "repeat" if all(each.empty for each in window[newest.of + 1 : -1]) else "cycle"
    readings = (each.reading for each in window[:-1] if each.reading and not each.empty)
    return "similar" if step.kind == "tool_call" or any(map(rewording_test(step, policy), readings)) else "stall"
