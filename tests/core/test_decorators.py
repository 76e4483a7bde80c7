import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest

from agenttrafficcop import ConfigError, LoopDetected

both = pytest.mark.parametrize("decorator", ["watch", "tool"])


@both
@pytest.mark.parametrize("shape", ["sync", "async", "returns a coroutine", "object", "partial"])
async def test_the_third_equal_result_stops_and_the_function_runs_no_more(guard, decorator, shape):
    ran = []

    def plain(query):
        ran.append(query)
        return "No results."

    async def later(query):
        return plain(query)

    class Callable:
        async def __call__(self, query):
            return plain(query)

    shapes = {"sync": plain, "async": later, "object": Callable(), "partial": partial(later)}
    guarded = getattr(guard, decorator)(shapes.get(shape, lambda query: later(query)))

    async def call():
        return await result if inspect.isawaitable(result := guarded("owls")) else result

    assert [await call(), await call()] == ["No results."] * 2
    for _ in range(2):
        with pytest.raises(LoopDetected):
            await call()
    assert len(ran) == 3


@both
def test_the_function_keeps_its_face(guard, decorator):
    async def search(query: str, *, page: int = 1) -> str:
        """Looks."""

    guarded = getattr(guard, decorator)(search)
    assert (guarded.__name__, guarded.__doc__, inspect.iscoroutinefunction(guarded)) == ("search", "Looks.", True)
    assert inspect.signature(guarded) == inspect.signature(search)
    with pytest.raises(ConfigError, match="takes a function"):
        getattr(guard, decorator)("search")


def test_a_tools_exception_is_its_own_until_the_stop(guard):
    @guard.tool
    def read(path):
        raise PermissionError(path)

    for call in (lambda: read("a"), lambda: read(path="a")):
        with pytest.raises(PermissionError):
            call()
    with pytest.raises(LoopDetected) as stop:
        read("a")
    assert isinstance(stop.value.__context__, PermissionError)
    assert stop.value.verdict.evidence[0].excerpt == 'read({"path":"a"}) → PermissionError: a'


def test_new_arguments_other_objects_and_no_result_are_no_loop(guard):
    class Lamp:
        @guard.tool
        def switch(self, to):
            return "ok"

    lamp, notify = Lamp(), guard.watch(lambda: None)
    for number in range(9):
        Lamp().switch("on")
        lamp.switch(number)
        notify()
    assert guard.status().steps == 18
    with pytest.raises(LoopDetected):
        for _ in range(3):
            lamp.switch("on")


@both
async def test_parallel_calls_are_no_loop(guard, decorator):
    together = Barrier(5)

    @getattr(guard, decorator)
    def read():
        together.wait(60)
        return "text"

    @getattr(guard, decorator)
    async def aread():
        return await asyncio.sleep(0, "text")

    with ThreadPoolExecutor(5) as threads:
        results = [each.result() for each in [threads.submit(read) for _ in range(5)]]
    assert results == await asyncio.gather(*(aread() for _ in range(5))) == ["text"] * 5
    assert guard.status().steps == 10


def test_a_call_inside_another_is_not_parallel(guard):
    search = guard.tool(lambda: "No results.")
    with pytest.raises(LoopDetected):
        guard.watch(lambda: [search() for _ in range(3)])()


def test_a_generator_is_not_consumed(guard):
    assert [list(guard.watch(lambda: iter("ab"))()) for _ in range(4)] == [["a", "b"]] * 4


def test_ids_count_in_what_is_no_providers_response(guard):
    create = guard.watch(lambda number: {"id": number, "object": "ticket", "role": "assistant"})
    assert [create(number)["id"] for number in range(5)] == [*range(5)]


def test_arguments_are_read_before_the_tool_changes_them(guard):
    flush = guard.tool(lambda rows: rows.clear() or "ok")
    assert [flush([number]) for number in range(5)] == ["ok"] * 5


@pytest.mark.parametrize(
    "reply",
    [
        lambda id, n: {"object": "response", "output": [{"type": "image_generation_call", "id": id, "result": n}]},
        lambda id, n: {"type": "message", "stop_reason": "", "content": [{"type": "x", "id": id, "input": {"id": n}}]},
        lambda id, n: {"role": "assistant", "tool_calls": [{"id": id, "function": {"arguments": {"id": n}}}]},
    ],
)
def test_watch_drops_the_ids_of_a_response_and_no_more(guard, reply):
    watched = guard.watch(reply)
    for number in range(5):
        watched("same", number)
    with pytest.raises(LoopDetected):
        for id in "abc":
            watched(id, 9)


class Sender:
    def send(self):
        return "ok"

    @classmethod
    def build(cls):
        return "ok"


@pytest.mark.parametrize(
    "make",
    [
        lambda name: Sender().send,
        lambda name: type(name, (Sender,), {}).build,
        lambda name: partial(lambda to: "ok", name),
        lambda name: lambda: name and "ok",
    ],
)
def test_functions_of_one_name_are_told_apart(guard, make):
    functions = [*map(make, "abcd")]
    assert [guard.tool(function)() for function in functions] == ["ok"] * 4
    with pytest.raises(LoopDetected):
        for _ in range(2):
            guard.tool(functions[-1])()


def test_cls_is_an_argument_like_any_other(guard):
    label = guard.tool(lambda cls: "ok")
    assert [label(cls) for cls in ("cat", "dog", "owl", int, str, float)] == ["ok"] * 6


@both
async def test_gathered_calls_that_never_suspend_are_parallel(guard, decorator):
    @getattr(guard, decorator)
    async def cached():
        return "text"

    assert await asyncio.gather(*(cached() for _ in range(4))) == ["text"] * 4


@both
def test_a_function_keeps_its_kind(guard, decorator):
    decorate = getattr(guard, decorator)

    class Tools:
        double = decorate(staticmethod(lambda number: 2 * number))
        name = decorate(classmethod(lambda cls: cls.__name__))

        @decorate
        def stream(self):
            yield 1

    assert (Tools().double(2), Tools().name(), guard.status().steps) == (4, "Tools", 2)
    assert inspect.isgeneratorfunction(Tools.stream)
