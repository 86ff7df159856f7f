"""Find the earlier rollout files that a Codex session continues or was forked from."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from traceminer.readers.files.limits import Unreadable
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import Record, as_dict, as_int, as_text

_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
_MAX_FILES = 64  # in one history, and searched for one that was renamed


def made_at(uuid: Any) -> int | None:
    """When a version 7 UUID was made, in milliseconds since 1970."""
    found = _UUID7.match(str(uuid))
    return int(found[1] + found[2], 16) if found else None


def earlier_records(log: LogFile) -> list[Record] | None:
    """The records that come before this file's, or None if its `history_base` is not found.

    A thread's own earlier files count whole: turns that the user took back still ran.
    """
    thread = as_dict(_header(log).get("payload")).get("id")
    files: dict[str, tuple[LogFile, int | None]] = {log.path: (log, None)}
    current = log
    while base := as_dict(as_dict(_header(current).get("payload")).get("history_base")):
        name = as_text(base.get("thread_id")) or ""
        found = [file for file in _files_of(name, log) if _start(file) < _start(current)]
        # The id names one file: a thread's first, or the later one whose name ends in it.
        exact = [file for file in found if f"{name}.jsonl" in file.name] or found
        if not exact or len(files) > _MAX_FILES:
            return None
        current = min(exact, key=_start)
        is_own = _header(current)["payload"].get("id") == thread
        files[current.path] = current, None if is_own else as_int(base.get("end_ordinal_exclusive"))
        files |= {file.path: (file, None) for file in found if is_own}
    ordered = sorted(files.values(), key=lambda pair: _start(pair[0]))[:-1]
    return [record for file, end in ordered for record in _records(file, end)]


def _header(log: LogFile) -> Record:
    """A file's `session_meta` record."""
    first = next(log.opening_records(), {})
    return first if first.get("type") == "session_meta" and as_dict(first.get("payload")) else {}


def _start(log: LogFile) -> tuple[str, int]:
    """A sort key for when a rollout file began: its header's timestamp and ordinal."""
    return str(_header(log).get("timestamp")), as_int(_header(log).get("ordinal")) or 0


def _records(log: LogFile, end: int | None) -> Iterator[Record]:
    """A file's records whose ordinal is below `end`; all of them if `end` is None."""
    for _, record in log.json_lines():
        if end is None or (as_int(record.get("ordinal")) or 0) < end:
            yield record


def _files_of(name: str, log: LogFile) -> Iterator[LogFile]:
    """The rollouts that have this id in their name or, among a few renamed ones, as their own."""
    beside = log.sibling_names()
    paths = [f"{folder}/{file}" for folder in _folders(name) for file in log.sibling_names(folder)]
    named = [path for path in (*beside, *paths) if name and name in path]
    for path in named or (beside if len(beside) <= _MAX_FILES else ()):
        try:
            file = log.sibling(path)
            meta = _header(file).get("payload") if file else None
        except (OSError, Unreadable):
            continue  # that file's own reading reports it
        if file and meta and (named or meta.get("id") == name):
            yield file


def _folders(name: str) -> list[str]:
    """Where Codex keeps a rollout: under `sessions/YEAR/MONTH/DAY` in local time, or archived."""
    made = made_at(name)
    if made is None or made > 1e13:
        return []
    moment = datetime.fromtimestamp(made / 1000, UTC)
    days = [f"{moment + timedelta(days=shift):%Y/%m/%d}" for shift in (-1, 0, 1)]
    dated = [f"{root}/{day}" for root in ("../../..", "../sessions") for day in days]
    return [*dated, "../../../../archived_sessions"]
