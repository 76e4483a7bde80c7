import asyncio
import json
from threading import Barrier

import pytest
from crewai import Crew, PlanningConfig, Process

from agenttrafficcop import Action, LoopDetected
from agenttrafficcop.integrations.crewai import guarded_crew, task_callback
from support.crewai_crews import (
    PLANETS,
    SEARCH,
    SilentLLM,
    action,
    agent,
    crew_of,
    delegation,
    model,
    role_of,
    task,
    turn_of,
)
from support.provider import calls


@pytest.fixture(params=["block", "callback", "both", "block, named", "callback, named"])
def watched(request, guard, verdicts):
    """Guards the test in each way, and gives the options for its crews. No step may so much as be warned of."""
    session = "job" if "named" in request.param else None
    options = {} if "block" in request.param else {"task_callback": task_callback(guard=guard, session=session)}
    if "callback" in request.param:
        yield options
    else:
        with guarded_crew(guard=guard, session=session):
            yield options
    assert {verdict.action for verdict in verdicts} == {Action.CONTINUE}


def reads_once(request):
    return "Fine." if turn_of(request) else calls(("read", {"page": 0}))


@pytest.mark.parametrize("watched", ["block", "callback"], indirect=True)
def test_a_batch_of_100_with_equal_answers(watched, serve):
    crew = crew_of(model(serve(lambda request: "Positive.")), "Classify review {number}", **watched)
    outputs = crew.kickoff_for_each([{"number": number} for number in range(100)])
    assert [output.raw for output in outputs] == ["Positive."] * 100


def test_a_batch_whose_first_task_is_always_the_same(watched, serve):
    crew = crew_of(model(serve(lambda request: "Fine.")), "Load the rules", "Apply them to {fact}", **watched)
    assert len(crew.kickoff_for_each([{"fact": fact} for fact in PLANETS[:3]])) == 3


def test_crews_built_for_each_request_with_the_same_first_task(watched, serve):
    llm = model(serve(lambda request: "Fine."))
    for fact in PLANETS[:3]:
        assert crew_of(llm, "Load the rules", f"Apply them to {fact}", **watched).kickoff().raw == "Fine."


def test_several_tasks_with_equal_answers(watched, serve):
    assert len(crew_of(model(serve(reads_once)), *PLANETS, **watched).kickoff().tasks_output) == 5


def test_the_same_review_of_different_drafts(watched, serve):
    replies = iter([PLANETS[0], "APPROVED", PLANETS[1], "APPROVED"])
    crew = crew_of(model(serve(lambda request: next(replies))), "Write", "Review", "Write", "Review", **watched)
    assert crew.kickoff().raw == "APPROVED"


def test_identical_async_tasks_that_each_read_the_same_page(watched, serve):
    llm = model(serve(reads_once))
    voters = [agent(llm) for _ in range(4)]
    votes = [task("Vote", voter, async_execution=True) for voter in voters[:3]]
    assert Crew(agents=voters, tasks=[*votes, task("Count", voters[3])], **watched).kickoff().raw == "Fine."


def test_identical_kickoffs_at_once(watched, serve):
    together = Barrier(4)

    def script(request):
        together.wait(timeout=60)
        return reads_once(request)

    async def run_all(llm):
        crews = [crew_of(llm, "Check", "Report", **watched) for _ in range(4)]
        return await asyncio.gather(*(crew.kickoff_async() for crew in crews))

    assert [output.raw for output in asyncio.run(run_all(model(serve(script))))] == ["Fine."] * 4


async def test_30_identical_kickoffs_at_once(guard, serve):
    llm = model(serve(reads_once))
    with guarded_crew(guard=guard, session="job"):
        await asyncio.gather(*(crew_of(llm).akickoff() for _ in range(30)))
    status = guard.status("job")
    assert (status.verdict, status.steps, status.model_calls) == (None, 60, 60)


async def test_one_looping_kickoff_does_not_stop_its_neighbour(guard, serve):
    llm = model(serve(lambda request: calls(SEARCH) if "Loop" in str(request["messages"]) else reads_once(request)))
    with guarded_crew(guard=guard):
        runs = (crew_of(llm, description).kickoff_async() for description in ("Loop", "Work"))
        looped, worked = await asyncio.gather(*runs, return_exceptions=True)
    assert isinstance(looped, LoopDetected)
    assert worked.raw == "Fine."


@pytest.mark.parametrize("watched", ["block"], indirect=True)
class TestInsideTasks:
    def test_each_kickoff_is_its_own_session(self, watched, serve):
        crew = crew_of(model(serve(reads_once)))
        assert [crew.kickoff().raw for _ in range(4)] == ["Fine."] * 4

    def test_so_is_a_task_that_runs_by_itself(self, watched, serve):
        job = task("Check", agent(model(serve(reads_once))))
        assert [job.execute_sync().raw for _ in range(4)] == ["Fine."] * 4

    def test_a_task_that_is_retried_after_provider_errors(self, watched):
        outages = [ValueError("overloaded")] * 2

        class Flaky(SilentLLM):
            def call(self, messages, *args, **kwargs):
                if not turn_of({"messages": messages}):
                    return action("read", {"page": 0})
                if outages:
                    raise outages.pop()
                return "Final Answer: Fine."

        assert crew_of(Flaky(model="local", reply="")).kickoff().raw == "Fine."
        assert not outages

    def test_one_reply_that_makes_the_same_call_three_times(self, watched, serve):
        provider = serve(lambda request: "Fine." if turn_of(request) else calls(SEARCH, SEARCH, SEARCH))
        assert crew_of(model(provider)).kickoff().raw == "Fine."

    def test_a_coworker_that_reads_the_same_page_for_each_job(self, watched, serve):
        def script(request):
            if role_of(request) == "worker":
                return reads_once(request)
            return delegation(PLANETS[turn_of(request)]) if turn_of(request) < 4 else "Done."

        llm = model(serve(script))
        crew = Crew(agents=[agent(llm)], tasks=[task("Report")], process=Process.hierarchical, manager_llm=llm)
        assert crew.kickoff().raw == "Done."

    def test_plan_steps_that_each_read_the_same_page(self, watched, serve):
        steps = [{"step_number": number, "description": PLANETS[number], "depends_on": []} for number in (1, 2, 3)]

        def script(request):
            tools = json.dumps(request.get("tools"))
            if "create_reasoning_plan" in tools:
                return calls(("create_reasoning_plan", {"plan": "Read", "steps": steps, "ready": True}))
            return reads_once(request) if "read" in tools else "Fine."

        provider = serve(script)
        planner = agent(model(provider), planning_config=PlanningConfig(reasoning_effort="low"))
        assert Crew(agents=[planner], tasks=[task("Report", planner)]).kickoff().raw == "Fine."
        assert sum(request["messages"][-1]["role"] == "tool" for request in provider.requests) == 3


@pytest.mark.parametrize("watched", ["block, named"], indirect=True)
class TestAPerson:
    def test_asks_an_agent_the_same_thing_ten_times(self, watched, serve):
        worker = agent(model(serve(reads_once)))
        assert [worker.kickoff("How small is Mercury?").raw for _ in range(10)] == ["Fine."] * 10

    def test_sends_a_task_back_four_times(self, watched, serve, monkeypatch):
        feedback = iter(["Again"] * 4 + [""])
        monkeypatch.setattr("builtins.input", lambda: next(feedback))
        provider = serve(lambda request: "Fine.")
        crew = crew_of(model(provider))
        crew.tasks[0].human_input = True
        assert crew.kickoff().raw == "Fine."
        assert len(provider.requests) == 5
