"""A `create_agent` chat with `GuardMiddleware`: a loop is hinted at and stopped, and then the thread goes on."""

import os
from typing import Any, Self
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from agenttrafficcop import Guard, Stopped, Verdict
from agenttrafficcop.integrations.langchain import GuardMiddleware

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


class ScriptedModel(BaseChatModel):
    """Stands in for a real model. It asks for a forecast until it gets one, and ignores advice."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        question = next(message.text for message in reversed(messages) if message.text.startswith("Weather in"))
        call = {"name": "forecast", "args": {"city": question.split()[-1].rstrip("?")}, "id": uuid4().hex}
        last = messages[-1].text
        reply = AIMessage(last) if last.startswith("Sunny") else AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def forecast(city: str) -> str:
    """Today's weather."""
    return "Sunny, 24 degrees." if city == "Lisbon" else "Unknown city."


def show_hint(verdict: Verdict) -> None:
    if verdict.hint:
        print(f"Hint:    {verdict.reason}")


agent = create_agent(
    ScriptedModel(),
    [forecast],
    middleware=[GuardMiddleware(guard=Guard(on_verdict=show_hint))],
    checkpointer=InMemorySaver(),
)

for question in ("Weather in Atlantis?", "Weather in Lisbon?"):
    print(f"User:    {question}")
    try:
        state = agent.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": "chat-1"}})
        print(f"Agent:   {state['messages'][-1].text}")
    except Stopped as stop:
        print(f"Stopped: {stop.verdict.reason}")
