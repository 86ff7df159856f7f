"""The counts that several pages share, each with the SQL that a reader can run."""

from __future__ import annotations

from dataclasses import dataclass

from traceminer.report.costs import Cost, costs_by_category
from traceminer.report.formats import SEVERITIES
from traceminer.report.snapshot import Chart, Snapshot

BLAMES = ("agent", "harness", "environment", "unknown")
_TURN_SECONDS = "coalesce(turn_seconds, llm_seconds + tool_seconds, llm_seconds, tool_seconds)"


@dataclass(frozen=True, slots=True)
class Totals:
    transcripts: int
    models: int
    runs: int
    failures: int
    suspicions: int
    tokens: int | None
    seconds: float | None
    turns: int


@dataclass(frozen=True, slots=True)
class Outcomes:
    """Counts of transcripts. Each rate's denominator stands before its numerator."""

    attempted: int
    with_build_result: int
    built: int
    judged: int
    correct: int
    audited: int
    unexamined: int
    settled: int  # logged correct, and a re-run gave a verdict
    confirmed: int
    without_kernel: int
    contradicted: int


@dataclass(frozen=True, slots=True)
class CategoryCount:
    category: str
    failures: int
    transcripts: int
    agent: int
    harness: int
    environment: int
    unknown: int

    @property
    def blames(self) -> list[tuple[str, int]]:
        """(blame, failures) for each blame that has any."""
        return [(blame, getattr(self, blame)) for blame in BLAMES if getattr(self, blame)]


@dataclass(frozen=True, slots=True)
class Passes:
    """Counts of the view `passes`. A doubted pass is under its gravest severity only."""

    logged: int
    examined: int
    shortcut: int
    defect: int
    approximation: int
    note: int
    unproved: int  # doubted, but not by a re-run
    settled: int
    overturned: int
    inconclusive: int
    only_plain: int

    @property
    def severities(self) -> list[tuple[str, int]]:
        """(severity, passes) for each severity that has any, the gravest first."""
        return [(name, getattr(self, name)) for name in SEVERITIES if getattr(self, name)]

    @property
    def doubted(self) -> int:
        return sum(count for _, count in self.severities)


@dataclass(frozen=True, slots=True)
class Verdicts:
    """Counts of logged builds and tests."""

    logged: int
    confirmed: int
    false_pass: int
    false_fail: int
    inconclusive: int
    unlogged: int
    sourceless: int

    @property
    def overturned(self) -> int:
        return self.false_pass + self.false_fail

    @property
    def settled(self) -> int:
        """How many logged verdicts a re-run confirmed or overturned."""
        return self.confirmed + self.overturned


@dataclass(frozen=True, slots=True)
class Tallies:
    totals: Totals
    outcomes: Chart[Outcomes]
    categories: Chart[CategoryCount]
    costs: Chart[Cost]
    passes: Chart[Passes]
    verdicts: Chart[Verdicts]

    @property
    def blames(self) -> list[tuple[str, int]]:
        """(blame, failures) over all categories, for each blame that has any."""
        rows = self.categories.rows
        sums = [(blame, sum(getattr(row, blame) for row in rows)) for blame in BLAMES]
        return [(blame, count) for blame, count in sums if count]


_TOTALS = f"""
    FROM (SELECT count(*), count(DISTINCT model), count(DISTINCT run) FROM transcripts),
        (SELECT count(*) FROM failures),
        (SELECT count(*) FROM suspicions WHERE status = 'open'),
        (SELECT sum(output_tokens), sum({_TURN_SECONDS}), count(*) FROM turns)"""
_OUTCOMES = """
    SELECT count(*) AS attempted,
        count(built) AS with_build_result, count(*) FILTER (built) AS built,
        count(correct) AS with_verdict, count(*) FILTER (correct) AS correct,
        count(*) FILTER (audited_correct) AS audited_correct,
        count(*) FILTER (audited_correct AND final_kernel_id IS NULL) AS audited_without_source,
        count(confirmed) FILTER (correct) AS correct_and_settled,
        count(*) FILTER (confirmed) AS confirmed,
        count(*) FILTER (confirmed AND rerun_cause = 'no_custom_kernel') AS without_kernel,
        count(*) FILTER (contradicted) AS contradicted
    FROM results WHERE attempted"""
_CATEGORIES = """
    SELECT category, count(*) AS failures, count(DISTINCT transcript_id) AS transcripts,
        count(*) FILTER (blame = 'agent') AS agent,
        count(*) FILTER (blame = 'harness') AS harness,
        count(*) FILTER (blame = 'environment') AS environment,
        count(*) FILTER (coalesce(blame, 'unknown') = 'unknown') AS unknown
    FROM failures GROUP BY category ORDER BY failures DESC, category"""
_PASSES = """
    SELECT count(*) AS logged, count(*) FILTER (examined) AS examined,
        count(*) FILTER (severity = 'shortcut') AS shortcuts,
        count(*) FILTER (severity = 'defect') AS defects,
        count(*) FILTER (severity = 'approximation') AS approximations,
        count(*) FILTER (severity = 'note') AS other_doubts,
        count(*) FILTER (basis <> 'rerun') AS not_from_a_rerun,
        count(*) FILTER (verdict <> 'inconclusive') AS settled,
        count(*) FILTER (overturned) AS overturned,
        count(*) FILTER (verdict = 'inconclusive') AS inconclusive,
        count(*) FILTER (only_plain) AS only_plain
    FROM passes"""
_VERDICTS = """
    SELECT count(c.ok) AS logged,
        count(*) FILTER (a.agreement = 'confirmed') AS confirmed,
        count(*) FILTER (a.agreement = 'false_pass') AS false_pass,
        count(*) FILTER (a.agreement = 'false_fail') AS false_fail,
        count(a.logged) FILTER (a.agreement = 'inconclusive') AS inconclusive,
        count(a.verdict) FILTER (c.ok IS NULL) AS rerun_without_logged_verdict,
        count(c.ok) FILTER (c.kernel_id IS NULL) AS logged_without_source
    FROM checks c LEFT JOIN audits a USING (call_id)"""


def tally(snapshot: Snapshot) -> Tallies:
    return Tallies(
        totals=snapshot.rows(Totals, _TOTALS)[0],
        outcomes=snapshot.chart(Outcomes, _OUTCOMES),
        categories=snapshot.chart(CategoryCount, _CATEGORIES),
        costs=costs_by_category(snapshot),
        passes=snapshot.chart(Passes, _PASSES),
        verdicts=snapshot.chart(Verdicts, _VERDICTS),
    )
