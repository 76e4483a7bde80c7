"""Lets the `ask_human` handler call `interrupt`, without upsetting the interrupts of the node that it pauses.

LangGraph matches a node's interrupts to their answers by position, each time that it runs the node again. The handler
is not called again once it has its answer, so that position is marked, and later runs step over it.
"""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp

from agenttrafficcop import Verdict
from agenttrafficcop._link import Run

from ._tasks import SCRATCHPAD, Task

_TAKEN = "agenttrafficcop: this answer went to the ask_human handler"


def step_over_taken_answers(task: Task) -> None:
    pad = task.configurable.get(SCRATCHPAD)
    if pad and pad.resume and not task.chain.resumed:
        task.chain.resumed = True
        for _ in takewhile(_is_taken, pad.resume):
            pad.interrupt_counter()


def ask_human(run: Run, verdict: Verdict, *, midway: bool = False) -> Verdict:
    """The verdict after the handler has had its say. `midway` is for a node that has already begun."""
    if not run.needs_human(verdict):
        return verdict
    config = var_child_runnable_config.get() or {}
    if (pad := config.get("configurable", {}).get(SCRATCHPAD)) is None:
        return run.ask_human(verdict, pause=GraphBubbleUp)
    if midway and not all(map(_is_taken, pad.resume)):
        return verdict  # on resuming, the handler would come first and take the node's own answer
    taken: list[int] = []

    def next_position() -> int:
        taken.append(pad.interrupt_counter())
        return taken[-1]

    watched = {**config["configurable"], SCRATCHPAD: replace(pad, interrupt_counter=next_position)}
    token = var_child_runnable_config.set({**config, "configurable": watched})
    try:
        verdict = run.ask_human(verdict, pause=GraphBubbleUp)
    finally:
        var_child_runnable_config.reset(token)
    pad.resume[:] = [_TAKEN if position in taken else answer for position, answer in enumerate(pad.resume)]
    return verdict


def _is_taken(answer: Any) -> bool:
    return isinstance(answer, str) and answer == _TAKEN
