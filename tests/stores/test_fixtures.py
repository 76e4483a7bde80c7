"""Data that format 1 wrote must stay readable in every later release."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from agenttrafficcop import Guard, Saving, UserTurn
from agenttrafficcop._stores.journal import FORMAT
from support.environment import ROOT
from support.steps import actions
from support.stores import restore

FIXTURES = Path(__file__).with_name("fixtures")
SCRIPT = runpy.run_path(str(ROOT / "scripts/store_fixtures.py"))
SEARCH, MISSING = SCRIPT["SEARCH"], SCRIPT["MISSING"]


@pytest.fixture(params=["sqlite", "redis"])
def kind(request, path):
    if request.param == "sqlite":
        shutil.copy(FIXTURES / "v1/cop.db", path)
    else:
        keys = json.loads((FIXTURES / "v1/redis.json").read_text("utf-8"))
        restore(request.getfixturevalue("redis_server").client, keys)
    return request.param


def test_fingerprints_change_only_with_the_format():
    """A changed fingerprint no longer matches the stored ones, so running sessions would lose their count."""
    assert SCRIPT["fingerprints"]() == json.loads((FIXTURES / f"v{FORMAT}/fingerprints.json").read_text("utf-8"))


def test_a_running_session(guard):
    status = guard.status("running")
    assert (status.steps, status.tokens, status.cost_usd, status.labels) == (2, 330, 0.75, {"customer": "c7"})
    assert {name: each.cost_usd for name, each in status.by_agent.items()} == {"scout": 0.25, "writer": 0.5}
    assert {name: each.tokens for name, each in status.by_model.items()} == {"small": 110, "large": 220}
    assert actions(guard, [UserTurn("Find owls."), SEARCH], "running") == "continue stop"


def test_an_inexact_loop_goes_on_from_midway(guard):
    expected = actions(Guard(), MISSING).split()
    assert actions(guard, MISSING[4:], "inexact").split() == expected[4:]
    assert guard.status("inexact").verdict.pattern == "same_error"


def test_a_snapshot(guard, stored):
    assert '"snapshot"' in stored()
    status = guard.status("compacted")
    assert (status.steps, len(status.recent), status.by_agent["scout"].cost_usd) == (63, 40, 0.5)
    assert actions(guard, [SEARCH], "compacted") == "stop"


def test_latches_and_their_incidents(guard):
    manual, looped = guard.incidents()
    assert (manual.session, manual.verdict.reason, looped.labels) == ("halted", "Over budget.", {"customer": "c8"})
    assert looped.saving == Saving(usd=1, loop_cost_usd=0.03, step_cost_usd=0.01, steps=100, cap="horizon")
    trail = [(step.cost_usd, step.repeats, step.hinted) for step in looped._trail]
    assert trail == [(0.01, None, False), (0.01, 0, True), (0.01, 0, False)]
    assert "Owls hunt at night." in looped.verdict.evidence[0].excerpt
    assert [each.id for _, each in guard._engine.store.summaries(0, 9)] == [looped.id, manual.id]
    for incident in (manual, looped):
        assert guard.observe("new", session=incident.session) == incident.verdict
    assert guard.incidents() == [manual, looped]
