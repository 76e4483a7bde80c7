"""Short, printable excerpts with secrets masked."""

from codecs import utf_8_decode

from .patterns import compiled

LENGTH = 160
RAW_LENGTH = 320
"""Masking reads past the end of an excerpt, so that a secret which the cut would split is still recognised."""

_MASK = "***"
_JOINERS = "\u200c\u200d"  # part of Persian and Indic spelling, and of some emoji
_NAMES = r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authorization|cookie|signature|(?:api|access|private|secret)[_ -]?key"  # noqa: E501

_NAME_CUES = ("pass", "pwd", "secret", "token", "credential", "authorization", "cookie", "sig", "key")
_PREFIXES = ["sk-", "sk_", "pk-", "pk_", "rk-", "rk_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-"]
_PREFIXES += ["xox", "hf_", "gsk_", "AKIA", "ASIA", "AIza", "eyJ"]

# A pattern runs only if the text holds one of its cues. Group 1 is kept, and the rest of the match is masked.
_SECRETS = (
    (["-----begin"], r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)[\s\S]*"),
    (["hooks"], r"(?i)(hooks\.slack\.com/|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/)[^\s\"']+"),
    (["://"], r"(://[^\s/:@]*:)[^\s/]+(?=@)"),
    (["bearer ", "basic "], r"(?i)(\b(?:bearer|basic) )(?=[a-z]*[^a-z\s]|\S{16})[\w.~+/=-]{8,}"),
    (
        _NAME_CUES,
        rf"""(?i)((?:{_NAMES})\\*["']?\s*[:=]\s*\\*["']?|--(?:{_NAMES}) |password is |[?&](?:key|sig)=)"""
        r"""(?:(?<=")[^"]*|(?<=')[^']*|[^\s"'\\,;&}]+)""",
    ),
    ([prefix.lower() for prefix in _PREFIXES], rf"()\b(?:{'|'.join(_PREFIXES)})[\w.-]{{12,}}"),
)


def printable(text: str) -> str:
    """One line, with no control character, direction override or lone surrogate."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(c if c.isprintable() or c in _JOINERS else "\ufffd" for c in line)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def name_of(name: object) -> str | None:
    """The name of an agent, a tool or a model, fit to store and show."""
    return None if name is None else clip(printable(str(name)[:RAW_LENGTH]), 80)


def excerpt(text: str) -> str:
    """What may be shown, stored or sent of an agent's text."""
    text = text[:RAW_LENGTH]
    lower = text.casefold()
    for cues, secret in _SECRETS:
        if any(map(lower.__contains__, cues)):
            text = compiled(secret).sub(rf"\g<1>{_MASK}", text)
    return clip(printable(text), LENGTH)


def masked(start: bytes) -> bytes:
    """The excerpt of a text's start, which may end in half a character."""
    return excerpt(utf_8_decode(start, "surrogatepass")[0]).encode()
