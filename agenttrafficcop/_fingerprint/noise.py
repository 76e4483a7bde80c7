"""Removes what changes by itself: timestamps, durations, fresh ids and attempt counters.

Every other number stays, since it may measure work. The patterns take lower-case text, and run in linear time.
"""

from .patterns import compiled, holds

_TRIES = r"attempts?|retry|retries|tries|try|polls?"
_INCIDENTAL = rf"{_TRIES}|pid|elapsed|duration|latency|took|timestamp|nonce"
_REQUEST_ID = r"(?:request|req|trace|span|correlation|call|run|idempotency)[ _-]?(?:id|key)"
# An id with one of these labels says which piece of work is meant.
_WORK = (
    r"cursor|token|next|current|page|item|job|task|order|ticket|commit|sha|hash|file|record|row|doc|document"
    r"|user|customer"
)

_START = r"(?<![a-z\d])"
_IS = r"""["']?[ :=#]{1,4}["']?"""
_UNIT = r"(?:[ _-]?(?:count|counter|number|num|no|left|made|time|ms|s|seconds))?"
_NUMBER = r"\d{1,20}(?:\.\d{1,20})?"
# Midnight on the dot is a date that picks the work, and no reading of a clock.
_TIME = r"(?!00:00:00)\d\d?[:_]\d\d[:_]\d\d(?:[.,]\d{1,9})?z?(?:[+-]\d\d:?\d\d)?"

_LABELLED = (
    rf"(?:{_INCIDENTAL}){_UNIT}{_IS}{_NUMBER}(?: ?(?:/|of) ?\d{{1,9}}\b)?"
    rf"|{_REQUEST_ID}{_IS}(?=[a-z_-]{{0,64}}\d)[\w-]{{1,128}}"
    rf"|(?:at|time|ts){_IS}1[5-9]\d{{7}}{_NUMBER}"
    # An agent's "here is revision 3" may announce a new draft. A field or an aside in a receipt does not.
    rf'|revisions?(?:{_UNIT}":{_NUMBER}| {_NUMBER}(?=\)))'
)
_UNLABELLED = (
    rf"\d{{4}}-\d\d-\d\d[t _]{_TIME}|{_TIME}|1[5-9]\d{{8}}\.\d{{1,9}}"
    rf"|{_NUMBER}(?: ?(?:ms|s|secs?|seconds?|milliseconds|(?:m|min|minutes?) ago)|(?:st|nd|rd|th)? (?:{_TRIES}))\b"
)
# The lookaheads only save time: most words start with neither a digit nor the first letter of a label.
_NOISE = rf"{_START}(?=[\dacdeilnprst])(?:(?=\d)(?:{_UNLABELLED})|{_LABELLED})"
_RANDOM = r"(?=[a-f-]{0,35}\d)(?=[\d-]{0,35}[a-f])[\da-f]{8,64}(?:-[\da-f]{4,12}){0,4}(?!\.?[a-z\d])"
_HEX_TO_ZEROS = bytes.maketrans(b"123456789abcdef", b"0" * 15)
# Group 1 is an id that names work, and is kept.
_FRESH_ID = rf"""{_START}(?:((?:{_WORK})s?(?:[ _-]?id)?(?:{_IS}|[_-])[\w-]{{1,128}})|{_RANDOM})"""
# Noise has one of these words for its label, or else a number that is long or does not stand alone as JSON's do.
_TRY_CUES = ["attempt", "try", "tries", "poll"]
_REQUEST_CUES = [*_TRY_CUES, "id", "key", "nonce"]
_LABEL_CUES = [*_REQUEST_CUES, "elapsed", "duration", "latency", "took", "timestamp", "revision"]
_NO_PLAIN_NUMBER = r"\d(?:[^\d,}\]]|\d{7}|(?<=[a-f-]\d))"
_SCAFFOLDING = r'"[^"\n]{0,80}":|<\w{1,40}>|\bnull\b'
_RECEIPT = rf"(?:{_START}(?:(?:message)?id|ref|reference|confirmation|receipt){_IS}|#)[a-z_-]{{0,64}}\d[\w-]{{0,128}}"
_RELEVANCE = r"""(?:score|distance|similarity|relevance)["']?[ :=]{1,3}-?\d{1,3}\.\d{1,20}"""
_COUNTER_FIELD = rf'"(?:{_TRIES}){_UNIT}":{_NUMBER}'
_COUNTERS_LENGTH = 200
_REQUEST_FIELD = rf'"(?:{_TRIES}|nonce|{_REQUEST_ID})(?:_count|_number)?":(?:"[\w-]{{1,128}}"|{_NUMBER})'


def without_noise(text: str, *, alone: bool) -> str:
    """The text without its noise. If the text stands `alone` and is nothing but noise, that is its content."""
    if not (has_digits(text) and (compiled(_NO_PLAIN_NUMBER).search(text) or holds(text, _LABEL_CUES))):
        return text
    quiet = compiled(_NOISE).sub(" ", text)
    if b"00000000" in quiet.encode("utf-8", "surrogatepass").translate(_HEX_TO_ZEROS):
        quiet = "".join(filter(None, compiled(_FRESH_ID).split(quiet)))
    if alone and quiet != text and _is_blank(quiet):
        return text
    return quiet


def without_request_noise(args: str) -> str:
    """Arguments without their attempt counters and request ids. Any other id or time in them picks the work."""
    may_hold_some = args and holds(args, _REQUEST_CUES) and has_digits(args)
    return compiled(_REQUEST_FIELD).sub(" ", args) if may_hold_some else args


def without_receipt(result: str) -> str:
    """The result of sending something, without the id that it was given, whatever its form."""
    return compiled(_RECEIPT).sub(" ", result)


def without_relevance(result: str) -> str:
    """The result of a search without its scores, which move with every rewording."""
    return compiled(_RELEVANCE).sub(" ", result)


def only_counts_attempts(state: str) -> bool:
    if len(state) > _COUNTERS_LENGTH or not holds(state, _TRY_CUES):
        return False
    rest, counters = compiled(_COUNTER_FIELD).subn("", state)
    return counters > 0 and _is_blank(rest)


def _is_blank(text: str) -> bool:
    return not compiled(r"\w").search(compiled(_SCAFFOLDING).sub("", text))


def has_digits(text: str) -> bool:
    return holds(text, "1203456789")
