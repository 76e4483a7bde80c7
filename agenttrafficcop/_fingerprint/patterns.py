"""Regular expressions are compiled on first use, which keeps the import quick."""

import re
from collections.abc import Iterable
from functools import cache


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def holds(text: str, cues: Iterable[str]) -> bool:
    for cue in cues:  # noqa: SIM110 (`any` takes twice as long)
        if cue in text:
            return True
    return False


class Cued:
    """Patterns that run only on text with one of their cues, since looking for plain words is many times as quick.

    Each key lists the cues of one pattern. Every match must hold one of them, and a test sees to that.
    """

    def __init__(self, patterns: dict[str, str], *, start: str = "") -> None:
        self.patterns = {cues: f"{start}(?:{pattern})" for cues, pattern in patterns.items()}
        self._by_cue = {cue: pattern for cues, pattern in self.patterns.items() for cue in cues.split("|")}
        self._ascii_cues = [cue for cue in self._by_cue if cue.isascii()]

    def occurs_in(self, text: str) -> bool:
        tried = None  # a pattern's cues stand together, and it need run only once
        for cue in self._ascii_cues if text.isascii() else self._by_cue:
            if cue in text and (pattern := self._by_cue[cue]) is not tried:
                if compiled(pattern).search(text):
                    return True
                tried = pattern
        return False
