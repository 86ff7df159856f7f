"""Turn a transcript's rows into passages: its attempts, kernel diffs, errors and findings."""

from __future__ import annotations

import difflib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from traceminer.core.text import one_line, printable
from traceminer.scanners.protocol import Kind, Passage, View
from traceminer.store.scans import Row, Rows

# Weights: when a view must be cut, each passage gets room in proportion to its weight.
_ESSENTIAL, _IMPORTANT, _USEFUL, _ORDINARY, _BACKGROUND, _HIDDEN = 30, 6, 2, 1, 0.3, 0
_MAX_DIFF_LINES = 3000  # difflib can take quadratic time
_STATUS = {True: "passed", False: "failed", None: "no verdict"}


class Views:
    """Makes the views of one transcript. All text passes through `mask` before it is diffed."""

    def __init__(self, rows: Rows, mask: Callable[[str], str]) -> None:
        self._rows = rows
        self._clean = cache(lambda text: mask(printable(text)))
        self._kernels = {row["kernel_id"]: row for row in rows.kernels}
        self._passages = _without_repeats(self._weighted([*self._opening(), *self._steps()]))

    def of_transcript(self) -> View:
        """The view of the whole transcript, ending with its last kernel in full."""
        rows, last = self._rows, []
        if rows.kernels:
            used = [call for call in rows.calls if call["kernel_id"] in self._kernels]
            final = [row for row in rows.kernels if row["origin"] == "final"]
            last = [self._whole("the last kernel", (final or used or rows.kernels)[-1])]
        return View(rows.header["transcript_id"], _ending_with(self._passages, last))

    def of_failure(self, finding_id: str) -> View:
        """Shows the task and the failing attempt. The rest is hidden, but may still be quoted."""
        rows = self._rows
        failure = next(row for row in rows.findings if row["finding_id"] == finding_id)
        calls = {call["call_id"]: call["call_index"] for call in rows.calls}
        place = {"turn_index": failure["turn_index"], "call_index": calls.get(failure["call_id"])}
        kernel, fix = (self._kernels.get(failure[key]) for key in ("kernel_id", "fix_kernel_id"))
        task = next((passage for passage in self._passages if passage.kind == "user"), None)

        def weighted(passage: Passage) -> Passage:
            if passage.call_index is not None and passage.call_index == place["call_index"]:
                return replace(passage, weight=_IMPORTANT if passage.weight else _HIDDEN)
            same_turn = passage.turn_index == place["turn_index"] and passage.call_index is None
            opening = passage is task or passage.kind == "reference"
            shown = same_turn or opening or passage is self._passages[0]
            return passage if shown else replace(passage, weight=_HIDDEN)

        focused = kernel is not None or failure["call_id"] is not None
        passages = list(map(weighted, self._passages)) if focused else self._passages
        last = [self._whole("the kernel that failed", kernel | place)] if kernel else []
        if kernel and fix and (diff := self._diff(kernel, fix)):
            last.append(self._passage("diff", "the later change that fixed it", diff, fix))
        note = self._finding(failure, place)
        last.append(replace(note, title="THE FAILURE ASKED ABOUT", weight=_ESSENTIAL))
        cleaned = {k: self._clean(v) if isinstance(v, str) else v for k, v in failure.items()}
        return View(rows.header["transcript_id"], _ending_with(passages, last), cleaned | place)

    def _passage(
        self, kind: Kind, title: str, text: str, place: Row, weight: float = _ORDINARY
    ) -> Passage:
        turn, call = place.get("turn_index"), place.get("call_index")
        title = one_line(self._clean(title), 120)
        return Passage(kind, title, self._clean(text), turn, call, weight, kind != "note")

    def _opening(self) -> Iterator[Passage]:
        """The first passages: a summary of the run, and the reference."""
        header = self._rows.header
        names = ("level", "problem", "problem_name", "backend", "precision", "hardware", "outcome")
        facts = [f"{name}: {header[name]}" for name in names if header[name] is not None]
        checks = [call for call in self._rows.calls if call["purpose"]]
        facts.append(f"distinct kernels: {len(self._kernels)}")
        if checks:
            results = (f"{call['purpose']} {_STATUS[call['ok']]}" for call in checks)
            facts.append(f"checks, in order: {', '.join(results)}")
        yield self._passage("note", "summary, as logged", "\n".join(facts), {}, _ESSENTIAL)
        if header["reference"]:
            reference = self._passage("reference", "reference", header["reference"], {}, _IMPORTANT)
            yield replace(reference, from_log=header["reference_match"] == "log")

    def _steps(self) -> Iterator[Passage]:
        """Passages for the messages, kernels, calls, findings and re-runs, in the log's order."""
        rows = self._rows
        notes: dict[str | None, list[Row]] = defaultdict(list)
        for finding in rows.findings:
            notes[finding["call_id"]].append(finding)
        audits = {audit["call_id"]: audit for audit in rows.audits}
        listed: set[str] = set()
        previous: Row | None = None
        for table, row in _in_order(rows):
            if table == "messages":
                weight = _BACKGROUND if row["kind"] == "system" else _ORDINARY
                yield self._passage(row["kind"], row["kind"], row["text"] or "", row, weight)
                continue
            kernel = self._kernels.get(row["kernel_id"])
            if kernel and kernel["kernel_id"] not in listed:
                listed.add(kernel["kernel_id"])
                yield from self._kernel(kernel, previous, row)
            previous = kernel or previous
            if table == "calls":
                yield from self._call(row, kernel)
                yield from (self._finding(finding, row) for finding in notes[row["call_id"]])
                if audit := audits.get(row["call_id"]):
                    text = f"{audit['verdict']} ({audit['agreement']}). {audit['explanation']}"
                    yield self._passage("note", "re-run", text, row, _IMPORTANT)
        yield from (self._finding(finding, finding) for finding in notes[None])
        if rows.header["error"]:
            yield self._passage(
                "result", "what ended the run", rows.header["error"], {}, _IMPORTANT
            )

    def _kernel(self, kernel: Row, previous: Row | None, place: Row) -> Iterator[Passage]:
        """A kernel's passages. If a diff from `previous` is shorter, the full source is hidden."""
        name = _name(kernel)
        diff = previous and self._diff(previous, kernel)
        yield self._passage("kernel", name, kernel["code"], place, _HIDDEN if diff else _ORDINARY)
        if previous and diff:
            title = f"{name}, as a diff from {_name(previous)}"
            yield self._passage("diff", title, diff, place, _USEFUL)

    def _whole(self, role: str, place: Row) -> Passage:
        """The full source of the kernel that the row `place` names, at the highest weight."""
        kernel = self._kernels[place["kernel_id"]]
        title = f"{role} ({_name(kernel)}), in full"
        return self._passage("kernel", title, kernel["code"], place, _ESSENTIAL)

    def _diff(self, before: Row, after: Row) -> str | None:
        """A unified diff of two kernels; None if it is empty, too costly or no shorter."""
        old, new = (self._clean(kernel["code"]).split("\n") for kernel in (before, after))
        if max(len(old), len(new)) > _MAX_DIFF_LINES:
            return None
        diff = "\n".join(list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:])
        return diff if 0 < len(diff) < len(after["code"]) else None

    def _call(self, call: Row, kernel: Row | None) -> Iterator[Passage]:
        title = f"{call['tool']} on {_name(kernel)}" if kernel else f"{call['tool']}"
        if arguments := _by_field(call["arguments"]):
            yield self._passage("arguments", f"call of {title}", arguments, call)
        if call["purpose"] or call["ok"] is False:
            title += f": {_STATUS[call['ok']]}"
        if call["runtime_ms"] is not None and call["ref_runtime_ms"] is not None:
            title += f", {call['runtime_ms']:g} ms, reference {call['ref_runtime_ms']:g} ms"
        weight = _USEFUL if call["purpose"] else _ORDINARY
        yield self._passage("result", f"result of {title}", call["result"] or "", call, weight)

    def _finding(self, finding: Row, place: Row) -> Passage:
        kind = " / ".join(filter(None, (finding["category"], finding["cause"])))
        role = "failure" if finding["is_failure"] else "finding"
        text = f"{kind}, from the {finding['basis']}\n{finding['evidence'] or ''}"
        weight = _IMPORTANT if finding["is_failure"] else _USEFUL
        return self._passage("note", role, text, place, weight)

    @staticmethod
    def _weighted(passages: list[Passage]) -> list[Passage]:
        """Raise the weights of the first user message and the last assistant message."""
        for kind, end, weight in (("user", 0, _IMPORTANT), ("assistant", -1, _ESSENTIAL)):
            if places := [at for at, passage in enumerate(passages) if passage.kind == kind]:
                passages[places[end]] = replace(passages[places[end]], weight=weight)
        return passages


