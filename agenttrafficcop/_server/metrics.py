"""The figures for Prometheus, in its text format."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from .._reports import Stats
from .._stores.contract import Summary

Labels: TypeAlias = tuple[tuple[str, str], ...]
Samples: TypeAlias = Mapping[Labels, float | None]

_TOP_AGENTS = 50
"""Callers choose the names, so they must not be able to add series without end."""


def exposition(stats: Stats, stored: list[Summary] | None) -> str:
    """`stored` is None while the store is out."""
    lines = []
    for name, about, samples in _families(stats, stored):
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP agenttrafficcop_{name} {about}", f"# TYPE agenttrafficcop_{name} {kind}"]
        lines += [f"agenttrafficcop_{name}{_braces(labels)} {n}" for labels, n in samples.items() if n is not None]
    return "\n".join(lines) + "\n"


def _families(stats: Stats, stored: list[Summary] | None) -> Iterator[tuple[str, str, Samples]]:
    yield "steps_total", "Steps that this server checked.", {(): stats.steps}
    yield "hints_total", "Hints that this server gave.", {(): stats.hints}
    yield "recoveries_total", "Runs that made progress after a hint from this server.", {(): stats.recoveries}
    yield "stops_total", "Stops by this server.", {(("pattern", name),): n for name, n in stats.stops.items()}
    yield "faults_total", "Internal faults that no agent saw.", {(): stats.faults}
    for name, ms in (("p50", stats.check_ms_p50), ("p99", stats.check_ms_p99)):
        yield f"check_{name}_seconds", "The time of a check, over the last thousand.", {(): ms and ms / 1000}
    yield "store_up", "Whether the store can be read.", {(): int(stored is not None)}
    if stored is None:
        return
    kinds = Counter((("pattern", each.pattern), ("shadow", str(each.shadow).lower())) for each in stored)
    yield "incidents", "Incidents in the store, from every process.", dict(kinds.items())
    enforced = [each for each in stored if not each.shadow]
    agents = Counter(agent for each in enforced for agent in each.agents).most_common(_TOP_AGENTS)
    yield "agent_incidents", "Enforced incidents in the store.", {(("agent", name),): n for name, n in agents}
    savings = [each.saved_usd for each in enforced if each.saved_usd is not None]
    yield "estimated_saving_usd", "Of the enforced incidents in the store.", {(): sum(savings) if savings else None}


def _braces(labels: Labels) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    return "{" + ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels) + "}" if labels else ""
