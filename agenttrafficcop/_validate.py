"""Checks on settings. Each failure is a `ConfigError` that names the setting."""

import math
from collections.abc import Collection

from ._errors import ConfigError


def one_of(setting: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ConfigError(f"{setting} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole_number(setting: str, value: object, *, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ConfigError(f"{setting} must be a whole number of at least {least}, not {value!r}")


def amount(setting: str, value: object, *, zero: bool = False) -> None:
    """A finite number above zero, or from zero up. `Decimal` counts as a number."""
    try:
        valid = not isinstance(value, bool) and math.isfinite(value) and (value >= 0 if zero else value > 0)  # type: ignore[arg-type, operator]
    except (TypeError, ValueError, OverflowError):
        valid = False
    if not valid:
        raise ConfigError(f"{setting} must be a number {'of at least' if zero else 'above'} 0, not {value!r}")


def instance(setting: str, value: object, kind: type) -> None:
    # Only the type is shown: a misplaced value may be a URL with a secret in it.
    if not isinstance(value, kind):
        raise ConfigError(f"{setting} must be a {kind.__name__}, not {type(value).__name__}")
