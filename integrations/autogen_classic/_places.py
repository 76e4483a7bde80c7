"""Follows running code from chat to chat, across tasks and AutoGen's threads."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from autogen import GroupChatManager
from autogen.io import IOStream

from ._chats import Chat, bare_chat, find_chat, settings_of


@dataclass(frozen=True, eq=False)
class Place:
    """Where the running code is: in a chat, and perhaps in an agent's reply to `messages`."""

    chat: Chat
    speaker: Any = None
    messages: Any = None


_place: ContextVar[Place | None] = ContextVar("agenttrafficcop autogen chat", default=None)
awaited: set[Place] = set()
"""The async replies under way. AutoGen calls their models on threads that have none of our context variables."""


def current_chat() -> Chat | None:
    place = _place.get()
    return place.chat if place and not place.chat.ended else None


def begin_chat(sender: Any, recipient: Any, *, deferred: bool) -> Chat:
    """A new chat. On a thread of `run`, it belongs to the `guard.session()` that `run` was called in."""
    own = copy_context()

    def begin() -> Chat:
        for variable, value in own.items():
            variable.set(value)
        return Chat(sender, recipient, current_chat(), initiated=True, deferred=deferred)

    launch: Context = getattr(IOStream.get_default(), "_agenttrafficcop_context", own)
    return launch.copy().run(begin)


def chat_for_message(sender: Any, recipient: Any, silent: bool | None, *, guarded: bool = False) -> Chat | None:
    current = current_chat()
    if chat := find_chat(sender, recipient, current):
        return chat
    if silent and any(isinstance(agent, GroupChatManager) for agent in (sender, recipient)):
        return None  # `GroupChatManager.resume` is loading an old history
    return bare_chat(sender, recipient, current) if guarded or settings_of(sender, recipient) else None


def place_of_model_call(request: dict[str, Any]) -> Place | None:
    if current_chat():
        return _place.get()
    places = [place for place in awaited.copy() if place.speaker is request.get("agent")]
    if len(places) > 1:  # one agent in several chats: each has its own message objects
        sent = set(map(id, request.get("messages") or ()))
        places = [place for place in places if not sent.isdisjoint(map(id, place.messages or ()))]
    return places[0] if len(places) == 1 else None


@contextmanager
def at(place: Place) -> Iterator[None]:
    token = _place.set(place)
    try:
        yield
    finally:
        _place.reset(token)


def run_chat(chat: Chat, work: Callable[[], Any]) -> Any:
    """Do the work as the whole of `chat`."""
    finished = False
    try:
        with at(Place(chat)):
            result = work()
        finished = True
        return result
    finally:
        chat.close(finished=finished)


async def a_run_chat(chat: Chat, work: Callable[[], Awaitable[Any]]) -> Any:
    finished = False
    try:
        with at(Place(chat)):
            result = await work()
        finished = True
        return result
    finally:
        await chat.off_loop(partial(chat.close, finished=finished))
