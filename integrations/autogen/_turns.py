"""Records one turn of a team, as its termination condition is shown it."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from autogen_agentchat.messages import (
    BaseAgentEvent,
    BaseChatMessage,
    HandoffMessage,
    MemoryQueryEvent,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
    ToolCallSummaryMessage,
    UserInputRequestedEvent,
)

from agenttrafficcop import Batch, Message, Usage
from agenttrafficcop._steps import Step

from ._conversations import Conversation
from ._internals import Roster
from ._messages import content_of, passed_on, tool_steps, usage_of

TeamMessage: TypeAlias = BaseAgentEvent | BaseChatMessage


def record_turn(conversation: Conversation, roster: Roster, messages: Sequence[TeamMessage]) -> None:
    """Record whatever a model wrapper has not."""
    turn = conversation.end_turn()
    last = messages[-1]
    metered = (conversation.parent or conversation).metered
    steps: list[Step] = []
    said: list[Step] = []
    # An inner team's whole run is one attempt: its last word alone ("APPROVED") repeats in healthy runs.
    at_once = last.source in roster.inner_agents
    for message, request, delegated in _in_context(messages):
        if message.models_usage and not metered.get(message.source):
            usage = usage_of(message.models_usage, roster.models.get(message.source, Usage()), message.source)
            conversation.record(usage, key=message.id)
        if delegated or isinstance(message, ThoughtEvent | MemoryQueryEvent | ToolCallRequestEvent):
            continue
        if isinstance(message, UserInputRequestedEvent) or message.source in roster.people:
            conversation.ask(None)
        elif isinstance(message, ToolCallExecutionEvent):
            steps = tool_steps(request.content, message.content, message.source) if request else []
            if turn.rounds[message.source] > 0:
                turn.rounds[message.source] -= 1
            elif at_once:
                said += steps
            elif not _hands_off(message, messages):
                for step in steps:
                    conversation.work(step)
        elif isinstance(message, HandoffMessage) and steps:
            said += passed_on(message)
        elif not (isinstance(message, ToolCallSummaryMessage) and steps):
            said.append(Message(content_of(message), agent=message.source))
    if said:
        conversation.work(Batch(said))
    if isinstance(last, HandoffMessage) and last.source not in roster.people:
        conversation.hand_off(last.source, last.target)


def _in_context(messages: Sequence[TeamMessage]) -> Iterator[tuple[TeamMessage, ToolCallRequestEvent | None, bool]]:
    """Each message, with the tool calls open before it and whether it comes from an agent inside one of them."""
    request = None
    for message in messages:
        answers = (
            request is not None
            and isinstance(message, ToolCallExecutionEvent)
            and message.source == request.source
            and {result.call_id for result in message.content} <= {call.id for call in request.content}
        )
        yield message, request, request is not None and not answers and message is not messages[-1]
        if answers:
            request = None
        elif request is None and isinstance(message, ToolCallRequestEvent):
            request = message


def _hands_off(results: ToolCallExecutionEvent, messages: Sequence[TeamMessage]) -> bool:
    return isinstance(messages[-1], HandoffMessage) and results is messages[-2]
