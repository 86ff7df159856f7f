"""Mask likely secrets and the user names in home folders, for reports and for scans.

It works by pattern, so it is best effort. Line breaks are kept, so line numbers stay true.
Every pattern is bounded or possessive, so the time is linear in the length of the text.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from traceminer.core.text import counted
from traceminer.support.secret_values import Span, named_secrets

MASK = "[redacted]"

# Each pattern's last matched group is masked. It is tried only on text that, in lower case,
# holds one of the strings beside it.
_Patterns = tuple[tuple[tuple[str, ...], re.Pattern[str]], ...]

_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))"
_ARGUMENT = r"""(?:\\?"([^"\n]{1,200}?)\\?"|'([^'\n]{1,200})'|([^\s"'\\$-][^\s"'\\]{0,200}))"""
_COMMAND = r"(?:[^\n|;]|(?<=\\)\n){0,400}?\s"
_SECRETS: _Patterns = (
    # Anything may stand between the markers: line numbers, a diff's signs, quotes, escapes.
    (("private key",), re.compile(r"-BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
        r"((?:[^-]|-(?!---)){1,20000}+)(?=-{4,6} ?END)")),
    (("",), re.compile(
        rf"(?=[sprxngthAeyw]){_WORD_START}("
        r"(?:sk-|[spr]k_(?:live|test)_)(?=[\w*-]{0,200}[A-Z0-9])[\w*-]{16,}"
        r"|(?:xai|nvapi|pplx|glpat|pypi|xox[a-z])-(?=[\w-]{0,200}[A-Z0-9])[\w-]{16,}"
        r"|(?:gh[pousr]|hf|gsk|npm|r8|tgp_v1)_[A-Za-z0-9]{20,}|(?:github_pat|wandb_v1)_\w{20,}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w-]{20,}"
        r"|eyJ[\w-]{8,400}\.eyJ[\w-]{8,}(?:\.[\w-]*)?)")),
    (("bearer ", "basic ", "token "), re.compile(
        r"(?:[Bb]earer|Basic|Token) {1,4}((?=[\w.~+/=-]{0,200}[0-9=])[\w.~+/=-]{16,})")),
    (("authorization",), re.compile(
        r"""(?i)authorization[\\"':= \]]{1,8}(?:bearer|basic|token) ([\w.~+/=-]{4,})""")),
    (("://",), re.compile(r"""://[^\s/:@]{0,100}:([^\s/"']{1,200})(?=@)""")),
    (("hooks",), re.compile(r"(?:hooks\.slack\.com/services|/api/webhooks)/([\w/-]{20,})")),
    (("curl",), re.compile(
        rf"\bcurl\b{_COMMAND}(?:-[a-zA-Z]{{0,6}}[uU]|--(?:proxy-)?user)[ =]{{0,4}}(?:"
        r"""\\?"[^"\n:]{0,100}:([^"\n]{1,200}?)\\?"|'[^'\n:]{0,100}:([^'\n]{1,200})'"""
        r"""|[^\s"':]{0,100}:""" + _ARGUMENT + ")")),
    (("sshpass", "mysql", " login"), re.compile(
        rf"\b(?:(?:sshpass|(?:docker|podman) login)\b{_COMMAND}-p ?|mysql\w{{0,8}}\b{_COMMAND}-p"
        rf"|wandb login (?:--\w{{1,20}} )?(?=\w{{20}})|login \S{{1,100}}\s{{1,9}}password )"
        + _ARGUMENT)),
)  # fmt: skip
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40,}+={0,2}")
_NAME = r"[^\s/\\\"'`<>:;,|()\[\]{}]{1,64}"
_USERS: _Patterns = (
    (("\\users",), re.compile(r"\\Users\\{1,4}(\w{1,32}(?: \w{1,32}){1,3})(?=\\)")),
    (("home", "users"), re.compile(
        rf"(?:/(?:home\d{{0,2}}|homes|Users|users)\\?/(?:[a-z]/)?|\\Users\\{{1,4}})({_NAME})"
        r"|%2F(?:home|Users)%2F([\w.-]{1,64})"
        # Claude Code names a project's folder after its path, with dashes for slashes.
        r"|-(?:(?<![A-Za-z0-9]-)home|Users)-([\w.]{1,64})")),
)  # fmt: skip


@dataclass(slots=True)
class Masker:
    """Masks text, and remembers the distinct values that it masked in order to count them."""

    secrets: set[str] = field(default_factory=set, repr=False)
    users: set[str] = field(default_factory=set, repr=False)

    def mask(self, text: str) -> str:
        lower = text.lower()
        text = _mask_patterns(text, lower, _SECRETS, self.secrets)
        if "private key-" in lower:  # a key whose other marker was cut off
            lines = [found.span() for found in _KEY_LINE.finditer(text)]
            self.secrets.update(text[start:end] for start, end in lines[:1])
            text = _mask_spans(text, lines, set())
        text = _mask_spans(text, named_secrets(text), self.secrets)
        return self._mask_own_home(_mask_patterns(text, lower, _USERS, self.users))

    def add(self, other: Masker) -> None:
        self.secrets |= other.secrets
        self.users |= other.users

    @property
    def summary(self) -> str:
        secrets = counted(len(self.secrets), "likely secret")
        return (
            f"Masked {secrets} and {counted(len(self.users), 'user name')}. "
            "Masking goes by pattern and is best effort: a secret of no known shape stays."
        )

    def _mask_own_home(self, text: str) -> str:
        """Replace this user's home folder with `~`. On a cluster it may fit no known pattern."""
        home = os.path.expanduser("~")
        if len(home) < 4 or home not in text:
            return text
        text, times = re.subn(rf"(?<![\w.~]{{2}}){re.escape(home)}(?![\w-])", "~", text)
        if times:
            self.users.add(os.path.basename(home))
        return text


def _mask_patterns(text: str, lower: str, patterns: _Patterns, masked: set[str]) -> str:
    for hints, pattern in patterns:
        if any(hint in lower for hint in hints):
            text = _mask_spans(text, _last_groups(pattern, text), masked)
    return text


def _last_groups(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    return (found.span(found.lastindex or 0) for found in pattern.finditer(text))


def _mask_spans(text: str, spans: Iterable[Span], masked: set[str]) -> str:
    """Replace each span with `MASK`, keeping its line breaks, and add its text to `masked`."""
    pieces, done = [], 0
    for start, end in spans:
        if (value := text[start:end]).strip() != MASK:
            masked.add(value)
            pieces += [text[done:start], MASK, "\n" * value.count("\n")]
            done = end
    return "".join([*pieces, text[done:]])
