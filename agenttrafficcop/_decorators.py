"""`@guard.watch` and `@guard.tool`."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from itertools import count
from types import CoroutineType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, finalize

from ._engine import Engine
from ._errors import ConfigError, Stopped, enforce
from ._fingerprint.canonical import snapshot
from ._overlaps import Overlap
from ._recent import Recent
from ._requests.payloads import without_ids
from ._scopes import fresh_id
from ._steps import Handoff, Step, ToolCall

ToStep: TypeAlias = Callable[[Any, bool], Step | None]
"""Makes a step of a call's result or exception, and whether it raised."""
Begin: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], ToStep | None]
"""Takes a call's arguments before it runs."""


def decorate(kind: Callable[[Engine, Any], Any], engine: Engine, function: Any) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(kind, engine, function.__func__))
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return function  # it has no result to judge, and frameworks must still see what it is
    return kind(engine, function)


def watch(engine: Engine, function: Callable[..., Any]) -> Callable[..., Any]:
    name = _name_of(function, "watch")

    def to_step(result: Any, raised: bool) -> Step | None:
        # A function that returns nothing does its work where we cannot see it.
        return None if raised or result is None else Handoff(without_ids(result), agent=name)

    return _wrap(engine, function, lambda args, kwargs: to_step, is_tool=False)


def tool(engine: Engine, function: Callable[..., Any]) -> Callable[..., Any]:
    name, signature = _name_of(function, "tool"), None
    with suppress(ValueError, TypeError):
        signature = inspect.signature(function)
    owners = _owners.setdefault(engine, _Owners())
    which = owners.namesake(name, function)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToStep | None:
        if engine.adapted.get(engine.scope().session):
            return None  # the adapter knows which conversation this is, and which calls came in one reply
        given: dict[str, Any] = {"args": args, **kwargs}
        with suppress(TypeError):
            given = dict(signature.bind(*args, **kwargs).arguments) if signature else given
        if isinstance(given.get("cls"), type):
            given["cls"] = f"{given['cls'].__module__}.{given['cls'].__qualname__}"
        if which is not None:
            given["(which)"] = which
        if "self" in given:  # its state is no argument, but two objects may each be asked the same thing
            given["self"] = owners.name(given["self"])
        before = snapshot(given)  # the function may change its arguments
        return lambda result, raised: ToolCall(name, before, _told(result) if raised else result, raised or None)

    return _wrap(engine, function, begin, is_tool=True)


def _told(error: Exception) -> object:
    with suppress(Exception):
        return f"{type(error).__name__}: {error}"
    return error  # which is reported as not checked


async def _let_siblings_start(pending: Any) -> None:
    """Gathered calls that never suspend, such as cache hits, would otherwise look like one after another."""
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:  # another library runs this coroutine
        return
    try:
        await asyncio.sleep(0)
    except BaseException:
        pending.close()
        raise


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
        self._first: Recent[str, object] = Recent(10_000)

    def namesake(self, name: str, function: Callable[..., Any]) -> object:
        """What tells a function from the first of its name, as another closure, partial or bound method. Else None."""
        identity = self.name(function.__self__ if inspect.ismethod(function) else function)
        return None if self._first.get_or_make(name, lambda: identity) is identity else identity

    def name(self, owner: object) -> object:
        if id(owner) not in self._names:
            try:
                finalize(owner, self._names.pop, id(owner), None)
            except TypeError:
                return owner  # it cannot be followed, so it is compared by its content
            self._names[id(owner)] = next(self._numbers)
        return self._names[id(owner)]


_owners: WeakKeyDictionary[Engine, _Owners] = WeakKeyDictionary()


def _wrap(engine: Engine, function: Callable[..., Any], begin: Begin, *, is_tool: bool) -> Callable[..., Any]:
    def begun(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToStep | None:
        with engine.faults.shield("reading a decorated call"):
            return begin(args, kwargs)
        return None

    def record(overlap: Overlap, to_step: ToStep | None, result: Any, raised: bool) -> None:
        if to_step is None or (raised and isinstance(result, Stopped)):
            return
        with engine.faults.shield("recording a decorated call"):
            if (step := to_step(result, raised)) is None:
                return
            if not overlap.happened:
                enforce(engine.observe(step, engine.scope()))
                return
            scope = engine.scope()._replace(branch=fresh_id("call"))  # parallel work repeats nothing
            verdict = engine.observe(step, scope)
            engine.signal("leave", scope)
            enforce(verdict)

    async def awaited(pending: Awaitable[Any], to_step: ToStep | None) -> Any:
        with Overlap(engine.scope().session, is_tool=is_tool) as overlap:
            try:
                await _let_siblings_start(pending)
                result = await pending
            except Exception as error:
                await engine.off_loop(record, overlap, to_step, error, True)
                raise
            await engine.off_loop(record, overlap, to_step, result, False)
        return result

    @wraps(function)
    async def asynchronous(*args: Any, **kwargs: Any) -> Any:
        enforce(await engine.off_loop(engine.gate, engine.scope()))
        to_step = begun(args, kwargs)
        return await awaited(function(*args, **kwargs), to_step)

    @wraps(function)
    def synchronous(*args: Any, **kwargs: Any) -> Any:
        enforce(engine.gate(scope := engine.scope()))
        to_step = begun(args, kwargs)
        with Overlap(scope.session, is_tool=is_tool) as overlap:
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                record(overlap, to_step, error, True)
                raise
            if type(result) is CoroutineType:  # an async function behind a plain one, as in the providers' SDKs
                return awaited(result, to_step)
            record(overlap, to_step, result, False)
        return result

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return asynchronous if is_async else synchronous
