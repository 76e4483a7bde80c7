"""Compares what a run has used with its limits."""

from collections.abc import Iterator
from typing import NamedTuple

from .._limits import Limits
from .._verdicts import Action, Recovery, Severity, Verdict
from .tally import Tally, to_dollars, to_nanos

_WARN_AT = 0.8


class Gauge(NamedTuple):
    """One limit, and how much of it is used. Cost is in nano-dollars."""

    name: str
    used: float
    cap: float

    @property
    def share(self) -> float:
        return self.used / self.cap

    def __str__(self) -> str:
        if self.name == "cost_usd":
            return f"${to_dollars(int(self.used)):g} of ${to_dollars(int(self.cap)):g}"
        return f"{round(self.used, 2):,} of {self.cap:,}"


def gauges(limits: Limits, used: Tally) -> Iterator[Gauge]:
    if limits.cost_usd is not None:
        yield Gauge("cost_usd", used.nanos, max(to_nanos(limits.cost_usd), 1))
    for name in ("tokens", "steps", "model_calls", "seconds"):
        if (cap := getattr(limits, name)) is not None:
            yield Gauge(name, getattr(used, name), cap)


def judge_limits(limits: Limits, used: Tally, session: str) -> Verdict | None:
    """A warning or a stop for the limit that is closest to its cap."""
    fullest = max(gauges(limits, used), key=lambda gauge: gauge.share, default=None)
    if fullest is None or fullest.share < _WARN_AT:
        return None
    reached = fullest.share >= 1
    return Verdict(
        action=Action.STOP if reached else Action.WARN,
        pattern="limit",
        severity=Severity.CRITICAL if reached else Severity.LOW,
        confidence=min(fullest.share, 1.0),
        reason=f"The run {'reached' if reached else 'is near'} its {fullest.name} limit: {fullest} this {limits.per}.",
        recovery=Recovery.CHEAPER_MODEL if fullest.name == "cost_usd" and not reached else Recovery.SUMMARIZE,
        session=session,
    )
