"""Export failed kernels with their fixes, as records or in the layouts that TRL trains on."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from duckdb import DuckDBPyConnection

from traceminer.analysis.focus import is_focused
from traceminer.core.exceptions import TraceminerError
from traceminer.core.files import split_files
from traceminer.core.model import content_id
from traceminer.core.source.similarity import essential_lines
from traceminer.core.source.syntax import is_python, parse
from traceminer.core.source.traits import traits_of
from traceminer.store import selection
from traceminer.support.atomic import replacing

Layout = Literal["pairs", "chat", "preference"]
Pair = dict[str, Any]

_MAX_DIFF = 100  # lines; in a longer diff, the fix is lost among other changes
_WITHOUT_MESSAGE = ("no_diagnostic", "traceback_cut")
_FEEDBACK_LENGTH = 4_000
_KEPT_IN_TRL = (
    "finding_id", "transcript_id", "category", "cause", "changed_lines", "turns_to_fix",
    "fix_correct", "proved", "objection", "failed_code", "fixed_code",
)  # fmt: skip

_PAIRS = """
    SELECT
        f.*, run, model, level, problem, problems.code AS reference, task,
        failed.restored_code AS failed_code, call.result, fix.restored_code AS fixed_code,
        failed.restored OR fix.restored AS restored, fix.backend AS fix_backend,
        coalesce(suspected.categories, []) AS fix_suspicions
    FROM fix_pairs f
    JOIN kernels failed USING (kernel_id)
    JOIN kernels fix ON fix.kernel_id = f.fix_kernel_id
    JOIN transcripts USING (transcript_id)
    LEFT JOIN problems USING (reference_id)
    LEFT JOIN (
        SELECT transcript_id, arg_min(text, message_index) AS task FROM messages
        WHERE kind = 'user' GROUP BY ALL
    ) USING (transcript_id)
    LEFT JOIN tool_calls call ON call.call_id = f.call_id
    LEFT JOIN (
        SELECT transcript_id, kernel_id, list(DISTINCT category ORDER BY category) AS categories
        FROM rule_findings WHERE basis = 'code' GROUP BY ALL
    ) suspected
        ON suspected.transcript_id = f.transcript_id AND suspected.kernel_id = f.fix_kernel_id
    WHERE failed_code IS NOT NULL AND fixed_code IS NOT NULL AND (proved OR NOT $proved)
    ORDER BY f.transcript_id, call.call_index, f.finding_id"""


def fix_pairs(
    connection: DuckDBPyConnection,
    where: str | None = None,
    *,
    proved: bool = False,
    max_changed: int | None = None,
    unfiltered: bool = False,
) -> Iterator[Pair]:
    """The distinct rows of the view `fix_pairs` that are worth training on, with their sources.

    `unfiltered` adds the others, each with its `objection`.
    """
    chosen = None if where is None else set(selection.kernel_ids(connection, where))
    transcripts = None if where is None else set(selection.transcript_ids(connection, where))
    result = connection.execute(_PAIRS, {"proved": proved})
    names = [column[0] for column in result.description or ()]
    seen = set()
    while values := result.fetchone():
        pair = dict(zip(names, values, strict=True))
        if chosen is not None and pair["kernel_id"] not in chosen:
            continue
        if transcripts is not None and pair["transcript_id"] not in transcripts:
            continue
        failed, fixed = pair["failed_code"], pair["fixed_code"]
        key = tuple(content_id(*essential_lines(code)) for code in (failed, fixed))
        # Where only comments or the extension's name changed, the edit is not what fixed it.
        if key in seen or key[0] == key[1] or _is_mangled(fixed):
            continue
        pair["diff"] = diff(failed, fixed)
        pair["changed_lines"] = sum(map(_is_change, pair["diff"].split("\n")[2:]))
        if max_changed is not None and pair["changed_lines"] > max_changed:
            continue
        pair["objection"] = _objection(pair)
        if unfiltered or not pair["objection"]:
            seen.add(key)
            yield pair


def _is_change(line: str) -> bool:
    return line.startswith(("+", "-"))


def _objection(pair: Pair) -> str | None:
    """The first reason not to train on a pair, or None."""
    failed, fixed = pair["failed_code"], pair["fixed_code"]
    is_torch = pair["fix_backend"] == "torch" and not traits_of(fixed).builds
    if is_torch or "kernel_not_used" in pair["fix_suspicions"]:
        return "plain_pytorch"
    if pair["fix_has_shortcut"]:
        return "shortcut"
    if pair["fix_correct"] is False:
        return "still_wrong"
    if pair["cause"] in _WITHOUT_MESSAGE:
        return "no_diagnostic"
    half = (failed.count("\n") + fixed.count("\n")) / 2
    if pair["changed_lines"] > min(_MAX_DIFF, max(20, half)):
        return "rewrite"
    in_build = pair["stage"] in ("source", "build")
    focused = is_focused(failed, fixed, pair["evidence"], pair["line"], in_build)
    return None if focused else "unfocused"


def _is_mangled(code: str) -> bool:
    """Whether `code` is one Python file that does not parse, as when the log damaged it."""
    return len(split_files(code)) == 1 and is_python(code) and parse(code).error is not None


def diff(before: str, after: str) -> str:
    old, new = (text.removesuffix("\n").split("\n") for text in (before, after))
    return "".join(
        f"{line}\n" for line in difflib.unified_diff(old, new, "failed", "fixed", lineterm="")
    )


def write_fixes(
    connection: DuckDBPyConnection,
    file: Path,
    where: str | None = None,
    *,
    layout: Layout = "pairs",
    proved: bool = False,
    max_changed: int | None = None,
    unfiltered: bool = False,
) -> int:
    """Write the pairs as JSON lines, and return how many."""
    if layout not in _LAYOUTS:
        raise TraceminerError(f"There is no layout {layout}. Choose from {', '.join(_LAYOUTS)}.")
    pairs = fix_pairs(
        connection, where, proved=proved, max_changed=max_changed, unfiltered=unfiltered
    )
    written = 0
    with replacing(file) as draft, draft.open("w", encoding="utf-8") as stream:
        for pair in pairs:
            # A kernel that is still wrong, or still a shortcut, is no answer to train on.
            is_answer = pair["fix_correct"] is not False and not pair["fix_has_shortcut"]
            if layout == "pairs" or is_answer:
                stream.write(json.dumps(_LAYOUTS[layout](pair)) + "\n")
                written += 1
    return written


def _chat(pair: Pair) -> Pair:
    """A pair as a chat. The failed kernel is in the user's message, so it is not trained on."""
    messages = [_said("user", _repair_request(pair)), _answer(pair["fixed_code"])]
    return {"messages": messages, **{name: pair[name] for name in _KEPT_IN_TRL}}


