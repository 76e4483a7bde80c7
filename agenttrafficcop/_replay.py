"""Judging a recorded conversation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from . import _validate
from ._engine import Engine
from ._errors import ConfigError
from ._policy import Policy
from ._scopes import Scope
from ._stores.memory import MemoryStore
from ._transcripts.calls import Moment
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


def replay(messages: Iterable[object], policy: Policy | None = None, *, user_is_program: bool = False) -> Replay:
    """Run an OpenAI chat list past a guard, up to its first stop.

    It touches no store, sends no alert and ignores the environment. `user_is_program` says that the `user` messages
    after the opening ones come from a program, as in a hand-written ReAct loop.
    """
    policy = Policy() if policy is None else policy
    _validate.instance("policy", policy, Policy)
    _validate.instance("user_is_program", user_is_program, bool)
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise ConfigError(f"messages must be a list of chat messages, not {type(messages).__name__}")
    moments = (Moment(*found) for found in steps_in(read_chat(messages), user_is_program=user_is_program))
    found = findings(moments, policy)
    stopped_at, verdict = found[-1] if found and found[-1][1].action is Action.STOP else (None, None)
    return Replay(stopped_at=stopped_at, hinted_at=[at for at, each in found if each.hint], verdict=verdict)


def findings(moments: Iterable[Moment], policy: Policy) -> list[tuple[int, Verdict]]:
    """The hints that a run would have had, and then its first stop, each with its position."""
    engine, found = Engine(policy=policy, store=MemoryStore()), []
    for position, step, branch in moments:
        verdict = engine.observe(step, Scope("replay", branch))
        if verdict.action in (Action.HINT, Action.STOP):
            found.append((position, verdict))
        if verdict.action is Action.STOP:
            break
    return found
