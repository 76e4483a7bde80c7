"""Loops in teams, under each way of guarding one."""

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import SelectorGroupChat, Swarm
from pydantic import BaseModel

from agenttrafficcop import Guard, Limits, Policy
from agenttrafficcop.integrations.autogen import GuardTermination, guarded_model
from support.agentchat_kit import Model, Parrot, after_tool, call, fresh_texts, search, searcher, team_of


async def test_an_agent_that_repeats_itself_runs_three_times(setup, guard):
    model = Model("Still looking.")
    with guard.session("s"):
        result = await setup.team(setup.agent("a", model)).run(task="Go")
    assert result.stop_reason == "Stopped by AgentTrafficCop: a sent the same message 3 times in a row."
    status = guard.status("s")
    assert (len(model.requests), status.steps, status.model_calls, status.tokens) == (3, 3, 3, 330)
    assert len(guard.incidents()) == 1


@pytest.mark.parametrize("stream", [False, True])
async def test_a_cycle_stops_at_five(setup, stream):
    model = Model("After you.")
    team = setup.team(*(setup.agent(name, model, model_client_stream=stream) for name in "ab"))
    assert "a → b → a → b → a" in (await team.run(task="Go")).stop_reason
    assert len(model.requests) == 5


async def test_a_selector_team(setup, guard):
    model, chooser = Model("After you."), Model("a")
    members = [setup.agent(name, model) for name in "ab"]
    team = SelectorGroupChat(
        members, setup.client(chooser), termination_condition=setup.condition(), allow_repeated_speaker=True
    )
    with guard.session("s"):
        assert "3 times in a row" in (await team.run(task="Go")).stop_reason
    assert (len(model.requests), len(chooser.requests)) == (3, 3)
    assert guard.status("s").model_calls == (3 if setup.kind == "condition" else 6)
    assert "AgentTrafficCop" not in str(chooser.requests)


@pytest.mark.parametrize(("works", "iterations", "calls"), [(False, 1, 5), (True, 1, 9), (True, 5, 10)])
async def test_a_swarm_that_passes_the_task_back_and_forth(setup, works, iterations, calls):
    def script(target):
        handoff = call(f"transfer_to_{target}")
        return after_tool(handoff) if works else handoff

    models = {"a": Model(script("b")), "b": Model(script("a"))}
    members = [
        setup.agent(name, models[name], handoffs=[other], tools=[search], max_tool_iterations=iterations)
        for name, other in ("ab", "ba")
    ]
    result = await Swarm(members, termination_condition=setup.condition(), max_turns=40).run(task="Go")
    assert "in a cycle" in result.stop_reason
    assert sum(len(model.requests) for model in models.values()) <= calls


async def test_one_tool_call_a_turn(setup, guard):
    model = Model(call("search", query="x"))
    with guard.session("s"):
        result = await setup.team(setup.agent("a", model, tools=[search])).run(task="Go")
    assert "called search" in result.stop_reason
    assert (len(model.requests), guard.status("s").steps) == (3, 3)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_loop_inside_a_turn(setup, guard, stream):
    model = Model(call("search", query="x"))
    result = await setup.team(searcher(setup.client(model), model_client_stream=stream)).run(task="Go")
    assert "called search" in result.stop_reason
    assert len(model.requests) == (20 if setup.kind == "condition" else 3)
    [incident] = guard.incidents()
    assert guard.status(incident.session).model_calls == len(model.requests)
    assert ("[AgentTrafficCop] Stopped" in result.messages[-1].content) == (setup.kind != "condition")


async def test_a_program_named_user_is_no_person(guard):
    parrot = Parrot("user")
    team = team_of(AssistantAgent("a", Model("No.")), parrot, condition=GuardTermination(guard=guard))
    assert "in a cycle" in (await team.run(task="Go")).stop_reason
    assert parrot.turns == 2


@pytest.mark.parametrize("first", [True, False])
async def test_with_other_conditions(guard, first):
    ours, other = GuardTermination(guard=guard), TextMentionTermination("DONE") | MaxMessageTermination(9)
    model = Model("Again.")
    team = team_of(AssistantAgent("a", model), condition=ours | other if first else other | ours)
    result = await team.run(task="Go")
    await team.reset()
    assert ours.verdict.pattern == "repeat"
    assert ours.verdict.reason in result.stop_reason
    model.script = lambda messages: "DONE"
    assert (await team.run(task="Go")).stop_reason == "Text 'DONE' mentioned"
    assert ours.verdict is None


