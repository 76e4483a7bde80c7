import asyncio
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Barrier

import pytest
from opentelemetry.sdk.trace import TracerProvider

from agenttrafficcop import ConfigError, Guard, LimitExceeded, Limits, LoopDetected, Policy, Tracer
from support.command import command, scan
from support.runs import FRUIT
from support.steps import loop


def spans(tracer):
    return json.loads(tracer.export_json())["spans"]


def parents(tracer):
    every = spans(tracer)
    return {span["name"]: None if span["parent"] is None else every[span["parent"]]["name"] for span in every}


def tool_loop(tracer, rounds=9):
    prompt = [{"role": "user", "content": "Find owls."}]
    with tracer.span("research", agent="finder"):
        for number in range(rounds):
            tracer.log_llm_call("gpt-4o", prompt, f"Try {number}.", input_tokens=1000, output_tokens=10, seconds=1.5)
            tracer.log_tool_call("search", {"q": "owls"}, "Three owls.", seconds=0.02)
            prompt += [{"role": "assistant", "content": f"Try {number}."}, {"role": "tool", "content": "Three owls."}]


async def test_tasks_nest_rightly_and_are_checked_apart(guard):
    tracer = Tracer(guard=guard)

    async def work(name):
        with tracer.span(name):
            await asyncio.sleep(0)
            with tracer.span(f"in {name}"):
                await asyncio.sleep(0)
                assert tracer.log_tool_call("read", {}, "The file.").action == "continue"

    with tracer.span("root"):
        await asyncio.gather(*map(work, "abcd"))
    assert [(parents(tracer)[name], parents(tracer)[f"in {name}"]) for name in "abcd"] == [("root", n) for n in "abcd"]
    assert scan(tracer.export_json().encode())[0]["hinted_at"] == []


@pytest.mark.parametrize("inherits", [True, False])
def test_threads_nest_rightly(guard, inherits):
    tracer, together = Tracer(guard=guard), Barrier(4)

    def work(name):
        with tracer.span(name):
            together.wait()
            tracer.log_tool_call("read", {}, "The file.")
            tracer.log_tool_call(f"by {name}")

    with tracer.span("root"), ThreadPoolExecutor(4) as pool:
        for job in [pool.submit(copy_context().run, work, n) if inherits else pool.submit(work, n) for n in "abcd"]:
            job.result()
    expected = [("root" if inherits else None, name) for name in "abcd"]
    assert [(parents(tracer)[name], parents(tracer)[f"by {name}"]) for name in "abcd"] == expected


def test_spans_that_follow_each_other_share_a_window(guard):
    tracer = Tracer(guard=guard)
    with pytest.raises(LoopDetected):
        for _ in range(3):
            with tracer.span("step"):
                tracer.log_tool_call("read", {}, OSError("No such file."))
    assert (spans(tracer)[-1]["result"], spans(tracer)[-1]["failed"]) == ("OSError: No such file.", True)


@pytest.mark.parametrize("excerpts", [True, False])
def test_a_stop_saves_the_trace_and_scan_agrees(tmp_path, excerpts):
    guard = Guard(policy=Policy(excerpts=excerpts))
    with pytest.raises(LoopDetected) as stop:
        tool_loop(Tracer(guard=guard, session="s", save_on_stop=tmp_path / "new/trace.json"))
    saved = (tmp_path / "new/trace.json").read_bytes()
    [run] = scan(saved)
    assert (run["hinted_at"], run["stopped_at"], run["reason"]) == ([4], 6, stop.value.verdict.reason)
    assert (b"owls" in saved, guard.status("s").by_agent["finder"].tokens) == (excerpts, 3030)
    assert stop.value.verdict.saved_usd > 0


def test_the_tree(guard):
    tracer, printed = Tracer(guard=guard), io.StringIO()
    with pytest.raises(LoopDetected):
        tool_loop(tracer)
    with tracer.span("wrap\x1b[2J\nup"):
        pass
    tracer.print_tree(file=printed)
    lines = printed.getvalue().splitlines()
    assert re.fullmatch(r"research · [\d.]+ m?s · 3,030 tokens · raised LoopDetected", lines[0])
    assert lines[1:3] == ["├─ llm gpt-4o · 1.50 s · 1,010 tokens", "├─ tool search · 20 ms"]
    assert lines[4].startswith("├─ tool search · 20 ms · HINT: finder called search")
    assert lines[6].startswith("└─ tool search · 20 ms · STOP: finder called search")
    assert lines[7].startswith("wrap\ufffd[2J up")


def test_without_a_guard_it_only_records():
    tool_loop(tracer := Tracer())
    assert (len(spans(tracer)), len(spans(tracer)[-2]["prompt"])) == (19, 2)
    assert scan(tracer.export_json().encode())[0]["stopped_at"] == 6


def test_one_answer_is_a_loop_only_for_one_prompt(guard):
    tracer = Tracer(guard=guard)
    for name in FRUIT:
        assert tracer.log_llm_call(prompt=f"Is {name} a fruit?", response="Yes.").action == "continue"
    with pytest.raises(LoopDetected):
        for _ in range(3):
            tracer.log_llm_call(prompt="Is rice a fruit?", response="No.")


@pytest.mark.parametrize("user_is_program", [False, True])
def test_a_person_may_ask_the_same_thing_again(guard, user_is_program):
    tracer, chat = Tracer(guard=guard, user_is_program=user_is_program), []
    try:
        for _ in range(10):
            chat.append({"role": "user", "content": "The time?"})
            tracer.log_llm_call(prompt=chat, response="Noon.")
            chat.append({"role": "assistant", "content": "Noon."})
    except LoopDetected:
        pass
    assert len(spans(tracer)) == (4 if user_is_program else 10)


def test_limits_apply():
    with pytest.raises(LimitExceeded):
        tool_loop(Tracer(guard=Guard(limits=Limits(tokens=2000))))


def test_values_are_copied_and_never_consumed(guard):
    tracer, rows, endless, circle = Tracer(guard=guard), [1], iter(range(9)), []
    circle.append(circle)
    for result in (rows, {1: {b"x"}}, 2**80, "\ud800", *[endless] * 3, *[circle] * 3):
        tracer.log_tool_call("get", {}, result)
    rows.append(2)
    assert (spans(tracer)[0]["result"], next(endless)) == ([1], 0)
    assert scan(tracer.export_json().encode())[0]["steps"] == 10


@pytest.mark.faults
def test_a_trace_that_cannot_be_saved_does_not_hide_the_stop(guard, tmp_path, faults):
    with pytest.raises(LoopDetected):
        tool_loop(Tracer(guard=guard, save_on_stop=tmp_path))
    assert len(faults) == 1


def test_a_newer_trace_is_refused():
    result = command("scan", stdin=Tracer().export_json().replace('"version": 1', '"version": 2'))
    assert (result.exit_code, "it has version 2" in result.stderr) == (2, True)


def test_saving_needs_a_guard():
    with pytest.raises(ConfigError, match="save_on_stop"):
        Tracer(save_on_stop="trace.json")


def test_verdicts_become_events_on_the_current_opentelemetry_span(guard):
    with TracerProvider().get_tracer("test").start_as_current_span("agent") as span:
        verdict = loop(guard, "s")
    [event] = span.events
    assert event.name == "agenttrafficcop.verdict"
    assert {name: event.attributes[f"agenttrafficcop.{name}"] for name in ("action", "session", "reason")} == {
        "action": "stop",
        "session": "s",
        "reason": verdict.reason,
    }
