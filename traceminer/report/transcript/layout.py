"""What a transcript page is made of: sections of steps, and the attempts that they add up to."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from traceminer.core.text import counted
from traceminer.report.formats import duration
from traceminer.report.records import Doubt, Finding
from traceminer.report.transcript.kernels import Listing
from traceminer.report.transcript.rows import Audit, Call, Flag, Message, Turn


def _tokens(count: float) -> str:
    return counted(round(count), "token")


@dataclass(slots=True)
class Step:
    """A call, a kernel or both, and what was noticed about it."""

    call: Call | None = None
    arguments: list[tuple[str, str]] = field(default_factory=list)
    audit: Audit | None = None
    kernel: Listing | None = None
    introduces: bool = False  # the kernel's source is listed here, its first use
    previous: Listing | None = None  # the kernel of the attempt before, where this starts one
    findings: list[Finding] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    doubt: Doubt | None = None  # the gravest, where the call is a pass

    @property
    def gist(self) -> str:
        """The text shown beside a folded call."""
        result = self.call.result if self.call else None
        about_kernel = self.call and self.call.purpose
        if self.arguments and not (about_kernel and result):
            return self.arguments[0][1]
        return result or ""


@dataclass(slots=True)
class Section:
    """A turn, or what the log holds before or after its turns."""

    anchor: str
    title: str
    index: int | None = None
    turn: Turn | None = None
    messages: list[Message] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def in_order(self) -> Iterator[tuple[list[Message], Step | None]]:
        """Each step with the messages that came before it; last, those that came after all."""
        waiting, calls = deque(self.messages), 0
        for step in self.steps:
            before = []
            while waiting and waiting[0].after_calls <= calls:
                before.append(waiting.popleft())
            yield before, step
            calls += step.call is not None
        yield list(waiting), None

    @property
    def spending(self) -> str:
        """The turn's time and tokens, as far as the log gives them."""
        if (turn := self.turn) is None:
            return ""
        figures = (
            (turn.turn_seconds, "{}", duration),
            (turn.llm_seconds, "model {}", duration),
            (turn.tool_seconds, "tools {}", duration),
            (turn.input_tokens, "{} in", _tokens),
            (turn.output_tokens, "{} out", _tokens),
        )
        known = (label.format(show(value)) for value, label, show in figures if value is not None)
        return " · ".join(known)


@dataclass(slots=True)
class Attempt:
    """One kernel, and the calls in a row that built, tested or submitted it, up to a failure."""

    anchor: str
    turn_index: int | None
    kernel: Listing | None
    steps: list[Step] = field(default_factory=list)

    def goes_on_with(self, step: Step) -> bool:
        """Whether `step` continues this attempt: same kernel, and the last call did not fail."""
        last = self.steps[-1].call
        failed = last is not None and last.ok is False
        return step.kernel is not None and step.kernel is self.kernel and not failed

    @property
    def status(self) -> str:
        """The status of the last test or failure; failing that, of the last build or call."""
        calls = [step.call for step in self.steps if step.call]
        judged = [call for call in calls if call.ok is not None]
        tested = [call for call in judged if call.purpose != "compile" or not call.ok]
        return (tested or judged or calls)[-1].status if calls else "not run"

    @property
    def doubt(self) -> Doubt | None:
        return next((step.doubt for step in self.steps if step.doubt), None)

    @property
    def category(self) -> str | None:
        """The category of the attempt's last failure, if any."""
        failures = [f for step in self.steps for f in step.findings if f.is_failure]
        return failures[-1].category if failures else None

    @property
    def is_draft(self) -> bool:
        """The kernel was written, but never run or re-run."""
        rerun = self.kernel is not None and self.kernel.reruns
        return not (rerun or self.category or any(step.call for step in self.steps))

    @property
    def submitted(self) -> bool:
        return any(step.call and step.call.purpose == "submit" for step in self.steps)
