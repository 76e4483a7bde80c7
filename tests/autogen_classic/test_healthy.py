import asyncio
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from agenttrafficcop import Guard, Limits, Policy
from agenttrafficcop.integrations.autogen_classic import guard_agents
from support.classic_agents import (
    assistant,
    by_function,
    group,
    hints_in,
    llm,
    person,
    progressing,
    proxy,
    with_search,
)
from support.provider import calls


@pytest.fixture
def guard():
    """A guard that must have nothing to say."""
    verdicts = []
    yield Guard(on_verdict=verdicts.append)
    assert [verdict for verdict in verdicts if verdict.action != "continue"] == []


def search_then_answer(request):
    return "Found. TERMINATE" if request["messages"][-1]["role"] == "tool" else calls(("search", {"query": "report"}))


async def test_a_group_broadcast_counts_once_even_with_the_manager_guarded(serve, guard, attach, chat):
    provider = serve(progressing())
    members = [assistant(provider, name) for name in "abcd"]
    manager = group(members, rounds=9, send_introductions=True)
    attach([*members, manager], guard=guard, session="s")
    await chat(members[0], manager)
    assert guard.status("s").steps == len(provider.requests) == 8


async def test_a_proxys_empty_replies(serve, guard, chat):
    provider = serve(progressing())
    user, agent = proxy(), assistant(provider)
    guard_agents([user, agent], guard=guard)
    await chat(user, agent, max_turns=12)
    assert len(provider.requests) == 12


async def test_a_constant_result_for_different_calls(serve, guard, chat):
    script = progressing()
    provider = serve(lambda request: calls(("search", {"query": script(request)})))
    user, agent = proxy(), assistant(provider)
    with_search(agent, user, lambda query: "Saved.")
    guard_agents([user, agent], guard=guard, session="s")
    await chat(user, agent, max_turns=7)
    assert guard.status("s").steps == 6


@pytest.mark.parametrize("options", [{}, {"clear_history": False}], ids=["cleared", "continued"])
@pytest.mark.parametrize("session", [None, "s"])
@pytest.mark.parametrize("attach", [guard_agents, by_function])
async def test_the_same_chat_ten_times(serve, guard, attach, chat, session, options):
    provider = serve(search_then_answer)
    user, agent = proxy(), assistant(provider)
    with_search(agent, user)
    attach([agent], guard=guard, session=session)
    for _ in range(10):
        await chat(user, agent, **options)
    assert len(provider.requests) == 20


def test_the_same_question_ten_times_by_bare_send(serve, guard):
    provider = serve("Noon.")
    user, agent = proxy(), assistant(provider)
    guard_agents([user, agent], guard=guard)
    for _ in range(10):
        user.send("What time is it?", agent, request_reply=True)
    assert len(provider.requests) == 10


def test_one_announcement_sent_to_many(serve, guard):
    lead, workers = assistant(serve(""), "lead"), [proxy(name) for name in "abcd"]
    guard_agents([lead], guard=guard, session="s")
    for worker in workers:
        lead.send("Begin.", worker)
    assert guard.status("s").steps == 4


@pytest.mark.parametrize("in_group", [False, True])
async def test_a_person_typing_the_same_thing(serve, guard, chat, in_group):
    provider = serve("Noon.")
    user, agent = person(*["What time is it?"] * 10), assistant(provider)
    guard_agents([agent], guard=guard)
    await chat(user, group([user, agent]) if in_group else agent, "What time is it?")
    assert len(provider.requests) == 11


@pytest.mark.parametrize("session", [None, "s"])
async def test_thirty_identical_async_chats_with_one_assistant(serve, guard, session):
    provider = serve(search_then_answer)
    agent, users = assistant(provider), [proxy() for _ in range(30)]
    with_search(agent, users[0])
    for user in users[1:]:
        user.register_function(users[0].function_map)
    guard_agents([agent], guard=guard, session=session)
    results = await asyncio.gather(*(user.a_initiate_chat(agent, message="Go.", silent=True) for user in users))
    assert [result.chat_history[-1]["content"] for result in results] == ["Found. TERMINATE"] * 30


