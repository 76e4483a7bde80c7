import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ModelRetryMiddleware, ToolCallLimitMiddleware
from langchain_core.callbacks import CallbackManager
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import Command, RetryPolicy, Send

from agenttrafficcop import Guard, LoopDetected, Policy, Stopped
from agenttrafficcop.integrations.langchain import GuardMiddleware
from agenttrafficcop.integrations.langgraph import guarded_graph, guarded_node
from support.langgraph_kit import SEARCH, Model, agent, ask, invoke, line, ring, search, searching_once, stuck, thread

CAP = {"recursion_limit": 40}


class Plain(TypedDict, total=False):
    draft: str
    review: str
    log: Annotated[list, operator.add]
    remaining_steps: RemainingSteps


class Chat(MessagesState):
    status: str


def counted(runs, update):
    def node(state):
        runs.append(1)
        return update(state) if callable(update) else update

    return node


@pytest.mark.parametrize(
    "update",
    [
        lambda state: {"messages": [AIMessage("Again.")]},
        lambda state: {"messages": AIMessage("Again.")},
        lambda state: {"messages": [("assistant", "Again.")]},
        lambda state: {"messages": [{"role": "assistant", "content": "Again."}], "status": "stuck"},
        lambda state: {"messages": [*state["messages"], AIMessage("Again.")]},
        lambda state: {"messages": [AIMessage("Again.", id="same")]},
        lambda state: {
            "messages": [AIMessage([{"type": "text", "text": "Again.", "id": str(len(state["messages"]))}])]
        },
        lambda state: Command(update={"messages": [AIMessage("Again.")]}),
    ],
)
def test_a_node_that_repeats_a_message_runs_three_times(guarded_ring, update, how):
    runs = []
    with pytest.raises(LoopDetected, match="writer sent the same message 3 times"):
        invoke(guarded_ring(Chat, writer=counted(runs, update)), ask(), CAP, how)
    assert len(runs) == 3


@pytest.mark.parametrize("critique", [AIMessage, HumanMessage])
def test_a_two_node_cycle_runs_five_times_even_if_one_writes_as_a_human(guarded_ring, critique):
    runs = []
    graph = guarded_ring(
        Chat,
        saver=InMemorySaver(),
        writer=counted(runs, lambda state: {"messages": [AIMessage("Draft.")]}),
        critic=counted(runs, lambda state: {"messages": [critique("Try again.")]}),
    )
    with pytest.raises(LoopDetected) as stop:
        graph.invoke(ask(), thread(**CAP))
    assert (len(runs), stop.value.verdict.pattern) == (5, "cycle")


@pytest.mark.parametrize("update", [{"draft": "same"}, {"log": ["same"]}, None])
def test_plain_state_repeats(guarded_ring, update):
    runs = []
    with pytest.raises(LoopDetected):
        guarded_ring(Plain, writer=counted(runs, update)).invoke({"draft": ""}, CAP)
    assert 3 <= len(runs) <= 5


def test_plain_state_cycles(guard):
    runs = []
    graph = ring(Plain, writer=counted(runs, {"draft": "same"}), critic=counted(runs, {"review": "no"}))
    with pytest.raises(LoopDetected):
        guarded_graph(graph, guard=guard).invoke({"draft": ""}, CAP)
    assert len(runs) <= 7


def test_a_supervisor_whose_worker_is_stuck(guarded_ring):
    runs = []
    worker = counted(runs, lambda state: {"messages": [AIMessage("I cannot.")]})
    with pytest.raises(LoopDetected):
        guarded_ring(Chat, supervisor=lambda state: {"status": "worker"}, worker=worker).invoke(ask(), CAP)
    assert len(runs) <= 4


def test_a_tool_loop_stops_and_the_thread_takes_the_next_message(way, guard, how):
    model = stuck()
    graph = agent(way, model, guard, saver=InMemorySaver())
    with pytest.raises(LoopDetected, match="called search with the same arguments and result 3 times"):
        invoke(graph, ask(), thread(**CAP), how)
    status = guard.status("t")
    assert (len(model.requests), status.steps, status.model_calls, status.tokens) == (3, 3, 3, 330)
    for again in (None, ask()):
        with pytest.raises(LoopDetected):
            invoke(graph, again, thread(), how)
    assert (len(model.requests), len(guard.incidents())) == (3, 1)
    assert invoke(graph, ask("hi"), thread(), how)["messages"][-1].content == "Hello."


def test_parallel_calls_in_any_order_are_one_attempt(way, guard):
    calls = [*SEARCH, ("search", {"query": "alpacas"})]
    model = Model(script=lambda messages: calls.reverse() or calls)
    with pytest.raises(LoopDetected):
        agent(way, model, guard).invoke(ask(), CAP)
    assert len(model.requests) == 3


def test_stacked_adapters_count_once(way, guard):
    graph = agent(way, searching_once(), guard, session="s")
    guarded_graph(graph, guard=guard, session="s").invoke(ask())
    assert (guard.status("s").steps, guard.status("s").model_calls) == (2, 2)


