"""A circuit breaker for LLM agents: it stops a loop before the next token is paid for."""

import importlib as _importlib
import pkgutil as _pkgutil
import typing as _typing

from ._alerts import Discord, Slack, Webhook
from ._cost.prices import Price
from ._errors import ConfigError, LimitExceeded, LoopDetected, Stopped, StoreError, TrafficCopError
from ._guard import Guard
from ._limits import Limits
from ._policy import Detector, Policy, Rule
from ._reports import Incident, Saving, Spending, Stats, Status
from ._steps import Batch, Handoff, Message, ToolCall, Usage, UserTurn
from ._verdicts import Action, Recovery, Severity, StepRecord, Verdict
from ._version import VERSION as _VERSION

# These load when first named. Nothing that a stop needs may: by then the agent may have used up its open files.
_LATER = {"Replay": "._replay", "replay": "._replay", "Tracer": "._tracing"}

if _typing.TYPE_CHECKING:
    from ._replay import Replay, replay
    from ._tracing import Tracer
else:

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(_importlib.import_module(_LATER[name], __name__), name))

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
