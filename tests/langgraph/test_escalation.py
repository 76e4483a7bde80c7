import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt

from agenttrafficcop import LoopDetected
from agenttrafficcop.integrations.langgraph import guarded_graph, guarded_node
from support.langgraph_kit import SEARCH, Model, agent, ask, invoke, line, ring, stuck, thread


@pytest.fixture(autouse=True)
def escalate(guard):
    guard.on_recovery("ask_human")(lambda verdict: interrupt(verdict.reason))


def question(state):
    [pause] = state["__interrupt__"]
    return pause.value


@pytest.mark.parametrize("way", ["agent node", "both nodes", "middleware", "nodes in graph", "middleware in graph"])
def test_a_persons_answer_lifts_the_stop_and_reaches_the_model(way, guard, how):
    model = Model(script=lambda messages: "Giving up." if "Give up." in messages[-1].content else SEARCH)
    graph = agent(way, model, guard, saver=InMemorySaver(), hints=True)
    assert "3 times" in question(invoke(graph, ask(), thread(), how))
    assert len(model.requests) == 3
    assert invoke(graph, Command(resume="Give up."), thread(), how)["messages"][-1].content == "Giving up."
    assert (len(model.requests), guard.status("t").verdict, len(guard.incidents())) == (4, None, 1)


@pytest.mark.parametrize("nested", [False, True])
def test_a_loop_that_comes_back_is_put_to_the_person_again(way, guard, how, nested):
    model = stuck()
    graph = agent(way, model, guard, saver=None if nested else InMemorySaver())
    graph = guarded_graph(line(MessagesState, InMemorySaver(), inner=graph), guard=guard) if nested else graph
    assert "3 times" in question(invoke(graph, ask(), thread(), how))
    assert "3 times" in question(invoke(graph, Command(resume="Go on."), thread(), how))
    assert (len(model.requests), len(guard.incidents())) == (6, 2)


def test_a_loop_in_a_subgraph_that_is_guarded_from_outside(guard, how):
    inner = agent("not at all", model := stuck(), guard)
    graph = guarded_graph(line(MessagesState, InMemorySaver(), inner=inner), guard=guard)
    assert "3 times" in question(invoke(graph, ask(), thread(), how))
    assert "3 times" in question(invoke(graph, Command(resume="Go on."), thread(), how))
    assert len(model.requests) == 6


def test_an_answer_that_is_not_text_leaves_the_stop(way, guard):
    graph = agent(way, model := stuck(), guard, saver=InMemorySaver())
    graph.invoke(ask(), thread())
    with pytest.raises(LoopDetected):
        graph.invoke(Command(resume=False), thread())
    assert len(model.requests) == 3


def test_an_async_handler(guard, how):
    @guard.on_recovery("ask_human")
    async def pause(verdict):
        return interrupt("Help?")

    graph = agent("middleware", model := stuck(), guard, saver=InMemorySaver())
    assert question(invoke(graph, ask(), thread(), how)) == "Help?"
    invoke(graph, Command(resume="Try bats."), thread(), how)
    assert "Try bats." in model.requests[3][-1].content


@pytest.mark.parametrize("by_id", [False, True])
def test_the_paused_nodes_own_interrupts_get_their_own_answers(guard, by_id):
    runs, answers = [], []

    def work(state):
        if len(runs) == 4:
            answers.extend([interrupt("First?"), interrupt("Second?")])
        runs.append(1)

    graph = ring(MessagesState, lambda state: answers, InMemorySaver(), work=guarded_node(work, guard=guard))
    state, asked = graph.invoke({"messages": []}, thread()), []
    for answer in ("Go on.", "one", "two"):
        asked.append(question(state))
        state = graph.invoke(Command(resume={state["__interrupt__"][0].id: answer} if by_id else answer), thread())
    assert (asked[1:], answers) == (["First?", "Second?"], ["one", "two"])
