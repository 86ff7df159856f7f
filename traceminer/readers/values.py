"""Take values from parsed JSON whose shape cannot be trusted."""

from __future__ import annotations

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from traceminer.readers.files import jsontext

Record = dict[str, Any]
_CACHED_KEYS = {
    "cached_tokens", "cached_input_tokens", "cache_read_input_tokens", "cache_read_tokens",
    "input_tokens_cache_read", "prompt_cache_hit_tokens",
}  # fmt: skip
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def as_dict(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def as_dicts(value: Any) -> list[Record]:
    """The objects in a list, or a lone object as a list."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def as_text(value: Any) -> str | None:
    """A non-empty string, or a whole number as one."""
    if value is None or isinstance(value, str):
        return value or None
    number = as_int(value)
    return None if number is None else str(number)


def as_float(value: Any) -> float | None:
    """A finite number, also from text such as `1,024`; otherwise None."""
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value.replace(",", "") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_int(value: Any) -> int | None:
    """A whole number below 2**62 in magnitude, also from a float or text; otherwise None."""
    if type(value) is not int:
        number = as_float(value)
        if number is None or not number.is_integer():
            return None
        value = int(number)
    return value if abs(value) < 1 << 62 else None


def as_bool(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    return _TRUTHS.get(str(value).lower().removesuffix(".0"))


def as_time(value: Any) -> datetime | None:
    """An ISO 8601 time, or seconds or milliseconds since 1970. Without a zone it is UTC."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if seconds := as_float(value):
            return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
    return None


def seconds_between(start: Any, end: Any) -> float | None:
    first, last = as_time(start), as_time(end)
    return (last - first).total_seconds() if first and last and last >= first else None


def positive(value: Any) -> float | None:
    """The number if it is above 0, else None. Harnesses write 0 or -1 for no measurement."""
    number = as_float(value)
    return number if number is not None and number > 0 else None


def text_of(content: Any) -> str:
    """The text in a string, a content block or a list of blocks. An image is only named."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        if isinstance(content.get("text"), str):
            return str(content["text"])
        kind = str(content.get("type"))
        if "image" in kind or "audio" in kind:
            return "[image]" if "image" in kind else "[audio]"
        if "encrypted" in kind:
            return ""
    return "" if content is None else jsontext.dumps(content)


def parse_arguments(arguments: Any) -> Any:
    """A call's arguments as an object where they are JSON, and otherwise as they are."""
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        with suppress(ValueError):
            return jsontext.loads(arguments)
    return arguments


def token_counts(usage: Any) -> tuple[int | None, int | None]:
    """Input tokens, cached ones included, and output tokens, as OpenAI or Anthropic log them."""
    usage = as_dict(usage)
    read = _count(usage, "prompt_tokens", "input_tokens")
    if not usage.get("prompt_tokens"):  # Anthropic counts cached tokens apart
        for key in ("cache_creation_input_tokens", "cache_read_input_tokens"):
            if cached := as_int(usage.get(key)):
                read = (read or 0) + cached
    return read, _count(usage, "completion_tokens", "output_tokens")


def cached_tokens(usage: Any) -> int | None:
    """The input tokens that were read from a cache, under any of the names that logs use."""
    usage = as_dict(usage)
    details = as_dict(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    counts = [as_int(part[key]) for part in (usage, details) for key in part.keys() & _CACHED_KEYS]
    return max((count for count in counts if count is not None), default=None)


def _count(usage: Record, name: str, other_name: str) -> int | None:
    """The token count under either name. Some gateways log both, the unused one as 0 or null."""
    first, second = as_int(usage.get(name)), as_int(usage.get(other_name))
    return first if first or second is None else second
