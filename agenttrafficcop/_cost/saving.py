"""The estimate of what a stop saved."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from .._fingerprint import Fingerprint
from .._reports import Saving
from .budget import Gauge
from .tally import Tally, to_dollars


def estimate(
    looping: Sequence[Fingerprint],
    gauges: Iterable[Gauge],
    used: Callable[[str, str | None], Tally],
    caps: Mapping[str, int | None],
) -> Saving | None:
    """The mean cost of the looping steps, times the steps left to the nearest cap. None with no known price."""
    costs = [step.nanos for step in looping if step.nanos is not None]
    if not costs:
        return None
    # A step that no model call led to was free, unless it came before any usage was reported.
    priced_from = next(at for at, step in enumerate(looping) if step.nanos is not None)
    loop, steps = sum(costs), len(looping) - priced_from
    left = {name: cap for name, cap in caps.items() if cap is not None}
    for gauge in gauges:
        if gauge.used and gauge.agent in (None, *(step.agent for step in looping)):
            # As if the run went on using the limit at its rate so far.
            room = int((gauge.cap - gauge.used) * used(gauge.per, None).steps / gauge.used)
            left[gauge.name] = min(room, left.get(gauge.name, room))
    cap = min(left, key=left.__getitem__)
    spared = max(left[cap], 0)
    return Saving(
        usd=to_dollars(loop * spared // steps),
        loop_cost_usd=to_dollars(loop),
        step_cost_usd=to_dollars(loop // steps),
        steps=spared,
        cap=cap,
    )
