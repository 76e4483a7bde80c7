import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

from agenttrafficcop import Guard, Policy
from agenttrafficcop.integrations.langgraph import guarded_graph, guarded_node
from support.langgraph_kit import WAYS, Model, agent, ask, line, ring, search, searching_once, stuck, thread


class Work(MessagesState):
    next: str
    page: int
    total: Annotated[int, operator.add]
    results: Annotated[list, operator.add]


class Plain(TypedDict):
    job: dict


@pytest.fixture(autouse=True)
def no_incident(guard):
    yield
    assert not guard.incidents()


def say(text):
    return {"messages": [AIMessage(text)]}


@pytest.mark.parametrize("key", ["messages", "results"])
def test_a_supervisor_routes_to_one_worker_thirty_times(guarded_ring, key):
    graph = guarded_ring(
        Work,
        lambda state: len(state[key]) == 30,
        supervisor=lambda state: {"next": "worker"},
        worker=lambda state: {key: [f"Row {len(state[key])} copied."]},
    )
    assert len(graph.invoke({"messages": []})[key]) == 30


@pytest.mark.parametrize(
    "advance",
    [
        lambda state: {"page": state["page"] + 1},
        lambda state: {"total": 1},
        lambda state: {"results": [f"item {len(state['results'])}"]},
    ],
)
@pytest.mark.parametrize("by", ["the speaker", "another node"])
def test_a_constant_message_beside_advancing_state(guarded_ring, advance, by):
    nodes = {"fetch": lambda state: say("Fetched a page.") | advance(state)}
    if by == "another node":
        nodes = {"fetch": lambda state: say("Fetched a page."), "store": advance}
    graph = guarded_ring(Work, lambda state: len(state["messages"]) > 20, **nodes)
    assert len(graph.invoke(ask() | {"page": 0})["messages"]) == 21


def test_state_that_advances_in_place(guarded_ring):
    def work(state):
        state["job"]["rows"][0] += 1

    graph = guarded_ring(Plain, lambda state: state["job"]["rows"] == [20], check=lambda state: None, work=work)
    assert graph.invoke({"job": {"rows": [0]}}) == {"job": {"rows": [20]}}


def test_a_history_that_is_trimmed_as_it_grows(guarded_ring):
    graph = guarded_ring(
        Work,
        lambda state: state["total"] == 20,
        route=lambda state: {"next": "speak"},
        speak=lambda state: say(f"Chapter {state['total']}.") | {"total": 1},
        trim=lambda state: {"messages": [RemoveMessage(old.id) for old in state["messages"][:-1]]},
    )
    assert [message.content for message in graph.invoke(ask())["messages"]] == ["Chapter 19."]


def fan_out(worker, argument):
    builder = StateGraph(Work).add_node("worker", worker).add_node("join", lambda state: say("All done."))
    builder.add_conditional_edges(START, lambda state: [Send("worker", argument()) for _ in range(20)])
    return builder.add_edge("worker", "join").compile()


@pytest.mark.parametrize("update", [lambda state: {"results": ["ok"]}, lambda state: say("ok")])
@pytest.mark.parametrize("concurrency", [1, 8])
def test_send_fan_out(guard, update, concurrency):
    graph = fan_out(guarded_node(update, guard=guard), lambda: {"page": 1})
    for each in (graph, guarded_graph(graph, guard=guard)):
        assert each.invoke(ask(), {"max_concurrency": concurrency})["messages"][-1].content == "All done."


def test_parallel_workers_each_read_the_same_file_once(way, guard):
    model = searching_once()
    graph = fan_out(agent(way, model, guard), ask)
    graph.invoke(ask(), thread("inner"))
    guarded_graph(graph, guard=guard).invoke(ask(), thread("outer"))
    assert guard.status("inner").model_calls == guard.status("outer").model_calls == 40


