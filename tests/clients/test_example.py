import json
import os
import sys

from support.command import scan
from support.environment import ROOT, run

EXAMPLE = ROOT / "examples/self_correcting_agent.py"


def test_one_run_recovers_and_one_is_escalated_with_its_trace(tmp_path):
    recovered, escalated = run(sys.executable, EXAMPLE, cwd=tmp_path).split("Run 2")
    assert ("Answer: " in recovered, "Escalated" in recovered, "Escalated" in escalated) == (True, False, True)
    assert [each["pattern"] for each in scan(json.loads((tmp_path / "escalation.json").read_text()))] == ["repeat"]


def test_it_runs_live_on_the_address_given(provider, tmp_path):
    provider.script = lambda request: "Thirty days."
    environment = os.environ | {"OPENAI_API_KEY": "sk-mine"}
    printed = run(sys.executable, EXAMPLE, "--base-url", provider.url, "--model", "mine", cwd=tmp_path, env=environment)
    assert (printed.count("Answer: Thirty days."), provider.requests[0]["model"]) == (2, "mine")
