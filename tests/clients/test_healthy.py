"""Runs that must finish untouched."""

import asyncio
import json
from itertools import cycle, repeat
from threading import Barrier

import pytest

from agenttrafficcop import Guard, Limits
from support.provider import calls
from support.sdk_agents import Chat, HeldResponses

named_or_not = pytest.mark.parametrize("session", [None, "s"])


@pytest.fixture(autouse=True)
def untouched(guard, provider):
    yield
    assert (guard.incidents(), "AgentTrafficCop" in json.dumps(provider.requests)) == ([], False)


def searches_once(request):
    return "Done." if "No results." in json.dumps(request) else calls(("search", {"query": "owls"}))


@named_or_not
@pytest.mark.parametrize("ids", ["fresh", "constant"])
async def test_equal_conversations_do_not_count_against_each_other(api, connect, provider, guard, session, ids):
    provider.script, client = searches_once, connect(guard, session)
    if ids == "constant":
        provider.ids = repeat(0)
    agents = [api(client).says("Find owls.") for _ in range(6)]
    assert [await agent.step() for agent in agents * 2] == [True] * 6 + [False] * 6
    for _ in range(6):
        await api(client).says("Find owls.").run()


@named_or_not
async def test_a_retry_is_no_repeat(api, connect, provider, guard, session):
    outcomes = cycle([500, 429, 500, 500, None])
    provider.script = lambda request: next(outcomes) or searches_once(request)
    await api(connect(guard, session).with_options(max_retries=4)).says("Find owls.").run()
    status = guard.status(session)
    assert (len(provider.requests), status.model_calls, status.steps) == (10, 2, 1 if session else 0)


@named_or_not
@pytest.mark.parametrize("edit", ["trim", "summarise", "clear results"])
async def test_an_edited_history_does_no_harm(api, connect, provider, guard, session, edit):
    provider.script = lambda request: calls(("next_page", {}))
    agent = api(connect(guard, session)).says("Read it all.")
    for page in range(12):
        await agent.step(lambda name, args, page=page: f"Order {page * 7} shipped.")
        if edit == "clear results":
            for message in agent.history[2:-1:2]:
                holder = message["content"][0] if api.sdk == "anthropic" else message
                holder["output" if "output" in holder else "content"] = "[cleared]"
        else:
            del agent.history[1:-4]
        if edit == "summarise":
            agent.history[0] = {"role": "user", "content": f"So far {page} pages are read. Go on."}
    assert len(provider.requests) == 12


@named_or_not
async def test_a_person_may_ask_the_same_thing_ten_times(api, connect, provider, guard, session):
    replies = cycle([calls(("clock", {})), "It is noon.", "It is noon."])
    provider.script, agent = lambda request: next(replies), api(connect(guard, session))
    for _ in range(10):
        await agent.says("What time is it?").run()
    assert len(provider.requests) == 15


@pytest.mark.parametrize("api", [HeldResponses])
@pytest.mark.parametrize("options", [{}, {"conversation": "conv_1"}])
async def test_and_also_when_the_provider_holds_the_history(api, connect, provider, guard, options):
    provider.script, agent = lambda request: "It is noon.", api(connect(guard, "s"), **options)
    for _ in range(10):
        await agent.says("What time is it?").run()
    assert len(provider.requests) == 10


@pytest.mark.parametrize(
    ("session", "prompts"), [(None, ["Is it spam?"] * 6), ("s", [f"Is {n} spam?" for n in range(6)])]
)
async def test_one_shot_prompts_may_get_equal_answers(api, connect, provider, guard, session, prompts):
    provider.script, client = lambda request: "No.", connect(guard, session)
    for prompt in prompts:
        await api(client).says(prompt).run()
    assert guard.status(session).model_calls == 6


@pytest.mark.parametrize("way", ["async"])
async def test_samples_of_one_prompt_taken_at_once_are_no_loop(api, connect, provider, guard):
    together, client = Barrier(6), connect(guard, "s")
    provider.script = lambda request: together.wait(60) * "" + "42"
    await asyncio.gather(*(api(client).says("Think.").run() for _ in range(6)))
    assert guard.status("s").model_calls == 6


async def test_unnamed_conversations_share_no_limit(api, connect, provider):
    provider.script, client = searches_once, connect(guard := Guard(limits=Limits(model_calls=3)))
    for _ in range(4):
        await api(client).says("Find owls.").run()
    assert (guard.status().model_calls, guard.incidents()) == (8, [])


@pytest.mark.parametrize("api", [Chat])
async def test_a_turn_counts_when_the_program_adds_a_retrieval_after_it(api, connect, provider):
    provider.script, agent = lambda request: "Here.", api(connect(guard := Guard(limits=Limits(model_calls=2)), "s"))
    for number in range(5):
        call = {"id": f"r{number}", "type": "function", "function": {"name": "retrieve", "arguments": "{}"}}
        agent.says(f"Question {number}?").history += [{"role": "assistant", "tool_calls": [call]}]
        agent.history += agent.results([(call["id"], "A passage.")])
        await agent.run()
    assert guard.incidents() == []
