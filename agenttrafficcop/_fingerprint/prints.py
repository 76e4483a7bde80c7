"""The fingerprint of a step."""

import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, TypeAlias

from .._hints import without_hints
from .._policy import Policy, rule_for
from .._steps import Message, ToolCall, Work
from .._structs import struct
from .._verdicts import StepRecord
from .canonical import MAX_CHARACTERS, Unreadable, as_text, canonical
from .excerpts import RAW_LENGTH, masked, name_of
from .reading import Part, Reading, read

Kind: TypeAlias = Literal["handoff", "message", "tool_call"]
_HEADER_BYTES = 220
"""What Python takes to hold two sketches and two excerpts, apart from their content."""


@struct
class Fingerprint:
    """What a window holds of one step."""

    kind: Kind
    digest: bytes
    agent: str | None = None
    tool: str | None = None
    empty: bool = False
    exempt: bool = False
    # The starts of the arguments and of the output. Masking costs more than all the rest of a check, so it waits
    # until they leave the process's memory. In a string, one emoji would make each character take four bytes.
    args: bytes = b""
    output: bytes = b""
    reading: Reading | None = None
    """None in strict mode, and for a step that could not be read."""
    size: int = 0
    """For a step with a reading, the bytes that fading would free. It is set before masking, so all stores agree."""

    # The session fills these in.
    time: float = 0.0
    nanos: int | None = None
    """What the model calls that led to this step cost."""
    times: int = 1
    """How often a waiting step has come, noise aside. Polls outlast any window."""

    masked: bool = False

    def __copy__(self) -> "Fingerprint":
        """The step as it was read, for another window."""
        facts = self.kind, self.digest, self.agent, self.tool, self.empty, self.exempt
        return Fingerprint(*facts, self.args, self.output, self.reading, self.size, masked=self.masked)

    @property
    def has_faded(self) -> bool:
        return self.reading is not None and not self.size

    def faded(self) -> "Fingerprint":
        """The step with its hashes and flags, which show a repeat, and without its sketches and excerpts."""
        reading = self.reading and replace(self.reading, words="", asked="", vector=b"")
        return replace(self, args=b"", output=b"", reading=reading, size=0)

    def matches(self, other: "Fingerprint") -> bool:
        """Whether the two are the same step, noise aside."""
        if self.reading and other.reading:
            return self.reading.gist == other.reading.gist and self.reading.action == other.reading.action
        return self.digest == other.digest

    def excerpts(self) -> tuple[str, str]:
        """What may be shown of the arguments and of the output."""
        if not self.masked:
            self.args, self.output, self.masked = masked(self.args), masked(self.output), True
        return self.args.decode(), self.output.decode()

    def record(self) -> StepRecord:
        args, output = self.excerpts()
        text = f"{self.tool}({args}) → {output}" if args else output
        return StepRecord(kind=self.kind, digest=self.digest.hex(), agent=self.agent, tool=self.tool, excerpt=text)


def fingerprint(steps: Sequence[Work], policy: Policy) -> Fingerprint:
    """The fingerprint of one attempt: a single step, or the members of a batch. Raises `Unreadable`."""
    parts: list[Part] | None = None if policy.mode == "strict" else []
    result = _single(steps[0], policy, parts) if len(steps) == 1 else _merged(steps, policy, parts)
    if parts:
        reading = read(parts)
        if policy.similarity == "embeddings" and result.kind != "handoff":
            from .embeddings import embedder

            text = " ".join(sorted(part.output if part.tool is None else " ".join(part.values) for part in parts))
            reading.vector = embedder(policy).embed(text)
        sketches = 2 * (len(reading.words) + len(reading.asked)) + len(reading.vector)
        result.reading, result.size = reading, _HEADER_BYTES + sketches + len(result.args) + len(result.output)
    return result


def unknown() -> Fingerprint:
    """Stands for a step that could not be read. It equals no other, since the step may have been progress."""
    return Fingerprint("message", os.urandom(32))


def digest_of(value: object) -> bytes:
    """The SHA-256 of any value. One that cannot be read gets a digest that equals no other."""
    try:
        return sha256(canonical(value)).digest()
    except Unreadable:
        return unknown().digest


