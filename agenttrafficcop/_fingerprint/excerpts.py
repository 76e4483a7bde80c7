"""Short, printable excerpts with secrets masked."""

from .patterns import compiled

LENGTH = 160
RAW_LENGTH = 320
"""Masking reads past the end of an excerpt, so that a secret which the cut would split is still recognised."""

_MASK = "***"
_NAMES = r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authorization|cookie|signature|(?:api|access|private|secret)[_ -]?key"  # noqa: E501

# Group 1 of each pattern is kept, and the rest of the match is masked.
_SECRETS = (
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)[\s\S]*",
    r"(?i)(hooks\.slack\.com/|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/)[^\s\"']+",
    r"(://[^\s/:@]*:)[^\s/]+(?=@)",
    r"(?i)(\b(?:bearer|basic) )(?=[a-z]*[^a-z\s]|\S{16})[\w.~+/=-]{8,}",
    rf"""(?i)((?:{_NAMES})\\*["']?\s*[:=]\s*\\*")[^"]*""",
    rf"""(?i)((?:{_NAMES})\\*["']?\s*[:=]\s*\\*')[^']*""",
    rf"""(?i)((?:(?:{_NAMES})\\*["']?\s*[:=]\s*|--(?:{_NAMES}) |password is |[?&](?:key|sig)=))[^\s"'\\,;&}}]+""",
    r"()\b(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|gsk_|AKIA|ASIA|AIza|eyJ)[\w.-]{12,}",
)


def printable(text: str) -> str:
    """One line, with no control character, direction override or lone surrogate."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in line)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def excerpt(text: str) -> str:
    """What may be shown, stored or sent of an agent's text."""
    text = text[:RAW_LENGTH]
    for secret in _SECRETS:
        text = compiled(secret).sub(rf"\g<1>{_MASK}", text)
    return clip(printable(text), LENGTH)