@pytest.mark.parametrize("session", [None, "s"])
def test_identical_chats_in_step_on_threads(serve, guard, session):
    barrier = Barrier(6)
    provider = serve(lambda request: (barrier.wait(60), search_then_answer(request))[1])

    def run(_):
        user, agent = proxy(), assistant(provider)
        with_search(agent, user)
        guard_agents([user, agent], guard=guard, session=session)
        return user.initiate_chat(agent, message="Go.", silent=True).chat_history[-1]["content"]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(run, range(6))) == ["Found. TERMINATE"] * 6


async def test_the_same_nested_review_of_each_new_draft(serve, guard, chat):
    script = progressing()
    provider = serve(lambda request: "Approved." if request["model"] == "critic" else script(request))
    front, writer, critic = proxy("front"), assistant(provider, "writer"), assistant(provider, "critic")
    reviews = [{"recipient": recipient, "message": "Review it.", "max_turns": 1} for recipient in (critic, writer)]
    front.register_nested_chats(reviews, trigger=writer, position=0)
    guard_agents([front, writer, critic], guard=guard)
    await chat(front, writer, max_turns=6)
    assert len(provider.requests) == 6 + 2 * 5


async def test_a_speaker_choice_that_keeps_failing_is_left_to_autogen(serve, guard, chat):
    script = progressing()
    provider = serve(lambda request: "Nobody." if request["model"] == "selector" else script(request))
    members = [assistant(provider, name) for name in ("first", "second", "third")]
    manager = group(members, rounds=3, selection="auto", llm_config=llm(provider, "selector"))
    guard_agents([*members, manager], guard=guard)
    await chat(members[0], manager)
    assert len(manager.groupchat.messages) == 3


def test_resuming_a_group_does_not_record_its_history(serve, guard):
    provider = serve("Done. TERMINATE")
    user, agent = proxy(), assistant(provider)
    manager = group([user, agent])
    guard_agents([user, agent], guard=guard, session="s")
    question = {"role": "user", "name": "user", "content": "Time?"}
    answer = {"role": "user", "name": "assistant", "content": "Noon."}
    speaker, message = manager.resume([question, answer] * 4 + [question])
    speaker.initiate_chat(manager, message=message, clear_history=False)
    assert guard.status("s").steps == 1


@pytest.mark.parametrize(("mode", "incidents"), [("off", 0), ("shadow", 1), (None, 0)])
async def test_off_shadow_and_unguarded_leave_a_loop_alone(serve, chat, mode, incidents):
    provider, guard = serve("Again."), Guard(policy=Policy(mode=mode or "balanced"))
    user, agent = proxy(), assistant(provider)
    guard_agents([user, agent] if mode else [proxy()], guard=guard)
    await chat(user, agent, max_turns=8)
    assert [hints_in(request) for request in provider.requests] == [[]] * 8
    assert len(guard.incidents()) == incidents


@pytest.mark.parametrize("sender", [None, "someone", {"id": 7}])
def test_lone_replies_share_no_limit(serve, sender):
    agent = assistant(serve("Noon."))
    guard_agents([agent], guard=Guard(limits=Limits(model_calls=2)))
    agent.register_reply(lambda sender: True, type(agent).generate_oai_reply)
    assert [agent.generate_reply([{"role": "user", "content": "Time?"}], sender) for _ in range(4)] == ["Noon."] * 4


async def test_no_agent_outlives_its_chat(serve, guard, chat):
    user, agent = proxy(), assistant(serve("Done. TERMINATE"))
    guard_agents([user, agent], guard=guard)
    await chat(user, agent)
    user.send("Thanks.", agent, request_reply=False)
    alive = weakref.WeakSet([user, agent])
    del user, agent
    await asyncio.get_running_loop().shutdown_default_executor()  # its thread may still hold the last model call
    gc.collect()
    assert not alive


async def test_one_template_with_a_new_context_each_time(guard, chat):
    replies = ({"content": "Row {row}", "context": {"row": row}} for row in ["Oslo", "Lima", "Cairo", "Perth", "Quito"])
    agent = proxy("agent")
    agent.register_reply(type(agent), lambda *_, **__: (True, next(replies)))
    guard_agents([agent], guard=guard)
    await chat(proxy(), agent, max_turns=5)
    assert list(replies) == []
    assert guard.incidents() == []
