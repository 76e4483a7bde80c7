"""Judging a recorded conversation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from . import _validate
from ._engine import Engine
from ._errors import ConfigError
from ._policy import Policy
from ._scopes import Scope
from ._stores.memory import MemoryStore
from ._transcripts.entries import steps_in
from ._transcripts.openai_chat import read_chat
from ._verdicts import Action, Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Replay:
    """What a guard would have done to a conversation. Positions are indices into its messages."""

    stopped_at: int | None
    hinted_at: list[int]
    verdict: Verdict | None
    """The stop, or None."""


def replay(messages: Iterable[object], policy: Policy | None = None) -> Replay:
    """Run an OpenAI chat list past a guard, up to its first stop.

    It touches no store, sends no alert and ignores the environment.
    """
    policy = Policy() if policy is None else policy
    _validate.instance("policy", policy, Policy)
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise ConfigError(f"messages must be a list of chat messages, not {type(messages).__name__}")
    engine, scope = Engine(policy=policy, store=MemoryStore()), Scope("replay")
    hinted_at: list[int] = []
    for index, step in steps_in(read_chat(messages)):
        verdict = engine.observe(step, scope)
        if verdict.action is Action.STOP:
            return Replay(stopped_at=index, hinted_at=hinted_at, verdict=verdict)
        if verdict.action is Action.HINT:
            hinted_at.append(index)
    return Replay(stopped_at=None, hinted_at=hinted_at, verdict=None)
