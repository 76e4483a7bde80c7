"""What pyautogen 0.2 lacks: group patterns, `run`, and agentchat in the same environment."""

import pytest
from autogen.agentchat import initiate_group_chat
from autogen.agentchat.group import AgentTarget, OnCondition, StringLLMCondition
from autogen.agentchat.group.patterns import DefaultPattern, RoundRobinPattern
from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.teams import RoundRobinGroupChat

from agenttrafficcop import ConfigError, LoopDetected
from agenttrafficcop.integrations.autogen_classic import guard_agents
from support.classic_agents import assistant, progressing
from support.provider import calls


def search(query: str) -> str:
    """Search."""
    return "No results."


@pytest.mark.parametrize("agents", [[UserProxyAgent("user")], RoundRobinGroupChat([UserProxyAgent("user")])])
def test_an_agentchat_object_gets_the_right_call(guard, agents):
    with pytest.raises(ConfigError, match=r"GuardTermination\(guard=guard\)"):
        guard_agents(agents, guard=guard)


def test_a_tool_loop_in_a_pattern(serve, guard):
    provider = serve(calls(("search", {"query": "report"})))
    agent = assistant(provider, functions=[search])
    guard_agents([agent], guard=guard)
    with pytest.raises(LoopDetected, match="search"):
        initiate_group_chat(DefaultPattern(agent, [agent]), "Go.")
    assert len(provider.requests) == 3


def test_handoffs_back_and_forth(serve, guard):
    provider = serve(lambda request: calls((request["tools"][0]["function"]["name"], {})))
    agents = [assistant(provider, "sales"), assistant(provider, "billing")]
    for agent, other in (agents, agents[::-1]):
        agent.handoffs.add_llm_condition(
            OnCondition(target=AgentTarget(other), condition=StringLLMCondition("Always."))
        )
    guard_agents(agents, guard=guard)
    with pytest.raises(LoopDetected):
        initiate_group_chat(DefaultPattern(agents[0], agents), "Go.")
    assert len(provider.requests) == 5


def test_a_healthy_pattern(serve, guard):
    provider = serve(progressing())
    agents = [assistant(provider, name) for name in "abc"]
    guard_agents(agents, guard=guard, session="s")
    initiate_group_chat(RoundRobinPattern(agents[0], agents), "Go.", max_rounds=10)
    assert guard.status("s").steps == len(provider.requests) == 9


def test_run_keeps_the_enclosing_session_and_raises_from_process(serve, guard):
    provider = serve(calls(("search", {"query": "report"})))
    agent = assistant(provider, functions=[search])
    guard_agents([agent], guard=guard)
    with guard.session("s"), pytest.raises(LoopDetected) as stop:
        agent.run(message="Go.", tools=agent.tools, max_turns=20, user_input=False).process()
    assert (stop.value.verdict.session, len(provider.requests)) == ("s", 3)
