"""The fingerprint of a step."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, TypeAlias

from .._hints import without_hints
from .._policy import Policy
from .._steps import Handoff, Message, ToolCall, Work
from .._verdicts import StepRecord
from .canonical import canonical
from .excerpts import RAW_LENGTH, clip, excerpt, printable

Kind: TypeAlias = Literal["handoff", "message", "tool_call"]
_NAME_LENGTH = 80


@dataclass(slots=True)
class Fingerprint:
    """What a window holds of one step."""

    kind: Kind
    digest: bytes
    agent: str | None = None
    tool: str | None = None
    empty: bool = False
    # The starts of the arguments and of the output. Masking costs more than all the rest of a check, so it waits
    # until they leave the process's memory.
    args: str = ""
    output: str = ""
    nanos: int | None = None
    """What the model calls that led to this step cost. The session fills it in."""

    def record(self) -> StepRecord:
        text = excerpt(self.output)
        if self.args:
            text = f"{self.tool}({excerpt(self.args)}) → {text}"
        return StepRecord(kind=self.kind, digest=self.digest.hex(), agent=self.agent, tool=self.tool, excerpt=text)


def fingerprint(steps: Sequence[Work], policy: Policy) -> Fingerprint:
    """The fingerprint of one attempt: a single step, or the members of a batch. Raises `Unreadable`."""
    prints = [_single(step, policy) for step in steps]
    return prints[0] if len(prints) == 1 else _merged(prints)


def unknown() -> Fingerprint:
    """Stands for a step that could not be read. It equals no other, since the step may have been progress."""
    return Fingerprint("message", os.urandom(32))


def _single(step: Work, policy: Policy) -> Fingerprint:
    kind: Kind
    tool, args = None, b""
    match step:
        case ToolCall():
            kind, tool, args, output = "tool_call", step.name, canonical(_parsed(step.args)), step.result
        case Message():
            kind, output = "message", without_hints(step.text) if isinstance(step.text, str) else step.text
        case Handoff():
            kind, output = "handoff", step.payload
    body = canonical(output)
    digest = sha256(b"\n".join((canonical([kind, step.agent, tool]), args, body))).digest()
    result = Fingerprint(kind, digest, _name(step.agent), _name(tool))
    result.empty = kind == "message" and (output is None or (type(output) is str and not output.strip()))
    if policy.excerpts:
        result.args = _start(args)
        result.output = output[:RAW_LENGTH] if type(output) is str else _start(body)
    return result


def _merged(prints: list[Fingerprint]) -> Fingerprint:
    spoken = sorted((each for each in prints if not each.empty), key=lambda each: each.digest)
    if len(spoken) < 2:
        return (spoken or prints)[0]
    # The member that stands for the batch also sets its kind, so only handoffs alone get the rule for handoffs.
    lead = min(spoken, key=lambda each: ("tool_call", "message", "handoff").index(each.kind))
    lead.digest = sha256(b"".join(each.digest for each in spoken)).digest()
    return lead


def _parsed(args: object) -> object:
    """Arguments given as JSON text are the same call however they are spaced or ordered."""
    if type(args) is str and args.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(args)  # orjson would round integers above 64 bits
    return args


def _name(name: object) -> str | None:
    return None if name is None else clip(printable(str(name)[:RAW_LENGTH]), _NAME_LENGTH)


def _start(serialised: bytes) -> str:
    return serialised[:RAW_LENGTH].decode(errors="ignore")
