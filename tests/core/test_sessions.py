import asyncio
import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from agenttrafficcop import Guard, Handoff, LoopDetected, Message, Stopped, ToolCall, Usage, UserTurn
from support.steps import actions, loop

CALL = ToolCall("search", {"q": "owls"}, "Nothing found.")


def test_the_argument_beats_the_block_which_beats_the_guards_own(guard):
    own = guard.check(1).session
    with guard.session("outer") as name:
        assert guard.check(2).session == name == "outer"
        assert guard.check(3, session="named").session == "named"
        with guard.session() as fresh:
            assert guard.check(4).session == fresh != "outer"
        assert Guard().check(5).session not in (own, "outer")
    assert guard.check(6).session == own


def test_a_stop_latches_as_one_incident(guard):
    with guard.session("s", labels={"customer": "c7"}):
        stop = loop(guard)
    with pytest.raises(LoopDetected) as raised:
        guard.check("something new", session="s")
    assert raised.value.verdict == stop == guard.status("s").verdict
    assert guard.status("s").steps == 3
    assert [(each.session, each.labels, each.verdict) for each in guard.incidents()] == [
        ("s", {"customer": "c7"}, stop)
    ]
    assert guard.check("again", session="other").action == "continue"


def test_resume_lifts_the_stop_and_clears_the_window(guard):
    loop(guard, "s")
    guard.resume("s")
    assert actions(guard, ["again"] * 3, "s") == "continue continue stop"
    assert (guard.status("s").steps, len(guard.incidents("s"))) == (6, 2)


def test_reset_forgets_the_session_but_not_its_incidents(guard):
    loop(guard, "s")
    guard.reset("s")
    status = guard.status("s")
    assert (status.steps, status.cost_usd, status.recent, status.verdict) == (0, None, (), None)
    assert len(guard.incidents("s")) == 1


def test_incidents_come_newest_first(guard):
    for name in "abc":
        loop(guard, name)
    assert [each.session for each in guard.incidents(limit=2)] == ["c", "b"]
    assert [each.session for each in guard.incidents("a")] == ["a"]


def test_a_manual_stop_outlasts_a_turn_and_replaces_a_loop_stop(guard):
    loop(guard, "s")
    guard.stop("s", "why")
    guard.stop("s", "twice")
    with pytest.raises(Stopped, match="why") as raised:
        guard.check(UserTurn("go on"), session="s")
    assert type(raised.value) is Stopped
    assert [each.verdict.pattern for each in guard.incidents()] == ["manual", "repeat"]


def test_a_session_expires_after_its_last_accepted_step(wait):
    guard = Guard(session_ttl=100)
    loop(guard)
    wait(99)
    assert guard.observe("refused steps do not keep it alive").action == "stop"
    wait(2)
    assert guard.status().verdict is None
    assert guard.check("again").action == "continue"


def test_a_turn_clears_the_window_and_lifts_a_loop_stop(guard):
    assert actions(guard, [UserTurn("find owls"), CALL, CALL, CALL]) == "continue continue hint stop"
    assert actions(guard, [UserTurn("try bats"), CALL]) == "continue continue"


def test_a_person_may_ask_the_same_thing_ten_times(guard):
    assert set(actions(guard, [UserTurn("owls?"), CALL, Message("None.")] * 10).split()) == {"continue"}


def test_a_restart_keeps_the_count_and_the_latch(guard):
    restarts = [UserTurn("owls?"), CALL] * 4
    assert actions(guard, restarts) == "continue continue continue hint continue stop stop stop"
    assert len(guard.incidents()) == 1


def test_spend_after_a_stop_still_counts(guard):
    loop(guard)
    assert guard.observe(Usage(cost_usd=0.25)).action == "stop"
    assert guard.status().cost_usd == 0.25


def test_threads_lose_no_step_and_make_one_incident(guard):
    def work(worker):
        for n in range(200):
            guard.check(Handoff({"worker": worker, "item": n}), session="busy")
            guard.observe("again", session="stuck")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert guard.status("busy").steps == 1600
    assert [each.session for each in guard.incidents()] == ["stuck"]


async def test_identical_runs_at_once_stay_apart(guard):
    async def run():
        with guard.session():
            for step in ("plan", "act"):
                await guard.acheck(step)
                await asyncio.sleep(0)
            return (await guard.astatus()).steps

    assert await asyncio.gather(*(run() for _ in range(30))) == [2] * 30


async def test_each_method_has_an_async_twin():
    async with Guard() as guard:
        await guard.astop("s", "why")
        with pytest.raises(Stopped):
            await guard.acheck(1, session="s")
        await guard.aresume("s")
        assert (await guard.aobserve(1, session="s")).action == "continue"
        await guard.areset("s")
        assert (await guard.astatus("s")).steps == 0
        assert len(await guard.aincidents()) == 1
        assert await guard.aflush()


def test_a_copy_of_a_guard_is_the_guard(guard):
    assert copy.deepcopy({"guard": guard})["guard"] is guard
