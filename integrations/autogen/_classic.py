"""Directions for someone who has the other generation of AutoGen."""

CLASSIC_NAMES = ("message_hook", "guard_agents")

USE_CLASSIC = (
    "For the classic API (autogen 0.14, pyautogen 0.2), use guard_agents(agents, guard=guard) "
    "or message_hook(guard=guard) from agenttrafficcop.integrations.autogen_classic."
)


def is_classic(value: object) -> bool:
    """Whether the value is an object of the classic API, a list of them, or an `llm_config`."""
    if isinstance(value, list | tuple):
        return any(map(is_classic, value))
    return isinstance(value, dict) or any(kind.__module__.startswith("autogen.") for kind in type(value).__mro__)
