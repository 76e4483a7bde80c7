"""The end of patience with a job that keeps saying it is still running."""

from .._policy import Policy, rule_for
from .._verdicts import Action
from .findings import Finding, Window
from .novelty import Adds, echo


def polling(window: Window, policy: Policy) -> Finding | None:
    step = window[-1]
    if step.times == 1 or step.exempt:
        return None
    allowed = rule_for(policy, step.agent, step.tool).max_polls or policy.max_polls
    if step.times < allowed:
        return None
    polls = [at for at, each in enumerate(window) if each.matches(step)]
    # Asking now and then, between real work, is no loop. Only idle rounds count: one earns a hint, and two a stop.
    if step.times > allowed and _idle(window, polls[-3:], policy):
        action = Action.STOP
    elif _idle(window, polls[-2:], policy):
        action = Action.HINT
    else:
        return None
    return Finding(action, "stall", tuple(window[at] for at in polls[-3:]), min(step.times / (allowed + 1), 1.0))


def _idle(window: Window, polls: list[int], policy: Policy) -> bool:
    between = (at for at in range(polls[0] + 1, polls[-1]) if window[at].kind != "message")
    return not any(echo(window, at, policy).adds is Adds.PROGRESS for at in between)
