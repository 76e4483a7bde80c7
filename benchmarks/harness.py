"""What the benchmarks share."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import httpx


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
