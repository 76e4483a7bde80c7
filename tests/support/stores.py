"""Looking behind a store's back."""

import sqlite3
import time
from contextlib import closing


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def warnings_in(caplog):
    return [each.getMessage() for each in caplog.records if each.name == "agenttrafficcop" and each.levelno >= 30]


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def contents(client):
    """Every key of a Redis database as `[type, value]`, in text."""

    def text(value):
        if isinstance(value, list | tuple):
            return [*map(text, value)]
        return value.decode() if isinstance(value, bytes) else value

    readers = {
        "string": client.get,
        "list": lambda key: client.lrange(key, 0, -1),
        "hash": lambda key: sorted(client.hgetall(key).items()),
        "zset": lambda key: client.zrange(key, 0, -1, withscores=True),
    }
    kinds = {key: text(client.type(key)) for key in sorted(text(client.keys())) if not key.endswith(":probe")}
    return {key: [kind, text(readers[kind](key))] for key, kind in kinds.items()}


def restore(client, keys):
    """Write what `contents` gave."""
    writers = {
        "string": client.set,
        "list": lambda key, value: client.rpush(key, *value),
        "hash": lambda key, value: client.hset(key, mapping=dict(value)),
        "zset": lambda key, value: client.zadd(key, dict(value)),
    }
    for key, (kind, value) in keys.items():
        writers[kind](key, value)
