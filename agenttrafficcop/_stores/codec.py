"""The stored form of events, sessions and incidents: JSON that starts with the format version.

Records are written as lists of their fields, so the order of the fields of each class named here is part of the format.
"""

from dataclasses import asdict, astuple
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from .._cost.tally import Accounts, Spend, Tally
from .._fingerprint import Fingerprint, Reading
from .._fingerprint.reading import fields_of
from .._reports import Incident, Saving, TrailStep
from .._structs import struct
from .._verdicts import Action, Recovery, Severity, StepRecord, Verdict
from .contract import Summary
from .events import KEY_LENGTH, Body, Event, Halt, Turn
from .journal import FORMAT, Unusable
from .session import Branch, Session


@struct
class Entry:
    """An event, numbered by its writer so that it counts once even if it had to be sent again."""

    writer: str
    number: int
    event: Event


class Snapshot(NamedTuple):
    session: Session | None
    writers: dict[str, int]
    """The last number of each recent writer."""


def dump_entry(entry: Entry) -> bytes:
    event = entry.event
    place = (event.branch, _hex(event.key), event.labels and dict(event.labels))
    return _dump("event", entry.writer, entry.number, _body(event.body), event.time, event.ttl, event.window, *place)


def dump_snapshot(snapshot: Snapshot) -> bytes:
    return _dump("snapshot", snapshot.session and _session(snapshot.session), snapshot.writers)


def dump_incident(incident: Incident) -> bytes:
    return _dump("incident", _incident(incident))


def dump_summary(summary: Summary) -> bytes:
    return _dump("summary", *summary)


def load(data: bytes) -> Any:
    """Whatever one of the `dump_` functions wrote. Raises `Unusable`."""
    try:
        version, kind, *fields = orjson.loads(data)
        if version > FORMAT:
            raise Unusable.newer(version)
        if kind == "summary":
            return Summary(*fields)
        if kind == "incident":
            return _load_incident(*fields)
        if kind == "snapshot":
            return Snapshot(fields[0] and _load_session(fields[0]), fields[1])
        writer, number, body, time, ttl, window, branch, key, labels = fields
        return Entry(writer, number, Event(_load_body(body), time, ttl, window, branch, _unhex(key), labels))
    except (LookupError, TypeError, ValueError) as error:
        raise Unusable(f"its data is damaged ({type(error).__name__})") from error


def _dump(*fields: object) -> bytes:
    return orjson.dumps((FORMAT, *fields))


def _hex(data: bytes | None) -> str | None:
    return None if data is None else data.hex()


def _unhex(text: str | None) -> bytes | None:
    return None if text is None else bytes.fromhex(text)


def _body(body: Body) -> list[Any]:
    match body:
        case Fingerprint():
            return ["step", _step(body)]
        case Spend():
            return ["spend", body.tokens, body.nanos, body.agent, body.model]
        case Turn():
            return ["turn", _hex(body.request)]
        case Halt():
            return ["halt", _halt(body)]
    return [body]


def _load_body(body: list[Any]) -> Body:
    match body:
        case ["step", step]:
            return _load_step(step)
        case ["spend", *fields]:
            return Spend(*fields)
        case ["turn", request]:
            return Turn(_unhex(request))
        case ["halt", halt]:
            return _load_halt(halt)
        case ["finish" | "resume" | "leave" as signal]:
            return signal  # type: ignore[no-any-return]
    raise ValueError(body)


def _step(step: Fingerprint) -> list[Any]:
    reading = step.reading and [*fields_of(step.reading)[:-1], step.reading.vector.hex()]
    who = (step.agent, step.tool, step.empty, step.exempt)
    return [step.kind, step.digest.hex(), *who, *step.excerpts(), reading, step.size, step.time, step.nanos, step.times]


def _load_step(fields: list[Any]) -> Fingerprint:
    kind, digest, agent, tool, empty, exempt, args, output, reading, size, time, nanos, times = fields
    if reading:
        reading[-1] = bytes.fromhex(reading[-1])
        reading = Reading(*reading)
    digest, args, output = bytes.fromhex(digest), args.encode(), output.encode()
    return Fingerprint(
        kind, digest, agent, tool, empty, exempt, args, output, reading, size, time, nanos, times, masked=True
    )


def _halt(halt: Halt) -> list[Any]:
    return [_incident(halt.incident), halt.epoch, halt.outlasts_turn]


def _load_halt(fields: list[Any]) -> Halt:
    return Halt(_load_incident(fields[0]), fields[1], fields[2])


def _incident(incident: Incident) -> dict[str, Any]:
    return incident.to_dict() | {"trail": [[asdict(step.record), *step[1:]] for step in incident._trail]}


def _load_incident(fields: dict[str, Any]) -> Incident:
    verdict, saving = fields["verdict"], fields["saving"]
    verdict |= {
        "action": Action(verdict["action"]),
        "severity": Severity(verdict["severity"]),
        "recovery": verdict["recovery"] and Recovery(verdict["recovery"]),
        "evidence": tuple(StepRecord(**record) for record in verdict["evidence"]),
    }
    trail = tuple(TrailStep(StepRecord(**record), *rest) for record, *rest in fields.pop("trail"))
    time = datetime.fromisoformat(fields["time"])
    fields |= {"time": time, "verdict": Verdict(**verdict), "saving": saving and Saving(**saving)}
    return Incident(**fields, _trail=trail)


def _tallies(tallies: dict[str, Tally]) -> dict[str, Any]:
    return {name: astuple(tally) for name, tally in tallies.items()}


def _load_tallies(fields: dict[str, Any]) -> dict[str, Tally]:
    return {name: Tally(*tally) for name, tally in fields.items()}


_PLAIN = ("born", "updated", "expires", "labels", "handed_up", "answered", "fresh_starts")
_ACCOUNTS = ("accounts", "at_turn", "at_resume")
_STOPS = ("stop", "shadow_stop")


def _session(session: Session) -> dict[str, Any]:
    accounts = {name: getattr(session, name) for name in _ACCOUNTS}
    return {
        **{name: getattr(session, name) for name in _PLAIN},
        **{name: [astuple(each.total), _tallies(each.agents)] for name, each in accounts.items()},
        **{name: (halt := getattr(session, name)) and _halt(halt) for name in _STOPS},
        "branches": {name: [[*map(_step, each.window)], each.nanos] for name, each in session.branches.items()},
        "keys": session.keys.hex(" ", KEY_LENGTH).split(),
        "models": _tallies(session.models),
        "request": _hex(session.request),
    }


def _load_branch(steps: list[Any], nanos: int | None) -> Branch:
    window = tuple(map(_load_step, steps))
    return Branch(window, nanos, sum(step.size for step in window))


def _load_session(fields: dict[str, Any]) -> Session:
    fields |= {name: Accounts(Tally(*fields[name][0]), _load_tallies(fields[name][1])) for name in _ACCOUNTS}
    fields |= {name: fields[name] and _load_halt(fields[name]) for name in _STOPS}
    fields["branches"] = {name: _load_branch(*branch) for name, branch in fields["branches"].items()}
    fields["keys"] = bytes.fromhex("".join(fields["keys"]))
    fields["models"] = _load_tallies(fields["models"])
    fields["request"] = _unhex(fields["request"])
    return Session(**fields)
