"""What a result says about itself: that it worked, failed, found nothing or waits. Patterns take lower case."""

from .patterns import Cued, compiled
from .words import split

_EDGE = 160
"""A result speaks of itself at its start or in its last line. Further in, "error" is just a word in a file."""
_STATUS_LENGTH = 400


def _affirmed(word: str) -> str:
    """The word, except as in "no error" or "error: null". A pattern that starts with plain letters is the quickest."""
    denied = rf"(?<!no {word})(?<!\b0 {word})(?<!without {word})"
    return rf"""{word}{denied}\b(?!["']?[:=] ?(?:null|false|none|0\b|""|\[]|\{{}}))"""


_OTHER_ERRORS = "fehler|erreur|错误|失败|錯誤|失敗|エラー|오류|실패|ошибка|خطأ|ข้อผิดพลาด|त्रुटि"
_ERROR = Cued(
    {
        "erro": _affirmed("error") + r"|erro(?<!\werro)(?:re)?\b",
        "exception": _affirmed("exception"),
        "fail": rf"\b(?:{_affirmed('failed')}|{_affirmed('failure')})",
        "traceback|fatal|invalid|denied": r"\b(?:traceback|fatal|invalid|denied)\b",
        "forbidden|unauthori|refused": r"\b(?:forbidden|unauthori[sz]ed|refused)\b",
        "timed out|no such|unable to|cannot": r"\b(?:timed out|no such|unable to|cannot)\b",
        "t pass|t exist|t work|t compile": r"(?:did|does) ?n[o']t (?:pass|exist|work|compile)",
        "not found": r"command not found|\b404\b.{0,12}not found",
        "false": r"""\b(?:ok|success)["']?[:=] ?false""",
        _OTHER_ERRORS: _OTHER_ERRORS,
    }
)
_NOTHING_FOUND = Cued(
    {
        "no ": r"\bno (?:\w{1,20} )?(?:results?|match|hits)",
        " found|t find": r"\b(?:not|nothing) found|n[o']t find\b",
        "找到|見つかりません": "未找到|没有找到|見つかりません",
    }
)
_EMPTY = r'\s{0,9}|null|(?:\{"\w{1,20}":)?\[]}?'
_WORKED = r"successfully|has been (?!\w{0,20}ing)|\bno output|any output|(?:exit|return)[ _]?(?:code|status)\W{1,4}0\b"
_REJECTED = r"validat|invalid|not (?:a )?valid|required|missing|already exists|duplicate"
_ITEM = r'["_](?:id|row|record|item|sku|file|path|email|name|invoice|order)":("[^"]{1,200}"|\d{1,20})'
# In an error, a number that counts things ("3 failed", "12 rows") can show progress. Any other is a detail.
_DETAILS = (
    r"""(?=[\d'`"[])(?:(\b\d{1,9} (?:failed|failing|passed|passing|left|remaining|[a-z]{2,20}s)\b)"""
    r"""|(?<!\w)(?:'[^\n]{0,200}'|`[^\n]{0,200}['`]|"[^"\n]{0,200}"|\[[^\]\n]{0,200}])|\d+)"""
)

_BUSY = r"running|pending|queued|in.progress|processing|waiting|started|starting|building|provisioning|scheduled|retry"
_IS = r"""["']?(?: is|:|=|>) ?["']?"""
_BUSY_STATUS = rf"(?:still.)?(?:{_BUSY}|\w{{1,20}}_in_progress|working|deploying|busy|not.ready|submitted)"
_ONGOING = r"(?!missing|failing|passing|warning|nothing|string|existing)[a-z]{2,20}ing(?![a-z])"
_OVER_STATUS = rf"(?:status|state|phase){_IS}(?:done|complete|finished|succe|failed|exited|cancel)"
_BUSY_STATE, _BUSY_RESULT = (
    Cued({"stat": f"stat(?:us|e){_IS}(?:{status})", "phase": f"phase{_IS}(?:{status})"})
    for status in (_BUSY_STATUS, f"{_BUSY_STATUS}|{_ONGOING}")
)

