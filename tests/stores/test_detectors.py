"""A durable store gives the verdicts that memory gives, however the session came to the process."""

import pytest

from agenttrafficcop import Guard, Message, Policy, ToolCall, Verdict
from agenttrafficcop._stores import replica
from support.loops import LOOPS
from support.runs import rounds

pytestmark = pytest.mark.parametrize("kind", ["sqlite", "redis"])


def objects_to_four(window):
    return Verdict(action="stop", reason="Four \ud800.") if len(window) == 4 else None


POLL = rounds(lambda n: ToolCall("job", {"id": 7}, {"status": "running", "elapsed": n}))
RUNS = {name: (steps, Policy()) for name, (steps, *_) in LOOPS.items()} | {
    "exact repeat": (["a"] * 3, Policy()),
    "exact cycle": ([*map(Message, "ababa")], Policy()),
    "strict": ([*map(Message, "aba")], Policy(mode="strict")),
    "no excerpts": (LOOPS["reworded calls"][0], Policy(excerpts=False)),
    "polls beyond the window": (POLL, Policy(window=5, max_polls=20)),
    "custom": ([{"page": n} for n in range(4)], Policy(detectors=[objects_to_four])),
}


@pytest.mark.parametrize("how", ["one guard", "a guard per step", "compacting"])
@pytest.mark.parametrize("name", RUNS)
def test_the_verdicts_are_the_same(name, how, url, stored, monkeypatch):
    if how == "compacting":
        monkeypatch.setattr(replica, "COMPACT_AFTER", 1)
    steps, policy = RUNS[name]
    memory, guard = Guard(policy=policy), Guard(policy=policy, store=url)
    for step in steps:
        expected = memory.observe(step, session="s")
        assert (guard.observe(step, session="s"), guard.stats().faults) == (expected, 0)
        if how != "one guard":
            guard.close()
            guard = Guard(policy=policy, store=url)
        if expected.action == "stop":
            break
    assert ('"snapshot"' in stored()) == (how == "compacting")
    with guard:
        assert guard.status("s").verdict == guard.incidents()[0].verdict == expected
        assert guard.status("s").recent == memory.status("s").recent
