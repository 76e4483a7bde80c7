"""Import, exit and fork, each in a program of its own."""

import multiprocessing
import subprocess
import sys
from textwrap import dedent

import pytest

from support.environment import run_python
from support.webhooks import MockWebhook

START = """
import os, sys
from agenttrafficcop import Guard, Webhook
guard = Guard(alerts=[Webhook(sys.argv[1])])
"""


@pytest.fixture
def service():
    with MockWebhook() as mock:
        yield mock


@pytest.fixture
def program(service, tmp_path):
    def run(code, before=""):
        """What the program wrote to stderr."""
        (tmp_path / "program.py").write_text(before + START + dedent(code))
        command = [sys.executable, "-W", "ignore::DeprecationWarning", tmp_path / "program.py", service.url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def sessions(service):
    return sorted(incident["session"] for message in service.messages for incident in message["incidents"])


def test_nothing_slow_loads_and_no_thread_starts_before_the_first_stop():
    code = """
        import sys, threading
        from agenttrafficcop import Guard, Slack
        with Guard(alerts=[Slack("http://127.0.0.1/hook")]) as guard:
            guard.check("one step")
        print(threading.active_count(), *{"httpx", "ssl", "urllib.request", "multiprocessing"} & set(sys.modules))
    """
    assert run_python(dedent(code)) == "1\n"


@pytest.mark.parametrize(
    "code",
    [
        "guard.stop('last')",
        "guard.stop('last'); del guard; sys.exit()",
        "import atexit; atexit.register(guard.stop, 'last')",
        "import threading as t; t.Thread(target=lambda: (t.main_thread().join(), guard.stop('last'))).start()",
    ],
    ids=["last line", "guard dropped", "exit handler", "thread that outlives main"],
)
def test_a_first_alert_just_before_exit_arrives(program, service, code):
    assert program(code) == ""
    assert sessions(service) == ["last"]


def test_an_alert_from_an_exit_handler_that_runs_after_ours_arrives(program, service):
    assert program("", before="import atexit; atexit.register(lambda: guard.stop('last'))") == ""
    assert sessions(service) == ["last"]


def test_an_alert_arrives_when_python_refuses_new_threads(program, service):
    code = """
        import threading
        def refuse(thread):
            raise RuntimeError("can't create new thread at interpreter shutdown")
        threading.Thread.start = refuse
        guard.stop("one")
        guard.stop("two")
    """
    assert program(code) == ""
    assert sessions(service) == ["one", "two"]


def test_a_hung_webhook_does_not_keep_the_program_alive(program, service):
    service.answering.clear()
    assert program("guard.stop('last')") == "Some alerts were still unsent at exit.\n"


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_multiprocessing_child_sends_its_own_alerts_and_not_its_parents(program, service, method):
    code = f"""
        import multiprocessing
        def work():
            guard.stop("child")
        if __name__ == "__main__":
            guard.stop("parent 1")
            guard.stop("parent 2")
            child = multiprocessing.get_context({method!r}).Process(target=work)
            child.start()
            child.join()
    """
    assert program(code) == ""
    assert sessions(service) == ["child", "parent 1", "parent 2"]


def test_a_fork_while_the_client_loads_leaves_the_child_sound(program, service):
    code = """
        import signal, time
        guard.stop("parent")
        while "httpx" not in sys.modules:
            time.sleep(0.001)
        if os.fork() == 0:
            signal.alarm(30)
            from httpx import Client
            guard.stop("child")
            sys.exit()
        assert os.wait()[1] == 0
    """
    assert program(code) == ""
    assert sessions(service) == ["child", "parent"]
