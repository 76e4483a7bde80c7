"""`@guard.watch` and `@guard.tool`."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from itertools import count
from types import CoroutineType
from typing import Any, TypeAlias
from weakref import finalize

from ._engine import Engine
from ._errors import ConfigError, Stopped, enforce
from ._overlaps import Overlap
from ._requests.payloads import without_ids
from ._scopes import fresh_id
from ._steps import Handoff, Step, ToolCall

ToStep: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any], Any, bool], Step | None]
"""Makes a step of a call's arguments, its result or exception, and whether it raised."""


def watch(engine: Engine, function: Callable[..., Any]) -> Callable[..., Any]:
    name = _name_of(function, "watch")

    def to_step(args: tuple[Any, ...], kwargs: dict[str, Any], result: Any, raised: bool) -> Step | None:
        # A function that returns nothing does its work where we cannot see it.
        return None if raised or result is None else Handoff(without_ids(result), agent=name)

    return _wrap(engine, function, to_step)


def tool(engine: Engine, function: Callable[..., Any]) -> Callable[..., Any]:
    name, signature = _name_of(function, "tool"), None
    with suppress(ValueError, TypeError):
        signature = inspect.signature(function)
    engine.decorated_tools.add(name)
    owners = _Owners()

    def to_step(args: tuple[Any, ...], kwargs: dict[str, Any], result: Any, raised: bool) -> Step:
        given: dict[str, Any] = {"args": args, **kwargs}
        with suppress(TypeError):
            given = dict(signature.bind(*args, **kwargs).arguments) if signature else given
        given.pop("cls", None)
        if "self" in given:  # its state is no argument, but two objects may each be asked the same thing
            given["self"] = owners.name(given["self"])
        return ToolCall(name, given, f"{type(result).__name__}: {result}" if raised else result, raised or None)

    return _wrap(engine, function, to_step)


def _name_of(function: object, decorator: str) -> str:
    if not callable(function):
        raise ConfigError(f"guard.{decorator} takes a function, not {type(function).__name__}")
    named = getattr(function, "func", function)  # of a partial
    return str(getattr(named, "__name__", type(named).__name__))


class _Owners:
    """Names the objects that a method is called on. A freed object's `id` comes back, and its name does not."""

    def __init__(self) -> None:
        self._names: dict[int, int] = {}
        self._numbers = count(1)

    def name(self, owner: object) -> object:
        if id(owner) not in self._names:
            try:
                finalize(owner, self._names.pop, id(owner), None)
            except TypeError:
                return owner  # it cannot be followed, so it is compared by its content
            self._names[id(owner)] = next(self._numbers)
        return self._names[id(owner)]


def _wrap(engine: Engine, function: Callable[..., Any], to_step: ToStep) -> Callable[..., Any]:
    def record(overlap: Overlap, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any, raised: bool) -> None:
        if raised and isinstance(result, Stopped):
            return
        with engine.faults.shield("recording a decorated call"):
            if (step := to_step(args, kwargs, result, raised)) is None:
                return
            if not overlap.happened:
                enforce(engine.observe(step, engine.scope()))
                return
            scope = engine.scope()._replace(branch=fresh_id("call"))  # parallel work repeats nothing
            verdict = engine.observe(step, scope)
            engine.signal("leave", scope)
            enforce(verdict)

    async def awaited(pending: Awaitable[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with Overlap(engine.scope().session) as overlap:
            try:
                result = await pending
            except Exception as error:
                await engine.off_loop(record, overlap, args, kwargs, error, True)
                raise
            await engine.off_loop(record, overlap, args, kwargs, result, False)
        return result

    @wraps(function)
    async def asynchronous(*args: Any, **kwargs: Any) -> Any:
        enforce(await engine.off_loop(engine.gate, engine.scope()))
        return await awaited(function(*args, **kwargs), args, kwargs)

    @wraps(function)
    def synchronous(*args: Any, **kwargs: Any) -> Any:
        enforce(engine.gate(scope := engine.scope()))
        with Overlap(scope.session) as overlap:
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                record(overlap, args, kwargs, error, True)
                raise
            if type(result) is CoroutineType:  # an async function behind a plain one, as in the providers' SDKs
                return awaited(result, args, kwargs)
            record(overlap, args, kwargs, result, False)
        return result

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return asynchronous if is_async else synchronous
