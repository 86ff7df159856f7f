"""The kernels of one transcript, ready to list, with their findings marked."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from traceminer.core.text import counted
from traceminer.report import code
from traceminer.report.formats import sentences
from traceminer.report.records import Finding, Rerun
from traceminer.report.transcript.rows import Logged, Version


@dataclass(slots=True)
class Listing:
    """One kernel, file by file."""

    version: Version
    number: int
    anchor: str
    text: str
    lines: int
    files: list[code.File]
    reruns: list[Rerun] = field(default_factory=list)

    @property
    def is_highlighted(self) -> bool:
        return bool(self.files[0].pieces)

    @property
    def about(self) -> str:
        """One line of facts about the kernel: its size, back end, path and id."""
        version, plain = self.version, None if self.is_highlighted else "too long to highlight"
        facts = (
            counted(len(self.files), "file") if len(self.files) > 1 else None,
            counted(self.lines, "line"),
            version.backend,
            version.path,
            version.kernel_id,
            plain,
        )
        return " · ".join(filter(None, facts))


def listings(logged: Logged) -> dict[str, Listing]:
    """The transcript's kernels by id. Also sets the excerpt of each finding about one."""
    findings: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in logged.findings:
        findings[finding.kernel_id].append(finding)

    found: dict[str, Listing] = {}
    for number, version in enumerate(logged.versions, 1):
        text = version.code if version.sent is None else version.sent
        marks = _marks(version, findings[version.kernel_id])
        files = code.files(text, marks)
        lines = sum(code.line_count(file.text) for file in files)
        anchor = f"kernel-{version.kernel_id}"
        found[version.kernel_id] = Listing(version, number, anchor, text, lines, files)
    for rerun in logged.reruns:
        found[rerun.kernel_id].reruns.append(rerun)
    return found


def _marks(version: Version, findings: list[Finding]) -> dict[int, code.Mark]:
    """The mark for each line that has findings. Also sets each finding's excerpt."""
    at_line: dict[int, list[Finding]] = defaultdict(list)
    for finding in findings:
        finding.excerpt = code.excerpt(version.sent, finding.line, finding.tone)
        if finding.excerpt and finding.line:
            at_line[finding.line].append(finding)
    marks = {}
    for line, about in at_line.items():
        notes = dict.fromkeys(map(_note, about))
        tone = "bad" if any(finding.is_failure for finding in about) else "warn"
        marks[line] = code.Mark("\n▲ ".join(notes), tone)
    return marks


def _note(finding: Finding) -> str:
    kind = finding.category if finding.is_failure else f"{finding.label} ({finding.category})"
    return f"{kind}: {sentences(finding.evidence or '', 300)}"
