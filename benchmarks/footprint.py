"""Measures memory, the time to a first check, and how `scan` grows. Linux only.

python benchmarks/footprint.py [FOLDER_OF_RUNS]
"""

import compileall
import gc
import gzip
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from harness import prose

import agenttrafficcop
from agenttrafficcop import Guard, ToolCall, Usage

STARTS = {
    "Import and a first check": "from agenttrafficcop import *; Guard().check(ToolCall('find', {}, 'Found 3 in 2 s.'))",
    "Of that, other modules": "import dataclasses, hashlib, logging, orjson, pkgutil, typing",
}


def held(work: Callable[[Guard], None], names: Iterable[str]) -> int:
    """The bytes that are freed when the sessions which the work leaves behind are forgotten."""
    guard = Guard(store="memory://", alerts=[])
    tracemalloc.start()
    work(guard)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    for name in names:
        guard.reset(name)
    gc.collect()
    size -= tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size


def one_session(steps: int, size: int, long_arguments: bool) -> Callable[[Guard], None]:
    def work(guard: Guard) -> None:
        dice = Random(0)
        for page in range(steps):
            guard.check(Usage(cost_usd=0.01), session="one")
            guard.check(
                ToolCall("edit", {"text": prose(dice, size) if long_arguments else page}, prose(dice, size)),
                session="one",
            )

    return work


def many_sessions(guard: Guard) -> None:
    for session in range(100_000):
        for page in range(3):
            guard.check(ToolCall("read", {"page": page}, f"Page {page} of report {session}."), session=str(session))


def scan(runs: Path, times: int) -> None:
    with TemporaryDirectory() as folder, (Path(folder) / "runs.jsonl").open("wb") as file:
        for source in sorted(runs.glob("*.jsonl.gz")) * times:
            with gzip.open(source) as lines:
                file.writelines(lines)
        file.flush()
        began = time.perf_counter()
        command = [sys.executable, "-m", "agenttrafficcop", "scan", "--json", file.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            count = sum(1 for _ in process.stdout or ())
            peak = os.wait4(process.pid, 0)[2].ru_maxrss
        seconds = time.perf_counter() - began
        print(f"scan of {count:,} runs in {file.tell() / 1e6:.0f} MB: {seconds:.0f} s, peak {peak / 1e3:.0f} MB")


def main() -> None:
    compileall.compile_dir(Path(agenttrafficcop.__file__).parent, quiet=1)  # as pip does
    for name, code in STARTS.items():
        timed = f"from time import perf_counter as now; began = now(); {code}; print(now() - began)"
        starts = [float(subprocess.check_output([sys.executable, "-c", timed])) for _ in range(25)]
        print(f"{name}: {min(starts) * 1000:.0f} ms")
    for times in (1, 10) if sys.argv[1:] else ():  # before this process grows: a child starts from its parent's peak
        scan(Path(sys.argv[1]), times)
    for steps, size, long_arguments in ((100, 2000, False), (5000, 2000, False), (500, 20_000, True)):
        kilobytes = held(one_session(steps, size, long_arguments), ["one"]) / 1000
        print(f"A session of {steps} calls, {size} characters{' each way' * long_arguments}: {kilobytes:.0f} KB")
    print(f"100,000 sessions of three calls: {held(many_sessions, map(str, range(100_000))) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
