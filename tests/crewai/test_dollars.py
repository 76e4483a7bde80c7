"""What crews cost. A call to the scripted provider is $0.02."""

import asyncio

import pytest
from crewai import Crew, Process
from crewai.flow.flow import Flow, start

from agenttrafficcop import Guard, LimitExceeded, Limits, LoopDetected
from agenttrafficcop.integrations.crewai import guarded_crew
from support import wire
from support.crewai_crews import agent, crew_of, delegation, model, role_of, searching, task, turn_of
from support.provider import calls
from support.spending import PRICES, SqliteGuard, costs


@pytest.fixture
def guard(tmp_path):
    with SqliteGuard(tmp_path) as guard:
        yield guard


def reading(request):
    return calls(("read", {"page": turn_of(request)})) if turn_of(request) < 4 else "Done."


@pytest.mark.parametrize("stream", [False, True])
async def test_a_loop_on_sqlite(guard, serve, stream, monkeypatch):
    monkeypatch.setitem(wire.USAGE, "prompt_tokens_details", {"cached_tokens": 400})
    crew = crew_of(model(serve(searching), stream=stream))
    crew.agents[0].max_iter = 13
    with pytest.raises(LoopDetected), guarded_crew(guard=guard, session="s"):
        await crew.kickoff_async()
    [incident] = guard.incidents()
    assert costs(guard.status("s")) == {"worker": (3, 0.054)}
    assert (incident.saving.usd, incident.saving.steps, incident.saving.cap) == (0.18, 10, "framework")
    assert guard.on_loop == []


@pytest.mark.parametrize("role", [None, "worker", "Senior Analyst\n"])
def test_a_cost_limit_stops_before_the_next_call(serve, role):
    provider, limits = serve(reading), Limits(cost_usd=0.05)
    worker = agent(model(provider), role or "worker")
    guard = Guard(prices=PRICES, limits=Limits(agents={worker.role: limits}) if role else limits)
    with pytest.raises(LimitExceeded, match="cost_usd"), guarded_crew(guard=guard):
        Crew(agents=[worker], tasks=[task("Read", worker)]).kickoff()
    assert len(provider.requests) == 3


@pytest.mark.parametrize("stream", [False, True])
def test_delegating_in_a_loop(guard, serve, stream):
    provider = serve(lambda request: "No idea." if role_of(request) == "worker" else delegation("Go"))
    llm = model(provider, stream=stream)
    with pytest.raises(LoopDetected), guarded_crew(guard=guard, session="s"):
        Crew(agents=[agent(llm)], tasks=[task("Report")], process=Process.hierarchical, manager_llm=llm).kickoff()
    assert len(provider.requests) == 6
    assert costs(guard.status("s")) == {"Crew Manager": (3, 0.06), "worker": (3, 0.06)}
    assert guard.incidents()[0].saving.loop_cost_usd == 0.12


def test_a_lone_agent_goes_by_its_role(guard, serve):
    with guarded_crew(guard=guard, session="s"):
        agent(model(serve(reading))).kickoff("Read")
    assert costs(guard.status("s")) == {"worker": (5, 0.1)}


async def test_akickoff_waits_on_the_loop_only_as_a_task_starts_and_ends(guard, serve):
    with guarded_crew(guard=guard, session="s"):
        await crew_of(model(serve(reading))).akickoff()
    assert costs(guard.status("s")) == {"worker": (5, 0.1)}
    assert 0 < len(guard.on_loop) <= 4
    assert all(names & {"step_starts", "step_ends"} for names in guard.on_loop)


async def test_a_flow_on_a_thread_leaves_the_loop_free(guard, serve):
    llm = model(serve(reading))

    class Report(Flow):
        @start()
        def write(self):
            return crew_of(llm).kickoff().raw

    with guarded_crew(guard=guard, session="s"):
        assert await asyncio.to_thread(Report().kickoff) == "Done."
    assert (costs(guard.status("s")), guard.on_loop) == ({"worker": (5, 0.1)}, [])


async def test_an_async_flow_and_agent_wait_on_the_loop_only_as_they_start_and_end(guard, serve):
    worker = agent(model(serve(reading)))

    class Report(Flow):
        @start()
        async def write(self):
            return (await worker.kickoff_async("Read")).raw

    with guarded_crew(guard=guard, session="s"):
        assert await Report().kickoff_async() == "Done."
    assert costs(guard.status("s")) == {"worker": (5, 0.1)}
    assert guard.on_loop
    assert all(names & {"step_starts", "step_ends", "kickoff_ends", "_agent_ends"} for names in guard.on_loop)
