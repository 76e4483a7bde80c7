"""Short, printable excerpts with secrets masked."""

from codecs import utf_8_decode

from .patterns import compiled, holds

LENGTH = 160
RAW_LENGTH = 320
"""Masking reads past the end of an excerpt, so that a secret which the cut would split is still recognised."""

_MASK = "***"
_JOINERS = "\u200c\u200d"  # part of Persian and Indic spelling, and of some emoji
_NAMES = r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authorization|cookie|signature|(?:api|access|private|secret)[_ -]?key"  # noqa: E501

_NAME_CUES = ["passw", "passp", "pwd", "secret", "token", "credential", "authoriz", "cookie", "signat", "sig=", "key"]
_DASHED = ["sk-", "pk-", "rk-", "glpat-"]
_SCORED = ["sk_", "pk_", "rk_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "hf_", "gsk_"]
_PREFIXES = [*_DASHED, *_SCORED, "xox", "AKIA", "ASIA", "AIza", "eyJ"]

_PRIVATE_KEY = r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)[\s\S]*"
_WEBHOOK = r"(?i)(hooks\.slack\.com/|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/)[^\s\"']+"
_URL_PASSWORD = r"(://[^\s/:@]*:)[^\s/]+(?=@)"
_SCHEME = r"(?i)(\b(?:bearer|basic) )(?=[a-z]*[^a-z\s]|\S{16})[\w.~+/=-]{8,}"
_NAMED = (
    rf"""(?i)((?:{_NAMES})\\*["']?\s*[:=]\s*\\*["']?|--(?:{_NAMES}) |password is |[?&](?:key|sig)=)"""
    r"""(?:(?<=")[^"]*|(?<=')[^']*|[^\s"'\\,;&}]+)"""
)
_PREFIXED = rf"()\b(?:{'|'.join(_PREFIXES)})[\w.-]{{12,}}"

# A pattern runs only if the text holds a mark, which is quickest to look for, and one of the cues that go with it.
# Group 1 is kept, and the rest of the match is masked.
_SECRETS = {
    _PRIVATE_KEY: {"-": ["-----begin"]},
    _WEBHOOK: {"/": ["hooks"]},
    _URL_PASSWORD: {"@": ["://"]},
    _SCHEME: {"b": ["bearer ", "basic "]},
    _NAMED: {":": _NAME_CUES, "=": _NAME_CUES, "--": _NAME_CUES, "w": ["password is "]},
    _PREFIXED: {"-": _DASHED, "_": _SCORED, "x": ["xox"], "a": ["akia", "asia", "aiza"], "j": ["eyj"]},
}
_CHECKS = [(mark, cues, secret) for secret, marks in _SECRETS.items() for mark, cues in marks.items()]


def printable(text: str) -> str:
    """One line, with no control character, direction override or lone surrogate."""
    line = text.replace("\n", " ").strip()
    if "  " not in line and line.isprintable():
        return line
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
    lower, done = text.casefold(), None
    for mark, cues, secret in _CHECKS:
        if mark in lower and secret is not done and holds(lower, cues):
            text, done = compiled(secret).sub(rf"\g<1>{_MASK}", text), secret
    return clip(printable(text), LENGTH)


def masked(start: bytes) -> bytes:
    """The excerpt of a text's start, which may end in half a character."""
    return start and excerpt(utf_8_decode(start, "surrogatepass")[0]).encode()
