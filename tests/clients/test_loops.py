"""Each API, through a sync client, an async client and the gateway."""

import json
from itertools import repeat

import pytest

from agenttrafficcop import Guard, Limits, Policy
from support.provider import calls
from support.sdk_agents import HeldResponses

named_or_not = pytest.mark.parametrize("session", [None, "s"])


def hinted(provider):
    return ["[AgentTrafficCop]" in json.dumps(request) for request in provider.requests]


@pytest.mark.parametrize(("how", "session"), [("create", None), ("stream", None), ("stream", "s"), ("parse", "s")])
async def test_a_loop_is_hinted_then_stopped_and_priced(api, connect, provider, guard, stop, how, session):
    agent = api(connect(guard, session).with_options(timeout=30), how).says("Find owls.")
    for _ in range(2):  # the caller tries the stopped request again
        with pytest.raises(stop, match="called search with the same arguments and result 3 times"):
            await agent.run()
    assert hinted(provider) == [False, False, True]
    assert "AgentTrafficCop" not in repr(agent.history)
    [incident], status = guard.incidents(), guard.status(session)
    each = {"openai": 0.0035, "anthropic": 0.00096}[api.sdk]
    assert (status.model_calls, status.tokens) == (3, 3300)
    assert (status.cost_usd, incident.cost_usd, incident.saving.usd) == pytest.approx((3 * each, 3 * each, 100 * each))


@named_or_not
async def test_an_agent_that_heeds_the_hint_goes_on(api, connect, provider, guard, session):
    def script(request):
        if "Barn" in json.dumps(request):
            return "Done."
        return calls(("open", {}) if hinted(provider)[-1] else ("search", {"query": "owls"}))

    provider.script = script
    agent = api(connect(guard, session)).says("Find owls.")
    await agent.run(lambda name, args: "No results." if name == "search" else "Barn owls hunt by ear.")
    assert (len(provider.requests), guard.incidents(), guard.stats().recoveries) == (4, [], 1)


async def test_parallel_calls_are_one_attempt(api, connect, provider, guard, stop):
    provider.script = lambda request: calls(*[("search", {"query": "owls"})] * 3)
    with pytest.raises(stop):
        await api(connect(guard)).says("Find owls.").run()
    assert hinted(provider) == [False, False, True]


@pytest.mark.parametrize("api", [HeldResponses])
@pytest.mark.parametrize("options", [{}, {"conversation": "conv_1"}])
@named_or_not
async def test_a_history_that_the_provider_holds_is_followed(api, connect, provider, guard, stop, session, options):
    with pytest.raises(stop):
        await api(connect(guard, session), "stream", **options).says("Find owls.").run()
    assert hinted(provider) == [False, False, True]


@named_or_not
async def test_a_resumed_conversation_gets_a_fresh_window(api, connect, provider, guard, stop, session):
    agent = api(connect(guard, session)).says("Find owls.")
    for requests in (3, 6):
        with pytest.raises(stop):
            await agent.run()
        assert len(provider.requests) == requests
        guard.resume(guard.incidents()[0].session)


@named_or_not
async def test_a_person_can_lift_the_stop_through_a_handler(api, connect, provider, guard, stop, session):
    answers = [None, "Try barn owls."]
    guard.on_recovery("ask_human")(lambda verdict: answers.pop())
    with pytest.raises(stop):
        await api(connect(guard, session)).says("Find owls.").run()
    assert (len(provider.requests), "Try barn owls." in json.dumps(provider.requests[3])) == (6, True)


@named_or_not
async def test_shadow_mode_changes_nothing_and_files_one_incident(api, connect, provider, session):
    agent = api(connect(guard := Guard(policy=Policy(mode="shadow")), session)).says("Find owls.")
    for _ in range(9):
        await agent.step()
        del agent.history[1:-6]
    assert (hinted(provider), [each.shadow for each in guard.incidents()]) == ([False] * 9, [True])


@named_or_not
@pytest.mark.parametrize("limits", [Limits(tokens=4400), Limits(steps=4)])
async def test_a_limit_stops_before_the_next_request(api, connect, provider, stop, session, limits):
    provider.script = lambda request: calls(("read", {"page": len(provider.requests)}))
    with pytest.raises(stop, match="limit"):
        await api(connect(Guard(limits=limits), session)).says("Read.").run(lambda name, args: f"Row {args['page']}")
    assert len(provider.requests) == 4


async def test_a_named_session_latches_across_requests(api, connect, provider, guard, stop):
    client = connect(guard, "s")
    for _ in range(2):  # the program starts over with the same request
        with pytest.raises(stop):
            await api(client).says("Find owls.").run()
    assert len(provider.requests) == 3
    await api(client).says("Find bats.").step()
    guard.stop("s", "Enough.")
    with pytest.raises(stop, match="Enough"):
        await api(client).says("Find cats.").step()


@pytest.mark.parametrize("how", ["create", "stream"])
async def test_a_named_session_catches_one_prompt_asked_over_and_over(api, connect, provider, guard, stop, how):
    provider.script, client = lambda request: "I cannot do that.", connect(guard, "s")
    for _ in range(3):
        await api(client, how).says("Do it.").run()
    with pytest.raises(stop, match="called the model"):
        await api(client, how).says("Do it.").run()
    assert (hinted(provider), len(guard.incidents())) == ([False] * 3, 1)


async def test_a_named_session_sees_past_a_trimmed_history(api, connect, provider, guard, stop):
    agent = api(connect(guard, "s")).says("Find owls.")
    with pytest.raises(stop):
        for _ in range(9):
            await agent.step()
            del agent.history[1:-2]
    assert len(provider.requests) == 3


@named_or_not
async def test_a_programs_user_messages_are_no_turns(api, connect, provider, guard, stop, session):
    provider.script = lambda request: "Action: search[owls]"
    agent = api(connect(guard, session, user_is_program=True)).says("Find owls.")
    with pytest.raises(stop):
        for _ in range(9):
            await agent.step()
            agent.says("Observation: nothing.")
    assert hinted(provider) == [False, False, True]


async def test_a_stop_does_not_reach_a_conversation_that_began_alike(api, connect, provider, guard, stop):
    provider.ids, client = repeat(0), connect(guard)
    with pytest.raises(stop):
        await api(client).says("Find owls.").run()
    provider.script = lambda r: "None." if "AgentTrafficCop" in json.dumps(r) else calls(("search", {"query": "owls"}))
    await api(client).says("Find owls.").run()
    assert (len(provider.requests), len(guard.incidents())) == (6, 1)
