from contextlib import nullcontext

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from agenttrafficcop.integrations.langgraph import guarded_graph


@pytest.mark.parametrize("session", [None, "s"])
def test_a_decorated_tool_counts_once(guard, session):
    @guard.tool
    def search(query: str) -> str:
        """Looks."""
        return "Three owls."

    def agent(state):
        call = {"name": "search", "args": {"query": "owls"}, "id": str(len(state["messages"]))}
        return {"messages": [AIMessage("", tool_calls=[call]) if len(state["messages"]) < 5 else AIMessage("Done.")]}

    graph = StateGraph(MessagesState).add_node(agent).add_node("tools", ToolNode([search]))
    graph.add_edge(START, "agent").add_edge("tools", "agent").add_conditional_edges("agent", tools_condition)
    for _ in range(3):
        with guard.session(session) if session else nullcontext():
            state = guarded_graph(graph.compile(), guard=guard).invoke({"messages": [("user", "Find owls.")]})
        assert state["messages"][-1].content == "Done."
    assert guard.stats().steps == 9
