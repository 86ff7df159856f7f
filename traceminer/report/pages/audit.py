"""The passes to distrust, shortcuts first, and logged verdicts beside their re-runs."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from traceminer.report import code
from traceminer.report.formats import SEVERITIES
from traceminer.report.links import OVERTURNED
from traceminer.report.records import DOUBT_ORDER, Doubt, Place, Rerun, read_places, read_reruns
from traceminer.report.render import Page
from traceminer.report.snapshot import Chart, Snapshot, columns
from traceminer.report.tallies import Tallies

_CASES_A_PAGE = 100
_MAX_OTHERS = 200
_GROUPS = (*SEVERITIES, "overturn")
_VERDICT_ORDER = (
    "correct", "compiled", "incorrect", "invalid", "compile_error", "runtime_error", "timeout",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Claim:
    """What one call logged about a kernel that was re-run."""

    transcript_id: str
    kernel_id: str
    call_index: int
    turn_index: int | None
    tool: str | None
    logged: str | None
    agreement: str
    explanation: str | None


@dataclass(frozen=True, slots=True)
class Reason:
    """A doubt, with the line or the action that it points at."""

    doubt: Doubt
    anchor: str | None  # of its finding
    line: int | None
    excerpt: code.Excerpt | None


@dataclass(slots=True)
class Case:
    """One kernel of one transcript: what was logged, the doubts about it, and its re-runs."""

    place: Place
    kernel_id: str | None
    is_final: bool = False
    reasons: list[Reason] = field(default_factory=list)  # the gravest first
    claims: list[Claim] = field(default_factory=list)
    reruns: list[Rerun] = field(default_factory=list)  # the best first

    @property
    def anchor(self) -> str:
        return f"case-{self.place.transcript_id}-{self.kernel_id or 'unknown'}"

    @property
    def overturned(self) -> list[Claim]:
        """The logged verdicts that a re-run contradicted."""
        return [claim for claim in self.claims if claim.agreement in OVERTURNED]

    @property
    def group(self) -> str | None:
        """The heading that it comes under; None if nothing is in doubt."""
        if self.reasons:
            return self.reasons[0].doubt.severity
        return "overturn" if self.overturned else None


@dataclass(frozen=True, slots=True)
class Pairing:
    logged: str | None
    verdict: str
    agreement: str
    calls: int


@dataclass(frozen=True, slots=True)
class AuditPage:
    tallies: Tallies
    pairings: Chart[Pairing]
    cases: list[Case]
    others: list[Case]
    others_left_out: int
    number: int
    names: list[str]  # of all the audit's pages
    starts: dict[str, str]  # for each group, the page on which it starts

    @property
    def claim_names(self) -> list[str | None]:
        """The distinct logged verdicts, in display order."""
        return _in_order({row.logged for row in self.pairings.rows})

    @property
    def verdict_names(self) -> list[str | None]:
        """The distinct verdicts of re-runs, in display order."""
        return _in_order({row.verdict for row in self.pairings.rows})


_PAIRINGS = """
    SELECT logged, verdict, agreement, count(*) AS calls
    FROM audits GROUP BY ALL ORDER BY calls DESC, logged, verdict, agreement"""
_CLAIMS = f"""
    SELECT {columns(Claim)}
    FROM audits JOIN (SELECT call_id, call_index FROM tool_calls) USING (call_id)
    ORDER BY call_index"""
# A re-run that names no line takes the line of the finding that was made from it.
_DOUBTS = f"""
    SELECT {columns(Doubt)}, is_final, anchor, coalesce(line, rerun_line)
    FROM doubts JOIN (SELECT pass_id, is_final FROM passes) USING (pass_id)
    LEFT JOIN (SELECT finding_id, anchor, line FROM findings) USING (finding_id)
    LEFT JOIN (
        SELECT transcript_id, kernel_id, basis, category, min(line) AS rerun_line
        FROM findings WHERE basis = 'rerun' GROUP BY ALL
    ) USING (transcript_id, kernel_id, basis, category)
    ORDER BY {DOUBT_ORDER}"""
_DOUBTED_SOURCES = """
    SELECT kernel_id, restored_code FROM kernels
    WHERE kernel_id IN (SELECT kernel_id FROM doubts) AND restored_code IS NOT NULL"""


def audit_pages(snapshot: Snapshot, tallies: Tallies) -> list[Page]:
    every = _cases(snapshot)
    cases = sorted((case for case in every if case.group), key=_gravest_first)
    others = sorted((case for case in every if not case.group), key=_least_expected_first)
    pairings = snapshot.chart(Pairing, _PAIRINGS)

    offsets = range(0, len(cases) or 1, _CASES_A_PAGE)
    names = ["audit.html", *(f"audit-{number}.html" for number in range(2, len(offsets) + 1))]
    starts: dict[str, str] = {}
    for index, case in enumerate(cases):
        starts.setdefault(case.group or "", names[index // _CASES_A_PAGE])
    return [
        Page(
            name,
            "audit.html",
            AuditPage(
                tallies=tallies,
                pairings=pairings,
                cases=cases[offset : offset + _CASES_A_PAGE],
                others=[] if offset else others[:_MAX_OTHERS],
                others_left_out=max(len(others) - _MAX_OTHERS, 0),
                number=number,
                names=names,
                starts=starts,
            ),
        )
        for number, (name, offset) in enumerate(zip(names, offsets, strict=True), 1)
    ]


def _cases(snapshot: Snapshot) -> list[Case]:
    """Every kernel that is doubted or was re-run, in the order of the transcripts."""
    chosen = "SELECT transcript_id FROM reruns UNION SELECT transcript_id FROM doubts"
    places = read_places(snapshot, f"transcript_id IN ({chosen})")
    cases: dict[str, dict[str | None, Case]] = defaultdict(dict)

    def case_of(row: Claim | Doubt | Rerun) -> Case:
        case = Case(places[row.transcript_id], row.kernel_id)
        return cases[row.transcript_id].setdefault(row.kernel_id, case)

    rows = snapshot.raw(_DOUBTS)
    doubts = snapshot.cleaner.records(Doubt, (row[:-3] for row in rows))
    excerpts = _excerpts(snapshot, doubts, [line for *_, line in rows])
    for doubt, excerpt, (*_, is_final, anchor, line) in zip(doubts, excerpts, rows, strict=True):
        case = case_of(doubt)
        case.is_final = is_final
        is_new = doubt.basis != "actions" and all(line != other.line for other in case.reasons)
        case.reasons.append(Reason(doubt, anchor, line, excerpt if is_new else None))
    for rerun in read_reruns(snapshot, "true"):
        case_of(rerun).reruns.append(rerun)
    for claim in snapshot.rows(Claim, _CLAIMS):
        case_of(claim).claims.append(claim)
    return [case for key in places for case in cases[key].values()]


def _excerpts(
    snapshot: Snapshot, doubts: list[Doubt], lines: list[int | None]
) -> list[code.Excerpt | None]:
    """For each doubt, the code around its line. Only a few whole sources are held at a time."""
    about = defaultdict(list)
    for index, doubt in enumerate(doubts):
        about[doubt.kernel_id].append(index)
    found: list[code.Excerpt | None] = [None] * len(doubts)
    sources = snapshot.connection.execute(_DOUBTED_SOURCES)
    for kernel_id, stored in iter(sources.fetchone, None):
        source = snapshot.clean(stored)
        for index in about[kernel_id]:
            found[index] = code.excerpt(source, lines[index], doubts[index].tone)
    return found


def _gravest_first(case: Case) -> tuple[int, bool, bool, bool, bool]:
    """Sort key. Unused kernels are common and would bury other shortcuts; plain PyTorch is last."""
    shortcuts = [reason.doubt for reason in case.reasons if reason.doubt.severity == "shortcut"]
    return (
        _GROUPS.index(case.group),
        all(doubt.cause == "no_custom_kernel" for doubt in shortcuts),
        all(doubt.category == "kernel_not_used" for doubt in shortcuts),
        not case.is_final,
        not case.overturned,
    )


def _least_expected_first(case: Case) -> tuple[bool, bool]:
    """Sort key: cases whose re-runs disagree with each other, then with the log, come first."""
    verdict = case.reruns[0].verdict
    protocols_agree = all(rerun.verdict == verdict for rerun in case.reruns)
    return protocols_agree, any(claim.logged == verdict for claim in case.claims)


def _in_order(verdicts: set[str | None]) -> list[str | None]:
    """Known verdicts in display order, then the rest by name, and None last."""
    others = sorted(verdicts - set(_VERDICT_ORDER), key=lambda name: (name is None, name))
    return [*(verdict for verdict in _VERDICT_ORDER if verdict in verdicts), *others]
