"""A model's reply without what differs every time: its ids, times and usage."""

from collections.abc import Iterable
from typing import Any

from .._errors import ConfigError
from .._transcripts.entries import Called, Entry
from .._transcripts.formats import entries_of
from .apis import APIS

_PROVIDERS = ("openai", "anthropic", "litellm", "langchain_core", "groq", "mistralai")


def content_of(entries: Iterable[Entry]) -> Any:
    """What a reply says and calls."""
    said = [[call[1:] for call in each.calls] if isinstance(each, Called) else each[0] for each in entries]
    return said[0] if len(said) == 1 else said


def without_ids(value: Any) -> Any:
    """The content of a provider's response or of its message. Any other value is given back as it is."""
    fields = value
    if type(value).__module__.partition(".")[0] in _PROVIDERS and hasattr(value, "model_dump"):
        fields = value.model_dump(warnings=False)
    if type(fields) is not dict:
        return value
    if api := next((api for api in APIS if api.is_reply(fields)), None):
        messages = api.output(fields)
    elif fields is not value or (fields.get("role") == "assistant" and fields.get("tool_calls")):
        messages = [fields]
    else:
        return value
    try:
        return content_of(entry for message in messages for entry in entries_of(message)) or value
    except ConfigError:
        return value
