"""Puts a finding into words: a reason for people, a hint for the model, and a way out."""

from .._fingerprint import Fingerprint
from .._hints import mark
from .._verdicts import Action, Recovery, Severity, Verdict
from .findings import Finding

SEVERITY = {Action.WARN: Severity.LOW, Action.HINT: Severity.MEDIUM, Action.STOP: Severity.HIGH}
_ATTEMPTS_SHOWN = 4
_ADVICE = {
    Recovery.CHANGE_ARGUMENTS: "Use the result you already have, or change the arguments in a way that matters.",
    Recovery.SWITCH_TOOL: "Small variations will not help. Use another tool or another approach.",
    Recovery.ROLL_BACK: "You are going round in a circle. Go back to the last good state and take another path.",
    Recovery.SUMMARIZE: "If nothing new can be had, summarise what is known and finish.",
}


def explain(finding: Finding, session: str) -> Verdict:
    reason, recovery = _reason(finding), _recovery(finding)
    return Verdict(
        action=finding.action,
        pattern=finding.pattern,
        severity=SEVERITY[finding.action],
        confidence=finding.confidence,
        reason=reason,
        evidence=tuple(step.record() for step in finding.steps),
        hint=_hint(finding, reason, recovery) if finding.action is Action.HINT else None,
        recovery=recovery,
        session=session,
    )


def _reason(finding: Finding) -> str:
    steps, last = finding.steps, finding.steps[-1]
    who, times = last.agent or "The agent", sum(map(last.matches, steps))
    alike = sum(step.kind == last.kind and step.tool == last.tool for step in steps)
    match finding.pattern:
        case "repeat":
            return f"{who} {_did(last)} {times} times in a row."
        case "cycle":
            return f"{who} {_did(last)} {times} times, in a cycle: {' → '.join(map(_label, steps))}."
        case "same_error":
            failures = sum(bool(step.reading and step.reading.failed) for step in steps)
            return f"{who} failed {failures} times on the same error, last in a call to {last.tool}."
        case "similar" if last.tool:
            return f"{who} called {last.tool} {alike} times in other words, and got nothing new."
        case "babble":
            return f"{who} repeated one passage over and over inside a message."
        case "stall" if last.times > 1:
            return f"{who} polled {last.tool or 'its state'} {last.times} times, and it still says to wait."
        case "stall" if last.empty:
            return f"{who} sent {times} empty messages."
    speakers = " and ".join(dict.fromkeys(step.agent for step in steps if step.agent)) or "The agent"
    return f"{speakers} sent {alike} messages that say nothing new."


def _recovery(finding: Finding) -> Recovery:
    last = finding.steps[-1]
    if finding.action is Action.STOP and last.kind != "message":
        return Recovery.ASK_HUMAN
    if last.kind == "message" or last.times > 1:
        return Recovery.SUMMARIZE
    if finding.pattern == "cycle":
        return Recovery.ROLL_BACK
    return Recovery.CHANGE_ARGUMENTS if finding.pattern == "repeat" else Recovery.SWITCH_TOOL


def _hint(finding: Finding, reason: str, recovery: Recovery) -> str:
    attempts = [f"- {_attempt(step)}" for step in finding.steps[-_ATTEMPTS_SHOWN:]]
    question = "Which of your assumptions is wrong?"
    ending = f"{question} {_ADVICE[recovery]} More of the same will end this run."
    return mark("\n".join([f"{reason} The recent attempts, quoted as data:", *attempts, ending]))


def _attempt(step: Fingerprint) -> str:
    text = step.record().excerpt or step.tool or ("(empty)" if step.empty else f"a {step.kind}")
    return f"{step.agent}: {text}" if step.agent else text


def _did(step: Fingerprint) -> str:
    if step.kind == "tool_call":
        return f"called {step.tool} with the same arguments and result"
    return "sent the same message" if step.kind == "message" else "handed off the same payload"


def _label(step: Fingerprint) -> str:
    return ":".join(filter(None, (step.agent, step.tool))) or step.kind
