import pytest

from agenttrafficcop.integrations.langgraph import guarded_graph, guarded_node
from support.langgraph_kit import WAYS, ring


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def how(request):
    return request.param


@pytest.fixture(params=["first node", "every node", "graph"])
def guarded_ring(request, guard):
    """Builds a `ring` that is guarded in each way in turn."""

    def build(schema, until=lambda state: False, saver=None, **nodes):
        if request.param == "graph":
            return guarded_graph(ring(schema, until, saver, **nodes), guard=guard)
        for name in list(nodes)[: 1 if request.param == "first node" else None]:
            nodes[name] = guarded_node(nodes[name], guard=guard)
        return ring(schema, until, saver, **nodes)

    return build
