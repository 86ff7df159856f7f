"""Models or runs side by side, and in pairs on the problems that both tried."""

from __future__ import annotations

from dataclasses import dataclass, replace

from traceminer.analysis.comparison import Comparison, Grouping, compare
from traceminer.core.model import content_id
from traceminer.report.render import Page
from traceminer.report.source import Chart, Source, literal

_MAX_PAIRS = 28


@dataclass(frozen=True, slots=True)
class Standing:
    name: str
    transcripts: int
    judged: int
    correct: int
    confirmed: int
    rerun: int
    not_agents_fault: int
    failures: int
    median_tokens: float | None


@dataclass(frozen=True, slots=True)
class CategoryPair:
    category: str
    a: int
    b: int


@dataclass(frozen=True, slots=True)
class Pair:
    name: str
    result: Comparison
    corrected: Comparison | None  # by the re-runs, where they change a rate
    rates_sql: str
    categories: Chart[CategoryPair]
    problem_names: dict[str, str]

    @property
    def leader(self) -> str | None:
        """Named only when both the interval and the sign test tell the two apart."""
        low, high = self.result.interval
        if self.result.p_value >= 0.05 or low <= 0 <= high:
            return None
        return self.result.b.name if low > 0 else self.result.a.name


@dataclass(frozen=True, slots=True)
class Field:
    """All the models, or all the runs."""

    by: Grouping
    standings: Chart[Standing]
    pairs: list[Pair]
    pairs_left_out: int


_STANDINGS = """
    SELECT {by}, count(*) AS transcripts, count(correct) AS with_verdict,
        count(*) FILTER (correct) AS logged_correct,
        count(*) FILTER (confirmed) AS confirmed,
        count(confirmed) FILTER (correct) AS correct_and_rerun,
        count(*) FILTER (not_agents_fault) AS not_agents_fault,
        sum(failures) AS failures, median(output_tokens) AS median_output_tokens
    FROM results WHERE attempted AND {by} IS NOT NULL GROUP BY {by}
    ORDER BY with_verdict >= 5 DESC, avg(correct::INT) DESC, with_verdict DESC, {by}"""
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
        avg(correct::INT) FILTER ({by} = {b}) AS b
    FROM results WHERE attempted AND problem_key IS NOT NULL
    GROUP BY problem_key HAVING a IS NOT NULL AND b IS NOT NULL ORDER BY problem_key"""
_PROBLEM_NAMES = """
    SELECT problem_key, min(title) FROM results JOIN transcripts USING (transcript_id)
    WHERE attempted AND problem_key IS NOT NULL GROUP BY problem_key"""


def comparison_pages(source: Source) -> list[Page]:
    """None when there is only one model and one run that attempted a kernel."""
    fields = []
    names = {source.clean(key): source.clean(name) for key, name in source.raw(_PROBLEM_NAMES)}
    groupings: tuple[Grouping, ...] = ("model", "run")
    for by in groupings:
        standings = source.chart(Standing, _STANDINGS.format(by=by))
        if len(standings.rows) > 1:
            sharing = source.raw(_PAIRS.format(by=by))
            pairs = [_pair(source, by, a, b, names) for a, b in sharing[:_MAX_PAIRS]]
            fields.append(Field(by, standings, pairs, len(sharing) - len(pairs)))
    if not fields:
        return []
    pair_pages = [Page(pair.name, "pair.html", pair) for field in fields for pair in field.pairs]
    return [*pair_pages, Page("comparison.html", "comparison.html", fields)]


def _pair(source: Source, by: Grouping, a: str, b: str, names: dict[str, str]) -> Pair:
    result = compare(source.connection, a, b, by)
    corrected = compare(source.connection, a, b, by, use_reruns=True)
    changed = (corrected.a.rate, corrected.b.rate) != (result.a.rate, result.b.rate)
    result = replace(
        result,
        a=replace(result.a, name=source.clean(a)),
        b=replace(result.b, name=source.clean(b)),
        flips=[replace(flip, problem=source.clean(flip.problem)) for flip in result.flips],
    )
    sides = {"by": by, "a": literal(a), "b": literal(b)}
    categories = source.chart(CategoryPair, _CATEGORIES.format(**sides))
    name = f"comparisons/{by}-{content_id(result.a.name, result.b.name)}.html"
    rates_sql = source.shown_sql(_RATES.format(**sides))
    return Pair(name, result, corrected if changed else None, rates_sql, categories, names)
