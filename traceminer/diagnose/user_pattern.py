"""Search with a user's regular expression, in time that stays short on long, repetitive text."""

from __future__ import annotations

import re

WINDOW = 1000  # characters of one line that Python's backtracking engine is given at a time
_LONG_LINE = re.compile(rf"^.{{{WINDOW + 1},}}", re.MULTILINE)


class UserPattern:
    """RE2 takes linear time. Python's engine does the rest: look-arounds and Unicode classes."""

    def __init__(self, pattern: str) -> None:
        import re2  # here, since a GPU host without it still classifies by the built-in rules

        self._backtracking = re.compile(pattern, re.MULTILINE)
        options = re2.Options()
        options.log_errors = False
        try:
            # RE2 takes Python's `x{,3}` for plain text.
            self._linear = None if "{," in pattern else re2.compile(f"(?m){pattern}", options)
        except re2.error:
            self._linear = None

    def find(self, text: str) -> int | None:
        """Where the first match starts."""
        if self._linear and text.isascii():
            match = self._linear.search(text)
            return int(match.start()) if match else None
        searched = 0
        for line in _LONG_LINE.finditer(text):
            windows = range(line.start(), line.end(), WINDOW // 2)
            spans = [(start, min(start + WINDOW, line.end())) for start in windows]
            for start, end in [(searched, line.start()), *spans]:
                match = self._backtracking.search(text, start, end)
                # `$` and `\b` also match where a window is cut. The next window decides those.
                if match and (match.end() < end or end in line.span()):
                    return match.start()
            searched = line.end()
        match = self._backtracking.search(text, searched)
        return match.start() if match else None
