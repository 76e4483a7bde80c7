"""Two classic AutoGen agents pass a draft back and forth, first unguarded and then guarded.

The model is scripted, so this needs no key and no network. Classic AutoGen sends no telemetry.
"""

import logging
from types import SimpleNamespace
from typing import Any

from autogen import ConversableAgent

from agenttrafficcop import Guard, Stopped
from agenttrafficcop.integrations.autogen_classic import guard_agents


class ScriptedModel:
    """An AutoGen model client that always gives the same line."""

    calls = 0

    def __init__(self, config: dict[str, Any], line: str) -> None:
        self.line = line

    def create(self, params: dict[str, Any]) -> SimpleNamespace:
        ScriptedModel.calls += 1
        return SimpleNamespace(id=str(ScriptedModel.calls), model="scripted")

    def message_retrieval(self, response: SimpleNamespace) -> list[str]:
        return [self.line]

    def cost(self, response: SimpleNamespace) -> float:
        return 0.0

    @staticmethod
    def get_usage(response: SimpleNamespace) -> dict[str, Any]:
        return {}


def agent(name: str, line: str) -> ConversableAgent:
    config = {"config_list": [{"model": "scripted", "model_client_cls": "ScriptedModel"}], "cache_seed": None}
    made = ConversableAgent(name, llm_config=config, human_input_mode="NEVER")
    made.register_model_client(ScriptedModel, line=line)
    return made


def main() -> None:
    logging.disable(logging.INFO)
    writer = agent("writer", "Here is the draft again.")
    critic = agent("critic", "Please revise it.")

    critic.initiate_chat(writer, message="Write the release note.", max_turns=10, silent=True)
    print(f"Unguarded: {ScriptedModel.calls} model calls, until max_turns ran out.")

    ScriptedModel.calls = 0
    guard_agents([writer, critic], guard=Guard())
    try:
        critic.initiate_chat(writer, message="Write the release note.", max_turns=10, silent=True)
    except Stopped as stop:
        print(f"Guarded: {ScriptedModel.calls} model calls. {stop.verdict.reason}")


if __name__ == "__main__":
    main()
