"""The termination condition."""

from collections.abc import Coroutine, Sequence
from contextvars import ContextVar
from typing import Any, Self

from autogen_agentchat.base import TerminatedException, TerminationCondition
from autogen_agentchat.messages import BaseChatMessage, StopMessage
from autogen_core import Component

from agenttrafficcop import Action, ConfigError, Guard, Verdict
from agenttrafficcop._link import SessionOption

from ._classic import USE_CLASSIC
from ._conversations import Adapter, Conversation, meet_team, of_team, parent_of
from ._internals import Caller, Roster, ensure_condition, find_caller
from ._saved import SavedAdapter
from ._turns import TeamMessage, record_turn

SOURCE = "AgentTrafficCop"

_asked_by: ContextVar[Caller | None] = ContextVar("agenttrafficcop asked by", default=None)
"""Who last read `terminated`. `|` reads it, then calls each condition in a task that has no team on its stack."""


class GuardTermination(TerminationCondition, Component[SavedAdapter]):
    """Ends a team that loops or reaches a limit, with the reason in its `stop_reason`.

    Args:
        guard: The guard that judges the team's messages.
        session: The session's id, or a function that gives it at the start of each run. By default each team has one.
    """

    component_config_schema = SavedAdapter
    component_provider_override = "agenttrafficcop.integrations.autogen.GuardTermination"

    def __init__(self, *, guard: Guard, session: SessionOption = None) -> None:
        self._adapter = Adapter(guard, session)
        self._teamless = Conversation(self._adapter)
        self._verdict: Verdict | None = None

    @property
    def verdict(self) -> Verdict | None:
        """The stop that ended the latest run, or None. It outlives a reset."""
        return self._verdict

    @property
    def terminated(self) -> bool:
        with self._adapter.shield("starting an agentchat run"):
            caller = find_caller()
            if caller.runtime:
                _asked_by.set(caller)
            if caller.starting:
                # Every team asks this as a run starts, and a Magentic-One team never shows a condition its task.
                conversation = self._conversation(caller)
                conversation.task, conversation.running, conversation.watched = caller.request, False, True
                return caller.request is None and self._refuses_to_continue(conversation)
            return caller.team is None and self._teamless.running and self._teamless.stop is not None
        return False

    # Not `async`: the classic API would never await it, and so never get the error.
    def __call__(self, messages: Sequence[TeamMessage] = (), **hook: object) -> Coroutine[Any, Any, StopMessage | None]:
        given: object = messages
        if hook or isinstance(given, dict | str) or any(isinstance(message, dict) for message in messages):
            raise ConfigError(f"GuardTermination is for agentchat teams. {USE_CLASSIC}")
        return self._check(messages)

    async def reset(self) -> None:
        with self._adapter.shield("ending an agentchat run"):
            conversation = self._conversation(find_caller())
            if conversation.condition not in (None, self):
                return
            # A team resets its condition as each run ends, and once more for `team.reset()`.
            if conversation.running:
                await self._adapter.off_loop(conversation.end)
            else:
                conversation.forget()

    def __deepcopy__(self, memo: object) -> Self:
        """A fresh condition that answers to the same guard."""
        return type(self)(guard=self._adapter.guard, session=self._adapter.session)

    def _conversation(self, caller: Caller) -> Conversation:
        return of_team(self._adapter, caller.team) if caller.team else self._teamless

    def _refuses_to_continue(self, conversation: Conversation) -> bool:
        """A run with no task calls a model before its condition, so a stopped one ends here unless a wrapper will."""
        if conversation.roster and all(map(conversation.metered.get, conversation.roster.agents)):
            return False
        # AutoGen cannot await this answer, so a store that blocks is asked only to confirm a stop that is known.
        if self._adapter.blocking and conversation.stop is None:
            self._verdict = None
            return False
        verdict = conversation.adapter.run(conversation.name).gate()
        self._verdict = verdict if verdict.action is Action.STOP else None
        return self._verdict is not None

    async def _check(self, messages: Sequence[TeamMessage]) -> StopMessage | None:
        if self._teamless.running and self._teamless.stop and find_caller().team is None:
            raise TerminatedException("Termination condition has already been reached")
        stop = None
        with self._adapter.shield("checking an agentchat turn"):
            caller, asked = find_caller(), _asked_by.get()
            if asked and caller.runtime is None and asked.team == caller.team:
                caller = asked
            conversation = self._conversation(caller)
            conversation.watched = True
            conversation.condition = conversation.condition or self
            if conversation.condition is self:
                roster = await meet_team(conversation, caller)
                await self._adapter.off_loop(self._record, conversation, roster, messages, caller)
            stop = self._verdict = conversation.stop
        return StopMessage(content=stop_text(stop), source=SOURCE) if stop else None

    def _record(
        self, conversation: Conversation, roster: Roster, messages: Sequence[TeamMessage], caller: Caller
    ) -> None:
        is_task = bool(messages) and (caller.starting or (not roster.agents and messages[-1].source == "user"))
        conversation.join(self._adapter)
        if is_task and isinstance(messages[-1], BaseChatMessage):
            conversation.task = messages[-1]
        if is_task or not conversation.running:
            conversation.start(caller, parent_of(conversation, caller))
        if messages and not is_task:
            record_turn(conversation, roster, messages)
        if conversation.stop is None:
            conversation.gate()

    def _to_config(self) -> SavedAdapter:
        return SavedAdapter.of(self._adapter)

    @classmethod
    def _from_config(cls, config: SavedAdapter) -> Self:
        return cls(guard=config.load_guard(), session=config.load_session())


def stop_text(verdict: Verdict) -> str:
    return f"Stopped by {SOURCE}: {verdict.reason}"


async def watch(conversation: Conversation, caller: Caller) -> None:
    """See that the caller's team has a condition. Without one it would pass a stop reply round for ever."""
    guard = conversation.adapter.guard
    conversation.watched = await ensure_condition(
        caller,
        GuardTermination(guard=guard),
        lambda present: isinstance(present, GuardTermination) and present._adapter.guard is guard,
    )
