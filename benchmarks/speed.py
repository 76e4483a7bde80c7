"""Times a check beside the loop detectors on PyPI, in one run. docs/benchmarks.md says how to install them."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from hashlib import sha256
from importlib import import_module
from random import Random
from statistics import median
from typing import Literal, TypeAlias

import orjson
from harness import log_lines, prose

from agenttrafficcop import Guard, Policy, ToolCall

Check: TypeAlias = Callable[[int, str], object]
"""Takes an event's number and its text."""
ROUNDS, WARM, TIMED, SECONDS = 7, 30, 100, 0.5


def ours(mode: Literal["strict", "balanced"]) -> Callable[[ExitStack], Check]:
    def make(stack: ExitStack) -> Check:
        guard = stack.enter_context(Guard(policy=Policy(mode=mode), store="memory://", alerts=[]))
        return lambda number, text: guard.check(ToolCall("read_page", {"page": number}, text))

    return make


def floor(stack: ExitStack) -> Check:
    return lambda number, text: sha256(orjson.dumps(["read_page", {"page": number}, text])).digest()


# A peer that reads only arguments is given the text as an argument, so that every row has to read it once.


def watchdog(stack: ExitStack) -> Check:
    peer = stack.enter_context(import_module("agent_watchdog").AgentWatchdog().watch())
    return lambda number, text: peer.record_tool_call("write_note", args={"text": text}, output="ok")


def aura_calls(stack: ExitStack) -> Check:
    peer = import_module("aura_guard").AgentGuard(secret_key=b"benchmark")
    return lambda number, text: (
        peer.check_tool("note", args={"text": text}),
        peer.record_result(ok=True, payload="ok"),
    )


def aura_text(stack: ExitStack) -> Check:
    peer = import_module("aura_guard").AgentGuard(secret_key=b"benchmark")
    return lambda number, text: peer.check_output(text)


def loop_detector(stack: ExitStack) -> Check:
    peer = import_module("agent_loop_detector").LoopDetector()
    return lambda number, text: peer.check(text)


def loop_guard(stack: ExitStack) -> Check:
    peer = import_module("loop_guard").LoopGuard()
    return lambda number, text: peer.check(tool="write_note", args={"text": text})


def vitals(stack: ExitStack) -> Check:
    peer = import_module("agent_vitals").AgentVitals(mission_id="benchmark")
    return lambda n, text: peer.step(
        findings_count=n, coverage_score=n / 1000, total_tokens=500 * n, error_count=0, output_text=text
    )


ROWS = {
    "orjson and SHA-256 alone": floor,
    "**strict**": ours("strict"),
    "agent-watchdog (exact)": watchdog,
    "aura-guard, calls (exact)": aura_calls,
    "**balanced**": ours("balanced"),
    "aura-guard, text": aura_text,
    "agent-loop-guard": loop_guard,
    "agent-loop-detector": loop_detector,
    "agent-vitals": vitals,
}


def timed(make: Callable[[ExitStack], Check], texts: list[str]) -> list[float]:
    taken: list[float] = []
    with ExitStack() as stack:
        check = make(stack)
        for number, text in enumerate(texts, 1):
            began = time.perf_counter()
            check(number, text)
            if number > WARM:
                taken.append(time.perf_counter() - began)
                if sum(taken) > SECONDS:
                    break
    return taken


def main() -> None:
    columns = [(kind, size) for kind in (prose, log_lines) for size in (2000, 20_000)]
    times: dict[str, list[list[float]]] = {name: [[] for _ in columns] for name in ROWS}
    for seed in range(ROUNDS):
        for column, (kind, size) in enumerate(columns):
            dice = Random(seed)
            texts = [kind(dice, size) for _ in range(WARM + TIMED)]
            for name, make in ROWS.items():  # in turns, so that a busy machine slows all alike
                times[name][column].append(median(timed(make, texts)))
    print("| Median µs |", *(f"{kind.__name__}, {size // 1000} KB |" for kind, size in columns))
    for name, row in times.items():
        print(f"| {name} |", *(f"{min(taken) * 1e6:,.1f} |" for taken in row))


if __name__ == "__main__":
    main()
