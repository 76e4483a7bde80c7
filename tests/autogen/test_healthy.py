"""Runs that must finish with no hint and no stop."""

import asyncio
import json
from contextlib import nullcontext

import pytest
from autogen_agentchat.agents import AssistantAgent, SocietyOfMindAgent, UserProxyAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow, MagenticOneGroupChat, SelectorGroupChat, Swarm
from autogen_core.models import UserMessage

from agenttrafficcop import Guard, Policy
from agenttrafficcop.integrations.autogen import GuardTermination, guarded_model
from support.agentchat_kit import Foreman, Model, after_tool, call, fresh_texts, search, searcher, team_of


@pytest.fixture(autouse=True)
def untouched(verdicts):
    yield
    assert [verdict.reason for verdict in verdicts if verdict.action in ("hint", "stop")] == []


def ran_out(result):
    return result.stop_reason.startswith("Maximum number of turns")


@pytest.mark.parametrize("mode", ["balanced", "strict"])
@pytest.mark.parametrize("work", ["tool", "tool in the turn", "thought"])
async def test_a_swarms_fixed_handoff_text(setup, verdicts, work, mode):
    setup.guard = Guard(policy=Policy(mode=mode), on_verdict=verdicts.append)
    text = fresh_texts()

    async def search(query: str) -> str:
        return text()

    def think(messages):
        return call("transfer_to_lead", thought=text())

    model = Model(think if work == "thought" else after_tool(call("transfer_to_lead")))
    iterations = 5 if work == "tool in the turn" else 1
    lead = setup.agent("lead", Model(call("transfer_to_worker")), handoffs=["worker"])
    worker = setup.agent("worker", model, handoffs=["lead"], tools=[search], max_tool_iterations=iterations)
    assert ran_out(await Swarm([lead, worker], termination_condition=setup.condition(), max_turns=30).run(task="Go"))


@pytest.mark.parametrize("session", [None, "shared"])
async def test_thirty_identical_teams_at_once(setup, guard, session):
    client, condition = setup.client(Model(after_tool("Nothing there."))), setup.condition()
    with guard.session(session) if session else nullcontext():
        runs = [team_of(searcher(client), condition=condition, max_turns=1).run(task="Go") for _ in range(30)]
        assert all(map(ran_out, await asyncio.gather(*runs)))
    if session:
        assert (guard.status(session).steps, guard.status(session).model_calls) == (60, 60)


@pytest.mark.parametrize("session", [None, "shared"])
@pytest.mark.parametrize("stagger", [0, 2])
async def test_thirty_identical_lone_agents_on_one_client(guard, session, stagger):
    client = guarded_model(Model(after_tool("Nothing there.")), guard=guard, session=session)

    async def run(place):
        for _ in range(place * stagger):
            await asyncio.sleep(0)
        return (await searcher(client).run(task="Go")).messages[-1].content

    assert await asyncio.gather(*map(run, range(30))) == ["Nothing there."] * 30


@pytest.mark.parametrize("reply", ["Noon.", call("search", query="time")])
@pytest.mark.parametrize("task", ["The time?", TextMessage(content="The time?", source="customer")])
async def test_a_person_asks_a_team_the_same_thing_ten_times(setup, reply, task):
    team = setup.team(setup.agent("a", Model(reply), tools=[search]), max_turns=1)
    assert all([ran_out(await team.run(task=task)) for _ in range(10)])


@pytest.mark.parametrize("reply", ["Noon.", call("search", query="time"), after_tool("Noon.")])
@pytest.mark.parametrize("iterations", [1, 2])
@pytest.mark.parametrize("same_agent", [True, False])
async def test_a_person_asks_an_agent_the_same_thing_ten_times(guard, reply, iterations, same_agent):
    client = guarded_model(Model(reply), guard=guard, session="s")
    agent = searcher(client, max_tool_iterations=iterations)
    for _ in range(10):
        agent = agent if same_agent else searcher(client, max_tool_iterations=iterations)
        assert (await agent.run(task="The time?")).messages[-1].content in ("Noon.", "No results.")


