"""Every line of docs/api.md is a promise. A change here may add to one, and never take from it."""

import pkgutil

import pytest

import agenttrafficcop
import agenttrafficcop.integrations
from support.environment import run_python
from support.surface import actual, promised

ADAPTERS = ["anthropic", "autogen", "autogen_classic", "crewai", "langchain", "langgraph", "openai", "starlette"]
MODULES = ["agenttrafficcop", *(f"agenttrafficcop.integrations.{name}" for name in ADAPTERS if name != "crewai")]


@pytest.mark.parametrize("module", MODULES)
def test_the_public_names_are_as_promised(module):
    assert actual(module) == promised(module)


def test_nothing_else_looks_public():
    def modules(package):
        return sorted(each.name for each in pkgutil.iter_modules(package.__path__) if not each.name.startswith("_"))

    assert set(modules(agenttrafficcop)) <= {"integrations"}
    assert modules(agenttrafficcop.integrations) == ADAPTERS
    names = {name for name in vars(agenttrafficcop) if not name.startswith("_")}
    assert names == {*agenttrafficcop.__all__, "integrations"}


def test_a_first_check_loads_no_dependency_but_orjson():
    code = """
import sys
before = set(sys.modules)
from agenttrafficcop import Guard, ToolCall
Guard().check(ToolCall("search", {"query": "owls"}, "Found 3."))
loaded = {name.partition(".")[0] for name in set(sys.modules) - before if not name.startswith("_")}
print(*sorted(loaded - (sys.stdlib_module_names - {"asyncio", "sqlite3", "ssl"})))
"""
    assert run_python(code).split() == ["agenttrafficcop", "orjson"]
