"""The calls of a transcript that built or ran a kernel, each with what the rules found."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from traceminer.core.model import Extraction, Finding, Kernel, ToolCall, Transcript
from traceminer.core.source.similarity import essential_lines

_INSPECTORS = re.compile(r"(?i)static|lint|profil|disassem|sanitiz|ncu|nsys")
_BUILDERS = re.compile(r"(?i)compile|build")


@dataclass(slots=True)
class KernelAttempt:
    """One call that built, tested or submitted a kernel."""

    index: int  # into `Transcript.calls`
    call: ToolCall
    kernel: Kernel | None
    failure: Finding | None = None
    stage: str | None = None  # of the failure
    difference: float | None = None  # the largest error, for a mismatch
    suspicions: Sequence[Finding] = ()  # what the code rules see in its kernel
    scratch: bool = False  # it ran a probe or another script that is not the solution

    @property
    def kernel_id(self) -> str | None:
        return self.kernel.kernel_id if self.kernel else None

    @property
    def compares(self) -> bool:
        """Whether the call checks the kernel's output, and not only that it builds."""
        return self.call.purpose != "compile"

    @property
    def inspects(self) -> bool:
        """Whether it is a checker or profiler, whose pass says nothing of building or matching."""
        return not self.compares and bool(_INSPECTORS.search(self.call.tool))

    @property
    def only_builds(self) -> bool:
        """Whether it is a compile tool, which launches no kernel. A shell command might."""
        return not self.compares and bool(_BUILDERS.search(self.call.tool))

    @property
    def may_hide_build_error(self) -> bool:
        """Whether this build may pass only because the source defers or catches its build error."""
        return not self.compares and any(
            found.category in ("compile_error", "link_error")
            or found.cause in ("fallback_on_build_error", "never_built")
            for found in self.suspicions
        )

    def same_kernel(self, other: KernelAttempt, *, mended: bool = False) -> bool:
        """Whether both are known to have sent the same program. `mended` ignores stray fences."""
        if self.kernel is None or other.kernel is None:
            return False
        if self.kernel_id == other.kernel_id:
            return True
        sources = (
            (kernel.repaired_code or kernel.restored_code or kernel.code) if mended else kernel.code
            for kernel in (self.kernel, other.kernel)
        )
        return all(mine == theirs for mine, theirs in zip_longest(*map(essential_lines, sources)))

    def same_file(self, other: KernelAttempt) -> bool:
        """False only when the two are known to be about different files."""
        mine, theirs = self.call.code_path, other.call.code_path
        return mine is None or theirs is None or mine == theirs

    def claim(self, finding: Finding) -> Finding:
        """Set the turn, call and kernel of `finding` to this attempt's, and return it."""
        finding.turn_index = self.call.turn_index
        finding.call_index = self.index
        finding.kernel_id = self.kernel_id
        return finding


def attempts_of(transcript: Transcript, extraction: Extraction) -> list[KernelAttempt]:
    """One attempt for each call that built, tested or submitted a kernel, not yet classified."""
    return [
        KernelAttempt(index, call, extraction.by_call.get(index))
        for index, call in enumerate(transcript.calls)
        if call.purpose is not None
    ]


def starts_late(transcript: Transcript) -> bool:
    """Whether the log begins after the run did, so that earlier attempts may be missing."""
    if not transcript.turns:
        return not transcript.expects_submission and transcript.outcome is None
    prompted = any(message.kind in ("system", "user") for message in transcript.messages[:3])
    return transcript.turns[0].index > 0 and not prompted


def reaches_end(transcript: Transcript) -> bool:
    """Whether the log is known to go on to the end of the run."""
    if transcript.outcome == "in_progress":
        return False
    final = bool(transcript.turns and transcript.turns[-1].is_final)
    return final or transcript.expects_submission or transcript.outcome is not None
