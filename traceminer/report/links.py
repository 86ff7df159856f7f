"""Where each page is, relative to the report's folder."""

from __future__ import annotations

import re
from urllib.parse import quote, urlencode

from traceminer.core.model import content_id

NOT_LOGGED = "(not logged)"  # how the explorer's filters spell NULL
OVERTURNED = ("false_pass", "false_fail")

_PLAIN = re.compile(r"(?!index$)[a-z0-9_-]{1,80}")


def slug(name: str) -> str:
    """`name` if it is a safe file name on any system, else a stand-in that depends on it alone."""
    return name if _PLAIN.fullmatch(name) else content_id(name)


def transcript(transcript_id: str, anchor: str | None = None) -> str:
    return f"transcripts/{slug(transcript_id)}.html" + (f"#{anchor}" if anchor else "")


def category(name: str) -> str:
    return f"categories/{slug(name)}.html"


def problem(key: str) -> str:
    return f"problems/{slug(key)}.html"


def group(by: str, name: str) -> str:
    """The page of one model or run. `by` is "model" or "run"."""
    return f"{by}s/{slug(name)}.html"


def explorer(view: str = "failures", **filters: object) -> str:
    """The explorer with these filters set. A tuple or list accepts any of its values."""
    pairs = [("view", view)]
    for name, wanted in filters.items():
        for value in wanted if isinstance(wanted, tuple | list) else [wanted]:
            pairs.append((name, NOT_LOGGED if value is None else str(value)))
    return "explorer.html?" + urlencode(pairs, quote_via=quote)
