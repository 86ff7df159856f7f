"""The reader of tables. It is asked twice: before the plain message lists, and last of all."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice

from traceminer.core.model import PROVISIONAL, Skip, Transcript, content_id
from traceminer.readers.backups import original_of
from traceminer.readers.files import jsontext, limits
from traceminer.readers.logfile import LogFile, Notice, Superseded
from traceminer.readers.tables import files
from traceminer.readers.tables.episodes import transcript_of
from traceminer.readers.tables.fields import OF_AN_ATTEMPT, Fields
from traceminer.readers.tables.paths import Row, descend
from traceminer.readers.tables.plan import SAMPLE_ROWS, Plan, make_plan

NAME = "table"

_SAMPLE_BYTES = 16 * limits.MIB
_IDENTIFYING_ROWS = 20
_EVIDENCE = ("kernel", "kernel_file", "response", "messages", "correct", "compiled", "workloads")
_TELLING_NAMES = re.compile(
    "|".join(
        name.replace("_", ".?") + r"\\?[\"']"
        for meaning in ("kernel", "correct", "compiled")
        for name in OF_AN_ATTEMPT[meaning].replace("/", "").split()
    )
    + r"|class modelnew|triton\.jit|__global__|custom_kernel"
)
_GENERIC_NAME = re.compile(
    r"(?:(?:gen|eval|all|final)[_-])?(?:results?|rollouts?|outputs?|data|train|test|samples|logs?)"
    r"(?:-\d+-of-\d+)?"
)


class TableReader:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._last: tuple[str, Plan | None] | None = None

    def is_mapped(self, log: LogFile) -> bool:
        """Whether the user's mapping fits this file, so that it outranks the built-in readers."""
        self._last = None
        only_completes = not {"files", "kernel", "kernel_file", "correct"} & self._fields.keys()
        return not only_completes and self._applies_to(log) and self._is_readable(log)

    def is_understood(self, log: LogFile) -> bool:
        """Whether the table can be read, and holds more than a plain list of messages would."""
        plan = self._plan(log)
        if plan is None or plan.complaint:
            return False
        return plan.has("correct", "compiled", "reward", "kernel_file") or (
            plan.has("kernel") and plan.has("problem")
        )

    def _is_readable(self, log: LogFile) -> bool:
        plan = self._plan(log)
        return plan is not None and plan.complaint is None

    def is_results(self, log: LogFile) -> bool:
        """Whether the file seems to hold results, or `files` names it, even if it is unreadable."""
        plan = self._plan(log)
        asked_for = "files" in self._fields and self._applies_to(log)
        return plan is not None and (plan.is_results or asked_for)

    def read(self, log: LogFile) -> Iterator[Transcript | Skip]:
        plan, mapped = self._plan(log), self._applies_to(log)
        assert plan
        if original := original_of(log):
            yield Superseded(log.path, f"a backup of {original}", kind="unrelated")
            return
        if plan.complaint or not plan.has(*_EVIDENCE):
            cause = plan.complaint or "it has no verdict or kernel; --field names them"
            yield Skip(log.path, cause, kind="file")
            return
        if not mapped:
            yield Notice(log.path, plan.describe())
        if plan.has("reward") and not plan.has("correct"):
            hint = "no verdict; if a reward is one, add --field 'correct=reward > 0' or the like"
            yield Notice(log.path, hint)
        elif not plan.has("correct", "compiled", "workloads", "messages", "error", "feedback"):
            hint = "no verdict; if a field gives one, add --field 'correct=score > 0' or the like"
            yield Notice(log.path, hint)
        rows = (
            row for record in files.records(log, log.skip) for row in descend(record, plan.rows)
        )
        opening = list(islice(rows, _IDENTIFYING_ROWS))
        run = _run_name(log) if len(opening) > 1 or plan.rows else None
        # Each row's identity covers the rows before it, so it survives appending and cutting.
        about = run or "/".join([*log.folders[-1:], log.name])
        chain = hashlib.sha256(about.encode(errors="replace") + b"".join(map(_bytes, opening)))
        is_bare = not mapped and not plan.has("kernel", "response", "messages")
        for position, row in enumerate(row for part in (opening, rows) for row in part):
            chain.update(_bytes(row))
            transcript = transcript_of(row, plan, log)
            if not (transcript.calls or transcript.messages or transcript.reference):
                log.skip(f"row {position + 1} has no kernel, response or verdict", row.line)
                continue
            transcript.run = transcript.run or run
            transcript.key = str(position)
            transcript.identity = content_id(chain.hexdigest(), transcript.run or "")
            transcript.fidelity = PROVISIONAL if is_bare else 0
            yield transcript

    def _applies_to(self, log: LogFile) -> bool:
        """Whether the user gave a mapping, and its `files` pattern (if any) matches this file."""
        pattern = self._fields.get("files") or "*"
        return bool(self._fields) and fnmatchcase(log.path.removesuffix(".gz"), f"*/{pattern}")

    def _plan(self, log: LogFile) -> Plan | None:
        """How to read the file, or None if it is no table. The last answer is kept."""
        if self._last is None or self._last[0] != log.path:
            self._last = None
            mapped, kind = self._applies_to(log), files.kind_of(log)
            unlikely = kind == "json" and not mapped and not _TELLING_NAMES.search(log.head.lower())
            plan = None
            if kind and not unlikely:
                plan = make_plan(_sample(log), self._fields if mapped else {})
            self._last = log.path, plan
        return self._last[1]


def _sample(log: LogFile) -> list[Row]:
    """The file's first records, up to a limit on their number and size."""
    records, size = [], 0
    for record in islice(files.records(log, lambda cause, line: None), SAMPLE_ROWS):
        records.append(record)
        if (size := size + len(_bytes(record))) > _SAMPLE_BYTES:
            break
    return records


def _bytes(row: Row) -> bytes:
    """A row and the keys that it is nested under, as JSON bytes for hashing and sizing."""
    keys = [value for name, value in row.outer.items() if name.startswith("@")]
    return jsontext.dumps([keys, row.fields]).encode(errors="replace")


def _run_name(log: LogFile) -> str:
    """The file's name, or its folder's where the file has a name such as `results.json`."""
    stem = re.sub(r"(?i)\.(?:jsonl?|ndjson|[ct]sv|parquet|txt|log)\b.*", "", log.name)
    return "".join(log.folders[-1:]) if _GENERIC_NAME.fullmatch(stem.lower()) else stem