_FINISHED = r"(?:ready|done|finished|completed?)"
_LATER = r"(?:later|soon|shortly|in \d|in a\b)"
_PHRASES = Cued(
    {
        # Work goes on.
        "running|pending|queued|progress|processing|waiting|started|starting|building|provisioning|scheduled|retry": (
            rf"(?:is|are|still) (?:{_BUSY})\b|in progress\b|awaiting approval"
            rf"""|(?:retryable|retry|running|pending|waiting)["']?[:=] ?true|retry.after|retry {_LATER}"""
        ),
        "is being|are being": r"(?:is|are) being\b",
        "please ": r"please (?:wait|retry)",
        "still ": r"still (?:being\b|working|going|rolling|loading)",
        " yet|not ready|no new": rf"not (?:yet {_FINISHED}|{_FINISHED} yet|ready\b)|no new output",
        "202 accepted|eta |eta:": r"202 accepted|eta:? \d{1,9}[s:]",
        "false": rf"""{_FINISHED}["']?[:=] ?false""",
        "cours|curso|proceso|corso|andamento": r"en cours|en curso|en proceso|in corso|em andamento",
        "läuft|arbeit": r"läuft noch|in bearbeitung|wird verarbeitet",
        # Try later.
        "try again|check ": rf"(?:try again|check back|check again) {_LATER}",
        "limit|too many|throttl": r"rate.?limit(?!s\b)|too many requests|throttl(?:ed|ing)",
        "exhausted|overloaded|busy": r"resource.exhausted|overloaded|(?:server|is) busy",
        "temporar": r"temporar(?:il)?y (?:un|fail|error)",
        "unavailable|gateway": r"service unavailable|bad gateway|gateway time",
        "429|50": r"(?:http|error|status|code|status_?code)\W{0,4}(?:429|50[234])\b",
        "später| tard": r"später erneut|plus tard|más tarde|mais tarde|più tardi",
    },
    start="(?<![a-z])",
)
_OPENING = rf"\W{{0,3}}(?:{_BUSY})(?:\W{{0,3}}$| ?[(.:,]| for\b)|[a-z]{{0,20}}(?:creating|initiali[sz]ing)$"
_OTHER_SCRIPTS = r"运行中|处理中|进行中|排队|请稍|稍后|実行中|処理中|しばらく|진행 중|잠시 후|выполняется|позже"
_IN_A_COLUMN = Cued({"\t": rf"\t(?:{_BUSY})\b", "   ": rf"   (?:{_BUSY})  "})
_TRAILS_OFF = rf"\W{{0,9}}{_ONGOING}.{{0,160}}(?:\.\.\.|…)$"

_WATCHING_TOOL = Cued({"wait|tail": r"(?<![a-z])(?:wait|tail)"})
_WATCHING_COMMAND = Cued({"sleep|tail": r"(?:^|[;&] )(?:sleep \d|tail )"})
_ENDED = r"done|complete|finish|succe|passed|built|exit|cancel|abort|stopped|terminated|killed|no longer"


def says_failed(result: str) -> bool:
    return _ERROR.occurs_in(f"{result[:_EDGE]}\n{_last_line(result)[:_EDGE]}" if "\n" in result else result[:_EDGE])


def says_nothing_found(result: str) -> bool:
    return _NOTHING_FOUND.occurs_in(result[: _EDGE // 2])


def is_empty(result: str) -> bool:
    return bool(compiled(_EMPTY).fullmatch(result))


def says_worked(result: str) -> bool:
    return bool(compiled(_WORKED).search(result))


def rejected_item(error: str, args: str) -> list[bytes]:
    """What the arguments name, if the error finds fault with it. Two items that fail one check are two findings."""
    return split(" ".join(compiled(_ITEM).findall(args))) if compiled(_REJECTED).search(error, 0, _EDGE) else []


def error_words(error: str) -> list[bytes]:
    """An error without its quoted values and incidental numbers."""
    if error.startswith("{"):  # these quotes are JSON's own
        error = error.replace('"', " ").replace("[", " ")
    return split(compiled(_DETAILS).sub(r"\1 ", error))


def says_waiting(text: str, *, result: bool = False) -> bool:
    """Whether the text says that work goes on, or asks for a later retry.

    In a tool's `result`, any word in "-ing" can say so. In state, such a word is more often the name of a stage.
    """
    ends = text if len(text) <= _STATUS_LENGTH else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    # A status can be anywhere in a structure. In a list of records, though, each has its own.
    fields = text if text.startswith("{") and "[{" not in text else ends
    if (_BUSY_RESULT if result else _BUSY_STATE).occurs_in(fields):
        return True  # one busy part keeps the whole busy
    said = (
        _PHRASES.occurs_in(ends)
        or compiled(_OPENING).match(ends)
        or (result and (_trails_off(_last_line(ends)) or _IN_A_COLUMN.occurs_in(ends)))
        or (not ends.isascii() and compiled(_OTHER_SCRIPTS).search(ends))
    )
    return bool(said) and not compiled(_OVER_STATUS).search(ends)


def watches(tool: str, request: str, output: str) -> bool:
    """Whether a call waits before it looks, or follows a log, and what it sees has not come to an end."""
    if not (_WATCHING_TOOL.occurs_in(tool) or _WATCHING_COMMAND.occurs_in(request[: _EDGE // 2])):
        return False
    return not (compiled(_ENDED).search(_last_line(output)) or compiled(_OVER_STATUS).search(output))


def _trails_off(line: str) -> bool:
    return line.endswith(("...", "…")) and compiled(_TRAILS_OFF).match(line) is not None


def _last_line(text: str) -> str:
    text = text.rstrip()
    return text[text.rfind("\n") + 1 :]
