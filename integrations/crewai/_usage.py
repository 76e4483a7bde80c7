"""Reports each model call once.

The source is the call's own event, since an LLM's totals mix every run that shares the object.
"""

from contextlib import suppress
from typing import Any

from crewai.events.types.llm_events import LLMCallCompletedEvent
from crewai.types.usage_metrics import UsageMetrics

from agenttrafficcop import Usage

from ._lanes import Lane, ModelCall


def expect_call(lane: Lane, llm: object, agent: str | None) -> None:
    lane.unreported = [ModelCall(llm, _totals(llm), agent)]


def report_call(lane: Lane, llm: object, event: LLMCallCompletedEvent) -> None:
    lane.unreported, lane.used = [], True
    # A final answer pays for the lane's outcome, which is a step of its parent.
    final = isinstance(event.response, str) and "Action Input:" not in event.response
    payer = lane.parent if final and lane.parent and not lane.kickoff else lane
    payer.run.record(_usage(llm, UsageMetrics.from_provider_dict(event.usage), event.agent_role))


def report_silent_call(lane: Lane) -> None:
    """A custom LLM may send no event. Its totals give the tokens, unless another call has moved them too."""
    with suppress(IndexError):
        llm, before, agent = lane.unreported.pop()
        lane.used, after = True, _totals(llm)
        spent = after.delta_since(before) if after and before else None
        lane.run.record(_usage(llm, spent if spent and spent.successful_requests == 1 else None, agent))


def _totals(llm: Any) -> UsageMetrics | None:
    return llm.get_token_usage_summary() if hasattr(llm, "get_token_usage_summary") else None


def _usage(llm: object, metrics: UsageMetrics | None, agent: str | None) -> Usage:
    return Usage(
        model=getattr(llm, "model", None),
        provider=getattr(llm, "provider", None),
        input_tokens=metrics.prompt_tokens if metrics else None,
        cached_tokens=metrics.cached_prompt_tokens if metrics else None,
        cache_write_tokens=metrics.cache_creation_tokens if metrics else None,
        output_tokens=metrics.completion_tokens if metrics else None,
        agent=agent,
    )