def _name(kernel: Row) -> str:
    return f"kernel {kernel['version_index'] + 1}"


def _in_order(rows: Rows) -> list[tuple[str, Row]]:
    """Messages, calls and the kernels that no call holds, in the order in which they came."""
    placed: list[tuple[float, float, str, Row]] = []
    turn = -math.inf
    for message in rows.messages:  # one that names no turn follows the message before it
        named = message["turn_index"] is not None
        turn = message["turn_index"] if named else turn
        placed.append((turn, message["after_calls"] if named else math.inf, "messages", message))
    called = {call["kernel_id"] for call in rows.calls}
    made: Counter[float] = Counter()
    uncalled = [kernel for kernel in rows.kernels if kernel["kernel_id"] not in called]
    for table, table_rows in (("calls", rows.calls), ("kernels", uncalled)):
        for row in table_rows:
            turn = math.inf if row["turn_index"] is None else row["turn_index"]
            placed.append((turn, made[turn], table, row))
            made[turn] += 1
    return [(table, row) for *_, table, row in sorted(placed, key=lambda item: item[:2])]


def _by_field(arguments: str | None) -> str | None:
    """A JSON object as lines, so that its line breaks are real and cost no escapes."""
    try:
        fields = json.loads(arguments or "")
    except (ValueError, RecursionError):
        return arguments
    if not isinstance(fields, dict):
        return arguments
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
    )


def _without_repeats(passages: list[Passage]) -> list[Passage]:
    """Hide repeated system and user messages, as harnesses resend their prompt in every turn."""
    seen: set[str] = set()
    kept = []
    for passage in passages:
        repeated = passage.kind in ("system", "user") and passage.text in seen
        kept.append(replace(passage, weight=_HIDDEN) if repeated else passage)
        seen.add(passage.text)
    return kept


def _ending_with(passages: list[Passage], last: list[Passage]) -> list[Passage]:
    """Add the last passages, and hide earlier copies of them."""
    texts = {passage.text for passage in last}
    return [*(replace(p, weight=_HIDDEN) if p.text in texts else p for p in passages), *last]
