"""Puts a finding into words."""

from .._fingerprint import Fingerprint
from .._hints import mark
from .._verdicts import Action, Severity, Verdict
from .findings import Finding

_SEVERITY = {Action.WARN: Severity.LOW, Action.HINT: Severity.MEDIUM, Action.STOP: Severity.HIGH}


def explain(finding: Finding, session: str) -> Verdict:
    reason = _reason(finding)
    evidence = tuple(step.record() for step in finding.steps)
    hint = None
    if finding.action is Action.HINT:
        last = f" The last attempt was: {evidence[-1].excerpt}" if evidence[-1].excerpt else ""
        hint = mark(f"{reason}{last} Doing it again will end this run. Try something different, or finish.")
    return Verdict(
        action=finding.action,
        pattern=finding.pattern,
        severity=_SEVERITY[finding.action],
        confidence=finding.confidence,
        reason=reason,
        evidence=evidence,
        hint=hint,
        session=session,
    )


def _reason(finding: Finding) -> str:
    steps = finding.steps
    last = steps[-1]
    times = sum(step.digest == last.digest for step in steps)
    repeated = f"{last.agent or 'The agent'} {_did(last)} {times} times"
    if finding.pattern == "repeat":
        return f"{repeated} in a row."
    return f"{repeated}, in a cycle: {' → '.join(map(_label, steps))}."


def _did(step: Fingerprint) -> str:
    if step.kind == "tool_call":
        return f"called {step.tool} with the same arguments and result"
    return "sent the same message" if step.kind == "message" else "handed off the same payload"


def _label(step: Fingerprint) -> str:
    return ":".join(filter(None, (step.agent, step.tool))) or step.kind
