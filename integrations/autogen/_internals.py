"""What agentchat knows but passes to neither a condition nor a model client. Only this module looks inside it.

A condition is not told whether messages are a task, an agent's or a person's, and a client is not told who calls it.
The call stack tells both. Whatever is not found is left unknown, and the adapters then check less.
"""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.base import ChatAgent, Team, TerminationCondition
from autogen_agentchat.messages import BaseChatMessage
from autogen_core import AgentId, AgentRuntime, BaseAgent, MessageHandlerContext
from autogen_core.tools import BaseTool, Workbench

from agenttrafficcop import Usage

_AGENT_METHODS = {"on_messages", "on_messages_stream"}
_TOOL_METHODS = {"run_json", "run_json_stream", "call_tool", "call_tool_stream"}
_TEAM_METHODS = {"handle_start", "handle_request", "handle_agent_response", "select_speaker"}
_METHODS = _AGENT_METHODS | _TOOL_METHODS | _TEAM_METHODS


@dataclass(slots=True)
class Caller:
    """Where in a run a call comes from."""

    task: asyncio.Task[Any] | None = None
    team: str | None = None
    """The id of the innermost team."""
    runtime: AgentRuntime | None = None
    """The team's runtime. None in a task that an agent started for itself."""
    agent: ChatAgent | None = None
    token: object = None
    """The run's cancellation token, which delegated work inherits."""
    in_tool: bool = False
    starting: bool = False
    """Whether the team is at the start of a run."""
    request: BaseChatMessage | None = None
    """The task that it starts with."""

    @property
    def name(self) -> str | None:
        return self.agent.name if self.agent else None


def find_caller() -> Caller:
    caller = Caller()
    with suppress(RuntimeError):  # no event loop, or no team
        caller.task = asyncio.current_task()
        handler = MessageHandlerContext.agent_id()
        if handler.type.endswith(f"_{handler.key}"):
            caller.team = handler.key
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if (method := frame.f_code.co_name) not in _METHODS:
            continue
        variables = frame.f_locals
        owner = variables.get("self")
        if isinstance(owner, ChatAgent) and caller.agent is None and not caller.in_tool:
            caller.agent, caller.token = owner, variables.get("cancellation_token")
        elif isinstance(owner, BaseTool | Workbench):
            caller.in_tool = True
        elif isinstance(owner, BaseAgent) and caller.team:
            caller.runtime = owner.runtime
            caller.token = getattr(variables.get("ctx"), "cancellation_token", None)
            caller.starting = method == "handle_start"
            if caller.starting and (task := getattr(variables.get("message"), "messages", None)):
                caller.request = task[-1]
            break
    return caller


@dataclass(slots=True)
class Roster:
    """Who is in a team, inner teams included."""

    agents: set[str] = field(default_factory=set)
    people: set[str] = field(default_factory=set)
    models: dict[str, Usage] = field(default_factory=dict)
    """The model of each agent that has one."""
    inner_agents: set[str] = field(default_factory=set)
    inner_teams: set[str] = field(default_factory=set)

    def add(self, member: object, *, inner: bool = False) -> None:
        if isinstance(member, Team):
            self.inner_teams.add(getattr(member, "_team_id", ""))
            for each in getattr(member, "_participants", ()):
                self.add(each, inner=True)
        elif isinstance(member, ChatAgent):
            (self.people if isinstance(member, UserProxyAgent) else self.agents).add(member.name)
            if inner:
                self.inner_agents.add(member.name)
            if (client := getattr(member, "_model_client", None)) is not None:
                self.models[member.name] = model_of(client)
            self.add(getattr(member, "_team", None))  # a SocietyOfMindAgent's
            for workbench in getattr(member, "_workbench", None) or ():
                for tool in getattr(workbench, "_tools", ()):
                    self._add_delegate(getattr(tool, "_task_runner", None))

    def _add_delegate(self, runner: object) -> None:
        """An agent or a team behind a tool is no member, but its usage comes by with the members' messages."""
        behind = Roster()
        behind.add(runner)
        self.models = behind.models | self.models


async def roster_of(caller: Caller) -> Roster:
    roster = Roster()
    for handler in await _handlers(caller):
        roster.add(getattr(handler, "_agent", None))
    return roster


async def ensure_condition(caller: Caller, condition: TerminationCondition, serves: Callable[[object], bool]) -> bool:
    """Add the condition to the caller's team, unless one that it has `serves`. False if the team is out of reach."""
    for manager in await _handlers(caller):
        if hasattr(manager, "_termination_condition"):
            present = manager._termination_condition
            if not any(map(serves, _parts(present))):
                manager._termination_condition = condition if present is None else present | condition
            return True
    return False


async def unanswered_task(caller: Caller, roster: Roster) -> BaseChatMessage | None:
    """The team's last message from outside, unless the calling agent has spoken since."""
    for handler in await _handlers(caller):
        for message in reversed(getattr(handler, "_message_thread", ())):
            if message.source == caller.name:
                return None
            if isinstance(message, BaseChatMessage) and message.source not in roster.agents:
                return message
    return caller.request


def is_running(runtime: object) -> bool:
    return getattr(runtime, "_run_context", None) is not None


def model_of(client: object) -> Usage:
    """The model and provider behind a client, as far as they are known."""
    *_, client = _layers(client)
    model = getattr(client, "_create_args", {}).get("model")
    modules = [kind.__module__.split(".") for kind in type(client).__mro__]
    provider = next((parts[2] for parts in modules if parts[:2] == ["autogen_ext", "models"]), None)
    if type(client).__name__.startswith("Azure"):
        provider = "azure"
    return Usage(model=model, provider=provider if model else None)


def has_cache(client: object) -> bool:
    return any(type(layer).__name__ == "ChatCompletionCache" for layer in _layers(client))


def _layers(client: object) -> Iterator[object]:
    """The client, then those that it wraps."""
    yield client
    if hasattr(inner := getattr(client, "client", None), "create_stream"):
        yield from _layers(inner)


def _parts(condition: object) -> Iterator[object]:
    yield condition
    for part in getattr(condition, "_conditions", ()):
        yield from _parts(part)


async def _handlers(caller: Caller) -> list[Any]:
    """The team's manager, and the container of each participant."""
    if caller.runtime is None or caller.team is None:
        return []
    kinds = [kind for kind in getattr(caller.runtime, "_known_agent_names", ()) if kind.endswith(caller.team)]
    return [await caller.runtime.try_get_underlying_agent_instance(AgentId(kind, caller.team)) for kind in kinds]