def _single(step: Work, policy: Policy, parts: list[Part] | None) -> Fingerprint:
    """The step's exact fingerprint. What the inexact detectors read of it is added to `parts`."""
    kind: Kind
    given, args, failed, empty = None, b"", None, False
    if isinstance(step, ToolCall):
        kind, name, given, output, failed = "tool_call", step.name, step.args, step.result, step.failed
    elif isinstance(step, Message):
        kind, name, output = "message", None, step.text
        if output is not None and issubclass(type(output), str):
            output = without_hints(output)
        empty = output is None or (type(output) is str and (not output or output.isspace()))
    else:
        kind, name, output = "handoff", None, step.payload
    agent = step.agent
    is_plain = (agent is None or type(agent) is str) and (type(name) is str or name is None)
    head, agent, tool = (_known_head if is_plain else _head)(kind, agent, name)
    rule = rule_for(policy, agent, tool)
    if kind == "tool_call":
        given = _parsed(given)
        args = canonical(given := _without(given, rule.ignore_args) if rule.ignore_args else given)
    elif kind == "handoff" and rule.ignore_args:
        output = _without(output, rule.ignore_args)
    if (text := as_text(output)) is not None:
        output, body = text, text.encode("utf-8", "surrogatepass")
        whole = b"\n".join((head, args, b"", body))  # no serialised value starts with a line break
        start = body[: RAW_LENGTH if text.isascii() else 2 * RAW_LENGTH]
    else:
        body = canonical(output)
        whole, start = b"\n".join((head, args, body)), b" " + body[:RAW_LENGTH]
    result = Fingerprint(kind, sha256(whole).digest(), agent, tool, empty, rule.exempt)
    if policy.excerpts:  # a space in front makes a copy, where a short slice would keep orjson's 4 KB buffer alive
        result.args, result.output = b" " + args[:RAW_LENGTH], start
    if parts is not None:
        if failed is None and issubclass(type(output), BaseException):
            failed = True
        parts.append(Part(kind, agent, tool, args.decode(), _values(given, []), _text(output, body), failed))
    return result


def _head(kind: Kind, agent: object, tool: object) -> tuple[bytes, str | None, str | None]:
    """Whose step it is: for the digest, and as two names to show."""
    head = canonical([kind, agent, tool])
    try:
        return head, name_of(agent), name_of(tool)
    except Exception as error:
        raise Unreadable(f"printing its agent or tool raised {type(error).__name__}") from None


_known_head = lru_cache(256)(_head)


def _merged(steps: Sequence[Work], policy: Policy, parts: list[Part] | None) -> Fingerprint:
    members = [_single(step, policy, parts) for step in steps]
    kept = [at for at, each in enumerate(members) if not each.empty] or [0]
    if parts:
        parts[:] = [parts[at] for at in kept]
    prints = sorted((members[at] for at in kept), key=lambda each: each.digest)
    # The member that stands for the batch also sets its kind, so only handoffs alone get the rule for handoffs.
    lead = min(prints, key=lambda each: ("tool_call", "message", "handoff").index(each.kind))
    if len(prints) > 1:
        lead.digest = sha256(b"".join(each.digest for each in prints)).digest()
    lead.exempt = any(each.exempt for each in prints)
    return lead


def _parsed(value: object) -> object:
    """An object given as JSON text is the same however it is spaced or ordered."""
    if type(value) is str and len(value) <= MAX_CHARACTERS and value[:20].lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)  # orjson would round integers above 64 bits
    return value


def _without(value: Any, keys: Collection[str], depth: int = 3) -> object:
    """A copy without the keys, which adapters may have nested."""
    if not depth or not issubclass(type(value), dict):
        return value
    return {key: _without(each, keys, depth - 1) for key, each in dict.items(value) if key not in keys}


def _values(args: Any, found: list[str]) -> list[str]:
    """The leaves of arguments that `canonical` has read, and so found to be of bounded size."""
    if type(args) is str:
        found.append(args)
    elif isinstance(args, dict):
        for key in sorted(args, key=canonical) if len(args) > 1 else args:
            _values(args[key], found)
    elif isinstance(args, (list, tuple)):
        for each in args:
            _values(each, found)
    elif args is not None:
        found.append(canonical(args).decode())
    return found


def _text(output: object, serialised: bytes) -> str:
    """The output as text to read. A structure reads the same as an object or as JSON text."""
    if type(output) is str:
        if (parsed := _parsed(output)) is output:
            return output
        try:
            serialised = canonical(parsed)
        except Unreadable:
            return output
    return serialised.decode().replace("\\n", "\n").replace('\\"', "'")
