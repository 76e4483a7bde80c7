"""Regular expressions are compiled on first use, which keeps the import quick."""

import re
from functools import cache


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


class Cued:
    """Patterns that run only on text with one of their cues, since looking for plain words is many times as quick.

    Each key lists the cues of one pattern. Every match must hold one of them, and a test sees to that.
    """

    def __init__(self, patterns: dict[str, str], *, start: str = "") -> None:
        self.patterns = {cues: f"{start}(?:{pattern})" for cues, pattern in patterns.items()}
        self._by_cue = {cue: pattern for cues, pattern in self.patterns.items() for cue in cues.split("|")}
        self._ascii_cues = [cue for cue in self._by_cue if cue.isascii()]

    def occurs_in(self, text: str) -> bool:
        for cue in self._ascii_cues if text.isascii() else self._by_cue:
            if cue in text and compiled(self._by_cue[cue]).search(text):
                return True
        return False