def test_two_guards_each_see_the_run(guard):
    shadow = Guard(policy=Policy(mode="shadow"))
    with pytest.raises(LoopDetected):
        guarded_graph(agent("both nodes", stuck(), guard), guard=shadow).invoke(ask(), thread(**CAP))
    assert guard.status("t").model_calls == shadow.status("t").model_calls == 3


@pytest.mark.parametrize("whole", [False, True])
def test_other_middleware_neither_hides_a_loop_nor_swallows_its_stop(guard, whole):
    model = stuck()
    others = [ModelRetryMiddleware(), ModelCallLimitMiddleware(run_limit=9), ToolCallLimitMiddleware(run_limit=9)]
    graph = create_agent(model, [search], middleware=others if whole else [*others, GuardMiddleware(guard=guard)])
    with pytest.raises(LoopDetected):
        (guarded_graph(graph, guard=guard) if whole else graph).invoke(ask())
    assert len(model.requests) == 3


@pytest.mark.parametrize("called", ["as a node", "by a function"])
def test_a_loop_inside_a_subgraph(guarded_ring, called, how):
    model = stuck()
    inner = create_agent(model, [search])
    graph = guarded_ring(MessagesState, worker=inner if called == "as a node" else lambda state: inner.invoke(state))
    with pytest.raises(LoopDetected):
        invoke(graph, ask(), CAP, how)
    assert len(model.requests) == 3


def test_a_loop_inside_an_agent_that_is_a_tool(guard):
    model = stuck()

    @tool("search")
    def delegate(query: str) -> str:
        """Ask a colleague."""
        return create_agent(model, [search]).invoke(ask(query))["messages"][-1].content

    with pytest.raises(LoopDetected):
        agent("middleware", searching_once(), guard, [delegate]).invoke(ask(), thread())
    assert (len(model.requests), guard.status("t").model_calls) == (3, 4)


def test_a_loop_around_a_subgraph(guarded_ring):
    model = searching_once()
    with pytest.raises(LoopDetected):
        guarded_ring(MessagesState, worker=create_agent(model, [search])).invoke(ask(), CAP)
    assert len(model.requests) == 6


def test_subgraphs_that_hand_off_to_each_other(guard):
    runs = []

    def passing_to(other):
        def update(state):
            return Command(graph=Command.PARENT, goto=other, update={"messages": [AIMessage("Yours.")]})

        return line(MessagesState, speak=counted(runs, update))

    builder = StateGraph(MessagesState).add_node("a", passing_to("b")).add_node("b", passing_to("a"))
    with pytest.raises(LoopDetected):
        guarded_graph(builder.add_edge(START, "a").compile(), guard=guard).invoke(ask(), CAP)
    assert len(runs) == 5


def test_the_same_fan_out_again_and_again(guard):
    runs = []
    builder = StateGraph(Plain).add_node("plan", lambda state: None).add_edge(START, "plan")
    builder.add_node("work", guarded_node(counted(runs, {"log": ["failed"]}), guard=guard)).add_edge("work", "plan")
    builder.add_conditional_edges("plan", lambda state: [Send("work", {"draft": name}) for name in "abcd"])
    with pytest.raises(LoopDetected):
        builder.compile().invoke({}, CAP)
    assert len(runs) == 4 * 4  # the first round finds the log empty, so it differs from the rest


def test_a_stop_is_not_retried(guard):
    runs = []
    node = guarded_node(counted(runs, lambda state: {"messages": [AIMessage("Again.")]}), guard=guard)
    builder = StateGraph(MessagesState).add_node(
        "a", node, retry_policy=RetryPolicy(retry_on=Exception, jitter=False, initial_interval=0)
    )
    with pytest.raises(LoopDetected):
        builder.add_edge(START, "a").add_edge("a", "a").compile().invoke(ask(), CAP)
    assert len(runs) == 3


@pytest.mark.parametrize("mode", ["values", "messages", "events"])
async def test_a_stop_ends_a_stream(way, guard, mode):
    model = stuck()
    graph = agent(way, model, guard)
    with pytest.raises(LoopDetected):
        async for _ in (
            graph.astream_events(ask(), CAP) if mode == "events" else graph.astream(ask(), CAP, stream_mode=mode)
        ):
            pass
    assert len(model.requests) == 3


def test_a_callback_manager_of_the_callers_own(way, guard):
    model = stuck()
    with pytest.raises(LoopDetected):
        agent(way, model, guard).invoke(ask(), thread(callbacks=CallbackManager([]), **CAP))
    assert len(model.requests) == guard.status("t").model_calls == 3


def test_a_program_that_relaunches_a_graph_on_one_input(guard):
    graph = guarded_graph(line(Plain, writer=lambda state: {"review": "no"}), guard=guard, session="job")
    graph.invoke({"draft": "a"})
    graph.invoke({"draft": "a"})
    with pytest.raises(LoopDetected):
        graph.invoke({"draft": "a"})


def test_a_manual_stop_prevents_every_model_call(way, guard):
    model = stuck()
    guard.stop("t", "Enough.")
    with pytest.raises(Stopped, match="Enough"):
        agent(way, model, guard).invoke(ask(), thread())
    assert not model.requests
