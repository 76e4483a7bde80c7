"""What one step adds to the steps before it. In doubt, it is progress."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from .._fingerprint import Reading
from .._fingerprint.words import is_partial
from .._policy import Policy
from .findings import Window
from .patience import is_excused
from .similarity import levenshtein, rewording_test

_WHOLLY_NEW = 8
"""A message with this many new words is wholly new, however long it is."""
_LONG_RESULT = 24
"""A result with this many words that comes back for another item is no acknowledgement: the item was ignored."""


class Adds(Enum):
    PROGRESS = auto()
    NOTHING_YET = auto()
    """Neither progress nor repetition: a poll, an exempt step, the first sight of an error."""
    SAME_STEP = auto()
    SAME_RESULT = auto()
    """Another call, and a result or an error that differs at most in its details."""
    REWORDED_CALL = auto()
    """Nearly the same call, and the same result."""
    FRUITLESS_SEARCH = auto()
    """The same question, perhaps reworded, and again nothing found."""
    OLD_WORDS = auto()
    EMPTY = auto()
    BABBLE = auto()


class Echo(NamedTuple):
    adds: Adds
    of: int | None = None
    """The position of the latest step that this one repeats. For old words, of the speaker's last message."""
    share: float = 1.0
    """How much of a message is old."""


_PROGRESS, _NOTHING_YET = Echo(Adds.PROGRESS), Echo(Adds.NOTHING_YET)
Earlier: TypeAlias = list[tuple[int, Reading]]
Test: TypeAlias = Callable[[Reading], bool]


def echo(window: Window, position: int, policy: Policy) -> Echo:
    """How the step at `position` stands to those before it."""
    step = window[position]
    if (now := step.reading) is None:
        return _PROGRESS
    if step.kind != "message" and _is_plainly_new(step.kind, now, window[:position]):
        return _PROGRESS
    earlier = [(at, each.reading) for at, each in enumerate(window[:position]) if each.reading]
    if step.empty:
        last_spoke = _last_by(now, earlier)
        found = Echo(Adds.EMPTY, last_spoke) if last_spoke is not None and window[last_spoke].empty else _NOTHING_YET
    elif now.babble:
        found = Echo(Adds.BABBLE)
    elif same := [at for at, then in earlier if then.gist == now.gist and then.action == now.action]:
        found = Echo(Adds.FRUITLESS_SEARCH if now.found_nothing else Adds.SAME_STEP, same[-1])
    elif step.kind == "handoff":
        # In state, the smallest change may be the one that matters. A count of attempts excuses only itself.
        return _NOTHING_YET if now.bare else _PROGRESS
    elif step.has_faded:
        return _PROGRESS
    elif step.kind == "message":
        found = _of_message(now, earlier, rewording_test(step, policy))
    else:
        # To each agent its own results are news: ten workers may all have to read one file.
        own = [(at, then) for at, then in earlier if window[at].agent == step.agent]
        comparable = [(at, then) for at, then in own if now.failed or window[at].tool == step.tool]
        forgot = any(window[at].has_faded and not then.failed for at, then in comparable)
        found = _of_call(now, comparable, rewording_test(step, policy), forgot=forgot)
    since = position if found.of is None else found.of
    return _NOTHING_YET if found is not _PROGRESS and is_excused(window[since : position + 1]) else found


def _is_plainly_new(kind: str, now: Reading, before: Window) -> bool:
    """The usual case, told in one pass: new state, or a call that worked and whose result is like no other."""
    gist, answer = now.gist, now.answer if kind == "tool_call" else None
    for step in before:
        if (then := step.reading) and (then.gist == gist or then.answer == answer):
            return False
    return not (now.failed or now.found_nothing or now.babble or (now.bare and kind == "handoff"))


def _of_call(now: Reading, earlier: Earlier, rewords: Test, *, forgot: bool) -> Echo:
    alike = [(at, then) for at, then in earlier if then.answer == now.answer and then.failed == now.failed]
    if not alike:
        return _NOTHING_YET if now.failed or now.found_nothing else _PROGRESS
    latest = alike[-1][0]
    if now.failed:
        if _takes_a_listed_item(now, alike[-1][1], earlier, forgot=forgot):
            return _NOTHING_YET
        stubborn = any(then.gist == now.gist and rewords(then) for _, then in alike)
        return Echo(Adds.REWORDED_CALL if stubborn else Adds.SAME_RESULT, latest)
    if _last_by(now, earlier) is not None:
        return _PROGRESS  # the same question has a new answer
    same_item = [then for _, then in alike if then.numbers == now.numbers]
    if now.found_nothing:  # for one item after another, "nothing" is an answer
        return Echo(Adds.FRUITLESS_SEARCH, latest) if any(map(rewords, same_item)) else _NOTHING_YET
    if now.bare or not (same_item or len(now.words) >= _LONG_RESULT):
        return _PROGRESS  # a new action, acknowledged, is work: even an edit of one comma
    return Echo(Adds.REWORDED_CALL if any(map(rewords, same_item)) else Adds.SAME_RESULT, latest)


def _takes_a_listed_item(now: Reading, last: Reading, earlier: Earlier, *, forgot: bool) -> bool:
    """Whether a call moves on to an untried item of the result that gave the last one: a batch, and no guesswork.

    If we `forgot` the words of a result, it may have been that one.
    """
    items = set(now.asked).symmetric_difference(last.asked)
    untried = _count_new(now.asked, [then.asked for _, then in earlier if then.failed]) > 0
    return untried and (forgot or any(items.issubset(then.words) for _, then in earlier if not then.failed))


def _of_message(now: Reading, earlier: Earlier, rewords: Test) -> Echo:
    if now.numbers and all(then.numbers != now.numbers for _, then in earlier):
        return _PROGRESS
    new = _count_new(now.words, [then.words for _, then in earlier])
    novelty = new / (_WHOLLY_NEW if now.bare else min(len(now.words) or 1, _WHOLLY_NEW))
    if novelty >= 0.5:
        # Only an embedding can tell that new words say an old thing.
        if not (now.vector and any(rewords(then) for _, then in earlier)):
            return _PROGRESS
        novelty = 0.5
    if not now.bare and _fills_a_form(now.words, new, earlier):
        return _PROGRESS
    last_spoke = _last_by(now, earlier)
    return _NOTHING_YET if last_spoke is None else Echo(Adds.OLD_WORDS, last_spoke, 1 - novelty)


def _fills_a_form(words: str, new: int, earlier: Earlier) -> bool:
    """Whether a message is a copy of earlier ones with another item filled in, or with one struck off."""
    if not words:
        return False
    scored = [(score, then) for _, then in earlier if (score := levenshtein(words, then.words)) >= 0.5]
    # Filling in an item may also change a few words around it.
    if not any((1 - score) * len(words) <= 4 + 2 * new for score, _ in scored):
        return False
    copies = [then.words for _, then in scored]
    struck_off = 2 < len(words) < min(map(len, copies))  # two words are no list
    return struck_off or _count_new(words, copies) > 0 or is_partial(words)


def _count_new(words: str, earlier: list[str]) -> int:
    seen = "".join(earlier)
    return len(words) - sum(map(seen.__contains__, words))


def _last_by(now: Reading, earlier: Earlier) -> int | None:
    """Where the same call was last made, or the same speaker last spoke."""
    return next((at for at, then in reversed(earlier) if then.action == now.action), None)
