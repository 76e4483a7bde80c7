"""A circuit breaker for LLM agents: it stops a loop before the next token is paid for."""

import importlib as _importlib
import pkgutil as _pkgutil
import typing as _typing

from ._errors import ConfigError, LimitExceeded, LoopDetected, Stopped, StoreError, TrafficCopError
from ._guard import Guard
from ._policy import Detector, Policy, Rule
from ._steps import Batch, Handoff, Message, ToolCall, Usage, UserTurn
from ._verdicts import Action, Recovery, Severity, StepRecord, Verdict
from ._version import VERSION as _VERSION

# What a check does not need is loaded when it is first named, which halves the time of an import.
_LATER = {
    "._alerts": ("Discord", "Slack", "Webhook"),
    "._cost.prices": ("Price",),
    "._limits": ("Limits",),
    "._replay": ("Replay", "replay"),
    "._reports": ("Incident", "Saving", "Spending", "Stats", "Status"),
    "._tracing": ("Tracer",),
}

if _typing.TYPE_CHECKING:
    from ._alerts import Discord, Slack, Webhook
    from ._cost.prices import Price
    from ._limits import Limits
    from ._replay import Replay, replay
    from ._reports import Incident, Saving, Spending, Stats, Status
    from ._tracing import Tracer
else:

    def __getattr__(name: str) -> object:
        for module, names in _LATER.items():
            if name in names:
                return globals().setdefault(name, getattr(_importlib.import_module(module, __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


# Started inside a checkout, Python finds this folder first, and it would hide the installed `integrations`.
__path__ = _pkgutil.extend_path(__path__, __name__)
__version__ = _VERSION

__all__ = [
    "Action",
    "Batch",
    "ConfigError",
    "Detector",
    "Discord",
    "Guard",
    "Handoff",
    "Incident",
    "LimitExceeded",
    "Limits",
    "LoopDetected",
    "Message",
    "Policy",
    "Price",
    "Recovery",
    "Replay",
    "Rule",
    "Saving",
    "Severity",
    "Slack",
    "Spending",
    "Stats",
    "Status",
    "StepRecord",
    "Stopped",
    "StoreError",
    "ToolCall",
    "Tracer",
    "TrafficCopError",
    "Usage",
    "UserTurn",
    "Verdict",
    "Webhook",
    "replay",
]
