"""A run that dies again and again. Each life has a new graph, and shares only the saver and the guard's store."""

from copy import copy

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from agenttrafficcop import LoopDetected
from support.langgraph_kit import SEARCH, Model, agent, ask, thread


class Killed(BaseException):
    pass


@pytest.mark.parametrize(("dies_in", "then"), [("model", None), ("model", ask()), ("tool", None)])
@pytest.mark.parametrize("same_guard", [True, False])
def test_the_count_survives(way, guard, dies_in, then, same_guard):
    saver, results = InMemorySaver(), []

    def live(request):
        before = len(results)

        def reach(place):
            if place == dies_in and len(results) > before:
                raise Killed

        @tool
        def search(query: str) -> str:
            """Search."""
            reach("tool")
            results.append(query)
            return "Nothing."

        model = Model(script=lambda messages: reach("model") or SEARCH)
        agent(way, model, guard if same_guard else copy(guard), [search], saver).invoke(request, thread())

    for request in (ask(), then):
        with pytest.raises(Killed):
            live(request)
    for _ in range(2):
        with pytest.raises(LoopDetected):
            live(then)
    assert (len(results), len(guard.incidents())) == (3, 1)
