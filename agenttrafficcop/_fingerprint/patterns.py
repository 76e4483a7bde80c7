"""Regular expressions are compiled on first use, which keeps the import quick."""

import re
from functools import cache


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


class Cued:
    """A pattern that runs only on text with one of its cues, since looking for plain words is ten times as quick.

    Every match in ASCII must hold a cue, and a test sees to that. Other text is always searched.
    """

    def __init__(self, pattern: str, cues: str) -> None:
        self.pattern, self.cues = pattern, cues.split("|")

    def occurs_in(self, text: str) -> bool:
        if text.isascii():
            for cue in self.cues:
                if cue in text:
                    break
            else:
                return False
        return compiled(self.pattern).search(text) is not None