def test_interrupt_and_resume(guarded_ring):
    graph = guarded_ring(
        Work,
        lambda state: state["messages"][-1].content == "yes",
        InMemorySaver(),
        propose=lambda state: say("Shall I?"),
        person=lambda state: {"messages": [HumanMessage(interrupt("Well?"))]},
    )
    graph.invoke(ask(), thread())
    for answer in ["no"] * 10 + ["yes"]:
        state = graph.invoke(Command(resume=answer), thread())
    assert len(state["messages"]) == 23


def test_a_person_approves_the_same_call_again_and_again(way, guard):
    @tool("search")
    def careful(query: str) -> str:
        """Search, if allowed."""
        return interrupt("May I?")

    graph = agent(way, stuck(), guard, [careful], InMemorySaver())
    graph.invoke(ask(), thread())
    for _ in range(6):
        assert graph.invoke(Command(resume="yes"), thread())["__interrupt__"]


def test_a_person_steps_through_breakpoints(guard):
    model = stuck()
    graph = agent("graph", model, guard, saver=InMemorySaver())
    for request in [ask()] + [None] * 6:
        graph.invoke(request, thread(), interrupt_before=["tools"])
    assert len(model.requests) == 7


def test_retry_policy(guard):
    attempts = []

    def flaky(state):
        attempts.append(1)
        if len(attempts) < 6:
            raise ConnectionError
        return say("Got it.")

    inner = line(Work, greet=lambda state: say("Starting."), flaky=flaky)
    policy = RetryPolicy(max_attempts=6, initial_interval=0, jitter=False)
    for node in (flaky, inner):
        attempts.clear()
        builder = StateGraph(Work).add_node("a", guarded_node(node, guard=guard), retry_policy=policy)
        assert builder.add_edge(START, "a").compile().invoke(ask())["messages"][-1].content == "Got it."


@pytest.mark.parametrize("session", [None, "shared"])
async def test_thirty_identical_runs_at_once(way, guard, session):
    model = searching_once()
    graph = agent(way, model, guard, session=session)
    await asyncio.gather(*(graph.ainvoke(ask()) for _ in range(30)))
    await asyncio.to_thread(graph.batch, [ask()] * 30)
    assert len(model.requests) == 120


async def test_thirty_identical_plain_runs_at_once_in_one_session(guard):
    async def work(state):
        await asyncio.sleep(0)
        return {"job": {"done": True}}

    graph = line(Plain, work=guarded_node(work, guard=guard))
    with guard.session("batch"):
        await graph.abatch([{"job": {}}] * 30)
    assert guard.status("batch").steps == 30


def test_different_inputs_with_one_answer_in_one_session(guard):
    graph = guarded_graph(line(Work, work=lambda state: say("Done.")), guard=guard, session="batch")
    for page in range(10):
        graph.invoke({"page": page})
    assert guard.status("batch").steps == 10


@pytest.mark.parametrize("way", [*WAYS, "tools node"])
@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None])
def test_a_person_asks_the_same_thing_ten_times(way, guard, saver):
    graph = agent(way, searching_once(), guard, saver=saver())
    for _ in range(10):
        assert graph.invoke(ask(), thread())["messages"][-1].content == "I found nothing."


def test_the_same_question_when_a_tool_gives_the_answer(guard):
    direct = search.model_copy(update={"return_direct": True})
    graph = agent("middleware", stuck(), guard, [direct], InMemorySaver())
    for _ in range(10):
        assert graph.invoke(ask(), thread())["messages"][-1].content == "Nothing on llamas."


def test_one_call_with_results_that_differ(way, guard):
    animals = iter(["ant", "bee", "cat", "dog", "eel", "fox"])

    @tool("search")
    def next_page(query: str) -> str:
        """The next result."""
        return next(animals)

    model = Model(script=lambda messages: "Done." if len(messages) > 12 else [("search", {"query": "next"})])
    assert agent(way, model, guard, [next_page]).invoke(ask())["messages"][-1].content == "Done."


