"""Models or runs side by side, and in pairs on the problems that both tried."""

from __future__ import annotations

from dataclasses import dataclass, replace

from traceminer.analysis.comparison import Comparison, Grouping, compare
from traceminer.core.model import content_id
from traceminer.report.pages.groups import Standing, group_pages, standings
from traceminer.report.pages.speed import Curve, curves
from traceminer.report.render import Page
from traceminer.report.snapshot import Chart, Snapshot, literal

_MAX_PAIRS = 28


@dataclass(frozen=True, slots=True)
class CategoryPair:
    category: str
    a: int
    b: int


@dataclass(frozen=True, slots=True)
class Pair:
    name: str
    result: Comparison
    audited: Comparison | None  # where the audit changes a rate
    corrected: Comparison | None  # with the re-runs' verdicts, where they change a rate
    rates_sql: str
    categories: Chart[CategoryPair]
    problem_names: dict[str, str]

    @property
    def leader(self) -> str | None:
        return _leader(self.result)

    @property
    def audited_leader(self) -> str | None:
        return _leader(self.audited or self.result)


def _leader(result: Comparison) -> str | None:
    """The better side's name, or None unless the interval and the sign test both show a gap."""
    low, high = result.interval
    if result.p_value >= 0.05 or low <= 0 <= high:
        return None
    return result.b.name if low > 0 else result.a.name


@dataclass(frozen=True, slots=True)
class Field:
    """All the models, or all the runs."""

    by: Grouping
    standings: Chart[Standing]
    curves: list[Curve]
    pairs: list[Pair]
    pairs_left_out: int


_PAIRS = """
    WITH tried AS (
        SELECT DISTINCT {by} AS name, problem_key FROM results
        WHERE attempted AND correct IS NOT NULL)
    SELECT a.name, b.name FROM tried a JOIN tried b USING (problem_key)
    WHERE a.name < b.name GROUP BY a.name, b.name ORDER BY count(*) DESC, a.name, b.name"""
_CATEGORIES = """
    SELECT category, count(*) FILTER ({by} = {a}) AS a, count(*) FILTER ({by} = {b}) AS b
    FROM failures JOIN transcripts USING (transcript_id)
    WHERE {by} IN ({a}, {b}) GROUP BY category ORDER BY count(*) DESC, category"""
_RATES = """
    SELECT problem_key, avg(correct::INT) FILTER ({by} = {a}) AS a,
        avg(correct::INT) FILTER ({by} = {b}) AS b,
        avg(audited_correct::INT) FILTER ({by} = {a}) AS a_audited,
        avg(audited_correct::INT) FILTER ({by} = {b}) AS b_audited
    FROM results WHERE attempted AND problem_key IS NOT NULL
    GROUP BY problem_key HAVING a IS NOT NULL AND b IS NOT NULL ORDER BY problem_key"""
_PROBLEM_NAMES = """
    SELECT problem_key, min(title) FROM results JOIN transcripts USING (transcript_id)
    WHERE attempted AND problem_key IS NOT NULL GROUP BY problem_key"""

_RERUNS_DIFFER = """
    FROM results WHERE {by} IN ({a}, {b}) AND best_correct IS DISTINCT FROM correct LIMIT 1"""


def comparison_pages(snapshot: Snapshot) -> list[Page]:
    """The list of models and runs, a page for each, and a page for each pair."""
    fields = []
    pages: list[Page] = []
    names = {snapshot.clean(key): snapshot.clean(n) for key, n in snapshot.raw(_PROBLEM_NAMES)}
    groupings: tuple[Grouping, ...] = ("model", "run")
    for by in groupings:
        ranked, speeds = standings(snapshot, by), curves(snapshot, by)
        sharing = snapshot.raw(_PAIRS.format(by=by))
        pairs = [_pair(snapshot, by, a, b, names) for a, b in sharing[:_MAX_PAIRS]]
        pages += group_pages(snapshot, by, ranked.rows, speeds)
        pages += (Page(pair.name, "pair.html", pair) for pair in pairs)
        fields.append(Field(by, ranked, list(speeds.values()), pairs, len(sharing) - len(pairs)))
    return [*pages, Page("comparison.html", "comparison.html", fields)]


def _pair(snapshot: Snapshot, by: Grouping, a: str, b: str, names: dict[str, str]) -> Pair:
    """The data of the page that compares `a` with `b`. `names` holds the problems' titles."""
    clean = snapshot.clean

    def compared(**options: bool) -> Comparison:
        found = compare(snapshot.connection, a, b, by, **options)
        return replace(
            found,
            a=replace(found.a, name=clean(a)),
            b=replace(found.b, name=clean(b)),
            flips=[replace(flip, problem=clean(flip.problem)) for flip in found.flips],
            causes=[
                replace(one, category=clean(one.category), cause=one.cause and clean(one.cause))
                for one in found.causes
                if one.is_clear
            ],
        )

    sides = {"by": by, "a": literal(a), "b": literal(b)}
    result = compared()
    rates = result.a.rate, result.b.rate
    audit_differs = rates != (result.a.audited_rate, result.b.audited_rate)
    corrected = compared(use_reruns=True) if snapshot.raw(_RERUNS_DIFFER.format(**sides)) else None
    return Pair(
        name=f"comparisons/{by}-{content_id(result.a.name, result.b.name)}.html",
        result=result,
        audited=compared(audited=True) if audit_differs else None,
        corrected=corrected
        if corrected and rates != (corrected.a.rate, corrected.b.rate)
        else None,
        rates_sql=snapshot.shown_sql(_RATES.format(**sides)),
        categories=snapshot.chart(CategoryPair, _CATEGORIES.format(**sides)),
        problem_names=names,
    )
