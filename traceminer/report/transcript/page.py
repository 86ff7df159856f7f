"""Arranges the rows of one transcript in the order in which a reader meets them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields

from traceminer.report.opinions import Opinion
from traceminer.report.records import Doubt, Finding, Place
from traceminer.report.transcript.arguments import named_arguments
from traceminer.report.transcript.kernels import Listing, listings
from traceminer.report.transcript.layout import Attempt, Section, Step
from traceminer.report.transcript.rows import Logged, Message

_OPENING, _CLOSING = "opening", "closing"


@dataclass(frozen=True, slots=True)
class TranscriptPage:
    logged: Logged
    sections: list[Section]
    attempts: list[Attempt]
    findings: list[Finding]
    kernels: dict[str, Listing]
    call_anchors: dict[str, str]
    cited: dict[str, list[Opinion]]  # by the anchor of a call or turn, the answers that cite it
    doubts: dict[str, list[Doubt]]  # by the anchor of their pass, the gravest first

    @property
    def place(self) -> Place:
        header = self.logged.header
        return Place(*(getattr(header, field.name) for field in fields(Place)))

    def finding(self, finding_id: str | None) -> Finding | None:
        return next((one for one in self.findings if one.finding_id == finding_id), None)


def transcript_page(logged: Logged, clean: Callable[[str], str]) -> TranscriptPage:
    kernels = listings(logged)
    sections = _sections(logged)
    _place_messages(logged.messages, sections)
    _place_steps(logged, kernels, sections, clean)
    _place_findings(logged, sections)
    shown = [
        section
        for section in sections.values()
        if section.turn or section.messages or section.steps
    ]
    call_anchors = {call.call_id: f"call-{call.call_index}" for call in logged.calls}
    doubts: dict[str, list[Doubt]] = {}
    for doubt in logged.doubts:
        doubts.setdefault(doubt.anchor, []).append(doubt)
    return TranscriptPage(
        logged=logged,
        sections=shown,
        attempts=_attempts(shown),
        findings=[
            finding for section in shown for step in section.steps for finding in step.findings
        ],
        kernels=kernels,
        call_anchors=call_anchors,
        cited=_cited(logged.opinions, call_anchors, shown),
        doubts=doubts,
    )


def _cited(
    opinions: list[Opinion], call_anchors: dict[str, str], sections: list[Section]
) -> dict[str, list[Opinion]]:
    """The scanners' answers by the anchor of each call or turn that they cite.

    Stale answers are left out, as the steps that they cite may have moved.
    """
    anchors = {*call_anchors.values(), *(section.anchor for section in sections)}
    cited: dict[str, list[Opinion]] = {}
    for opinion in opinions:
        if opinion.answer is not None and not opinion.stale:
            quoted = {quote.anchor for quote in opinion.quotes}
            for anchor in anchors & {call_anchors.get(opinion.call_id or ""), *quoted}:
                cited.setdefault(anchor, []).append(opinion)
    return cited


def _sections(logged: Logged) -> dict[int | str | None, Section]:
    """Empty sections by turn index, between an opening one and a closing one (key None)."""
    turns = {turn.turn_index: turn for turn in logged.turns}
    mentioned = (
        {row.turn_index for row in logged.messages} | {row.turn_index for row in logged.calls}
        | {row.turn_index for row in logged.versions} | {row.turn_index for row in logged.findings}
        | {row.turn_index for row in logged.flags} | turns.keys()
    )  # fmt: skip
    indexes = sorted(index for index in mentioned if index is not None)
    sections: dict[int | str | None, Section] = {
        _OPENING: Section(_OPENING, "Before the first turn" if indexes else "Messages")
    }
    for index in indexes:
        sections[index] = Section(f"turn-{index}", f"Turn {index}", index, turns.get(index))
    sections[None] = Section(_CLOSING, "Outside the turns" if indexes else "As logged")
    return sections


def _place_messages(messages: list[Message], sections: dict[int | str | None, Section]) -> None:
    """A message with no turn goes into the turn of the next message that has one."""
    waiting: list[Message] = []
    started = False
    for message in messages:
        if message.turn_index is not None:
            sections[message.turn_index].messages += [*waiting, message]
            waiting, started = [], True
        elif started:
            waiting.append(message)
        else:
            sections[_OPENING].messages.append(message)
    sections[None].messages += waiting


def _place_steps(
    logged: Logged,
    kernels: dict[str, Listing],
    sections: dict[int | str | None, Section],
    clean: Callable[[str], str],
) -> None:
    """Add a step to its turn's section for each call, and each kernel written without one."""
    used = {(call.kernel_id, call.turn_index) for call in logged.calls}
    called = {call.kernel_id for call in logged.calls}
    written = [
        kernel for key, kernel in kernels.items()
        if (key, kernel.version.turn_index) not in used
        and not (key in called and kernel.version.turn_index is None)
    ]  # fmt: skip
    for kernel in written:
        if kernel.version.origin != "final":
            sections[kernel.version.turn_index].steps.append(Step(kernel=kernel))
    audits = {audit.call_id: audit for audit in logged.audits}
    gravest = {doubt.kernel_id: doubt for doubt in reversed(logged.doubts)}
    for call in logged.calls:
        arguments = named_arguments(call.arguments, clean)
        step = Step(call, arguments, audits.get(call.call_id), kernels.get(call.kernel_id or ""))
        if call.status == "passed":
            step.doubt = gravest.get(call.kernel_id)
        sections[call.turn_index].steps.append(step)
    for kernel in written:
        if kernel.version.origin == "final":
            sections[kernel.version.turn_index].steps.append(Step(kernel=kernel))

    _chain_kernels([step for section in sections.values() for step in section.steps])


