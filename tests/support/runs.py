"""Made-up runs, and what a guard makes of them."""

import random
import uuid
from dataclasses import dataclass

from agenttrafficcop import Guard, Policy, Verdict

FRUIT = ("apple", "banana", "cherry", "damson", "elder", "fig", "grape", "guava", "kiwi", "lemon", "lime", "mango")
FRUIT += ("melon", "olive", "papaya", "peach", "pear", "plum", "quince", "sloe")


def clock(n):
    return f"2026-03-04T10:{n // 60:02}:{n % 60:02}Z"


def fresh(n):
    return str(uuid.UUID(int=random.Random(n).getrandbits(128), version=4))


def rounds(make, count=30):
    """The steps of `make(0)`, `make(1)` and so on. Each gives a step or a list of steps."""
    made = (make(n) for n in range(count))
    return [step for steps in made for step in (steps if isinstance(steps, list) else [steps])]


@dataclass
class Judged:
    verdicts: list[Verdict]
    """Up to and including the stop."""

    @property
    def hints(self):
        return [verdict for verdict in self.verdicts if verdict.action == "hint"]

    @property
    def stop(self):
        return self.verdicts[-1] if self.verdicts[-1].action == "stop" else None

    @property
    def stopped_at(self):
        """How many steps it took."""
        return len(self.verdicts) if self.stop else None


def judge(steps, guard=None, **policy):
    guard, verdicts = guard or Guard(policy=Policy(**policy)), []
    for step in steps:
        verdicts.append(guard.observe(step))
        if verdicts[-1].action == "stop":
            break
    return Judged(verdicts)
