"""Make what any reader returns safe to store: valid text, finite numbers, the declared types."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

from traceminer.core.model import KernelFile, Message, Skip, ToolCall, Transcript, Turn
from traceminer.core.problems import from_text
from traceminer.readers.files.limits import Unreadable
from traceminer.readers.references import defines_model
from traceminer.readers.values import as_bool, as_float, as_int, as_time, text_of

_OUTCOMES = {
    "correct": "correct success passed pass",
    "incorrect": "incorrect wrong failed fail mismatch",
    "compile_fail": "compile_fail compile_failed compile_error compilation_error",
    "timeout": "timeout timed_out",
    "error": "error",
    "in_progress": "in_progress running started",
}
_PRECISIONS = {"float32": "fp32", "float16": "fp16", "half": "fp16", "bfloat16": "bf16"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean_text(value: Any) -> str:
    """`value` as text, with NULs removed and lone surrogates replaced."""
    text = value if isinstance(value, str) else text_of(value)
    if "\0" in text:
        text = text.replace("\0", "")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


def sanitize(transcript: Transcript) -> None:
    """Convert fields to their declared types and standard values in place, or raise Unreadable."""
    started, ended = as_time(transcript.started_at), as_time(transcript.ended_at)
    transcript.started_at = started.isoformat() if started else None
    transcript.ended_at = ended.isoformat() if ended else None
    _coerce(transcript)
    parts = {"turns": Turn, "messages": Message, "calls": ToolCall, "files": KernelFile}
    for name, kind in parts.items():
        records = list(getattr(transcript, name) or ())
        setattr(transcript, name, records)
        for record in records:
            if not isinstance(record, kind):
                raise Unreadable(f"Transcript.{name} holds a {type(record).__name__}")
            _coerce(record)
    transcript.messages = [message for message in transcript.messages if message.text.strip()]
    transcript.files = [file for file in transcript.files if file.code.strip()]
    tags = (transcript.tags or {}).items()
    transcript.tags = {clean_text(k): clean_text(v) for k, v in tags if v is not None}
    if len({turn.index for turn in transcript.turns}) < len(transcript.turns):
        raise Unreadable("two turns of one transcript have the same index")
    if transcript.outcome:
        transcript.outcome = _outcome(transcript)
    if transcript.precision:
        precision = transcript.precision.lower().removeprefix("torch.")
        transcript.precision = _PRECISIONS.get(precision, precision)
    reference = transcript.reference or ""
    if not defines_model(reference) and from_text(reference).reference == reference:
        transcript.reference = None


def sanitize_skip(skip: Skip) -> Skip:
    path, cause = clean_text(skip.path), clean_text(skip.cause)[:1000]
    return replace(skip, path=path, cause=cause, line=as_int(skip.line))


def _outcome(transcript: Transcript) -> str | None:
    """The standard name of the logged outcome. An unrecognised one becomes a tag, giving None."""
    word = re.sub(r"[ -]", "_", str(transcript.outcome).strip().lower())
    for outcome, words in _OUTCOMES.items():
        if word in words.split():
            return outcome
    if word != "unknown":
        transcript.tags.setdefault("logged_outcome", str(transcript.outcome))
    return None


def _coerce(record: Any) -> None:
    """Convert a dataclass's plain fields to their declared types, in place."""
    for name, convert, optional in _fields(record.__class__):
        value = getattr(record, name)
        if value is None and optional:
            continue
        mended = convert(value)
        if mended is None and not optional:
            raise Unreadable(f"{type(record).__name__}.{name} cannot be {value!r:.40}")
        if mended is not value:
            setattr(record, name, mended)


@cache
def _fields(kind: Any) -> list[tuple[str, Callable[[Any], Any], bool]]:
    """The name of each plain field, what converts to its type, and whether it may be None."""
    plain: dict[Any, Callable[[Any], Any]]
    plain = {str: clean_text, int: as_int, float: as_float, bool: as_bool}
    fields = []
    for name, hint in get_type_hints(kind).items():
        optional = type(None) in get_args(hint)
        base = get_args(hint)[0] if optional else hint
        if get_origin(base) is Literal:
            fields.append((name, _one_of(name, get_args(base)), optional))
        elif base in plain:
            fields.append((name, plain[base], optional))
    return fields


def _one_of(name: str, choices: tuple[str, ...]) -> Callable[[Any], Any]:
    """A check that returns its value, or raises Unreadable if that is not among `choices`."""

    def check(value: Any) -> Any:
        if value not in choices:
            raise Unreadable(f"{name} is {value!r:.40}, and must be one of {', '.join(choices)}")
        return value

    return check
