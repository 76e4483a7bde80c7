"""Gates and counts the model calls of a guarded run, wherever in the run they are made."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from agenttrafficcop import Guard
from agenttrafficcop._errors import enforce
from agenttrafficcop._recent import Recent

from ._chains import Chain, find
from ._trails import Trail
from ._usage import usage_of

_calls: Recent[tuple[int, UUID], tuple[list[Trail], dict[str, Any]]] = Recent(10_000)


class Meter(BaseCallbackHandler):
    raise_error = True
    node: str | None = None
    """Who a call belongs to, if it does not say."""

    def trails(self, caller: Chain | None) -> list[Trail]:
        """The runs that this meter charges with a call."""
        raise NotImplementedError

    def on_llm_start(
        self,
        serialized: Any,
        prompts: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if trails := self.trails(find(parent_run_id)):
            for trail in trails:
                enforce(trail.gate())
            _calls.put((id(self), run_id), (trails, metadata or {}))

    def on_chat_model_start(self, serialized: Any, messages: Any, **kwargs: Any) -> None:
        self.on_llm_start(serialized, messages, **kwargs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        trails, metadata = _calls.pop((id(self), run_id)) or ([], {})
        for trail in trails:
            with trail.link.shield("reading a model's usage"):
                usage = usage_of(response, metadata, metadata.get("langgraph_node", self.node))
                trail.run.record(usage, key=str(run_id))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        _calls.pop((id(self), run_id))


class _Elsewhere(Meter):
    """The calls that no guarded node makes: those of other nodes, of routing edges and of other middleware."""

    run_inline = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_custom_event = True

    def trails(self, caller: Chain | None) -> list[Trail]:
        nearest: dict[Guard, Trail] = {}
        watched: set[Guard] = set()
        while caller:
            nearest = caller.trails | nearest
            watched.update(caller.visits)
            caller = caller.parent
        return [trail for guard, trail in nearest.items() if guard not in watched]


elsewhere = _Elsewhere()
register_configure_hook(ContextVar("agenttrafficcop meter", default=elsewhere), inheritable=True)
