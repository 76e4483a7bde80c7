"""The estimate of what a stop saved."""

from collections.abc import Iterable, Sequence

from .._fingerprint import Fingerprint
from .budget import Gauge
from .tally import to_dollars


def steps_left(gauges: Iterable[Gauge], steps: int, caps: Iterable[int | None]) -> int:
    """The steps to the nearest known cap, had the run gone on using each limit at the rate of its `steps` so far."""
    projected = [int((gauge.cap - gauge.used) * steps / gauge.used) for gauge in gauges if gauge.used]
    return max(0, min(cap for cap in (*projected, *caps) if cap is not None))


def saved_usd(looping: Sequence[Fingerprint], steps: int) -> float | None:
    """The mean cost of the looping steps, times `steps`."""
    costs = [step.nanos for step in looping if step.nanos is not None]
    return to_dollars(sum(costs) * steps // len(costs)) if costs else None
