"""What the benchmarks share."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pydoc_data.topics import topics
from random import Random

import httpx

_SENTENCES = re.findall(r"[A-Z][a-z ,\n]{40,200}\. ", " ".join(topics.values()))


def prose(dice: Random, size: int) -> str:
    """English text of that many characters: sentences from Python's manual, in a random order."""
    return "".join(dice.choices(_SENTENCES, k=size // 40 + 1))[:size]


def log_lines(dice: Random, size: int) -> str:
    """A service's log of that many characters, with a time, an id and a duration in every line."""
    lines = (
        f"2026-03-14T{dice.randrange(10, 24)}:{dice.randrange(10, 60)}:{dice.randrange(10, 60)}Z INFO "
        f"request_id={dice.randbytes(8).hex()} order {dice.randrange(10**6)} {prose(dice, 40)!r} took {took} ms\n"
        for took in dice.choices(range(900), k=size // 100 + 1)
    )
    return "".join(lines)[:size]


@contextmanager
def server(*options: str) -> Iterator[str]:
    """The address of `agenttrafficcop serve`, in a process of its own, once it answers."""
    command = [sys.executable, "-m", "agenttrafficcop", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = process.stdout.readline().split()[-1].rstrip("/")
            httpx.get(f"{address}/healthz", timeout=60, trust_env=False).raise_for_status()
            yield address
        finally:
            process.terminate()