def test_old_history_is_not_recorded(way, guard):
    history = [("user", "Well?"), ("assistant", "No.")] * 10
    agent(way, stuck(), guard).invoke({"messages": [*history, ("user", "hi")]}, thread())
    assert guard.status("t").steps == 1


def test_the_functional_api(guard):
    model = searching_once()

    @task
    def work(number):
        return create_agent(model, [search]).invoke(ask())["messages"][-1].content

    @entrypoint()
    def flow(count):
        return [work(number).result() for number in range(count)]

    assert guarded_graph(flow, guard=guard).invoke(5, thread()) == ["I found nothing."] * 5
    assert guard.status("t").model_calls == 10


@pytest.mark.parametrize("mode", ["off", "shadow"])
def test_off_and_shadow_leave_a_loop_alone(way, mode):
    model = stuck()
    with pytest.raises(GraphRecursionError):
        agent(way, model, Guard(policy=Policy(mode=mode))).invoke(ask(), {"recursion_limit": 18})
    assert len(model.requests) >= 6
    assert all(request[-1].type == "tool" for request in model.requests[1:])


@pytest.mark.faults
def test_a_fault_in_the_payload_function_does_not_reach_the_graph(guard, faults):
    node = guarded_node(lambda state: say("Hello."), guard=guard, payload=lambda update: update["missing"])
    assert ring(Work, lambda state: END, a=node).invoke(ask())["messages"][-1].content == "Hello."
    assert [type(fault) for fault in faults] == [KeyError]


@pytest.mark.parametrize("beside", ["artifact", "state"])
def test_a_constant_tool_result_beside_progress(guarded_ring, beside):
    pages = iter(range(9))

    def fetch(state):
        page, call = next(pages), state["messages"][-1].tool_calls[0]
        result = ToolMessage("Stored.", tool_call_id=call["id"], artifact=page if beside == "artifact" else None)
        return {"messages": [result]} | ({"page": page} if beside == "state" else {})

    model = stuck()
    graph = guarded_ring(
        Work,
        lambda state: len(state["messages"]) > 16,
        think=lambda state: {"messages": [model.invoke(state["messages"])]},
        fetch=fetch,
    )
    assert len(graph.invoke(ask())["messages"]) == 17


@pytest.mark.parametrize("update", [{"next": "work"}, {"messages": [("ai", "Carry on.")]}])
@pytest.mark.parametrize("nested", [False, True])
def test_progress_that_a_nodes_input_schema_hides(guarded_ring, update, nested):
    def blinkered(state: MessagesState):
        return update

    def build(make):
        return make(Work, lambda state: state["page"] == 20, a=blinkered, b=lambda state: {"page": state["page"] + 1})

    graph = guarded_ring(Work, lambda state: True, inner=build(ring)) if nested else build(guarded_ring)
    assert graph.invoke(ask() | {"page": 0})["page"] == 20


def test_a_key_of_the_users_own_that_is_named_remaining_steps(guarded_ring):
    class Plan(MessagesState):
        remaining_steps: list

    def work(state):
        return say("Did a step.") | {"remaining_steps": state["remaining_steps"][1:]}

    graph = guarded_ring(Plan, lambda state: not state["remaining_steps"], work=work)
    assert graph.invoke(ask() | {"remaining_steps": list("abcdefgh")})["remaining_steps"] == []


@pytest.mark.parametrize("whole", [True, False])
def test_the_same_checks_fan_out_after_each_edit(guard, whole):
    check = (lambda state: None) if whole else guarded_node(lambda state: None, guard=guard)
    builder = StateGraph(Work).add_node("edit", lambda state: {"page": state["page"] + 1}).add_node("check", check)
    checks = [Send("check", {"next": name}) for name in ("lint", "test")]
    builder.add_edge(START, "edit").add_edge("check", "edit")
    graph = builder.add_conditional_edges("edit", lambda state: checks if state["page"] < 9 else END).compile()
    assert (guarded_graph(graph, guard=guard) if whole else graph).invoke({"page": 0})["page"] == 9
