"""How alike two sources are."""

import re
from collections import Counter
from collections.abc import Iterator

_EXTENSION_NAME = re.compile(r"""name ?= ?["']\w{1,200}["']""")


def essential_lines(code: str) -> Iterator[str]:
    """The source without blank lines, comment lines and the extension's name."""
    for line in map(str.rstrip, code.split("\n")):
        if line and not line.lstrip().startswith(("//", "# ")):
            yield _EXTENSION_NAME.sub("", line) if "name" in line else line


def similarity(one: str, other: str) -> float:
    """The share of lines that two sources have in common, whatever their order and indentation."""
    mine, theirs = (Counter(filter(None, map(str.strip, s.split("\n")))) for s in (one, other))
    total = mine.total() + theirs.total()
    return 2 * (mine & theirs).total() / total if total else 1.0
