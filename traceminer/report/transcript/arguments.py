"""A tool call's arguments as a reader wants them: by name, with real line breaks."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator


def named_arguments(text: str | None, clean: Callable[[str], str]) -> list[tuple[str, str]]:
    """Each argument's name and value. Text that is no JSON object is one argument."""
    if not text:
        return []
    try:
        parsed = json.loads(text) if text.startswith("{") else text
        found = parsed.items() if isinstance(parsed, dict) else [("Arguments", text)]
        return [(clean(n), clean(v)) for name, value in found for n, v in _texts(name, value)]
    except (ValueError, RecursionError):
        return [("Arguments", text)]


def _texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Yield an argument as (name, text). A nested value with line breaks is split by key."""
    if isinstance(value, str):
        yield name, value
    elif name in ("command", "cmd") and isinstance(value, list):
        yield name, " ".join(map(str, value))
    elif "\\n" not in (compact := json.dumps(value, ensure_ascii=False)):
        yield name, compact
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _texts(f"{name} {key}", inner)
