"""Reads what a LangChain model call used."""

from typing import Any

from langchain_core.outputs import LLMResult

from agenttrafficcop import Usage


def usage_of(response: LLMResult, metadata: dict[str, Any], node: str | None) -> Usage:
    # With several choices, each carries the usage of the whole call.
    message = next((getattr(choice, "message", None) for choices in response.generations for choice in choices), None)
    output = response.llm_output or {}
    facts = output | getattr(message, "response_metadata", {})
    counts = getattr(message, "usage_metadata", None) or {}
    cache = counts.get("input_token_details") or {}
    older = output.get("token_usage") if isinstance(output.get("token_usage"), dict) else None
    return Usage(
        model=facts.get("model_name") or facts.get("model") or metadata.get("ls_model_name"),
        provider=facts.get("model_provider") or metadata.get("ls_provider"),
        input_tokens=counts.get("input_tokens", (older or {}).get("prompt_tokens")),
        output_tokens=counts.get("output_tokens", (older or {}).get("completion_tokens")),
        cached_tokens=cache.get("cache_read"),
        cache_write_tokens=cache.get("cache_creation"),
        agent=metadata.get("lc_agent_name") or node,
    )
