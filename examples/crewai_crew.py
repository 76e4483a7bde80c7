"""A CrewAI agent that searches for ever is stopped. The model is scripted, so no key is needed.

Install with `pip install ".[crewai]"`, then run `python examples/crewai_crew.py`.
"""

import os
from typing import Any

os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TESTING="true",  # or a first run offers to share its trace
    CREWAI_TRACING_ENABLED="false",
)

from crewai import Agent, BaseLLM, Crew, Task
from crewai.tools import tool

from agenttrafficcop import Guard, LoopDetected
from agenttrafficcop.integrations.crewai import guarded_crew

QUERIES = ("2019 revenue", "revenue in 2019")


@tool("search")
def search(query: str) -> str:
    """Search the company archive."""
    return "No documents match."


class StuckModel(BaseLLM):
    """Goes back and forth between two searches."""

    calls: int = 0

    def call(self, messages: Any, *args: Any, **kwargs: Any) -> str:
        query = QUERIES[self.calls % 2]
        self.calls += 1
        return f'Thought: I should search again.\nAction: search\nAction Input: {{"query": "{query}"}}'

    def supports_function_calling(self) -> bool:
        return False


def build_crew(model: StuckModel) -> Crew:
    analyst = Agent(role="analyst", goal="Find figures", backstory="Thorough", llm=model, tools=[search])
    task = Task(description="Find the revenue for 2019.", expected_output="A number", agent=analyst)
    return Crew(agents=[analyst], tasks=[task])


def main() -> None:
    model = StuckModel(model="scripted")
    build_crew(model).kickoff()
    print(f"Unguarded: {model.calls} model calls, and no answer.")

    model = StuckModel(model="scripted")
    try:
        with guarded_crew(guard=Guard()):
            build_crew(model).kickoff()
    except LoopDetected as stop:
        print(f"Guarded: stopped after {model.calls} model calls. {stop}")


if __name__ == "__main__":
    main()
