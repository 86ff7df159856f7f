"""A page for each model and each run: how it did, what its failures cost, and what to change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from traceminer.analysis.comparison import Grouping
from traceminer.report import links
from traceminer.report.costs import Cost, Suggestions, costs_by_cause, suggestions
from traceminer.report.pages.speed import Curve
from traceminer.report.render import Page
from traceminer.report.snapshot import Chart, Snapshot, literal

_SUGGESTIONS = 6
_MAX_ADVISED = 50  # the models or runs with the most failures; each takes several queries


@dataclass(frozen=True, slots=True)
class Standing:
    """One model or run. Verdicts are counted over the transcripts that attempted a kernel."""

    name: str
    transcripts: int
    attempted: int
    judged: int
    correct: int
    audited: int
    examined: int  # of those logged correct
    shortcut: int  # final passes, each under its gravest doubt
    defect: int
    approximation: int
    settled: int
    confirmed: int
    not_agents_fault: int
    failures: int
    turns: int
    tokens: int | None
    median_tokens: float | None
    usd: float | None
    with_usd: int


@dataclass(frozen=True, slots=True)
class GroupPage:
    by: Grouping
    standing: Standing
    costs: Chart[Cost] | None  # None when nothing failed
    advice: Suggestions | None
    curve: Curve | None


_STANDINGS = """
    SELECT {by}, count(*) AS transcripts, count(*) FILTER (attempted) AS attempted,
        count(correct) FILTER (attempted) AS with_verdict,
        count(*) FILTER (attempted AND correct) AS logged_correct,
        count(*) FILTER (attempted AND audited_correct) AS audited_correct,
        count(*) FILTER (examined) AS passes_examined,
        count(*) FILTER (severity = 'shortcut') AS shortcuts,
        count(*) FILTER (severity = 'defect') AS defects,
        count(*) FILTER (severity = 'approximation') AS approximations,
        count(confirmed) FILTER (correct) AS correct_and_settled,
        count(*) FILTER (confirmed) AS confirmed,
        count(*) FILTER (attempted AND not_agents_fault) AS not_agents_fault,
        sum(failures) AS failures, sum(turns) AS turns, sum(output_tokens) AS output_tokens,
        median(output_tokens) FILTER (attempted) AS median_output_tokens,
        sum(cost_usd::DECIMAL(18, 8))::DOUBLE AS logged_usd, count(cost_usd) AS with_usd
    FROM results
    JOIN (SELECT transcript_id, cost_usd FROM transcripts) USING (transcript_id)
    LEFT JOIN (SELECT transcript_id, severity, examined FROM passes WHERE is_final)
        USING (transcript_id)
    WHERE {by} IS NOT NULL GROUP BY {by}
    ORDER BY with_verdict >= 5 DESC, avg(audited_correct::INT) FILTER (attempted) DESC,
        with_verdict DESC, {by}"""


def standings(snapshot: Snapshot, by: Grouping) -> Chart[Standing]:
    """Totals for each model or run, best audited rate first; under five verdicts ranks last."""
    return snapshot.chart(Standing, _STANDINGS.format(by=by))


def group_pages(
    snapshot: Snapshot, by: Grouping, ranked: list[Standing], curves: dict[str | None, Curve]
) -> Iterator[Page]:
    names = snapshot.raw(f"SELECT DISTINCT {by} FROM transcripts WHERE {by} IS NOT NULL")
    stored = {snapshot.clean(name): name for (name,) in names}
    for rank, standing in enumerate(sorted(ranked, key=lambda row: -row.failures)):
        name = stored[standing.name]
        costs = costs_by_cause(snapshot, f"{by} = {literal(name)}") if standing.failures else None
        advised = rank < _MAX_ADVISED and (standing.failures or standing.attempted)
        advice = suggestions(snapshot, _SUGGESTIONS, **{by: name}) if advised else None
        page = GroupPage(by, standing, costs, advice, curves.get(standing.name))
        yield Page(links.group(by, standing.name), "group.html", page)
