"""The state of one session, and how each event changes it."""

from dataclasses import dataclass, field
from functools import lru_cache

from .._cost.tally import Accounts, Spend, Tally, tally_for
from .._fingerprint import Fingerprint
from .events import ANY_EPOCH, Event, Halt, Turn

MAX_KEYS = 128
MAX_HELD = 512
"""The most steps that all the branches of a session hold together. The idlest branch is forgotten first."""


@dataclass(slots=True)
class Branch:
    window: tuple[Fingerprint, ...] = ()
    nanos: int | None = None
    """Spend since the last step, which the next step is charged with."""


@dataclass(slots=True)
class Outcome:
    """A session just after an event. `session` lives on; the other fields are fixed at that moment."""

    session: "Session"
    accepted: bool
    stop: Halt | None
    window: tuple[Fingerprint, ...]
    epoch: str
    unshared: str | None = None
    """Why no other process knows of the event yet, if none does."""


@dataclass(slots=True)
class Session:
    born: float
    updated: float
    expires: float
    labels: dict[str, str] = field(default_factory=dict)
    branches: dict[str, Branch] = field(default_factory=dict)
    """Least recently used first."""
    keys: dict[bytes, None] = field(default_factory=dict)
    accounts: Accounts = field(default_factory=Accounts)
    at_turn: Accounts = field(default_factory=Accounts)
    at_resume: Accounts = field(default_factory=Accounts)
    models: dict[str, Tally] = field(default_factory=dict)
    handed_up: int | None = None
    """What the branches that have ended spent. The next step, which is their outcome, is charged with it."""
    request: bytes | None = None
    answered: bool = False
    """Whether the request got further than a tool call."""
    stop: Halt | None = None
    shadow_stop: Halt | None = None
    fresh_starts: int = 0

    @property
    def epoch(self) -> str:
        """Changes whenever the windows are cleared, so that a stop on evidence from before then is refused."""
        return _epoch(self.born, self.fresh_starts)

    def used(self, per: str, agent: str | None) -> Tally:
        """What counts against a limit of one agent, or with None of the whole run."""
        return self.accounts.of(agent).since((self.at_turn if per == "turn" else self.at_resume).of(agent))

    def last_window(self) -> tuple[Fingerprint, ...]:
        return next((branch.window for branch in reversed(self.branches.copy().values()) if branch.window), ())

    def apply(self, event: Event) -> Outcome:
        if event.labels:
            self.labels = self.labels | dict(event.labels)
        accepted = event.key not in self.keys and self._accept(event)
        if event.key is not None:
            self.keys[event.key] = None
            if len(self.keys) > MAX_KEYS:
                del self.keys[next(iter(self.keys))]
        return self.outcome(event, accepted)

    def outcome(self, event: Event, accepted: bool) -> Outcome:
        branch = self.branches.get(event.branch)
        return Outcome(self, accepted, self.stop, branch.window if branch else (), self.epoch)

    def _accept(self, event: Event) -> bool:
        if isinstance(event.body, Fingerprint):
            return self._step(event.body, event)
        match event.body:
            case Spend() as spend:
                self._spend(spend, event)
            case Turn() as turn:
                self._turn(turn, event)
            case Halt() as halt:
                return self._halt(halt, event)
            case "finish":
                self.answered = True
            case "leave":
                left = self.branches.pop(event.branch, Branch())
                self.handed_up = _total(self.handed_up, left.nanos, *(step.nanos for step in left.window))
            case "resume":
                self.stop = self.shadow_stop = None
                self.at_resume = self.accounts.copy()
                self._start_afresh()
                self._touch(event)
        return True

    def _step(self, step: Fingerprint, event: Event) -> bool:
        if self.stop:
            return False
        branch = self._enter(event, step.agent)
        step.time, step.nanos, branch.nanos = event.time, branch.nanos, None
        if self.handed_up is not None:
            step.nanos, self.handed_up = _total(step.nanos, self.handed_up), None
        if step.reading and step.reading.waiting:
            step.times = 1 + next((each.times for each in reversed(branch.window) if each.matches(step)), 0)
        branch.window = branch.window[1 - event.window :] + (step,)  # noqa: RUF005
        self.accounts.total.steps += 1
        if step.agent:
            tally_for(self.accounts.agents, step.agent).steps += 1
        self.answered = step.kind != "tool_call"
        return True

    def _spend(self, spend: Spend, event: Event) -> None:
        tallies = self.accounts.total, tally_for(self.accounts.agents, spend.agent), tally_for(self.models, spend.model)
        for tally in tallies:
            tally.add(spend)  # even in a stopped session: the money is gone
        if not self.stop:
            branch = self._enter(event, spend.agent)
            branch.nanos = _total(branch.nanos, spend.nanos)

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
        elif halt.epoch not in (self.epoch, ANY_EPOCH) or self.stop or (halt.incident.shadow and self.shadow_stop):
            return False
        if halt.incident.shadow:
            self.shadow_stop = halt
        else:
            self.stop = halt
        return True

    def _start_afresh(self) -> None:
        self.branches, self.handed_up = {}, None
        self.at_turn = self.accounts.copy()
        self.answered = False
        self.fresh_starts += 1

    def _touch(self, event: Event) -> None:
        if event.time > self.updated:
            self.updated = event.time
        if self.updated + event.ttl > self.expires:
            self.expires = self.updated + event.ttl

    def _enter(self, event: Event, agent: str | None) -> Branch:
        """The event's branch, with the time since the last event counted as the agent's work."""
        seconds = event.time - self.updated if event.time > self.updated else 0.0
        self.accounts.total.seconds += seconds
        if agent:
            tally_for(self.accounts.agents, agent).seconds += seconds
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


@lru_cache(1024, typed=True)
def _epoch(born: float, fresh_starts: int) -> str:
    return f"{born!r}/{fresh_starts}"


def _total(*costs: int | None) -> int | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None


def advance(session: Session | None, event: Event) -> Outcome:
    """Apply the event to the session, or to a new one if there is none or it has expired."""
    if session is None or session.expires <= event.time:
        session = Session(born=event.time, updated=event.time, expires=event.time + event.ttl)
    return session.apply(event)
