"""What a rule over tool output is made of."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from traceminer.core.model import Blame


@dataclass(frozen=True, slots=True)
class Rule:
    """A line that matches `pattern` shows this category and cause."""

    category: str
    cause: str | None
    pattern: str
    blame: Blame | None = None  # None for the category's usual one

    def search(self, text: str) -> re.Match[str] | None:
        return _compiled(self.pattern).search(text)

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        return _compiled(self.pattern).finditer(text)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)
