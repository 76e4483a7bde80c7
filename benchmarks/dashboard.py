"""Times the dashboard's pages over a SQLite store of 100,000 incidents."""

import time
from dataclasses import replace
from datetime import timedelta
from tempfile import TemporaryDirectory

import httpx
from harness import server

from agenttrafficcop import Guard, ToolCall, Usage
from agenttrafficcop._stores import INCIDENT_TTL, codec
from agenttrafficcop._stores.contract import Summary
from agenttrafficcop._stores.sqlite import SqliteJournal

INCIDENTS = 100_000


def fill(store: str) -> None:
    """Copies of twenty real stops, spread over ten weeks."""
    guard, journal = Guard(alerts=[], store="memory://"), SqliteJournal(store)
    for number in range(20):
        with guard.session(labels={"customer": number}):
            for step in [Usage(cost_usd=0.01), ToolCall("search", {}, "No results.", agent=f"agent-{number}")] * 3:
                guard.observe(step)
    real = guard.incidents()
    for number in range(INCIDENTS):
        model = real[number % len(real)]
        when = model.time - timedelta(minutes=INCIDENTS - number)
        incident = replace(model, id=f"stop-{number}", session=f"run-{number}", time=when)
        summary = Summary.of(incident, INCIDENT_TTL)
        journal.file(summary, codec.dump_summary(summary), codec.dump_incident(incident))
    journal.close()


def main() -> None:
    paths = ["/", "/?period=7d&agent=agent-3", "/?page=3000", "/incidents/stop-5", "/api/incidents", "/metrics"]
    with TemporaryDirectory() as folder:
        fill(store := f"sqlite:///{folder}/cop.db")
        began = time.perf_counter()
        with server("--store", store) as address, httpx.Client(base_url=address, trust_env=False) as client:
            print(f"Ready {time.perf_counter() - began:.1f} s after the command. The slowest of five requests:")
            for path in paths:
                slowest = max(client.get(path).raise_for_status().elapsed for _ in range(5))
                print(f"{slowest.total_seconds() * 1000:6.0f} ms  {path}")


if __name__ == "__main__":
    main()
