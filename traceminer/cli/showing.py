"""What `traceminer show` prints."""

from __future__ import annotations

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from textwrap import indent
from typing import Any

from traceminer.cli.terminal import say, warn
from traceminer.core.exceptions import TraceminerError
from traceminer.core.files import split_files
from traceminer.store import details, selection
from traceminer.store.details import Row, TranscriptRows
from traceminer.verify.pending import connect_with_verdicts

_SHOWN_CHARACTERS = 1500
_RESULTS = {True: "ok", False: "failed", None: "no result"}


def show(db: Path, identifier: str, turn: int | None, full: bool, source: str) -> None:
    """Print the kernel or transcript with this id prefix. `ID-N` picks the turn of call N."""
    prefix, _, call = identifier.partition("-")
    with connect_with_verdicts(db) as connection:
        kind, whole = selection.one_id(connection, prefix, "transcript", "kernel")
        found = (details.kernel if kind == "kernel" else details.transcript)(connection, whole)
    if not isinstance(found, TranscriptRows):
        _print_kernel(found, source)
        return
    if call:
        turns = [row["turn_index"] for row in found.calls if str(row["call_index"]) == call]
        if not turns:
            raise TraceminerError(f"Transcript {whole} has no call {call}.")
        turn = turns[0]
    say("\n".join(_lines(found, turn, full)))


def _print_kernel(kernel: Row, source: str) -> None:
    if source == "repaired" and kernel["repaired_code"] is None:
        raise TraceminerError("This kernel has no formatting slip to mend.")
    code = kernel["code" if source == "logged" else f"{source}_code"]
    if code is None:
        warn("The log damaged this source beyond repair; here it is as logged.")
    elif source != "logged" and kernel["restored"]:
        doubt = ", and another reading is plausible" if kernel["ambiguous"] else ""
        warn(f"The log lost this source's indentation. It is restored here{doubt}.")
    if len(names := [str(file.path) for file in split_files(code or kernel["code"])]) > 1:
        warn(f"This kernel is {', '.join(names)}. `export kernels` writes them as files.")
    if sys.stdout.isatty():
        say(code or kernel["code"])
    else:
        sys.stdout.write(code or kernel["code"])  # verbatim, for `> kernel.py`


def _lines(rows: TranscriptRows, only: int | None, full: bool) -> Iterator[str]:
    """Yield a transcript as text: its header, then every turn, or just turn `only`."""
    yield f"transcript {rows.header['transcript_id']}"
    for name in ("path", "format", "run", "model", "level", "problem", "problem_name", "outcome"):
        if rows.header[name] is not None:
            yield f"  {name}: {rows.header[name]}"
    turns = {turn["turn_index"]: turn for turn in rows.turns}
    # Each part of a turn has its place among the turn's calls.
    bodies: dict[int | None, list[tuple[float, str]]] = defaultdict(list, {i: [] for i in turns})
    for message in rows.messages:
        text = f"[{message['kind']}]\n{_block(message['text'], full)}"
        bodies[message["turn_index"]].append((message["after_calls"], text))
    by_call: dict[str | None, list[Row]] = defaultdict(list)
    for finding in rows.findings:
        by_call[finding["call_id"]].append(finding)
    made: Counter[int | None] = Counter()
    for call in rows.calls:
        text = "\n".join([*_call(call, full), *map(_finding, by_call[call["call_id"]])])
        bodies[call["turn_index"]].append((made[call["turn_index"]], text))
        made[call["turn_index"]] += 1
    for finding in by_call[None]:
        bodies[finding["turn_index"]].append((math.inf, _finding(finding)))
    for flag in rows.flags:
        bodies[flag["turn_index"]].append((math.inf, f"! {flag['flag']}: {flag['evidence']}"))
    for scan in rows.scans:
        bodies[scan["turn_index"]].append((math.inf, _scan(scan)))
    if only is not None and only not in bodies:
        raise TraceminerError(f"This transcript has no turn {only}.")
    for index in sorted(bodies, key=lambda index: (index is None, index)):
        if only is None or index == only:
            yield f"\n== {_turn_title(index, turns.get(index, {}))}"
            yield from (text for _, text in sorted(bodies[index], key=itemgetter(0)))


def _turn_title(index: int | None, turn: dict[str, Any]) -> str:
    parts = ["outside any turn" if index is None else f"turn {index}"]
    for name, unit in (("turn_seconds", "s"), ("input_tokens", "in"), ("output_tokens", "out")):
        if turn.get(name) is not None:
            parts.append(f"{round(turn[name], 1):,} {unit}")
    return ", ".join(parts + ["final"] * bool(turn.get("is_final")))


def _call(call: Row, full: bool) -> Iterator[str]:
    """Yield a tool call as text: its status, arguments, result and any re-run's verdict."""
    kernel = f", kernel {call['kernel_id']}" if call["kernel_id"] else ""
    yield f"[call {call['call_index']}] {call['tool']}: {_RESULTS[call['ok']]}{kernel}"
    for text in (call["arguments"], call["code_note"], full and call["code"], call["result"]):
        if text:
            yield _block(text, full)
    if call["verdict"]:
        yield f"= re-run: {call['verdict']} ({call['agreement']}). {call['explanation']}"


def _finding(finding: Row) -> str:
    """Format a diagnosed problem: its category, cause and blame, then the evidence."""
    kind = " / ".join(filter(None, (finding["category"], finding["cause"])))
    line = f", line {finding['line']}" if finding["line"] else ""
    word = "failure" if finding["is_failure"] else "finding"
    title = f"! {word}: {kind} (from the {finding['basis']}; blame: {finding['blame']}{line})"
    return f"{title}\n{indent(finding['evidence'] or '', '  | ')}"


def _scan(scan: Row) -> str:
    """Format a scanner's answer about the transcript, with its caveats, reasons and quotes."""
    facts = [
        f"opinion of {scan['llm']}" if scan["llm"] else "Python scanner",
        scan["failure"],
        "not grounded" if scan["grounded"] is False else None,
        scan["cut"] and "cut to fit",
        scan["stale"] and "the log has changed since",
    ]
    lines = [scan["error"] or scan["explanation"] or ""]
    for quote, found in zip(scan["quotes"], scan["quote_found"], strict=True):
        lines.append(f'"{quote}"{"" if found else " (not in the transcript)"}')
    title = f"? {scan['scanner']}: {scan['answer'] or 'no answer'}"
    body = indent("\n".join(lines).strip(), "  | ")
    return f"{title} ({'; '.join(filter(None, facts))})\n{body}"


def _block(text: str, full: bool) -> str:
    """Indent text for display, and shorten it if it is long, unless `full`."""
    if not full and len(text) > _SHOWN_CHARACTERS:
        left = len(text) - _SHOWN_CHARACTERS
        text = f"{text[:_SHOWN_CHARACTERS]}\n… {left:,} more characters (--full shows them)"
    return indent(text.rstrip(), "  ")
