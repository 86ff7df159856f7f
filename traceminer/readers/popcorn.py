"""What PopcornBench's three forms share."""

from __future__ import annotations

import re
from typing import Any

from traceminer.core.model import KernelFile, ToolCall, Transcript, Turn, content_id
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.files import jsontext
from traceminer.readers.values import as_float, as_int, as_time, positive

_NUMBER = r"(?<![\d.,])(\d[\d,]{0,12}(?:\.\d{1,6})?)"
_CUT_MARK = re.compile(r"\s{0,2}(?:\.\.\.|…) ?[(\[](\d[\d,]{0,12}) more chars[)\]]\s{0,2}\Z")
_OPEN_SOURCE = re.compile(r'"kernel_code":\s*"((?:[^"\\]++|\\.)*+)("?)', re.S)
_HARDWARE = re.compile(r"GPU specs for (.{1,80}):")


def read_header(text: str, turn: Turn) -> None:
    """Take the times, tokens and marks from what follows `turn N` on a page."""

    def number(pattern: str) -> str | None:
        found = re.search(pattern, text[:1000])
        return found[1] if found else None

    turn.turn_seconds = as_float(number(rf"{_NUMBER}s turn"))
    turn.llm_seconds = as_float(number(rf"{_NUMBER}s LLM") or number(rf"latency: {_NUMBER}s"))
    turn.tool_seconds = as_float(number(rf"{_NUMBER}s tools"))
    turn.input_tokens = as_int(number(rf"\bin={_NUMBER}"))
    turn.output_tokens = as_int(number(rf"\bout={_NUMBER}"))
    turn.is_final = "FINAL" in text
    turn.truncated = "provider limit" in text or None


def read_title(title: str, subtitle: str, transcript: Transcript) -> None:
    """Set the level and problem from `L2 · problem 12`, the rest from `model · variant · run`."""
    if found := re.search(r"L(\d{1,6})\W{1,6}problem (\d{1,9})", title.replace("Â", "")):
        transcript.level, transcript.problem = int(found[1]), found[2]
    parts = [part.strip() for part in re.split(r" Â?[·\ufffd?] ", subtitle)]
    if len(parts) in (2, 3):
        transcript.model, transcript.run = parts[0], parts[-1]
        transcript.variant = parts[1] if len(parts) == 3 and parts[1] != "default" else None


def read_facts(facts: dict[str, str], transcript: Transcript) -> None:
    """Set the backend, precision, model and times from the labelled cells atop a page."""
    backend = facts.get("backend", "").split()
    transcript.backend, transcript.precision = (*backend, None, None)[:2]
    transcript.model = facts.get("model") or transcript.model
    transcript.started_at = facts.get("started")
    transcript.seconds = as_float(facts.get("wall clock", "").removesuffix("s"))


def runtimes_in(facts: dict[str, str]) -> tuple[float | None, float | None]:
    """The kernel's and the reference's runtimes in ms, which the page mislabels as μs."""
    own, reference = (facts.get(key, "").partition(" ")[0] for key in ("runtime", "ref runtime"))
    return positive(own), positive(reference)


def page_arguments(body: str) -> tuple[Any, bool]:
    """A call's arguments as a page prints them, and whether their source is cut off."""
    try:
        return jsontext.loads(body), False
    except ValueError:
        found = _OPEN_SOURCE.search(body)
    if found is None:
        return body.strip() or None, False
    source = found[1] if found[2] else re.sub(r"\\u[0-9a-f]{0,3}\Z", "", found[1].rstrip("\n"))
    try:
        return {"kernel_code": jsontext.loads(f'"{source}"')}, not found[2]
    except ValueError:
        return body.strip(), False


def add_feedback(builder: TranscriptBuilder, text: str) -> None:
    """Add the harness's feedback as a user message, or as the turn's error if the LLM failed."""
    if builder.turn and text.startswith("LLM call failed"):
        builder.turn.error = text.strip()
    else:
        builder.prompt("user", text)


