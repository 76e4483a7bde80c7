"""Stops that CrewAI lets through. It swallows any other error from a hook, and retries the task after most."""

from crewai.hooks.dispatch import HookAborted

from agenttrafficcop import Action, LimitExceeded, LoopDetected, Stopped, Verdict
from agenttrafficcop._errors import error_class


class CrewStopped(Stopped, HookAborted):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.reason, self.source = verdict.reason, "agenttrafficcop"


class CrewLoopDetected(CrewStopped, LoopDetected):
    pass


class CrewLimitExceeded(CrewStopped, LimitExceeded):
    pass


_ABORTS = {Stopped: CrewStopped, LoopDetected: CrewLoopDetected, LimitExceeded: CrewLimitExceeded}


def abort_on_stop(verdict: Verdict) -> None:
    if verdict.action is Action.STOP:
        raise _ABORTS[error_class(verdict)](verdict)
