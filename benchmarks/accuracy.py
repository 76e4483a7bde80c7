"""Scores the detectors on labelled runs, per source.

    python benchmarks/accuracy.py FOLDER_OR_FILE [--similarity NAME] [--leave-one-out] [--detail]

A run is a line of JSON, in files named *.jsonl or *.jsonl.gz: `id`, `source`, `messages` (OpenAI chat), `label`
("stuck" or "healthy"; others are passed over, with a note), and for a stuck run `onset`, the index of its first
needless repetition. A healthy run is passed over if its `label_by` is anything but "source outcome": it is known to
hold a loop.
"""

import argparse
import gzip
import json
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from agenttrafficcop import ConfigError, Policy, replay
from agenttrafficcop._detect.stall import WEIGHTS

Run = dict[str, Any]
FALSE_STOP_COSTS = 3
"""When weights are chosen, stopping a good run is as bad as missing this many loops."""


@dataclass(frozen=True)
class Result:
    id: str
    source: str
    stuck: bool
    stopped: bool
    """Of a stuck run: at or after its onset. An earlier stop ended a run that was still working."""
    noticed: bool
    lag: int
    """Assistant turns from the onset to the stop, both included."""


def read_runs(path: Path) -> Iterator[Run]:
    others: Counter[str] = Counter()
    for file in sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]:
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for number, line in enumerate(data.decode(json.detect_encoding(data)).split("\n"), 1):
            if not line.strip():
                continue
            defaults = {"id": f"{file.name}:{number}", "source": file.name, "label_by": "source outcome"}
            try:
                run = defaults | json.loads(line)
                if run["label"] == "stuck":
                    yield run | {"onset": int(run["onset"]), "messages": run["messages"]}
                elif (run["label"], run["label_by"]) == ("healthy", "source outcome"):
                    yield run | {"onset": 0, "messages": run["messages"]}
                elif run["label"] != "healthy":
                    others[repr(run["label"])] += 1
            except (KeyError, OverflowError, TypeError, ValueError) as error:
                raise ValueError(f"{file}:{number} is not a labelled run: {error!r}") from error
    for label, count in others.items():
        print(f"Runs passed over for the label {label}: {count}", file=sys.stderr)


def judge(run: Run, policy: Policy) -> Result:
    try:
        report, onset = replay(run["messages"], policy), run["onset"]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{run['id']}: {error}") from error
    end = -1 if report.stopped_at is None else report.stopped_at
    noticed = max([end, *report.hinted_at]) >= onset
    lag = sum(message["role"] == "assistant" for message in run["messages"][onset : end + 1])
    return Result(run["id"], run["source"], run["label"] == "stuck", end >= onset, noticed, lag)


def row(name: str, results: list[Result]) -> str:
    def share(flags: list[bool]) -> str:
        return f"{sum(flags)}/{len(flags)} ({sum(flags) / len(flags):.1%})" if flags else "-"

    stuck, healthy = ([each for each in results if each.stuck is wanted] for wanted in (True, False))
    lags = [each.lag for each in stuck if each.stopped]
    cells = [share([each.stopped for each in stuck]), share([each.noticed for each in stuck])]
    cells += [f"{statistics.median(lags):g}" if lags else "-"]
    cells += [share([each.stopped for each in healthy]), share([each.noticed for each in healthy])]
    return f"| {name} | {' | '.join(cells)} |"


def left_out(runs: list[Run], policy: Policy, results: list[Result]) -> list[Result]:
    """Each source, judged with the weights that do best on all the others.

    The candidates are the shipped weights, and those with one weight a fifth lower or higher. In a tie the most
    cautious wins, so that the shipped weights, which have seen every source, get no head start.
    """

    def changed(factor: float) -> Iterator[list[Result]]:
        for name, weight in list(WEIGHTS.items()):
            with patch.dict(WEIGHTS, {name: weight * factor}):
                yield [judge(run, policy) for run in runs]

    def merit(tried: list[Result], unseen: str) -> int:
        return sum(1 if each.stuck else -FALSE_STOP_COSTS for each in tried if each.stopped and each.source != unseen)

    candidates = [*changed(0.8), results, *changed(1.2)]
    chosen = {source: max(candidates, key=lambda tried: merit(tried, source)) for source in sources(results)}
    return [each for source, tried in chosen.items() for each in tried if each.source == source]


def sources(results: list[Result]) -> list[str]:
    return sorted({each.source for each in results})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--similarity", default=Policy().similarity)
    parser.add_argument("--leave-one-out", action="store_true", help="also choose weights without each source in turn")
    parser.add_argument("--detail", action="store_true", help="list the missed loops and the false stops")
    options = parser.parse_args()
    try:
        policy, runs = Policy(similarity=options.similarity), list(read_runs(options.runs))
        results = [judge(run, policy) for run in runs]
    except (ConfigError, OSError, ValueError) as error:
        sys.exit(str(error))
    if not runs:
        sys.exit(f"{options.runs} holds no stuck or healthy run")
    print("| Source | Stuck: stopped | Stuck: noticed | Median lag | Successful: stopped | Successful: nudged |")
    print("|---|---:|---:|---:|---:|---:|")
    for source in sources(results):
        print(row(source, [each for each in results if each.source == source]))
    print(row("All", results), flush=True)
    if options.leave_one_out:
        print(row("All, each source left out", left_out(runs, policy, results)))
    for each in results if options.detail else ():
        if each.stuck is not each.stopped:
            print("missed:" if each.stuck else "false stop:", each.id)


if __name__ == "__main__":
    main()