def finish(
    builder: TranscriptBuilder,
    final: KernelFile | None,
    runtimes: tuple[float | None, float | None],
    *,
    whole: bool,
    rank: int,
) -> Transcript:
    """Finish the transcript with the run's final kernel and runtimes.

    `rank` orders JSON, HTML and text: of two equally complete copies, the higher is kept.
    """
    outcome = builder.transcript.outcome
    transcript = builder.finish()
    transcript.outcome = outcome or transcript.outcome
    calls = transcript.calls
    submits = [call for call in calls if call.purpose == "submit" and call.ok is not None]
    _restore_cut_sources(calls, final, submits[-1] if submits else None)
    if submits:
        _complete_submit(submits[-1], calls, final, runtimes)
    if final and not any(_squeezed(call.code) == _squeezed(final.code) for call in submits):
        final.turn_index = transcript.turns[-1].index if transcript.turns else None
        transcript.files.append(final)
    for call in calls:
        if found := _HARDWARE.match(call.result or ""):
            transcript.hardware = transcript.hardware or found[1]
    if transcript.problem_name:
        transcript.problem_name = transcript.problem_name.removesuffix(".py")
    finished = whole and outcome not in (None, "in_progress", "unknown")
    transcript.expects_submission = finished
    transcript.identity = _identity(transcript)
    transcript.fidelity = finished * 10**9 + len(transcript.turns) * 10 + rank
    return transcript


def _identity(transcript: Transcript) -> str | None:
    """An id shared by all copies of a run, or None without a start time and a model.

    It includes the first latency, as variants of a problem can start in the same second.
    """
    started = as_time(transcript.started_at)
    if started is None or not transcript.model:
        return None
    latency = transcript.turns[0].llm_seconds if transcript.turns else None
    parts = (transcript.run, transcript.model, transcript.level, transcript.problem, started)
    return content_id("popcorn", *map(str, parts), f"{latency or 0:.1f}")


def _complete_submit(
    submit: ToolCall,
    calls: list[ToolCall],
    final: KernelFile | None,
    runtimes: tuple[float | None, float | None],
) -> None:
    """Give the last submission its runtimes if it passed, and the final kernel if it has none."""
    if submit.ok:
        submit.runtime_ms = runtimes[0] or submit.runtime_ms
        submit.ref_runtime_ms = runtimes[1]
    if submit.code is not None or submit.arguments is not None or final is None:
        return
    # The harness submitted by itself. A call's copy of the kernel survives pasting better.
    same = [
        call for call in calls if final.damage and _squeezed(call.code) == _squeezed(final.code)
    ]
    submit.code = same[-1].code if same else final.code
    submit.code_damage, submit.code_note = final.damage, None


def _restore_cut_sources(
    calls: list[ToolCall], final: KernelFile | None, submit: ToolCall | None
) -> None:
    """Mark sources that end in `(N more chars)` as cut, or use the final kernel if it fits."""
    for call in calls:
        mark = _CUT_MARK.search(call.code, max(0, len(call.code) - 60)) if call.code else None
        if mark is None or call.code is None:
            continue
        call.code_damage = "cut"
        # A call that failed where the final kernel passed had other source, however alike.
        if final is None or final.damage == "cut" or (call.ok is False and submit and submit.ok):
            continue
        prefix, missing = call.code[: mark.start()], as_int(mark[1]) or 0
        if final.damage:  # lengths mean nothing once spaces are lost
            fits = call is submit and _squeezed(final.code).startswith(_squeezed(prefix))
        else:
            kept = len(final.code) - missing
            fits = final.code.startswith(prefix) and 0 <= kept - len(prefix) <= 2
        if fits:
            call.code, call.code_damage = final.code, final.damage


def _squeezed(code: str | None) -> str:
    """`code` without any whitespace, for comparing copies."""
    return "".join((code or "").split())
