"""The fingerprint of a step."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, TypeAlias

from .._hints import without_hints
from .._policy import Policy, rule_for
from .._steps import Message, ToolCall, Work
from .._verdicts import StepRecord
from .canonical import MAX_CHARACTERS, Unreadable, canonical
from .excerpts import RAW_LENGTH, excerpt, name_of
from .reading import Part, Reading, read

Kind: TypeAlias = Literal["handoff", "message", "tool_call"]


@dataclass(slots=True)
class Fingerprint:
    """What a window holds of one step."""

    kind: Kind
    digest: bytes
    agent: str | None = None
    tool: str | None = None
    empty: bool = False
    exempt: bool = False
    # The starts of the arguments and of the output. Masking costs more than all the rest of a check, so it waits
    # until they leave the process's memory.
    args: str = ""
    output: str = ""
    reading: Reading | None = None
    """None in strict mode, and for a step that could not be read."""

    # The session fills these in.
    time: float = 0.0
    nanos: int | None = None
    """What the model calls that led to this step cost."""
    times: int = 1
    """How often a waiting step has come, noise aside. Polls outlast any window."""

    masked: bool = False
    _record: StepRecord | None = field(default=None, init=False, compare=False)

    def __copy__(self) -> "Fingerprint":
        """The step as it was read, for another window."""
        facts = self.kind, self.digest, self.agent, self.tool, self.empty, self.exempt
        return Fingerprint(*facts, self.args, self.output, self.reading, masked=self.masked)

    def matches(self, other: "Fingerprint") -> bool:
        """Whether the two are the same step, noise aside."""
        if self.reading and other.reading:
            return self.reading.gist == other.reading.gist and self.reading.action == other.reading.action
        return self.digest == other.digest

    def mask(self) -> None:
        if not self.masked:
            self.args, self.output, self.masked = excerpt(self.args), excerpt(self.output), True

    def record(self) -> StepRecord:
        if self._record is None:
            self.mask()
            text = f"{self.tool}({self.args}) → {self.output}" if self.args else self.output
            digest = self.digest.hex()
            self._record = StepRecord(kind=self.kind, digest=digest, agent=self.agent, tool=self.tool, excerpt=text)
        return self._record


def fingerprint(steps: Sequence[Work], policy: Policy) -> Fingerprint:
    """The fingerprint of one attempt: a single step, or the members of a batch. Raises `Unreadable`."""
    if len(steps) == 1:
        result, part = _single(steps[0], policy)
        parts = [part] if part else []
    else:
        result, parts = _merged(steps, policy)
    if parts:
        result.reading = read(parts)
        if policy.similarity == "embeddings" and result.kind != "handoff":
            from .embeddings import embedder

            text = " ".join(sorted(part.output if part.tool is None else " ".join(part.values) for part in parts))
            result.reading = result.reading._replace(vector=embedder(policy).embed(text))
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


def _single(step: Work, policy: Policy) -> tuple[Fingerprint, Part | None]:
    kind: Kind
    given, args, failed, empty, name = None, b"", None, False, None
    if isinstance(step, ToolCall):
        kind, output, name, failed = "tool_call", step.result, step.name, step.failed
    elif isinstance(step, Message):
        kind, output = "message", step.text
        if output is not None and issubclass(type(output), str):
            output = without_hints(output)
        empty = output is None or (type(output) is str and (not output or output.isspace()))
    else:
        kind, output = "handoff", step.payload
    is_plain = type(step.agent) in _NAMES and type(name) in _NAMES
    head, agent, tool = (_known_head if is_plain else _head)(kind, step.agent, name)
    rule = rule_for(policy, agent, tool)
    if isinstance(step, ToolCall):
        given = _parsed(step.args)
        args = canonical(given := _without(given, rule.ignore_args) if rule.ignore_args else given)
    elif kind == "handoff" and rule.ignore_args:
        output = _without(output, rule.ignore_args)
    body = canonical(output)
    result = Fingerprint(kind, sha256(b"\n".join((head, args, body))).digest(), agent, tool, empty, rule.exempt)
    if policy.excerpts:
        result.args = _start(args)
        result.output = output[:RAW_LENGTH] if type(output) is str else _start(body)
    if policy.mode == "strict":
        return result, None
    if failed is None and issubclass(type(output), BaseException):
        failed = True
    return result, Part(kind, agent, tool, args.decode(), list(_values(given)), _text(output, body), failed)


def _head(kind: Kind, agent: object, tool: object) -> tuple[bytes, str | None, str | None]:
    """Whose step it is: for the digest, and as two names to show."""
    head = canonical([kind, agent, tool])
    try:
        return head, name_of(agent), name_of(tool)
    except Exception as error:
        raise Unreadable(f"printing its agent or tool raised {type(error).__name__}") from None


_NAMES = (str, type(None))
_known_head = lru_cache(256)(_head)


def _merged(steps: Sequence[Work], policy: Policy) -> tuple[Fingerprint, list[Part]]:
    members = [_single(step, policy) for step in steps]
    members = [(each, part) for each, part in members if not each.empty] or members[:1]
    prints = sorted((each for each, _ in members), key=lambda each: each.digest)
    # The member that stands for the batch also sets its kind, so only handoffs alone get the rule for handoffs.
    lead = min(prints, key=lambda each: ("tool_call", "message", "handoff").index(each.kind))
    if len(prints) > 1:
        lead.digest = sha256(b"".join(each.digest for each in prints)).digest()
    lead.exempt = any(each.exempt for each in prints)
    return lead, [part for _, part in members if part]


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


def _values(args: Any) -> Iterator[str]:
    """The leaves of arguments that `canonical` has read, and so found to be of bounded size."""
    if isinstance(args, dict):
        for key in sorted(args, key=canonical):
            yield from _values(args[key])
    elif isinstance(args, list | tuple):
        for each in args:
            yield from _values(each)
    elif args is not None:
        yield args if type(args) is str else canonical(args).decode()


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


def _start(serialised: bytes) -> str:
    return serialised[:RAW_LENGTH].decode(errors="ignore")
