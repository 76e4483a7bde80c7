"""A loop pauses the graph with LangGraph's `interrupt`. A person's answer lifts the stop and reaches the model."""

import os
import re
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from agenttrafficcop import Guard, Verdict
from agenttrafficcop.integrations.langgraph import guarded_node

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"

guard = Guard()


@guard.on_recovery("ask_human")
def escalate(verdict: Verdict) -> Any:
    return interrupt(verdict.reason)


@tool
def find_order(number: str) -> str:
    """Look up an order."""
    return "Order A-1024 ships on Friday." if number == "A-1024" else "No such order."


def support(state: MessagesState) -> MessagesState:
    """Stands in for a model. It looks up the last order number that it has heard, until that is found."""
    messages = state["messages"]
    if "ships" in messages[-1].text:
        return {"messages": [AIMessage(messages[-1].text)]}
    number = re.findall(r"A-\d+", " ".join(message.text for message in messages))[-1]
    return {
        "messages": [AIMessage("", tool_calls=[{"name": "find_order", "args": {"number": number}, "id": uuid4().hex}])]
    }


builder = StateGraph(MessagesState)
builder.add_node("support", guarded_node(support, guard=guard, hints=True))
builder.add_node("tools", ToolNode([find_order]))
builder.add_edge(START, "support")
builder.add_conditional_edges("support", tools_condition)
builder.add_edge("tools", "support")
graph = builder.compile(checkpointer=InMemorySaver())

config: RunnableConfig = {"configurable": {"thread_id": "ticket-7"}}
paused = graph.invoke({"messages": [("user", "Where is my order A-1042?")]}, config)
print("Paused:", paused["__interrupt__"][0].value)

answer = "Two digits are swapped. Try A-1024."
print("Person:", answer)
print("Agent: ", graph.invoke(Command(resume=answer), config)["messages"][-1].text)