async def test_a_stop_holds_until_a_new_task(setup, guard):
    model = Model("Again.")
    team = setup.team(setup.agent("a", model), max_turns=5)
    await team.run(task="Go")
    assert "3 times" in (await team.run(task="Go")).stop_reason
    await team.run()
    assert (len(model.requests), len(guard.incidents())) == (3, 1)
    model.script = fresh_texts()
    assert "Maximum number of turns" in (await team.run(task="Something else")).stop_reason


async def test_short_runs_without_a_task_share_a_window(setup):
    model = Model("Again.")
    team = setup.team(setup.agent("a", model), max_turns=1)
    await team.run(task="Go")
    for _ in range(9):
        await team.run()
    assert len(model.requests) == 3


async def test_a_manual_stop(setup, guard):
    model = Model("Hello.")
    guard.stop("s", "The operator said so.")
    with guard.session("s"):
        assert "The operator said so." in (await setup.team(setup.agent("a", model)).run(task="Go")).stop_reason
    assert model.requests == []


@pytest.mark.parametrize("limits", [Limits(tokens=400), Limits(model_calls=4), Limits(steps=4)])
async def test_limits_stop_before_the_next_call(setup, limits):
    setup.guard = Guard(limits=limits)
    model = Model(fresh_texts())
    result = await setup.team(setup.agent("a", model), setup.agent("b", model)).run(task="Go")
    assert "limit" in result.stop_reason
    assert len(model.requests) == 4


@pytest.mark.parametrize("mode", ["shadow", "off"])
async def test_shadow_and_off_change_nothing(setup, mode):
    setup.guard = Guard(policy=Policy(mode=mode))
    model = Model(call("search", query="x"))
    result = await setup.team(searcher(setup.client(model)), max_turns=2).run(task="Go")
    assert "Maximum number of turns" in result.stop_reason
    assert len(model.requests) == 40
    assert "AgentTrafficCop" not in str(model.requests)
    assert len(setup.guard.incidents()) == (mode == "shadow")


@pytest.mark.parametrize("named", ["condition", "model"])
async def test_stacked_adapters_share_the_session_that_either_names(guard, named):
    sessions = {named: lambda: "s"}
    model = Model(call("search", query="x"))
    client = guarded_model(guarded_model(model, guard=guard, session=sessions.get("model")), guard=guard)
    condition = GuardTermination(guard=guard, session=sessions.get("condition"))
    await team_of(searcher(client), condition=condition).run(task="Go")
    status = guard.status("s")
    assert (status.steps, status.model_calls, status.verdict) == (3, 3, condition.verdict)
    assert [incident.session for incident in guard.incidents()] == ["s"]


async def test_a_team_that_is_relaunched_after_each_crash(guard):
    def crash_after_the_tool(messages):
        if len(messages) > 2:
            raise OSError("The provider is down.")
        return call("search", query="x")

    def launch():
        return team_of(searcher(guarded_model(Model(crash_after_the_tool), guard=guard, session="s"))).run(task="Go")

    for _ in range(2):
        with pytest.raises(RuntimeError, match="provider is down"):
            await launch()
    assert "called search" in (await launch()).stop_reason


async def test_a_loaded_state_is_not_recorded_again(setup, guard):
    def build():
        return setup.team(setup.agent("a", Model(call("search", query="x")), tools=[search]), max_turns=1)

    first, second = build(), build()
    with guard.session("s"):
        await first.run(task="Go")
        await second.load_state(await first.save_state())
        await second.run()
    assert guard.status("s").steps == 2


async def test_an_inner_team_shares_the_session(setup, guard):
    model = Model(call("search", query="x"))
    inner = team_of(searcher(guarded_model(model, guard=guard)))
    result = await setup.team(setup.agent("lead", Model("Search.")), inner).run(task="Go")
    assert "called search" in result.stop_reason
    [incident] = guard.incidents()
    assert (len(model.requests), guard.status(incident.session).model_calls) == (3, 4)


async def test_a_stop_inside_a_structured_turn_is_an_error_that_names_it(guard):
    class Answer(BaseModel):
        text: str

    model = Model(call("search", query="x"))
    with pytest.raises(RuntimeError, match="LoopDetected: searcher called search"):
        await team_of(searcher(guarded_model(model, guard=guard), output_content_type=Answer)).run(task="Go")
    assert len(model.requests) == 3
