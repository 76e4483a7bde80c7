"""A guard's watch over one execution of a node. Every adapter for LangGraph and LangChain comes through here."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import ParentCommand

from agenttrafficcop import Action, Handoff, Stopped, Verdict
from agenttrafficcop._errors import enforce
from agenttrafficcop._link import Link
from agenttrafficcop._steps import as_step

from ._chains import Chain, started
from ._escalation import ask_human, step_over_taken_answers
from ._meters import Meter
from ._sessions import trail_for
from ._tasks import Task, current_task
from ._trails import Arrival, Trail

Payload = Callable[[Any, Any], object]
Refusal = Callable[[Any], Any]
"""Gives the output of a tools node that answers each call in its input with `refused`."""


def refused(call: Any) -> ToolMessage:
    text = "The run was stopped before this call gave a result."
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


def is_runnable(output: object) -> bool:
    """Whether a node returned something that LangGraph has yet to run."""
    return type(output) is not dict and isinstance(output, Runnable)


def act(verdict: Verdict | None) -> None:
    """The one place where a verdict changes the course of a run."""
    if verdict:
        enforce(verdict)


@dataclass(slots=True)
class Visit:
    """One guard's view of one execution of a node. It raises nothing, and gives verdicts to `act` on."""

    link: Link
    trail: Trail
    arrival: Arrival
    state: Any
    payload: Payload | None = None
    excused: bool = False
    """Whether the session is stopped, and the node goes on only so that tool calls get their answers."""

    def admit(self, verdict: Verdict) -> Verdict | None:
        """The verdict, if it is to be acted on now."""
        self.excused = verdict.action is Action.STOP and self.trail.excuses(self.arrival)
        return None if self.excused else verdict

    def take_hint(self) -> str | None:
        return None if self.arrival.answering else self.trail.run.take_hint()

    def leave(self, output: Any) -> Verdict | None:
        with self.link.shield("reading a node's output"):
            if is_runnable(output):
                return None
            verdict = self.trail.leave(self.arrival, output, self._chosen(output))
            # Raising now would discard the tools' results, and providers refuse a thread with unanswered calls.
            # The stop is latched, so the next entry raises it.
            # So does one that is put to a person, since a node that is paused now would have to run again.
            return self.admit(verdict) if verdict and not self.trail.run.needs_human(verdict) else None
        return None

    def _chosen(self, output: Any) -> list[object] | None:
        if self.payload is None:
            return None
        value = self.payload(self.state, output)
        return [value if as_step(value) is value else Handoff(value, agent=self.arrival.task.node)]


def _enter(link: Link, task: Task, state: Any, payload: Payload | None = None) -> tuple[Visit, Verdict | None]:
    trail = trail_for(task, link)
    arrival, verdict = trail.enter(task, state, catch_up=payload is None)
    visit = Visit(link, trail, arrival, state, payload)
    return visit, visit.admit(verdict)


