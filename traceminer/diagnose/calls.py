"""Classify each failed call from its output, then correct that from the rest of the transcript."""

from __future__ import annotations

import re
from dataclasses import replace

from traceminer.core.errors.explanations import explain
from traceminer.core.errors.origin import FLOAT_INDICES
from traceminer.core.model import Blame, Finding, ToolCall, Transcript
from traceminer.core.problems.kernelbench import INPUT_FUNCTIONS
from traceminer.core.source.degeneration import Degeneration, find_degeneration
from traceminer.diagnose.attempts import KernelAttempt
from traceminer.diagnose.classifier import read_output, to_finding
from traceminer.diagnose.ruleset import RuleSet
from traceminer.diagnose.solutions import INLINE_PATH

_STICKY = ("illegal_address", "misaligned_address", "device_assert", "device_fault")
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_NOT_EXPORTED = re.compile(r"Exported symbol \W?(\w+)")
_MAKES_INTEGERS = re.compile(r"\brand(?:int|perm)\(|dtype=torch\.(?:long|int(?:32|64)?)\b")
_TAKES_INDICES = re.compile(
    r"(?i)embedding|gather|scatter|index_|cross_?entropy|nll|one_hot|\w\[[a-z]"
)
_MAKES_FLOATS = re.compile(
    r"\.(?:float|half|bfloat16)\(\)|\.to\((?:dtype=)?torch\.(?:b?float|half)"
)
_INLINE = re.compile(r"python[\d.]* +(?:-\w+ +)*(?:-c\b|-? *<<)|\bexec\(")
_UNPARSED = ("syntax_error", "missing_model_class", "unclassified")


def classify_calls(
    transcript: Transcript, attempts: list[KernelAttempt], reference: str | None, rules: RuleSet
) -> None:
    """Set `failure` on every attempt that failed."""
    failed_builds: dict[str | None, Finding] = {}
    faults: set[str | None] = set()
    cut_turns = {turn.index for turn in transcript.turns if turn.truncated}
    for attempt in attempts:
        call, kernel = attempt.call, attempt.kernel
        if call.ok is not False:
            continue
        text = call.result or ""
        built = False if attempt.only_builds and call.compiled is None else call.compiled
        reading = read_output(text, rules, built, transcript.tolerance)
        code = kernel.restored_code if kernel else None
        failure = attempt.claim(to_finding(reading, text, code))
        attempt.failure, attempt.difference = failure, reading.difference
        if (failure.rule or "").startswith("user."):
            continue
        if failure.cause in _STICKY and attempt.only_builds and failure.cause in faults:
            # A build launches nothing, so the fault is left over from the earlier run.
            _recast(failure, "environment_error", "poisoned_context", "harness")
        elif failure.cause == "library_not_built" and kernel and kernel.kernel_id in failed_builds:
            first = failed_builds[kernel.kernel_id]
            attempt.failure = attempt.claim(replace(first, signature=failure.signature))
        elif code and reference and _undefined_in_reference(failure, reference, code):
            _recast(failure, "reference_error", "reference_raised", "harness")
        elif code and _defined_in_cpp(failure, code):
            _recast(failure, failure.category, "unqualified_function", "agent")
        elif _knew_missing_entry(failure, transcript, attempt, reference):
            failure.blame = "agent"
        elif reference and _casts_indices(failure, text, reference, code):
            _recast(failure, "reference_error", "inputs_cast", "harness")
        elif failure.cause == "source_unavailable" and _ran_inline(call):
            _recast(failure, "tool_misuse", "triton_inline", "agent")
        elif failure.cause == "no_kernel_generated" and kernel:
            _recast(failure, "environment_error", "kernel_not_found", "harness")
        elif _lacks_code(failure, call) and (loop := looping_response(transcript, call.turn_index)):
            _recast(failure, "degenerate_output", loop.cause, "agent")
            failure.explanation = f"The response ends in {loop.description}."
        elif failure.category in _UNPARSED and call.code is not None and not call.code.strip():
            _recast_empty(failure, transcript)
        elif failure.category == "syntax_error" and call.turn_index in cut_turns:
            _recast(failure, "truncated_code", "output_limit", "agent")
        faults.add(failure.cause)
        if failure.category in ("compile_error", "link_error"):
            failed_builds.setdefault(attempt.kernel_id, failure)


