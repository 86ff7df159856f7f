"""Find secrets by the name that they are given: in assignments, settings, headers and options.

Kernels say `key = key_cache.data_ptr()`, so the less a name promises a secret, the more its
value must look like one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

Span = tuple[int, int]

_LOOK_AHEAD = 256  # characters of a value that decide whether it is a secret
_NAMED = re.compile(
    r"(?=[pkstcPKSTC])(?P<word>(?i:pass(?:word|wd|phrase)?|pwd|key|token|secret|credentials?))"
    r"(?:\\?[\"']\]?|\[\d{0,4}\])?"  # the end of a quoted name, a subscript or a C array
    r"(?:(?P<assigned>(?:: ?[A-Za-z][\w.\[\], |]{0,40}?(?= =))?"  # a type annotation
    r"[ \t]{0,80}+(?::=|=>|[=:])(?![=:])"
    r"(?:[ \t]{0,80}+\(?\n(?=[ \t]{1,80}+[\"']))?"  # a string on the next line
    r")|,|(?=[ \t]))"
    r"[ \t]{0,80}+(?:(?:SecretStr\(|[brf])?(?P<quote>\\?[\"']))?"
)
_PASSWORD = re.compile(r"(?i)pass(?:word|wd|phrase)$|(?:db|user|admin|smtp|sql)_?(?:pass|pwd)$")
_CREDENTIAL = re.compile(
    r"(?i)(?:secret|(?:api|access|secret|private|account|license|signing|master)[_-]?key"
    r"|(?:api|auth|access|refresh|session|bearer|bot|hf|hub|gh|gitlab|slack)[_-]?token)$"
)
_QUOTED = {
    '"': re.compile(r'(?:[^"\\\n]|\\.)*+'),
    "'": re.compile(r"(?:[^'\\\n]|\\.)*+"),
    '\\"': re.compile(r'(?:[^"\\\n]|\\[^"\n])*+'),
    "\\'": re.compile(r"(?:[^'\\\n]|\\[^'\n])*+"),
}
_BARE = re.compile(r"[\w+/=.~@!#$%^*-]*+")
_BARE_PASSWORD = re.compile(r"""(?:[^\s"'\\]|\\[^nt"\n])*+""")
_REST_OF_LINE = re.compile(r"(?:[^\r\n\\]|\\[^nr\n])*+")
_STARTS_LINE = re.compile(r"(?:^|\n|\\n)[\s\d→>+#-]*+(?:export |ENV )?[\w.]*+$")
_PLACEHOLDER = re.compile(r"\$[{(]|\$[A-Z_]+$|\{[\w.\[\]{} ]*\}$|<.*>$|%s$|\[redacted\]|\W*$")
_CODE = re.compile(
    r"[A-Za-z_]+(?:\.[A-Za-z_]+)*[(\[]|(?:self|args|os|cfg|config|settings)\.|[\[{(]"
    r"|(?i:none|null|true|false|str|string|bytes|int)(?:[\s,;)]|$)"
)
_VARIABLE = re.compile(r"(?:[A-Za-z]+_)*(?i:password|passwd|pwd?|key|token|secret)(?:[\s,;)]|$)")


def named_secrets(text: str) -> Iterator[Span]:
    """The spans of likely secrets that follow a name such as `password` or `key`, in order."""
    position = 0
    while found := _NAMED.search(text, position):
        position = found.end("word")
        if pattern := _secret_after(found):
            span = _match(pattern, text, found.end(), len(text)).span()
            yield span
            position = span[1]


def _secret_after(found: re.Match[str]) -> re.Pattern[str] | None:
    """The pattern for the whole value after this name, if that value is a secret."""
    text, quote = found.string, found["quote"]
    before = text[max(0, found.start() - 48) : found.start()]
    name = re.split(r"[^\w-]", before)[-1] + found["word"]
    is_option, is_password = name.startswith("--"), _PASSWORD.search(name)
    given = found["assigned"] or is_option
    if quote:
        pattern = _QUOTED[quote]
    elif is_password and given:
        in_settings = not is_option and _STARTS_LINE.search(before)
        pattern = _REST_OF_LINE if in_settings else _BARE_PASSWORD
    else:
        pattern = _BARE
    value = _match(pattern, text, found.end(), found.end() + _LOOK_AHEAD)[0]
    if _PLACEHOLDER.match(value) or (is_option and not quote and value.startswith("-")):
        return None
    if not (quote or is_option):
        rest = text[found.end() : found.end() + _LOOK_AHEAD]
        in_code = not name.isupper() and ("=" in found[0] or found[0].endswith(('": ', "': ")))
        if _CODE.match(rest) or (in_code and _VARIABLE.match(rest)):
            return None
    mixed = len(value) >= 8 and re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    if given and is_password:
        secret = True
    elif given and (_CREDENTIAL.search(name) or name == "--token"):
        secret = bool(quote or mixed or is_option or name.isupper())
    elif given and name.isupper() and "_" in name:
        secret = bool(mixed) and not re.search(r"[\s_]|^0x", value)
    else:
        secret = False
    return pattern if secret or _looks_random(value) else None


def _looks_random(value: str) -> bool:
    """Whether it is a long run of letters and digits that is neither words nor a number."""
    if len(value) < 16 or value.startswith("0x") or " " in value:
        return False
    if re.fullmatch(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", value):
        return True
    longest = max(re.split(r"[_.=*-]", value), key=len)
    numbers = len(re.findall(r"\d+", longest))
    in_words = sum(map(len, re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}", longest)))
    varied = numbers >= 4 or (numbers >= 1 and in_words < 0.6 * len(longest))
    return len(longest) >= 12 and varied and not longest.isdigit()


def _match(pattern: re.Pattern[str], text: str, start: int, end: int) -> re.Match[str]:
    found = pattern.match(text, start, end)
    assert found, "every value pattern matches the empty string"
    return found
