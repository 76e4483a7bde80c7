import sqlite3
from contextlib import closing

import pytest

from agenttrafficcop import ConfigError, Guard, StoreError
from support.steps import actions, loop
from support.stores import sql, warnings_in

pytestmark = pytest.mark.parametrize("kind", ["sqlite"])


def test_a_healthy_step_is_one_transaction(guard, path):
    statements = []
    guard._engine.store._journal._connection.set_trace_callback(statements.append)
    for n in range(200):
        guard.check({"page": n}, session=f"s{n % 2}")
    assert [each for each in statements if each.startswith(("BEGIN", "COMMIT"))] == ["BEGIN IMMEDIATE", "COMMIT"] * 200
    assert sql(path, "PRAGMA journal_mode") == [("wal",)]


def test_what_has_expired_leaves_the_file(open_guard, path, wait):
    guard = open_guard(session_ttl=1000, incident_ttl=1000)
    loop(guard, "old")
    guard.reset("gone")
    wait(2 * 24 * 60 * 60)
    guard.check("a", session="new")
    assert sql(path, "SELECT name, (SELECT count(*) FROM entries) FROM sessions") == [("new", 1)]
    assert sql(path, "SELECT * FROM incidents") == []


def test_a_relative_path_stays_where_it_was_opened(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Guard(store="sqlite:///new folder/cop.db") as guard:
        guard.close()
        monkeypatch.chdir("new folder")
        guard.check("a", session="s")
    assert sql(tmp_path / "new folder/cop.db", "SELECT name FROM sessions") == [("s",)]


def test_another_programs_file_is_left_alone(open_guard, path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE checkpoints (id)")
    before = path.read_bytes()
    with pytest.raises(ConfigError, match="belongs to another program"):
        open_guard()
    assert path.read_bytes() == before


def test_a_newer_file_is_refused_and_left_alone(open_guard, path):
    with open_guard() as guard:
        guard.check("a")
    sql(path, "PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(ConfigError, match=r"format 99.*Upgrade"):
        open_guard()
    assert path.read_bytes() == before


def test_a_file_that_is_upgraded_under_a_guard_is_left_alone(open_guard, path, stored, caplog):
    guard = open_guard()
    guard.check("a", session="s")
    sql(path, "PRAGMA user_version = 99")
    before = stored()
    assert actions(guard, ["a", "a"], "s").endswith("stop")
    with pytest.raises(StoreError, match="format 99"):
        guard.reset("s")
    guard.close()
    [warning] = warnings_in(caplog)
    assert ("format 99" in warning, stored()) == (True, before)


def test_a_damaged_session_is_checked_alone_until_it_is_reset(guard, open_guard, path, caplog):
    guard.check("a", session="s")
    sql(path, "UPDATE entries SET data = ?", b"[1, 2")
    other = open_guard()
    assert loop(other, "s").action == "stop"
    other.check("a", session="sound")
    open_guard().reset("s")
    other.check("b", session="s")
    assert (guard.status("s").steps, guard.status("sound").steps) == (1, 1)
    [warning] = warnings_in(caplog)
    assert "damaged" in warning
