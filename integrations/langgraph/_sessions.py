"""Gives each run of a graph its session and its branch, and tells the session when a person has spoken."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from threading import Lock
from typing import Any
from weakref import ref

from langgraph.types import Command

from agenttrafficcop._fingerprint import Unreadable, canonical
from agenttrafficcop._link import Link, Run
from agenttrafficcop._recent import Recent
from agenttrafficcop._scopes import fresh_id
from agenttrafficcop._transcripts.entries import Said

from ._chains import Chain
from ._messages import gist, plain, read
from ._state import read_output
from ._tasks import Task
from ._trails import Trail


@dataclass(slots=True)
class _Lane:
    """A branch that runs take one after another."""

    taken: bool = False
    crowded: bool = False
    """Runs have overlapped here. From then on, one that happens to find it free is still not a sequel."""
    ended_well: bool = False


_lanes: Recent[Hashable, _Lane] = Recent(10_000)
_taking = Lock()


def trail_for(task: Task, link: Link) -> Trail:
    """The first adapter that a run meets opens its trail, and the others with that guard share it."""
    if trail := task.graph.trails.get(link.guard):
        return trail
    with task.graph.lock:
        if link.guard not in task.graph.trails:
            caller = _calling_task(task, link)
            trail = _open_nested(task, trail_for(caller, link).run, link) if caller else _open(task, link)
            task.graph.trails[link.guard] = trail
        return task.graph.trails[link.guard]


def _calling_task(task: Task, link: Link) -> Task | None:
    """The node that runs this graph, unless the graph has a thread of its own and nothing around it is guarded."""
    nodes = [node for node in task.graph.nodes() if node.parent]
    if nodes and ("|" in task.id or any(link.guard in node.visits for node in nodes)):
        return Task.of(nodes[0], {"thread_id": task.thread})
    return None


def _open_nested(task: Task, run: Run, link: Link) -> Trail:
    trail = Trail(run, task.id.rpartition("|")[0] or fresh_id(), nested=True)
    task.graph.on_end.append(partial(_close_nested, trail, link))
    return trail


def _close_nested(trail: Trail, link: Link, error: BaseException | None) -> None:
    with link.shield("ending a subgraph"):
        trail.flush()
        if error is None or isinstance(error, Exception):  # after a shutdown, a resumed run needs the window
            trail.run.leave()


def _open(task: Task, link: Link) -> Trail:
    graph = task.graph
    run = link.run(task.thread if task.thread is not None or not task.chain.is_node else fresh_id())
    if task.thread is None and not run.named:  # the session is this run's alone
        trail = Trail(run, "", nested=False)
        graph.on_end.append(partial(_close, trail, link, None))
        return trail
    request, from_person = _request(graph)
    is_turn = request is not None and (from_person or task.thread is not None)
    # What a program asks is no turn. Its runs count against each other only if it asks the same thing again.
    branch = "" if is_turn or request is None else _digest(request)
    lane = _lanes.get_or_make((ref(link.guard), run.session, branch), _Lane)
    if is_turn:
        run.turn(request)
    elif request is None and (isinstance(graph.input, Command) or lane.ended_well):
        run.turn(None)  # the answer to an interrupt, or the go-ahead at a breakpoint
    with _taking:
        lane.crowded |= lane.taken
        lane.taken, lane.ended_well = True, False
    trail = Trail(run, fresh_id() if lane.crowded else branch, nested=False)
    graph.on_end.append(partial(_close, trail, link, lane))
    return trail


def _close(trail: Trail, link: Link, lane: _Lane | None, error: BaseException | None) -> None:
    with link.shield("ending a run"):
        trail.flush()
        if lane:
            lane.taken, lane.ended_well = False, error is None
            if error is None:
                trail.run.finish()


def _request(graph: Chain) -> tuple[Any, bool]:
    """The graph's outside input, and whether a person's message is in it. A resumed run has none."""
    if graph.input is None or (isinstance(graph.input, Command) and graph.input.resume is not None):
        return None, False
    _, messages, values = read_output(graph.input, None)
    for entry in map(read, reversed(messages)):
        if isinstance(entry, Said) and entry.person:
            return [entry.text, plain(values)], True
    return [[gist(read(message)) for message in messages], plain(values)], False


def _digest(request: object) -> str:
    try:
        return sha256(canonical(request)).hexdigest()[:16]
    except Unreadable:
        return fresh_id()
