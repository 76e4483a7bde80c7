"""What a guard reports about its sessions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ._verdicts import StepRecord, Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """A session as it stands. An unknown or expired session is an empty one."""

    session: str
    labels: Mapping[str, str] = field(default_factory=dict)
    steps: int = 0
    model_calls: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    """The spend on priced model calls, or None while there was none."""
    recent: tuple[StepRecord, ...] = ()
    """The window that was last added to, oldest first."""
    verdict: Verdict | None = None
    """The stop, or None."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """The record of one stop."""

    id: str
    session: str
    time: datetime
    verdict: Verdict
    labels: Mapping[str, str] = field(default_factory=dict)
    shadow: bool = False
    """True when shadow mode let the run go on."""
    cost_usd: float | None = None
    """The session's spend up to the stop, or None when unknown."""

    def to_dict(self) -> dict[str, Any]:
        """The incident as plain JSON types."""
        return {
            "id": self.id,
            "session": self.session,
            "time": self.time.isoformat(),
            "labels": dict(self.labels),
            "shadow": self.shadow,
            "cost_usd": self.cost_usd,
            "verdict": self.verdict.to_dict(),
        }
