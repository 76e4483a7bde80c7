"""Running totals. Money is counted in whole nano-dollars, since one token can cost five of them."""

from dataclasses import dataclass

from .._steps import Usage

NANOS = 10**9


def to_nanos(dollars: float) -> int:
    return round(dollars * NANOS)


def to_dollars(nanos: int) -> float:
    return nanos / NANOS


@dataclass(frozen=True, slots=True)
class Spend:
    """One model call."""

    tokens: int
    nanos: int | None
    """None when the call has no known price."""

    @classmethod
    def of(cls, usage: Usage) -> "Spend":
        tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
        return cls(tokens, None if usage.cost_usd is None else to_nanos(usage.cost_usd))


@dataclass(slots=True)
class Tally:
    steps: int = 0
    model_calls: int = 0
    priced_calls: int = 0
    tokens: int = 0
    nanos: int = 0
    seconds: float = 0.0

    @property
    def cost_usd(self) -> float | None:
        return to_dollars(self.nanos) if self.priced_calls else None

    def add(self, spend: Spend) -> None:
        self.model_calls += 1
        self.tokens += spend.tokens
        if spend.nanos is not None:
            self.priced_calls += 1
            self.nanos += spend.nanos

    def since(self, earlier: "Tally") -> "Tally":
        return Tally(*(getattr(self, name) - getattr(earlier, name) for name in self.__slots__))
