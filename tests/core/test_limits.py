import pytest

from agenttrafficcop import Guard, LimitExceeded, Limits, Message, Policy, Usage, UserTurn
from support.steps import actions, loop


@pytest.mark.parametrize(
    ("limit", "step"),
    [
        ({"steps": 5}, lambda n: n),
        ({"model_calls": 5}, lambda n: Usage()),
        ({"tokens": 500}, lambda n: Usage(input_tokens=90, cached_tokens=50, output_tokens=10)),
        ({"cost_usd": 0.5}, lambda n: Usage(cost_usd=0.1)),
    ],
)
def test_a_limit_warns_at_80_percent_and_stops_when_reached(limit, step):
    guard = Guard(limits=Limits(**limit))
    assert actions(guard, map(step, range(4))) == "continue continue continue warn"
    with pytest.raises(LimitExceeded, match=next(iter(limit))):
        guard.check(step(4))


def test_waiting_for_a_person_is_free(wait):
    guard = Guard(limits=Limits(seconds=10, per="session"))
    guard.check(UserTurn("one"))
    wait(6)
    guard.check(Message("first"))
    wait(3600)
    assert actions(guard, [UserTurn("two"), Message("second")]) == "continue continue"
    wait(4.5)
    assert guard.observe(Message("third")).reason == "The run reached its seconds limit: 10.5 of 10 this session."


@pytest.mark.parametrize(("per", "expected"), [("turn", "continue continue"), ("session", "stop stop")])
def test_a_turn_lifts_only_a_limit_per_turn(per, expected):
    guard = Guard(limits=Limits(steps=2, per=per))
    assert actions(guard, [1, 2]) == "continue stop"
    assert actions(guard, [UserTurn("more"), 3]) == expected


def test_resume_gives_a_fresh_allowance():
    guard = Guard(limits=Limits(steps=2, per="session"))
    actions(guard, [1, 2])
    guard.resume()
    assert actions(guard, [3, 4]) == "continue stop"


def test_a_sessions_limits_replace_the_guards():
    guard = Guard(limits=Limits(steps=1))
    with guard.session("s", limits=Limits(steps=3)):
        assert actions(guard, [1, 2, 3], "s") == "continue continue stop"


def test_shadow_mode_only_warns_of_a_limit():
    guard = Guard(policy=Policy(mode="shadow"), limits=Limits(steps=1))
    assert actions(guard, [1, 2, 3]) == "warn warn warn"
    assert len(guard.incidents()) == 1


@pytest.mark.parametrize(
    ("options", "saved"),
    [
        ({}, 2.0),
        ({"policy": Policy(horizon=10)}, 0.2),
        ({"limits": Limits(steps=8)}, 0.1),
        ({"limits": Limits(cost_usd=1)}, 0.94),
    ],
)
def test_the_saving_runs_to_the_nearest_cap(options, saved):
    guard = Guard(**options)
    for cost in (0.01, 0.02, 0.03):
        guard.observe(Usage(cost_usd=cost))
        verdict = guard.observe("again")
    assert verdict.saved_usd == saved
    assert guard.incidents()[0].cost_usd == 0.06


def test_with_no_price_the_saving_is_unknown(guard):
    guard.check(Usage(input_tokens=10))
    assert loop(guard).saved_usd is None
    assert guard.status().cost_usd is None


def test_entering_a_session_again_keeps_its_labels_and_limits(guard):
    with guard.session("s", labels={"a": 1}, limits=Limits(steps=1)), guard.session("s", labels={"b": 2}):
        assert guard.observe(1).pattern == "limit"
    assert guard.incidents()[0].labels == {"a": "1", "b": "2"}
