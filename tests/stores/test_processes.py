"""Real processes that share a store. Leaving a `Worker` kills it with SIGKILL."""

import signal
from contextlib import ExitStack

import pytest

from agenttrafficcop import Message
from support.environment import run_python
from support.webhooks import MockWebhook
from support.workers import PATIENT, Worker

pytestmark = pytest.mark.parametrize("kind", ["sqlite", "redis"])

SAY = "guard.observe(Message('a'), session='s').action"


def test_the_count_survives_a_kill_after_each_step(url, guard):
    seen = []
    for _ in range(4):
        with Worker.guarding(url) as worker:
            seen.append(worker(SAY))
        assert worker.process.returncode == -signal.SIGKILL
    assert (seen, len(guard.incidents())) == (["continue", "hint", "stop", "stop"], 1)


def test_a_kill_between_the_latch_and_its_incident_loses_neither(url, guard):
    dies = "import os; guard._engine.store._journal.file = lambda *_: os.kill(os.getpid(), 9)"
    with Worker(f"guard = Guard(store={url!r})\n{dies}") as worker:
        worker.begin(f"[{SAY} for _ in range(3)]")
        assert worker.process.wait() == -signal.SIGKILL
    verdict = guard.observe(Message("b"), session="s")
    assert [each.verdict for each in guard.incidents()] == [verdict]


def test_stop_and_resume_reach_another_process(url, guard):
    with Worker.guarding(url) as worker:
        assert worker(SAY) == "continue"
        guard.stop("s", "Enough.")
        assert worker("guard.observe('b', session='s').reason") == "Enough."
        guard.resume("s")
        assert worker(SAY) == "continue"


def test_eight_processes_share_one_session(url, guard):
    step = "Batch([Usage(agent='w{0}', cost_usd=0.01), dict(worker={0}, page=n)])"
    with MockWebhook() as webhook, ExitStack() as stack:
        workers = [stack.enter_context(Worker.guarding(url, f"alerts=[Webhook({webhook.url!r})]")) for _ in range(8)]

        def all_at_once(expression):
            for number, worker in enumerate(workers):
                worker.begin(expression.format(number))
            return [worker.result() for worker in workers]

        all_at_once("'ready'")
        healthy = all_at_once(f"[guard.observe({step}, session='s').action for n in range(250)]")
        status = guard.status("s")
        assert (healthy, status.steps, status.cost_usd) == ([["continue"] * 250] * 8, 2000, 20)
        assert [each.cost_usd for each in status.by_agent.values()] == [2.5] * 8

        looping = "Batch([Usage(cost_usd=0.01), 'again'])"
        stops = all_at_once(f"[guard.observe({looping}, session='s') for n in range(250)][-1].to_dict()")
        assert all_at_once("guard.flush(60), warnings") == [[True, []]] * 8
    [incident], [alert] = guard.incidents(), webhook.messages
    assert [each["id"] for each in alert["incidents"]] == [incident.id]
    assert (stops, guard.status("s").cost_usd) == ([incident.verdict.to_dict()] * 8, 40)


def test_forked_children_share_the_session_while_a_thread_is_using_it(url, guard):
    run_python(
        f"""
import os, signal, threading
from agenttrafficcop import Guard
{PATIENT}
guard = Guard(store={url!r})

def work(who):
    for n in range(100):
        guard.check(dict(who=who, page=n), session="s")

guard.check("first", session="s")
thread = threading.Thread(target=work, args=["thread"])
thread.start()
for child in range(4):
    if not os.fork():
        signal.alarm(100)
        work(child)
        os._exit(guard.stats().faults)
thread.join()
assert [os.wait()[1] for _ in range(4)] == [0] * 4
"""
    )
    assert guard.status("s").steps == 501
