"""Spend in `status` and in incidents."""

import json

import pytest

from agenttrafficcop import Guard, Handoff, Limits, Policy, Saving, Spending, Usage
from support.spending import PRICES
from support.steps import loop


def test_status_by_agent_and_model():
    guard = Guard(prices=PRICES)
    for agent, model in ("writer", "gpt-4o"), ("writer", "house"), ("critic", "gpt-4o"), (None, "gpt-4o-mini"):
        guard.check(Usage(agent=agent, model=model, input_tokens=1000, output_tokens=100))
    guard.check(Handoff("no model", agent="router"))
    status, one = guard.status(), Spending(model_calls=1, tokens=1100, cost_usd=0.02)
    assert (status.model_calls, status.tokens, status.cost_usd, status.unpriced_calls) == (4, 4400, 0.06, 1)
    assert status.by_agent == {
        "writer": Spending(model_calls=2, tokens=2200, cost_usd=0.02, unpriced_calls=1),
        "critic": one,
        "(unnamed)": one,
    }
    assert status.by_model == {
        "gpt-4o": Spending(model_calls=2, tokens=2200, cost_usd=0.04),
        "house": Spending(model_calls=1, tokens=1100, unpriced_calls=1),
        "gpt-4o-mini": one,
    }
    assert json.loads(json.dumps(status.to_dict()))["by_agent"]["critic"]["cost_usd"] == 0.02


def test_endless_names_lose_no_money(guard):
    for number in range(100):
        guard.check(Usage(agent=f"agent {number}", cost_usd=1))
    by_agent = guard.status().by_agent
    assert (len(by_agent), by_agent["(others)"].cost_usd) == (65, 36)


def test_a_call_that_ends_after_the_stop_is_counted(guard):
    loop(guard)
    guard.observe(Usage(cost_usd=1))
    assert guard.status().cost_usd == 1


def costly_loop(guard, agent="writer"):
    """A dollar of good work, then a loop of six cents."""
    guard.check(Usage(cost_usd=1, agent="planner"))
    guard.check(Handoff("the plan", agent="planner"))
    for cost in (0.01, 0.02, 0.03):
        guard.observe(Usage(cost_usd=cost, agent="writer"))
        guard.observe(Handoff("again", agent=agent))
    [incident] = guard.incidents()
    return incident


@pytest.mark.parametrize(
    ("options", "steps", "cap"),
    [
        ({}, 100, "horizon"),
        ({"policy": Policy(horizon=10, mode="shadow")}, 10, "horizon"),
        ({"limits": Limits(seconds=1e308)}, 100, "horizon"),
        ({"limits": Limits(steps=9)}, 5, "steps"),
        ({"limits": Limits(model_calls=10)}, 6, "model_calls"),
        ({"limits": Limits(cost_usd=2)}, 47, "cost_usd"),
        ({"limits": Limits(agents={"writer": Limits(cost_usd=0.2)})}, 7, "cost_usd"),
        ({"limits": Limits(agents={"writer": Limits(steps=10)})}, 7, "steps"),
        ({"limits": Limits(agents={"planner": Limits(cost_usd=2)})}, 100, "horizon"),
    ],
)
def test_an_incident_keeps_the_spend_the_loops_share_and_the_savings_inputs(options, steps, cap):
    incident = costly_loop(Guard(**options))
    assert incident.cost_usd == 1.06
    assert incident.saving == Saving(usd=steps * 2 / 100, loop_cost_usd=0.06, step_cost_usd=0.02, steps=steps, cap=cap)
    assert incident.verdict.saved_usd == incident.saving.usd == incident.to_dict()["saving"]["usd"]


def test_an_agents_limit_caps_the_saving_of_steps_that_name_nobody():
    incident = costly_loop(Guard(limits=Limits(agents={"writer": Limits(cost_usd=0.2)})), agent=None)
    assert (incident.saving.usd, incident.saving.cap) == (0.14, "cost_usd")


def test_other_stops_keep_the_spend_and_claim_no_saving():
    guard = Guard(limits=Limits(cost_usd=2))
    guard.observe(Usage(cost_usd=3), session="limit")
    guard.observe(Usage(cost_usd=1), session="manual")
    guard.stop("manual")
    assert [(each.cost_usd, each.saving) for each in guard.incidents()] == [(1, None), (3, None)]
