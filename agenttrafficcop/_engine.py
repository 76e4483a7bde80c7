"""The one way through: step, fingerprint, store, detectors, verdict, listeners."""

import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import ParamSpec, TypeVar

from ._alerts import Dispatcher
from ._cost.budget import gauges, judge_limits
from ._cost.saving import saved_usd, steps_left
from ._cost.tally import Spend, Tally
from ._detect import Window, ask, detect, explain, gravity
from ._faults import Faults, log
from ._fingerprint import Unreadable, canonical, fingerprint, unknown
from ._hints import is_hint, mark
from ._limits import Limits
from ._policy import Policy
from ._recent import Recent
from ._recoveries import Recoveries, callers_loop
from ._reports import Incident
from ._scopes import Scope, fresh_id, session_id, storable
from ._steps import Batch, Message, Step, Usage, UserTurn, Work, as_step
from ._stores import Store
from ._stores.events import Body, Event, Halt, Signal, Turn
from ._stores.session import Outcome, Session
from ._verdicts import Action, Recovery, Severity, Verdict

P = ParamSpec("P")
T = TypeVar("T")

DAY = 24 * 60 * 60


class Engine:
    """Judges steps for a `Guard`. Nothing that an agent's step leads to raises from here."""

    def __init__(
        self,
        *,
        policy: Policy,
        store: Store,
        limits: Limits | None = None,
        alerts: Dispatcher | None = None,
        on_verdict: Callable[[Verdict], object] | None = None,
        session_ttl: float = DAY,
    ) -> None:
        self.policy = policy
        self.store = store
        self.limits = limits
        self.alerts = alerts
        self.on_verdict = on_verdict
        self.session_ttl = session_ttl
        self.faults = Faults()
        self.enclosing: ContextVar[Scope | None] = ContextVar("agenttrafficcop session", default=None)
        self.hints: Recent[tuple[str, str], str] = Recent(1000)
        """The hint that each session and branch has yet to deliver."""
        self.recoveries = Recoveries()
        self._own = Scope(fresh_id("guard"))
        if policy.similarity == "embeddings" and policy.mode in ("balanced", "shadow"):
            from ._fingerprint.embeddings import embedder

            embedder(policy)  # now, so that no step waits for a download

    @property
    def blocking(self) -> bool:
        """Whether a step may wait for a store, a model or a handler, and so must stay off an event loop."""
        return self.store.blocking or bool(self.recoveries) or self.policy.similarity == "embeddings"

    def scope(self, session: object = None, fallback: str | None = None) -> Scope:
        """The session named, else the enclosing one, else the fallback, else this guard's own."""
        enclosing = self.enclosing.get()
        if session is None:
            return enclosing or (Scope(fallback) if fallback else self._own)
        name = session_id(session)
        return enclosing if enclosing and enclosing.session == name else Scope(name)

    async def off_loop(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work that touches the store without blocking the event loop."""
        if not self.blocking:
            return work(*args, **kwargs)
        import asyncio

        loop, context = asyncio.get_running_loop(), copy_context()
        context.run(callers_loop.set, loop)
        return await loop.run_in_executor(None, lambda: context.run(work, *args, **kwargs))

    def observe(self, step: object, scope: Scope, key: str | None = None) -> Verdict:
        return self._safely(self._observe, scope, as_step(step), key)

    def turn(self, request: object, scope: Scope, key: str | None = None) -> Verdict:
        """A person's turn. A `request` of None is never taken for a restart."""
        return self._safely(self._turn, scope, request, key)

    def gate(self, scope: Scope) -> Verdict:
        """Whether the session may go on, with nothing recorded."""
        return self._safely(self._gate, scope)

    def signal(self, signal: Signal, scope: Scope) -> Verdict:
        return self._safely(self._signal, scope, signal)

    def stop(self, scope: Scope, reason: str) -> Verdict:
        """An operator's stop. Unlike a step it may raise, since they must know if it failed."""
        verdict = Verdict(
            action=Action.STOP,
            pattern="manual",
            severity=Severity.CRITICAL,
            confidence=1.0,
            reason=storable(reason),
            session=scope.session,
        )
        return self._halt(verdict, scope, self.store.read(scope.session, time.time()), None, outlasts_turn=True)

    def resume(self, scope: Scope) -> None:
        self._apply("resume", scope)

    def recover(self, verdict: Verdict, scope: Scope, passing: tuple[type[Exception], ...] = ()) -> Verdict:
        """Run the verdict's handler. Its text replaces a hint, and as a person's answer it lifts a stop."""
        if verdict.recovery not in self.recoveries or self.policy.mode == "shadow":
            return verdict
        try:
            advice = self.recoveries.advice(verdict)
        except passing:
            raise
        except Exception as error:
            self.faults.note("running a recovery handler", error)
            return verdict
        if advice is None:
            return verdict
        if verdict.action is Action.STOP:
            if verdict.recovery is not Recovery.ASK_HUMAN:
                return verdict
            if (lifted := self.turn(None, scope)).action is Action.STOP:
                return lifted
        hint = self.hints.put((scope.session, scope.branch), mark(advice))
        return replace(verdict, action=Action.HINT, hint=hint, saved_usd=None)

    def _safely(self, work: Callable[..., Verdict], scope: Scope, *args: object) -> Verdict:
        if self.policy.mode != "off":
            try:
                return work(scope, *args)
            except Exception as error:
                self.faults.note("checking a step", error)
        return Verdict(session=scope.session)

    def _observe(self, scope: Scope, step: Step, key: str | None) -> Verdict:
        work: list[Work] = []
        verdict = None
        for index, member in enumerate(step.steps if isinstance(step, Batch) else (step,)):
            if isinstance(member, Usage):
                verdict = self._judge(self._apply(Spend.of(member), scope, key and f"{key}/usage/{index}"), scope)
            elif isinstance(member, Message | UserTurn) and is_hint(member.text):
                continue
            elif isinstance(member, UserTurn):
                verdict = self._turn(scope, member.text, key)
            else:
                work.append(member)
        return self._work(scope, work, key) if work else verdict or self._gate(scope)

    def _work(self, scope: Scope, work: Sequence[Work], key: str | None) -> Verdict:
        try:
            step = fingerprint(work, self.policy)
        except Unreadable as why:
            reason = f"This step was not checked: {why}."
            unchecked = Verdict(action=Action.WARN, severity=Severity.LOW, reason=reason, session=scope.session)
            return self._judge(self._apply(unknown(), scope, key), scope, unchecked)
        outcome = self._apply(step, scope, key)
        return self._judge(outcome, scope, *self._detect(outcome.window, scope) if outcome.accepted else ())

    def _detect(self, window: Window, scope: Scope) -> tuple[Verdict | None, Window]:
        """The gravest verdict of any detector, and the steps that it is about."""
        finding = detect(window, self.policy)
        verdict, steps = (explain(finding, scope.session), finding.steps) if finding else (None, ())
        if self.policy.mode != "strict" and not window[-1].exempt:
            for detector in self.policy.detectors:
                try:
                    own = ask(detector, window, scope.session)
                except Exception as error:
                    self.faults.note("running a custom detector", error)
                    continue
                if own and (verdict is None or gravity(own.action) > gravity(verdict.action)):
                    verdict, steps = own, window[-len(own.evidence) :]
        return verdict, steps

    def _turn(self, scope: Scope, request: object, key: str | None) -> Verdict:
        try:
            digest = None if request is None else sha256(canonical(request)).digest()
        except Unreadable:
            digest = unknown().digest
        return self._judge(self._apply(Turn(digest), scope, key and f"{key}/turn"), scope)

    def _signal(self, scope: Scope, signal: Signal) -> Verdict:
        stop = self._apply(signal, scope).stop
        return self._latched(stop) if stop else Verdict(session=scope.session)

    def _gate(self, scope: Scope) -> Verdict:
        now = time.time()
        if session := self.store.read(scope.session, now):
            if session.stop:
                return self._latched(session.stop)
            if limits := scope.limits or self.limits:
                used = session.used(limits.per)
                used.seconds += now - session.updated
                verdict = judge_limits(limits, used, scope.session)
                if verdict and verdict.action is Action.STOP:
                    return self._halt(verdict, scope, session, session.epoch, outlasts_turn=limits.per == "session")
        return Verdict(session=scope.session)

    def _apply(self, body: Body, scope: Scope, key: str | None = None) -> Outcome:
        digest = None if key is None else sha256(key.encode(errors="surrogatepass")).digest()[:8]
        event = Event(body, time.time(), self.session_ttl, self.policy.window, scope.branch, digest, scope.labels)
        outcome = self.store.apply(scope.session, event)
        if self.hints and outcome.accepted and not isinstance(body, Spend) and not getattr(body, "empty", False):
            self.hints.pop((scope.session, scope.branch))  # whatever it was about, the run has moved on
        return outcome

    def _judge(self, outcome: Outcome, scope: Scope, verdict: Verdict | None = None, looping: Window = ()) -> Verdict:
        """The gravest of the latch, the limits and the detectors' verdict on the `looping` steps."""
        if outcome.stop:
            return self._latched(outcome.stop)
        if not outcome.accepted:
            return Verdict(session=scope.session)
        session, limits = outcome.session, scope.limits or self.limits
        used = session.used(limits.per) if limits else None
        limit = judge_limits(limits, used, scope.session) if limits and used else None
        if limits and limit and limit.action is Action.STOP:
            return self._halt(limit, scope, session, outcome.epoch, outlasts_turn=limits.per == "session")
        if verdict is None or (limit and verdict.action is Action.WARN):
            return self._announce(limit or Verdict(session=scope.session), scope)
        if verdict.action is Action.STOP:
            caps = (self.policy.horizon, scope.steps_left)
            left = steps_left(gauges(limits, used), used.steps, caps) if limits and used else steps_left((), 0, caps)
            verdict = replace(verdict, saved_usd=saved_usd(looping, left))
            return self._halt(verdict, scope, session, outcome.epoch, outlasts_turn=False)
        if self.policy.mode == "shadow":
            verdict = _softened(verdict)
        elif verdict.hint:
            self.hints.put((scope.session, scope.branch), verdict.hint)
        return self._announce(verdict, scope)

    def _halt(
        self, verdict: Verdict, scope: Scope, session: Session | None, epoch: str | None, *, outlasts_turn: bool
    ) -> Verdict:
        """Latch the stop. Of all who race to do so one is accepted, and that one alerts."""
        shadow = self.policy.mode == "shadow" and verdict.pattern != "manual"
        incident = Incident(
            id=fresh_id("stop"),
            session=scope.session,
            time=datetime.now(UTC),
            verdict=_softened(verdict) if shadow else verdict,
            labels={**(session.labels if session else {}), **(scope.labels or {})},
            shadow=shadow,
            cost_usd=(session.total if session else Tally()).cost_usd,
        )
        outcome = self._apply(Halt(incident, epoch, outlasts_turn), scope)
        if outcome.accepted:
            log.info("%s session %r: %s", "Would stop" if shadow else "Stopped", scope.session, verdict.reason)
            if self.alerts:
                with self.faults.shield("queueing an alert"):
                    self.alerts.send(incident)
        if outcome.accepted or (shadow and not outcome.stop):
            return self._announce(incident.verdict, scope)
        return self._latched(outcome.stop) if outcome.stop else Verdict(session=scope.session)

    def _latched(self, stop: Halt) -> Verdict:
        verdict = stop.incident.verdict
        return _softened(verdict) if self.policy.mode == "shadow" and verdict.pattern != "manual" else verdict

    def _announce(self, verdict: Verdict, scope: Scope) -> Verdict:
        if self.on_verdict:
            try:
                self.on_verdict(verdict)
            except Exception as error:
                self.faults.note("calling on_verdict", error)
        if not self.recoveries or (verdict.action is Action.WARN and verdict.pattern != "limit"):
            return verdict
        later = scope.asks_later and verdict.recovery is Recovery.ASK_HUMAN
        return verdict if later else self.recover(verdict, scope)


def _softened(verdict: Verdict) -> Verdict:
    """The verdict as shadow mode gives it."""
    return replace(verdict, action=Action.WARN, hint=None)
