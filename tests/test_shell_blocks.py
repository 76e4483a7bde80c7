"""Runs the manual's shell blocks. Only the port, the provider and the names that stand for the reader's own change."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.command import command as invoke
from support.environment import ROOT
from support.pages import PAGES, blocks
from support.provider import Provider
from support.redis_server import free_ports

THIS_SUITE = "python3 scripts/test.py"
PRINTS = {
    "README.md": "stopped",
    "docs/accuracy.md": "12/12",
    "docs/autogen.md": "stopped by agenttrafficcop",
    "docs/gateway.md": "done.",
    "docs/server.md": '"action":"continue"',
}
AGENT = "import openai; print(openai.OpenAI(api_key='k').responses.create(model='m', input='Hi.').output_text)"
# The extras are installed already, and a server goes to the background so that the page can go on.
PRELUDE = f"""
set -eo pipefail
pip() {{ python -m uv pip "$@" --dry-run 2>&1 | tee pip.log; ! grep -q 'not have an extra' pip.log; }}
your-agent() {{ python -c "{AGENT}"; }}
agenttrafficcop() {{
    command agenttrafficcop "$@" --port $PORT > serve.log 2>&1 &
    until curl -s localhost:$PORT/healthz > /dev/null; do kill -0 $!; sleep 0.2; done
}}
"""


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_the_commands_run(page, tmp_path):
    skipped = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=skipped)
    script, [port] = "".join(each for each in blocks(page, "sh") if not each.startswith(THIS_SUITE)), free_ports(1)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PORT": str(port), "XDG_DATA_HOME": str(tmp_path)}
    with Provider(lambda request: "Done.") as provider:
        ours = {
            "8422": port,
            "https://api.openai.com": provider.origin,
            "FOLDER": "tests/detection",
            ".envs/main/bin/": "",
        }
        for theirs, replacement in ours.items():
            script = script.replace(theirs, str(replacement))
        assert "https://" not in script
        options = {"cwd": clone, "env": environment, "text": True, "stdout": subprocess.PIPE, "start_new_session": True}
        with subprocess.Popen(["bash", "-c", PRELUDE + script], **options) as shell:
            try:
                printed = shell.communicate()[0]
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, printed
    assert PRINTS[page] in printed.lower()


def test_scan_prints_what_the_manual_shows(tmp_path, monkeypatch):
    messages = [{"role": "user", "content": "Find owls."}]
    for id in "abc":
        call = {"id": id, "function": {"name": "search", "arguments": '{"q": "owls"}'}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": "Three owls."},
        ]
    monkeypatch.chdir(tmp_path)
    Path("run.json").write_text(json.dumps({"messages": [{"role": "system", "content": "Be brief."}, *messages]}))
    [block] = blocks("docs/scan.md", "console")
    command, _, shown = block.partition("\n")
    assert invoke(*command.split()[2:]).stdout == shown
