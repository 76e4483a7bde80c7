"""The state of one session, and how each event changes it."""

from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from .._cost.tally import Spend, Tally
from .._fingerprint import Fingerprint
from .events import Event, Halt, Turn

MAX_KEYS = 128
MAX_HELD = 512
"""The most steps that all the branches of a session hold together. The idlest branch is forgotten first."""


@dataclass(slots=True)
class Branch:
    window: tuple[Fingerprint, ...] = ()
    nanos: int | None = None
    """Spend since the last step, which the next step is charged with."""


class Outcome(NamedTuple):
    """A session just after an event. `session` lives on; the other fields are fixed at that moment."""

    session: "Session"
    accepted: bool
    stop: Halt | None
    window: tuple[Fingerprint, ...]
    epoch: str


@dataclass(slots=True)
class Session:
    born: float
    updated: float
    expires: float
    labels: dict[str, str] = field(default_factory=dict)
    branches: dict[str, Branch] = field(default_factory=dict)
    """Least recently used first."""
    keys: dict[bytes, None] = field(default_factory=dict)
    total: Tally = field(default_factory=Tally)
    at_turn: Tally = field(default_factory=Tally)
    at_resume: Tally = field(default_factory=Tally)
    request: bytes | None = None
    answered: bool = False
    """Whether the request got further than a tool call."""
    stop: Halt | None = None
    shadow_stop: Halt | None = None
    fresh_starts: int = 0

    @classmethod
    def starting_at(cls, event: Event) -> "Session":
        return cls(event.time, event.time, event.time + event.ttl)

    @property
    def epoch(self) -> str:
        """Changes whenever the windows are cleared, so that a stop on evidence from before then is refused."""
        return f"{self.born!r}/{self.fresh_starts}"

    def used(self, per: str) -> Tally:
        """What counts against a limit."""
        return self.total.since(self.at_turn if per == "turn" else self.at_resume)

    def apply(self, event: Event) -> Outcome:
        if event.labels:
            self.labels = self.labels | dict(event.labels)
        accepted = event.key not in self.keys and self._accept(event)
        if event.key is not None:
            self.keys[event.key] = None
            if len(self.keys) > MAX_KEYS:
                del self.keys[next(iter(self.keys))]
        branch = self.branches.get(event.branch)
        return Outcome(self, accepted, self.stop, branch.window if branch else (), self.epoch)

    def _accept(self, event: Event) -> bool:
        match event.body:
            case Fingerprint() as step:
                return self._step(step, event)
            case Spend() as spend:
                self._spend(spend, event)
            case Turn() as turn:
                self._turn(turn, event)
            case Halt() as halt:
                return self._halt(halt, event)
            case "finish":
                self.answered = True
            case "leave":
                self.branches.pop(event.branch, None)
            case "resume":
                self.stop = self.shadow_stop = None
                self.at_resume = copy(self.total)
                self._start_afresh()
                self._touch(event)
        return True

    def _step(self, step: Fingerprint, event: Event) -> bool:
        if self.stop:
            return False
        branch = self._enter(event)
        step.time, step.nanos, branch.nanos = event.time, branch.nanos, None
        if step.reading and step.reading.waiting:
            step.times = 1 + next((each.times for each in reversed(branch.window) if each.matches(step)), 0)
        branch.window = (*branch.window[1 - event.window :], step)
        self.total.steps += 1
        self.answered = step.kind != "tool_call"
        return True

    def _spend(self, spend: Spend, event: Event) -> None:
        self.total.add(spend)  # even in a stopped session: the money is gone
        if not self.stop:
            branch = self._enter(event)
            if spend.nanos is not None:
                branch.nanos = (branch.nanos or 0) + spend.nanos

    def _turn(self, turn: Turn, event: Event) -> None:
        repeated = turn.request is not None and turn.request == self.request
        restart = repeated and (self.stop or self.shadow_stop or not self.answered)
        if not restart:
            self.request = turn.request or self.request
            self.stop, self.shadow_stop = (
                halt if halt and halt.outlasts_turn else None for halt in (self.stop, self.shadow_stop)
            )
            self._start_afresh()
        if not self.stop:
            self._touch(event)

    def _halt(self, halt: Halt, event: Event) -> bool:
        if halt.epoch is None:
            if self.stop and self.stop.epoch is None:
                return False
            self._touch(event)
        elif halt.epoch != self.epoch or self.stop or (halt.incident.shadow and self.shadow_stop):
            return False
        if halt.incident.shadow:
            self.shadow_stop = halt
        else:
            self.stop = halt
        return True

    def _start_afresh(self) -> None:
        self.branches = {}
        self.at_turn = copy(self.total)
        self.answered = False
        self.fresh_starts += 1

    def _touch(self, event: Event) -> None:
        self.updated = max(self.updated, event.time)
        self.expires = self.updated + event.ttl

    def _enter(self, event: Event) -> Branch:
        """The event's branch, with the time since the last event counted as work."""
        self.total.seconds += max(0.0, event.time - self.updated)
        self._touch(event)
        branch = self.branches.pop(event.branch, None) or Branch()
        if self.branches:
            self._make_room()
        self.branches[event.branch] = branch
        return branch

    def _make_room(self) -> None:
        held = sum(len(branch.window) or 1 for branch in self.branches.values())
        for name in [name for name in self.branches if name]:  # the main branch waits for the others, and stays
            if held <= MAX_HELD:
                return
            held -= len(self.branches.pop(name).window) or 1
