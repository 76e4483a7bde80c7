"""What a result says about itself: that it failed, found nothing, or is still waiting. Patterns take lower case."""

from .patterns import compiled
from .words import split

_EDGE = 160
"""A result speaks of itself at its start or in its last line. Further in, "error" is just a word in a file."""
_STATUS_LENGTH = 400

_ERROR = (
    r"""(?<!no )(?<!\b0 )(?<!without )(?:(?:error|exception)\b|\bfail(?:ed|ure)\b)"""
    r"""(?!["']?[:=] ?(?:null|false|none|0\b|""|\[]|\{}))"""
    r"""|\b(?:traceback|fatal|invalid|denied|forbidden|unauthori[sz]ed|refused|timed out|no such|unable to|cannot)\b"""
    r"""|command not found|(?:did|does) ?n[o']t (?:pass|exist|work|compile)"""
    r"""|\b404\b.{0,12}not found|"(?:ok|success)": ?false"""
    r"|错误|失败|錯誤|失敗|エラー|오류|실패|ошибка|fehler|erreur|\berro(?:re)?\b|خطأ|ข้อผิดพลาด|त्रुटि"
)
_NOTHING_FOUND = (
    r"\bno (?:\w{1,20} )?(?:results?|match|hits)|\b(?:not|nothing) found|n[o']t find\b"
    r"|未找到|没有找到|見つかりません"
)
_EMPTY = r'\s{0,9}|null|(?:\{"\w{1,20}":)?\[]}?'
_BUSY = r"running|pending|queued|in.progress|processing|waiting|started|starting|building|provisioning|scheduled|retry"
_WAITING = (
    rf"""(?:status|state|phase)["']?(?: is|:|=) ?["']?(?:still.)?(?:{_BUSY}|working|busy|not.ready|submitted)"""
    rf"|^\W{{0,3}}(?:{_BUSY})(?:\W{{0,3}}$| ?[(.:,]| for\b)|\b(?:is|are|still) (?:{_BUSY}|being)\b|still working"
    r"""|not (?:yet (?:ready|done|finished|complete)|(?:ready|done|finished|completed?) yet|ready\b)|please wait"""
    r"""|\bin progress\b|(?:retryable|retry|running|pending|waiting)["']?: ?true|(?:ready|done|finished)["']?: ?false"""
    r"|(?:try again|retry|check back|check again) (?:later|soon|shortly|in \d|in a\b)|retry.after|please retry"
    r"|rate.?limit(?!s\b)|too many requests|temporar(?:il)?y (?:un|fail|error)|service unavailable|overloaded"
    r"|bad gateway|gateway time|(?:http|error|status|code)\W{0,4}(?:429|50[234])\b"
    r"|运行中|处理中|进行中|排队|请稍|実行中|処理中|진행 중|выполняется|en cours|en curso|en proceso|läuft noch"
)
_OVER = r"""(?:status|state|phase)["']?(?: is|:|=) ?["']?(?:done|complete|finished|succe|failed|exited|cancel)"""
# In an error, a number that counts things ("3 failed", "12 rows") can show progress. Any other is a detail.
_DETAILS = (
    r"""(\b\d{1,9} (?:failed|failing|passed|passing|left|remaining|[a-z]{2,20}s)\b)"""
    r"""|(?<!\w)(?:'[^\n]{0,200}'|`[^\n]{0,200}['`]|"[^"\n]{0,200}"|\[[^\]\n]{0,200}])|\d+"""
)


def says_failed(result: str) -> bool:
    error = compiled(_ERROR)
    if error.search(result, 0, _EDGE):
        return True
    last_line = result.rstrip().rfind("\n") + 1
    return bool(last_line and error.search(result, last_line, last_line + _EDGE))


def says_nothing_found(result: str) -> bool:
    return bool(compiled(_NOTHING_FOUND).search(result, 0, _EDGE // 2))


def is_empty(result: str) -> bool:
    return bool(compiled(_EMPTY).fullmatch(result))


def says_waiting(text: str) -> bool:
    """Whether the text says that work goes on, or asks for a later retry."""
    if len(text) > _STATUS_LENGTH:
        text = f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    return bool(compiled(_WAITING).search(text)) and not compiled(_OVER).search(text)


def error_words(error: str) -> list[bytes]:
    """An error without its quoted values and incidental numbers."""
    if error.startswith("{"):  # these quotes are JSON's own
        error = error.replace('"', " ").replace("[", " ")
    return split(compiled(_DETAILS).sub(r"\1 ", error))
