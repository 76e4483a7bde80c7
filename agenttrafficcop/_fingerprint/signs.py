"""What a result says about itself: that it worked, failed, found nothing or waits. Patterns take lower case."""

from .patterns import Cued, compiled
from .words import split

_EDGE = 160
"""A result speaks of itself at its start or in its last line. Further in, "error" is just a word in a file."""
_STATUS_LENGTH = 400

_ERROR = Cued(
    r"""(?<!no )(?<!\b0 )(?<!without )(?:(?:error|exception)\b|\bfail(?:ed|ure)\b)"""
    r"""(?!["']?[:=] ?(?:null|false|none|0\b|""|\[]|\{}))"""
    r"""|\b(?:traceback|fatal|invalid|denied|forbidden|unauthori[sz]ed|refused|timed out|no such|unable to|cannot)\b"""
    r"""|command not found|(?:did|does) ?n[o']t (?:pass|exist|work|compile)"""
    r"""|\b404\b.{0,12}not found|\b(?:ok|success)["']?[:=] ?false"""
    r"|错误|失败|錯誤|失敗|エラー|오류|실패|ошибка|fehler|erreur|\berro(?:re)?\b|خطأ|ข้อผิดพลาด|त्रुटि",
    "erro|erreur|fehler|exception|fail|traceback|fatal|invalid|denied|forbidden|unauthori|refused|timed out|no such"
    "|unable to|cannot|not found|t pass|t exist|t work|t compile|false",
)
_NOTHING_FOUND = Cued(
    r"\bno (?:\w{1,20} )?(?:results?|match|hits)|\b(?:not|nothing) found|n[o']t find\b"
    r"|未找到|没有找到|見つかりません",
    "no | found|t find",
)
_EMPTY = r'\s{0,9}|null|(?:\{"\w{1,20}":)?\[]}?'
_WORKED = r"successfully|has been (?!\w{0,20}ing)|\bno output|any output|(?:exit|return)[ _]?(?:code|status)\W{1,4}0\b"
_REJECTED = r"validat|invalid|not (?:a )?valid|required|missing|already exists|duplicate"
_ITEM = r'["_](?:id|row|record|item|sku|file|path|email|name|invoice|order)":("[^"]{1,200}"|\d{1,20})'
# In an error, a number that counts things ("3 failed", "12 rows") can show progress. Any other is a detail.
_DETAILS = (
    r"""(\b\d{1,9} (?:failed|failing|passed|passing|left|remaining|[a-z]{2,20}s)\b)"""
    r"""|(?<!\w)(?:'[^\n]{0,200}'|`[^\n]{0,200}['`]|"[^"\n]{0,200}"|\[[^\]\n]{0,200}])|\d+"""
)

_BUSY = r"running|pending|queued|in.progress|processing|waiting|started|starting|building|provisioning|scheduled|retry"
_IS = r"""["']?(?: is|:|=|>) ?["']?"""
_BUSY_STATUS = rf"(?:still.)?(?:{_BUSY}|\w{{1,20}}_in_progress|working|deploying|busy|not.ready|submitted)"
_ONGOING = r"(?!missing|failing|passing|warning|nothing|string|existing)[a-z]{2,20}ing(?![a-z])"
_OVER_STATUS = rf"(?:status|state|phase){_IS}(?:done|complete|finished|succe|failed|exited|cancel)"

_FINISHED = r"(?:ready|done|finished|completed?)"
_GOES_ON = (
    rf"(?:is|are|still) (?:{_BUSY}|being)\b|still (?:working|going|rolling|loading)|in progress\b|please wait"
    rf"|not (?:yet {_FINISHED}|{_FINISHED} yet|ready\b)|awaiting approval|no new output"
    r"|202 accepted|eta:? \d{1,9}[s:]"
    rf"""|(?:retryable|retry|running|pending|waiting)["']?[:=] ?true|{_FINISHED}["']?[:=] ?false"""
    r"|en cours|en curso|en proceso|in corso|em andamento|läuft noch|in bearbeitung|wird verarbeitet"
)
_TRY_LATER = (
    r"(?:try again|retry|check back|check again) (?:later|soon|shortly|in \d|in a\b)|retry.after|please retry"
    r"|rate.?limit(?!s\b)|too many requests|throttl(?:ed|ing)|resource.exhausted|overloaded|(?:server|is) busy"
    r"|temporar(?:il)?y (?:un|fail|error)|service unavailable|bad gateway|gateway time"
    r"|(?:http|error|status|code|status_?code)\W{0,4}(?:429|50[234])\b"
    r"|später erneut|plus tard|más tarde|mais tarde|più tardi"
)
_PHRASES = Cued(
    rf"(?<![a-z])(?:{_GOES_ON}|{_TRY_LATER})",
    "running|pending|queued|progress|processing|wait|start|building|provisioning|scheduled|retry|is being|are being"
    "|still | yet|not ready|no new|202 |eta|false|cours|curso|proceso|corso|andamento|arbeit| again|check back|limit"
    "|too many|throttl|exhausted|overloaded|busy|temporar|unavailable|gateway|429|50| tard",
)
_OPENING = rf"\W{{0,3}}(?:{_BUSY})(?:\W{{0,3}}$| ?[(.:,]| for\b)|[a-z]{{0,20}}(?:creating|initiali[sz]ing)$"
_OTHER_SCRIPTS = r"运行中|处理中|进行中|排队|请稍|稍后|実行中|処理中|しばらく|진행 중|잠시 후|выполняется|позже"
_IN_A_COLUMN = Cued(rf"\t(?:{_BUSY})\b|   (?:{_BUSY})  ", "\t|   ")
_TRAILS_OFF = rf"\W{{0,9}}{_ONGOING}.{{0,160}}(?:\.\.\.|…)$"

_WATCHING_TOOL = r"(?<![a-z])(?:wait|tail)"
_WATCHING_COMMAND = r"(?:^|[;&] )(?:sleep \d|tail )"
_ENDED = r"done|complete|finish|succe|passed|built|exit|cancel|abort|stopped|terminated|killed|no longer"


def says_failed(result: str) -> bool:
    return _ERROR.occurs_in(result[:_EDGE]) or ("\n" in result and _ERROR.occurs_in(_last_line(result)[:_EDGE]))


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
    status = f"{_IS}(?:{_BUSY_STATUS}|{_ONGOING})" if result else _IS + _BUSY_STATUS
    if compiled(f"stat(?:us|e){status}").search(fields) or compiled(f"phase{status}").search(fields):
        return True  # one busy part keeps the whole busy
    said = (
        _PHRASES.occurs_in(ends)
        or compiled(_OPENING).match(ends)
        or (result and (compiled(_TRAILS_OFF).match(_last_line(ends)) or _IN_A_COLUMN.occurs_in(ends)))
        or (not ends.isascii() and compiled(_OTHER_SCRIPTS).search(ends))
    )
    return bool(said) and not compiled(_OVER_STATUS).search(ends)


def watches(tool: str, request: str, output: str) -> bool:
    """Whether a call waits before it looks, or follows a log, and what it sees has not come to an end."""
    if not (compiled(_WATCHING_TOOL).search(tool) or compiled(_WATCHING_COMMAND).search(request, 0, _EDGE // 2)):
        return False
    return not (compiled(_ENDED).search(_last_line(output)) or compiled(_OVER_STATUS).search(output))


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]