def _undefined_in_reference(failure: Finding, reference: str, code: str) -> bool:
    """Whether the failure's undefined name occurs in the reference and not in the kernel."""
    match = _UNDEFINED.search(failure.evidence) if failure.cause == "undefined_name" else None
    return match is not None and match[1] in reference and match[1] not in code


def _defined_in_cpp(failure: Finding, code: str) -> bool:
    """Whether the name that Python found undefined is a function in the kernel's C++."""
    match = _UNDEFINED.search(failure.evidence) if failure.cause == "undefined_name" else None
    if not match:
        return False
    declared, bound = rf"\b(?:Tensor|void)>? {match[1]} ?\(", rf'\.def\(\s*\\?"{match[1]}\\?"'
    return bool(re.search(f"{declared}|{bound}", code))


def _knew_missing_entry(
    failure: Finding, transcript: Transcript, attempt: KernelAttempt, reference: str | None
) -> bool:
    """Whether the agent had seen or used the name that its extension does not export.

    Otherwise the harness may be looking for another name than the one its task asked for.
    """
    match = failure.cause == "entry_not_exported" and _NOT_EXPORTED.search(failure.evidence)
    if not match:
        return False
    turn = attempt.call.turn_index or 0
    known = [reference, attempt.call.code, attempt.call.arguments]
    known += [
        m.text for m in transcript.messages if (m.turn_index or 0, m.after_calls) <= (turn, 0)
    ]
    known += [call.result for call in transcript.calls[: attempt.index] if call.turn_index != turn]
    return any(re.search(rf"\b{match[1]}\b", text) for text in known if text)


def _casts_indices(failure: Finding, output: str, reference: str, code: str | None) -> bool:
    """Whether the problem's integer inputs arrived as floats, which its reference can't take."""
    if not FLOAT_INDICES.search(failure.evidence) or "model_new(" in output:
        return False
    needs_integers = _MAKES_INTEGERS.search(reference) and _TAKES_INDICES.search(reference)
    if not needs_integers or ".long()" in reference.partition(f"def {INPUT_FUNCTIONS[0]}")[0]:
        return False
    return code is not None and not _MAKES_FLOATS.search(code)


def _ran_inline(call: ToolCall) -> bool:
    """Whether the agent's own command gave Python a Triton kernel with no file behind it."""
    command = call.arguments or ""
    return call.code_path == INLINE_PATH or ("triton" in command and bool(_INLINE.search(command)))


def _lacks_code(failure: Finding, call: ToolCall) -> bool:
    """Whether the call sent no source, and failed in a way that an empty source explains."""
    unusable = failure.category in (*_UNPARSED, "no_submission") or failure.cause == "bad_arguments"
    return unusable and not (call.code or "").strip()


def looping_response(transcript: Transcript, turn_index: int | None) -> Degeneration | None:
    """How the last thing that the model wrote in a turn degenerates, if it does."""
    written = (m for m in reversed(transcript.messages) if m.kind in ("assistant", "reasoning"))
    last = next((message for message in written if message.turn_index == turn_index), None)
    return find_degeneration(last.text) if last else None


def _recast_empty(failure: Finding, transcript: Transcript) -> None:
    """Blame an empty kernel on the agent if it replied at all, and otherwise on the provider."""
    spoke = any(
        message.kind == "assistant" and message.turn_index == failure.turn_index
        for message in transcript.messages
    )
    if spoke or any(call.purpose == "compile" for call in transcript.calls):
        _recast(failure, "no_submission", "no_code_block", "agent")
    else:
        _recast(failure, "provider_error", "empty_generation", "environment")


def _recast(failure: Finding, category: str, cause: str, blame: Blame) -> None:
    """Overwrite the failure's category, cause and blame, with a rule and explanation to match."""
    failure.category, failure.cause, failure.blame = category, cause, blame
    failure.rule, failure.explanation = f"log.{cause}", explain(category, cause, failure.evidence)
