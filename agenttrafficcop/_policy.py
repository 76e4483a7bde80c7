"""The settings that decide what counts as a loop."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from . import _validate

Mode: TypeAlias = Literal["balanced", "strict", "shadow", "off"]
MODES: tuple[str, ...] = get_args(Mode)


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """How a guard judges steps."""

    mode: Mode = "balanced"
    window: int = 40
    """How many recent steps a new one is compared with."""
    horizon: int = 100
    """The most steps that a stop is credited with saving."""
    excerpts: bool = True
    """False keeps agent text out of everything that is stored or sent."""

    def __post_init__(self) -> None:
        _validate.one_of("Policy.mode", self.mode, MODES)
        _validate.whole_number("Policy.window", self.window, least=5)
        _validate.whole_number("Policy.horizon", self.horizon)
        _validate.instance("Policy.excerpts", self.excerpts, bool)
