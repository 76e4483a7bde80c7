"""Two AutoGen agents defer to each other for ever, until a guard ends the team. It needs no key and no network."""

import asyncio
import os

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import TerminationCondition
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient

from agenttrafficcop import Guard
from agenttrafficcop.integrations.autogen import GuardTermination

MAX_TURNS = 40


async def run(label: str, condition: TerminationCondition | None) -> None:
    model = ReplayChatCompletionClient(["Which tone do you want?", "Show me a draft first."] * MAX_TURNS)
    team = RoundRobinGroupChat(
        [AssistantAgent("writer", model), AssistantAgent("editor", model)],
        termination_condition=condition,
        max_turns=MAX_TURNS,
    )
    result = await team.run(task="Write the release announcement.")
    print(f"{label}: {len(model.create_calls)} model calls. {result.stop_reason}")


async def main() -> None:
    await run("Unguarded", None)
    await run("Guarded", GuardTermination(guard=Guard()))


if __name__ == "__main__":
    os.environ["AUTOGEN_DISABLE_RUNTIME_TRACING"] = "true"
    asyncio.run(main())
