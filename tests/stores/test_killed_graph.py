"""A LangGraph tool loop on the SQLite checkpointer, in processes that die of SIGKILL."""

import signal

import pytest

from support.workers import PATIENT, Worker

SETUP = """
import os, sqlite3, uuid
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from support import langgraph_kit as kit
from agenttrafficcop._cost.prices import load_table
load_table()

def live(url, folder, way, request):
    "Makes one tool call, and is killed in the model call that follows."
    kit._ids = iter(lambda: uuid.uuid4().hex, None)
    called = []

    @tool
    def search(query: str) -> str:
        "Search."
        called.append(query)
        with open(f"{folder}/calls", "a") as calls:
            calls.write("x")
        return "Nothing."

    model = kit.Model(script=lambda messages: os.kill(os.getpid(), 9) if called else kit.SEARCH)
    saver = SqliteSaver(sqlite3.connect(f"{folder}/checkpoints.db", check_same_thread=False))
    graph = kit.agent(way, model, Guard(store=url), [search], saver)
    try:
        graph.invoke(request and kit.ask(request), kit.thread(), durability="sync")
    except LoopDetected:
        os._exit(42)

def life(*args):
    "Forked from a process that has only imported, since importing takes seconds."
    if not os.fork():
        try:
            live(*args)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(1)
    return os.waitstatus_to_exitcode(os.wait()[1])
"""


@pytest.fixture(scope="module")
def launcher():
    with Worker(f"{PATIENT}\n{SETUP}") as worker:
        yield worker


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
@pytest.mark.parametrize("way", ["agent node", "both nodes", "graph", "middleware"])
@pytest.mark.parametrize("then", [None, "Find llamas."], ids=["resumed", "restarted"])
def test_the_third_call_is_the_last(launcher, url, guard, tmp_path, way, then):
    ends = [launcher(f"life{url, str(tmp_path), way, request}") for request in ("Find llamas.", then, then, then)]
    assert ends == [-signal.SIGKILL, -signal.SIGKILL, 42, 42]
    assert (tmp_path / "calls").read_text() == "xxx"
    assert [(each.session, each.verdict.pattern) for each in guard.incidents()] == [("t", "repeat")]