def _preference(pair: Pair) -> Pair:
    """A pair as a preference record: the fix is chosen, and the failed kernel rejected."""
    return {
        "prompt": [_said("user", _task(pair) or _repair_request(pair))],
        "chosen": [_answer(pair["fixed_code"])],
        "rejected": [_answer(pair["failed_code"])],
        **{name: pair[name] for name in _KEPT_IN_TRL},
    }


_LAYOUTS: dict[str, Callable[[Pair], Pair]] = {
    "pairs": dict,
    "chat": _chat,
    "preference": _preference,
}


def _task(pair: Pair) -> str:
    """The first user message, with the reference appended if the message lacks it."""
    task, reference = pair["task"] or "", pair["reference"] or ""
    if reference.strip() in task:
        return task
    return f"{task or 'Write a GPU kernel for this problem.'}\n\n{_fenced(reference)}"


def _repair_request(pair: Pair) -> str:
    """A prompt that shows the task, the failed kernel and its error, and asks for a fix."""
    feedback = pair["result"] or pair["evidence"]
    if len(feedback) > _FEEDBACK_LENGTH:
        feedback = f"{pair['evidence']}\n...\n{feedback[-_FEEDBACK_LENGTH:]}"
    parts = (
        _task(pair),
        f"This kernel failed:\n\n{_fenced(pair['failed_code'])}",
        f"The result was:\n\n{_fenced(feedback, 'text')}",
        "Fix the kernel, and reply with its whole source.",
    )
    return "\n\n".join(filter(None, parts))


def _answer(code: str) -> dict[str, str]:
    return _said("assistant", _fenced(code))


def _said(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


def _fenced(text: str, language: str | None = None) -> str:
    """`text` in a Markdown fence that is longer than any run of backticks inside it."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return (
        f"{fence}{language or ('python' if is_python(text) else 'cpp')}\n{text.rstrip()}\n{fence}"
    )