@pytest.mark.parametrize("joined", [0, 1, 3])
async def test_a_user_proxys_person(setup, joined):
    person = UserProxyAgent("customer", input_func=lambda prompt: "Once more.")
    condition = setup.condition()
    for _ in range(joined):  # each `|` puts the condition one task further from the team
        condition = TextMentionTermination("BYE") | condition if condition else TextMentionTermination("BYE")
    assert ran_out(await team_of(setup.agent("a", Model("Noon.")), person, condition=condition).run(task="Go"))


async def test_a_person_in_a_swarm(setup):
    person = UserProxyAgent("customer", input_func=lambda prompt: "Once more.")
    agent = setup.agent("a", Model(call("transfer_to_customer")), handoffs=["customer"])
    assert ran_out(await Swarm([agent, person], termination_condition=setup.condition(), max_turns=20).run(task="Go"))


async def test_an_inner_team_that_always_approves(guard):
    writer, critic = AssistantAgent("writer", Model(fresh_texts())), AssistantAgent("critic", Model("APPROVED"))
    outer = team_of(
        AssistantAgent("lead", Model("Next.")),
        team_of(writer, critic, max_turns=2),
        condition=GuardTermination(guard=guard),
    )
    assert ran_out(await outer.run(task="Go"))


async def test_parallel_workers_each_read_the_same_file(setup):
    graph = DiGraphBuilder()
    workers = [searcher(setup.client(Model(after_tool("Read."))), f"worker{number}") for number in range(6)]
    for worker in workers:
        graph.add_node(worker)
    result = await GraphFlow(workers, graph.build(), termination_condition=setup.condition()).run(task="Go")
    assert result.stop_reason == "Digraph execution is complete"


async def test_direct_calls_with_one_prompt(guard):
    client = guarded_model(Model("spam"), guard=guard, session="s")
    prompt = [UserMessage(content="Label this.", source="user")]
    results = [await client.create(prompt) for _ in range(5)]
    results += await asyncio.gather(*(client.create(prompt) for _ in range(30)))
    assert {result.content for result in results} == {"spam"}
    assert guard.status("s").model_calls == 35


async def test_a_new_selector_team_for_each_question(setup, guard):
    with guard.session("s"):
        for _ in range(10):
            members = [setup.agent(name, Model("Noon.")) for name in "ab"]
            chooser = setup.client(Model("a"))
            team = SelectorGroupChat(members, chooser, termination_condition=setup.condition(), max_turns=1)
            assert ran_out(await team.run(task="The time?"))


async def test_a_magentic_one_team_asked_ten_times(setup, guard):
    def orchestrate(messages):
        answers = {
            "is_request_satisfied": any(getattr(message, "source", None) == "a" for message in messages),
            "is_progress_being_made": True,
            "is_in_loop": False,
            "instruction_or_question": "Tell the time.",
            "next_speaker": "a",
        }
        return json.dumps({key: {"answer": answer, "reason": "Answered."} for key, answer in answers.items()})

    members = [setup.agent("a", Model("Noon."))]
    team = MagenticOneGroupChat(members, setup.client(Model(orchestrate)), termination_condition=setup.condition())
    with guard.session("s"):
        assert [(await team.run(task="The time?")).stop_reason for _ in range(10)] == ["Answered."] * 10
    assert guard.status("s").steps == 10


async def test_a_society_of_mind(setup, guard):
    inner, summary = Model("Noon."), Model(fresh_texts())
    society = SocietyOfMindAgent("society", setup.team(setup.agent("a", inner), max_turns=1), setup.client(summary))
    with guard.session("s"):
        assert ran_out(await setup.team(society, max_turns=5).run(task="Go"))
    assert guard.status("s").model_calls == len(inner.requests) + len(summary.requests) == 10


async def test_a_custom_agent_whose_jobs_each_need_the_same_call(setup):
    model = Model(after_tool("Checked."))
    await setup.team(Foreman(setup.client(model), ["Oslo", "Lima", "Cairo", "Perth"]), max_turns=2).run(task="Audit.")
    assert len(model.requests) == 16
