"""Reads OpenAI chat messages."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._errors import ConfigError
from .entries import Call, Called, Entry, Returned, Said

_TEXT_PARTS = ("text", "input_text", "output_text")


def read_chat(messages: Iterable[object]) -> Iterator[tuple[int, Entry]]:
    """Each message's entry, with the message's index."""
    for index, message in enumerate(messages):
        try:
            entry = read_message(message)
        except ConfigError as error:
            raise ConfigError(f"messages[{index}]: {error}") from None
        if entry is not None:
            yield index, entry


def read_message(message: Any) -> Entry | None:
    """The entry for a message, as a dict or as the client's own object. Instructions have none."""
    if hasattr(message, "model_dump"):
        message = message.model_dump()
    if not isinstance(message, Mapping):
        raise ConfigError(f"a chat message must be an object with a role, not {type(message).__name__}")
    role, name, content = message.get("role"), message.get("name") or None, flatten(message.get("content"))
    match role:
        case "system" | "developer":
            return None
        case "user":
            return Said(content, name, person=name is None)
        case "assistant":
            calls = message.get("tool_calls") or ([message["function_call"]] if message.get("function_call") else [])
            if not isinstance(calls, list | tuple):
                raise ConfigError(f"tool_calls must be a list, not {type(calls).__name__}")
            if calls:
                return Called(tuple(map(_read_call, calls)), name)
            return Said(content or message.get("refusal") or message.get("audio") or "", name)
        case "tool" | "function":
            return Returned(message.get("tool_call_id"), content)
    raise ConfigError(f"role must be system, developer, user, assistant, tool or function, not {role!r:.40}")


def flatten(content: Any) -> Any:
    """Content as plain text if it is only text. Anything more stays whole: a new image is new information."""
    if content is None:
        return ""
    if isinstance(content, list):
        texts = [
            part.get("text") if isinstance(part, Mapping) and part.get("type") in _TEXT_PARTS else part
            for part in content
        ]
        if all(isinstance(text, str) for text in texts):
            return "\n".join(map(str, texts))
    return content


def _read_call(call: Any) -> Call:
    body = (call.get("function") or call.get("custom") or call) if isinstance(call, Mapping) else None
    if not isinstance(body, Mapping) or not isinstance(body.get("name"), str):
        raise ConfigError("a tool call must be an object with a function name")
    return Call(call.get("id"), body["name"], body.get("arguments", body.get("input", body.get("args"))))
