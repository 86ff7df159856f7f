"""The page of scanners' answers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from traceminer.report.opinions import Opinion
from traceminer.report.records import Place, read_places
from traceminer.report.render import Page
from traceminer.report.snapshot import Snapshot

_MAX_GROUPS = 20  # the rarer answers are listed together


@dataclass(frozen=True, slots=True)
class ScannerSummary:
    opinions: list[Opinion]
    answered: int
    groups: list[tuple[str, list[Opinion]]]  # by answer, the commonest first
    unanswered: list[Opinion]


@dataclass(frozen=True, slots=True)
class ScansPage:
    scanners: dict[str, ScannerSummary]
    places: dict[str, Place]


def scan_pages(snapshot: Snapshot, opinions: dict[str, list[Opinion]]) -> list[Page]:
    """Build the page of what each scanner answered about the transcripts, if any were scanned."""
    if not opinions:
        return []
    places = read_places(snapshot)
    by_scanner = defaultdict(list)
    for transcript_id in places:
        for opinion in opinions.get(transcript_id, ()):
            by_scanner[opinion.scanner].append(opinion)
    scanners = {name: _summary(by_scanner[name]) for name in sorted(by_scanner)}
    return [Page("scans.html", "scans.html", ScansPage(scanners, places))]


def _summary(opinions: list[Opinion]) -> ScannerSummary:
    """Group one scanner's results by answer, commonest first, and list those that failed."""
    answered = sorted((o for o in opinions if o.answer is not None), key=lambda o: not o.grounded)
    by_answer = defaultdict(list)
    for opinion in answered:
        by_answer[opinion.answer or ""].append(opinion)
    groups = sorted(by_answer.items(), key=lambda group: (-len(group[1]), group[0]))
    if len(groups) > _MAX_GROUPS:
        rest = [opinion for _, group in groups[_MAX_GROUPS:] for opinion in group]
        groups[_MAX_GROUPS:] = [(f"({len(groups) - _MAX_GROUPS:,} other answers)", rest)]
    return ScannerSummary(opinions, len(answered), groups, [o for o in opinions if o.error])
