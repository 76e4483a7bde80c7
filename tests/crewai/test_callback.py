import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from crewai import TaskOutput

from agenttrafficcop import ConfigError, Guard, LoopDetected
from agenttrafficcop.integrations.crewai import guarded_crew, task_callback
from support.crewai_crews import SEARCH, crew_of, model, turn_of
from support.provider import calls


@pytest.fixture
def provider(serve):
    return serve(lambda request: "I cannot.")


@pytest.mark.parametrize("descriptions", [["Fix"], ["Fix", "Review"]])
@pytest.mark.parametrize("how", ["same crew", "new crew", "copy", "akickoff"])
def test_a_crew_relaunched_on_one_input(guard, provider, descriptions, how):
    def build():
        return crew_of(model(provider), *descriptions, task_callback=task_callback(guard=guard))

    crew, kept = build(), []  # a finished crew that is still in memory is not a running one
    with pytest.raises(LoopDetected):
        for _ in range(9):
            kept.append({"new crew": build, "copy": crew.copy}.get(how, lambda: crew)())
            asyncio.run(crew.akickoff()) if how == "akickoff" else kept[-1].kickoff()
    assert len(provider.requests) == 3
    assert len(guard.incidents()) == 1


def test_tasks_that_repeat_within_one_crew(guard, provider):
    with pytest.raises(LoopDetected):
        crew_of(model(provider), *["Fix"] * 6, task_callback=task_callback(guard=guard)).kickoff()
    assert len(provider.requests) == 3


def test_a_relaunched_async_task(guard, provider):
    crew = crew_of(model(provider), task_callback=task_callback(guard=guard))
    crew.tasks[0].async_execution = True
    with pytest.raises(LoopDetected):
        for _ in range(9):
            crew.kickoff()
    assert len(provider.requests) == 3


def test_identical_kickoffs_through_a_small_pool(guard, serve):
    pair = Barrier(2)

    def script(request):
        pair.wait(timeout=60)
        return "Fine."

    llm, callback = model(serve(script)), task_callback(guard=guard)
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda _: crew_of(llm, task_callback=callback).kickoff().raw, range(10))
        assert list(answers) == ["Fine."] * 10


def test_outputs_given_by_hand(guard):
    callback = task_callback(guard=guard)
    first, second = (TaskOutput(description=name, raw="Over to you.", agent=name) for name in ("writer", "critic"))
    callback(first)
    callback(second)
    with pytest.raises(LoopDetected):
        callback(first)


def test_it_cannot_see_inside_a_task(guard, serve):
    provider = serve(lambda request: calls(SEARCH) if turn_of(request) < 4 else "Done.")
    crew_of(model(provider), task_callback=task_callback(guard=guard, session="job")).kickoff()
    assert (len(provider.requests), guard.status("job").steps) == (5, 1)


def test_a_bad_guard_is_named():
    with pytest.raises(ConfigError, match="guard"):
        task_callback(guard="strict")


class TestStacked:
    @pytest.mark.parametrize(("block", "callback"), [("job", "job"), ("job", None), (None, "job")])
    def test_a_block_and_a_callback_count_once(self, guard, provider, block, callback):
        crew = crew_of(model(provider), task_callback=task_callback(guard=guard, session=callback))
        with pytest.raises(LoopDetected), guarded_crew(guard=guard, session=block):
            for _ in range(9):
                crew.kickoff()
        assert (len(provider.requests), guard.status("job").steps, guard.status("job").model_calls) == (3, 3, 3)

    def test_two_blocks_count_once(self, guard, provider):
        with guarded_crew(guard=guard, session="job"), guarded_crew(guard=guard):
            crew_of(model(provider)).kickoff()
        assert (guard.status("job").steps, guard.status("job").model_calls) == (1, 1)

    def test_two_callbacks_count_once(self, guard, provider):
        crew = crew_of(model(provider), task_callback=task_callback(guard=guard, session="job"))
        crew.tasks[0].callback = task_callback(guard=guard, session="job")
        crew.kickoff()
        assert guard.status("job").steps == 1

    def test_different_guards_each_see_the_run(self, provider):
        outer, inner, third = guards = Guard(), Guard(), Guard()
        with guarded_crew(guard=outer, session="job"), guarded_crew(guard=inner, session="job"):
            crew_of(model(provider), task_callback=task_callback(guard=third, session="job")).kickoff()
        assert [guard.status("job").steps for guard in guards] == [1, 1, 1]
