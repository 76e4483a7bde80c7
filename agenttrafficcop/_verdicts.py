"""What a guard says about a step."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any


class Action(StrEnum):
    """What the caller should do."""

    CONTINUE = "continue"
    WARN = "warn"
    HINT = "hint"
    STOP = "stop"


class Severity(StrEnum):
    """How bad the finding is."""

    NONE = "none"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


@dataclass(frozen=True, slots=True, kw_only=True)
class StepRecord:
    """The little that is kept of a step."""

    kind: str
    """`handoff`, `message` or `tool_call`."""
    digest: str
    """SHA-256 of the whole step, in hex. Equal steps have equal digests in every process."""
    agent: str | None = None
    tool: str | None = None
    excerpt: str = ""
    """The start of the step's text with secrets masked, or nothing under `Policy(excerpts=False)`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """The judgement on one step."""

    action: Action = Action.CONTINUE
    pattern: str | None = None
    severity: Severity = Severity.NONE
    confidence: float = 0.0
    reason: str = ""
    """Who repeated what, how often. It names agents and tools, and never quotes them."""
    evidence: tuple[StepRecord, ...] = ()
    """The steps behind the finding, oldest first."""
    hint: str | None = None
    """Text for the model."""
    recovery: str | None = None
    """The suggested way out."""
    saved_usd: float | None = None
    """An estimate of what the stop saved, or None when no price is known."""
    session: str = ""

    def to_dict(self) -> dict[str, Any]:
        """The verdict as plain JSON types."""
        fields = asdict(self)
        return fields | {"action": str(self.action), "severity": str(self.severity), "evidence": [*fields["evidence"]]}