@dataclass(frozen=True, slots=True)
class Watch:
    """An adapter's settings, and the way it runs a node's work under them."""

    link: Link
    name: str
    payload: Payload | None = None
    acts: bool = True
    """Whether `run` may raise a stop. If not, the stop waits for `check` or for the next model call."""
    refusal: Refusal | None = None
    """Of a node that runs tools: what it returns in a stopped session."""

    def check(self, state: Any) -> None:
        """Record what has happened so far, and act on it."""
        act(self._begin(state, None, acts=True).verdict)

    async def acheck(self, state: Any) -> None:
        act((await self.link.off_loop(self._begin, state, None, acts=True)).verdict)

    def run(self, state: Any, work: Callable[[Visit | None], Any], config: RunnableConfig | None = None) -> Any:
        stay = self._begin(state, config, acts=self.acts)
        act(stay.verdict)
        if self.refusal and stay.visit and stay.visit.excused:
            return self.refusal(state)
        try:
            with stay:
                output = work(stay.visit)
        except ParentCommand as handoff:
            act(self._end(stay, handoff.args[0]))
            raise
        except Stopped:
            if self.refusal and self._owes_answers(stay):
                return self.refusal(state)
            raise
        act(self._end(stay, output))
        return output

    async def arun(
        self, state: Any, work: Callable[[Visit | None], Awaitable[Any]], config: RunnableConfig | None = None
    ) -> Any:
        stay = await self.link.off_loop(self._begin, state, config, acts=self.acts)
        act(stay.verdict)
        if self.refusal and stay.visit and stay.visit.excused:
            return self.refusal(state)
        try:
            with stay:
                output = await work(stay.visit)
        except ParentCommand as handoff:
            act(await self.link.off_loop(self._end, stay, handoff.args[0]))
            raise
        except Stopped:
            if self.refusal is not None and await self.link.off_loop(self._owes_answers, stay):
                return self.refusal(state)
            raise
        act(await self.link.off_loop(self._end, stay, output))
        return output

    def _begin(self, state: Any, config: RunnableConfig | None, *, acts: bool) -> "_Stay":
        stay = self._arrive(state, config)
        stay.verdict = ask_human(stay.visit.trail.run, stay.verdict) if acts and stay.visit and stay.verdict else None
        return stay

    def _arrive(self, state: Any, config: RunnableConfig | None) -> "_Stay":
        with self.link.shield("entering a node"):
            config = config or var_child_runnable_config.get() or {}
            task = current_task(config, state, self.link, self.name)
            step_over_taken_answers(task)
            if visit := task.chain.visits.get(self.link.guard):  # an adapter further out does the recording
                visit.payload = self.payload or visit.payload
                if self.link in visit.trail.links:
                    return _Stay(visit)
                return _Stay(visit, visit.admit(trail_for(task, self.link).gate()))
            visit, verdict = _enter(self.link, task, state, self.payload)
            return _Stay(visit, verdict, _Inside(visit), config.get("callbacks"))
        return _Stay(None)

    @staticmethod
    def _owes_answers(stay: "_Stay") -> bool:
        """Whether a stop from inside a tool can wait for the next entry, which it can if it is this session's."""
        if stay.visit:
            stay.visit.admit(stay.visit.trail.gate())
        return bool(stay.visit and stay.visit.excused)

    def _end(self, stay: "_Stay", output: Any) -> Verdict | None:
        verdict = stay.visit.leave(output) if stay.visit and stay.inside else None
        return verdict if self.acts else None


@dataclass(slots=True)
class _Stay(AbstractContextManager[None]):
    """While it is entered, `inside` hears of all that the node runs. Only a node's outermost adapter has one."""

    visit: Visit | None
    verdict: Verdict | None = None
    inside: "_Inside | None" = None
    callbacks: object = None
    _before: "_Inside | None" = None

    def __enter__(self) -> None:
        if self.visit and self.inside:
            self.visit.arrival.task.chain.visits[self.visit.link.guard] = self.visit
            # The manager reaches subgraphs. The variable reaches a model that is called with callbacks of its own.
            if isinstance(self.callbacks, BaseCallbackManager):
                self.callbacks.add_handler(self.inside)
            self._before = _inside.get()
            _inside.set(self.inside)

    def __exit__(self, *exc_info: object) -> None:
        if self.visit and self.inside:
            self.visit.arrival.task.chain.visits.pop(self.visit.link.guard, None)
            if isinstance(self.callbacks, BaseCallbackManager):
                self.callbacks.remove_handler(self.inside)
            _inside.set(self._before)


class _Inside(Meter):
    """Guards what a guarded node runs: its model calls, and the nodes of any graph that it invokes."""

    def __init__(self, visit: Visit) -> None:
        self.run_inline = not visit.link.blocking
        self._visit = visit
        self._link = visit.link
        self._nodes: dict[UUID, Visit] = {}
        self.node = visit.arrival.task.node

    def on_chain_start(self, serialized: Any, inputs: Any, **event: Any) -> None:
        visit = verdict = None
        with self._link.shield("entering a subgraph's node"):
            node = started(inputs, event)
            if node.is_node and node.parent and self._link.guard not in node.visits:
                visit, verdict = _enter(self._link, Task.of(node, {}), inputs)
                self._nodes[event["run_id"]] = node.visits[self._link.guard] = visit
        if visit and verdict:
            act(ask_human(visit.trail.run, verdict, midway=True))

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if visit := self._nodes.pop(run_id, None):
            act(visit.leave(outputs))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        visit = self._nodes.pop(run_id, None)
        if visit and isinstance(error, ParentCommand):
            visit.leave(error.args[0])

    def trails(self, caller: Chain | None) -> list[Trail]:
        visits = (node.visits.get(self._link.guard) for node in (caller.nodes() if caller else ()))
        return [next(filter(None, visits), self._visit).trail]


_inside: ContextVar[_Inside | None] = ContextVar("agenttrafficcop node", default=None)
register_configure_hook(_inside, inheritable=True)
