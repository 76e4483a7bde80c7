import gzip
import json
import subprocess
import sys

import pytest

from support.environment import ROOT, run

COMMAND = (sys.executable, ROOT / "benchmarks/accuracy.py")
LOOP = [{"role": "assistant", "content": "Again."}] * 5


def test_it_counts_catches_early_stops_and_false_stops(tmp_path):
    runs = [
        {"label": "stuck", "onset": 1, "messages": LOOP},
        {"label": "stuck", "onset": 4, "messages": LOOP, "id": "too-early"},
        {"label": "healthy", "messages": LOOP},
        {"label": "healthy", "messages": LOOP[:2]},
        {"label": "healthy", "messages": LOOP, "label_by": "holds a loop"},
        {"label": "other", "messages": LOOP},
    ]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, runs)).encode()))
    printed = run(*COMMAND, tmp_path, "--detail", "--leave-one-out")
    for name in ("All", "All, each source left out"):
        assert f"| {name} | 1/2 (50.0%) | 1/2 (50.0%) | 2 | 1/2 (50.0%) | 2/2 (100.0%) |" in printed
    assert "missed: too-early\nfalse stop: a.jsonl.gz:3" in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"label": "stuck"}', "a.jsonl:2 is not a labelled run: KeyError('onset')"),
        ('{"label": "stuck", "onset": Infinity}', "a.jsonl:2 is not a labelled run: OverflowError"),
        ('{"label": "Stuck"}', "passed over for the label 'Stuck': 1"),
        ('{"label": "healthy", "messages": [{"role": "robot"}]}', "a.jsonl:2: messages[0]"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text(f"\n{line}\n")
    failed = subprocess.run([*COMMAND, tmp_path], capture_output=True, text=True, check=False)
    assert failed.returncode == 1
    assert message in failed.stderr
