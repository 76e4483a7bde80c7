"""Reads what a LangChain model call used."""

from typing import Any

from langchain_core.outputs import LLMResult

from agenttrafficcop import Usage


def reply_of(response: LLMResult) -> Any:
    """The first message, or None. With several choices, each carries the usage of the whole call."""
    return next((getattr(choice, "message", None) for choices in response.generations for choice in choices), None)


def usage_of(response: LLMResult, metadata: dict[str, Any], node: str | None) -> Usage | None:
    """What the call spent, or None if LangChain's cache answered it."""
    message, output = reply_of(response), response.llm_output or {}
    facts = output | getattr(message, "response_metadata", {})
    counts = getattr(message, "usage_metadata", None) or {}
    if counts.get("total_cost") == 0:
        return None
    details = counts.get("input_token_details") or {}
    older = output.get("token_usage") if isinstance(output.get("token_usage"), dict) else None
    return Usage(
        model=facts.get("model_name") or facts.get("model") or metadata.get("ls_model_name"),
        provider=facts.get("model_provider") or metadata.get("ls_provider"),
        input_tokens=counts.get("input_tokens", (older or {}).get("prompt_tokens")),
        output_tokens=counts.get("output_tokens", (older or {}).get("completion_tokens")),
        # OpenAI's keys start with the service tier, if there is one. Anthropic's split the writes by lifetime.
        cached_tokens=_total(details, "cache_read"),
        cache_write_tokens=_total(details, "cache_creation") or _total(details, "5m_input_tokens", "1h_input_tokens"),
        agent=_agent_of(metadata) or node,
    )


def _total(details: dict[str, Any], *endings: str) -> int | None:
    return sum(count or 0 for key, count in details.items() if key.endswith(endings)) or None


def _agent_of(metadata: dict[str, Any]) -> str | None:
    """The name of a `create_agent`, else the node. Every unnamed one calls from "model", so its outer node serves."""
    name, node = metadata.get("lc_agent_name"), metadata.get("langgraph_node")
    if not name and node == "model":
        *around, _ = (part.partition(":")[0] for part in metadata["langgraph_checkpoint_ns"].split("|") if ":" in part)
        name = around[-1] if around else None
    return name or node