def _chain_kernels(steps: list[Step]) -> None:
    """Mark each kernel's first use, and choose the earlier kernel to diff it against.

    That is the last one run or, for a kernel that is only written, the last one seen.
    """
    listed: set[int] = set()
    compared: set[tuple[int, int]] = set()
    last_seen: Listing | None = None
    last_run: Listing | None = None
    for step in steps:
        if (kernel := step.kernel) is None:
            continue
        before = (last_run or last_seen) if step.call else last_seen
        if before and before is not kernel and (before.number, kernel.number) not in compared:
            step.previous = before
            compared.add((before.number, kernel.number))
        step.introduces = kernel.number not in listed
        listed.add(kernel.number)
        last_seen, last_run = kernel, kernel if step.call else last_run


def _place_findings(logged: Logged, sections: dict[int | str | None, Section]) -> None:
    """Attach each finding and flag to the step of its call or kernel, or else to a new step."""
    steps = [step for section in sections.values() for step in section.steps]
    by_call = {step.call.call_id: step for step in steps if step.call}
    by_kernel = {
        step.kernel.version.kernel_id: step for step in steps if step.kernel and step.introduces
    }

    def step_for(turn_index: int | None, call_id: str | None, kernel_id: str | None) -> Step:
        step = by_call.get(call_id or "") or by_kernel.get(kernel_id or "")
        if step is None:
            step = Step()
            sections[turn_index].steps.append(step)
        return step

    for finding in logged.findings:
        if finding.is_about_unlogged_attempt:  # so it comes before this turn's kernel
            sections[finding.turn_index].steps.insert(0, Step(findings=[finding]))
        else:
            step = step_for(finding.turn_index, finding.call_id, finding.kernel_id)
            step.findings.append(finding)
    for flag in logged.flags:
        step_for(flag.turn_index, flag.call_id, None).flags.append(flag)


def _attempts(sections: list[Section]) -> list[Attempt]:
    """Group the steps into attempts. A kernel that never ran counts only if it is the last."""
    attempts: list[Attempt] = []
    for section in sections:
        for step in section.steps:
            if step.call and (step.call.purpose or step.kernel):
                anchor = f"call-{step.call.call_index}"
            elif step.kernel:
                anchor = step.kernel.anchor
            else:
                continue
            if not (attempts and attempts[-1].goes_on_with(step)):
                attempts.append(Attempt(anchor, section.index, step.kernel))
            attempts[-1].steps.append(step)
    return [attempt for attempt in attempts if attempt is attempts[-1] or not attempt.is_draft]
