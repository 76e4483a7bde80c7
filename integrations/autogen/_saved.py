"""An adapter as a dumped component. A dump holds no address of a store or a webhook, as those are secrets."""

from dataclasses import asdict
from typing import Any, Self
from weakref import WeakValueDictionary

from pydantic import BaseModel

from agenttrafficcop import Guard, Limits, Policy
from agenttrafficcop._faults import log
from agenttrafficcop._link import SessionOption
from agenttrafficcop._scopes import fresh_id

from ._conversations import Adapter

_live: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""The guards and session functions that dumps refer to."""


class SavedAdapter(BaseModel):
    guard: str
    policy: dict[str, Any]
    limits: dict[str, Any] | None = None
    session: str | None = None
    session_function: str | None = None

    @classmethod
    def of(cls, adapter: Adapter, **more: Any) -> Self:
        engine, session = adapter.guard._engine, adapter.session
        return cls(
            guard=_reference(adapter.guard),
            policy=asdict(engine.policy),
            limits=asdict(engine.limits) if engine.limits else None,
            session=None if session is None or callable(session) else str(session),
            session_function=_reference(session) if callable(session) else None,
            **more,
        )

    def load_guard(self) -> Guard:
        """The guard that was dumped, or where that is gone, one with the same policy and limits."""
        guard: Guard | None = _live.get(self.guard)
        if guard is None:
            log.warning("A loaded AutoGen component has a new guard, with the environment's store and alerts.")
            limits = Limits(**self.limits) if self.limits else None
            guard = _live[self.guard] = Guard(policy=Policy(**self.policy), limits=limits)
        return guard

    def load_session(self) -> SessionOption:
        return _live.get(self.session_function) if self.session_function else self.session


def _reference(value: object) -> str:
    name = next((name for name, known in list(_live.items()) if known is value), None) or fresh_id("ref")
    _live[name] = value
    return name
