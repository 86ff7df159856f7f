"""The first page: what goes wrong most, what it costs, and which verdicts to distrust."""

from __future__ import annotations

from dataclasses import dataclass

from traceminer.report.costs import Cost, Suggestions, suggestions, total_cost
from traceminer.report.pages.examples import Example, examples
from traceminer.report.render import Page
from traceminer.report.snapshot import Chart, Snapshot
from traceminer.report.tallies import CategoryCount, Tallies

_MAX_MODELS = 16
_MAX_SKIPPED = 100
_SUGGESTIONS = 3
_NOTABLE_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class HeatCell:
    model: str | None
    category: str
    failures: int
    of_model: int


@dataclass(frozen=True, slots=True)
class HeatMap:
    sql: str
    models: dict[str | None, int]  # failures of each, most first
    models_left_out: int
    cells: dict[tuple[str | None, str], int]
    strongest: float  # the largest share of any cell


@dataclass(frozen=True, slots=True)
class FlagCount:
    flag: str
    transcripts: int
    examined: int


@dataclass(frozen=True, slots=True)
class Skipped:
    kind: str
    path: str | None
    line: int | None
    cause: str | None


@dataclass(frozen=True, slots=True)
class LeftOut:
    """What ingest could not read, and what the logs that it read do not hold."""

    counts: dict[str, int]  # by `skipped.kind`
    examples: list[Skipped]  # none under --where, since their paths are about other logs
    unrestored: int  # kernels that the log damaged beyond repair


@dataclass(frozen=True, slots=True)
class TopCause:
    cause: str
    failures: int


@dataclass(frozen=True, slots=True)
class Overview:
    tallies: Tallies
    where: str | None
    commonest: list[CategoryCount]  # several when they tie
    top_cause: TopCause | None
    meaning: str  # of the commonest category
    example: Example | None
    cost: Cost  # of all failures
    advice: Suggestions
    heat: HeatMap
    flags: Chart[FlagCount]
    left_out: LeftOut


_HEAT = """
    SELECT model, category, count(*) AS failures,
        sum(count(*)) OVER (PARTITION BY model) AS failures_of_model
    FROM failures JOIN transcripts USING (transcript_id)
    GROUP BY model, category ORDER BY failures_of_model DESC, model, failures DESC, category"""
_FLAGS = """
    SELECT flag, count(DISTINCT transcript_id) AS transcripts, (
        SELECT count(*) FROM results
        WHERE transcript_id IN (SELECT transcript_id FROM flags) OR attempted AND transcript_id IN (
            SELECT transcript_id FROM tool_calls WHERE call_index > 0)
    ) AS examined
    FROM flags GROUP BY flag ORDER BY transcripts DESC, flag"""
_SKIPPED = f"""
    SELECT kind, path, line, cause FROM skipped
    ORDER BY list_position(['file', 'record', 'duplicate', 'unrelated'], kind), path, line, cause
    LIMIT {_MAX_SKIPPED}"""
_UNRESTORED = """
    SELECT count(DISTINCT kernel_id) FROM kernel_versions
    SEMI JOIN transcripts USING (transcript_id) JOIN kernel_sources USING (kernel_id)
    WHERE damage IS NOT NULL AND restoration IS NULL"""
_TOP = "(SELECT category FROM failures GROUP BY ALL ORDER BY count(*) DESC, category LIMIT 1)"
# The causes of `wrong_values` describe the mismatch; they do not explain it.
_CAUSES = f"""
    SELECT cause, count(*) FROM failures
    WHERE category = {_TOP} AND category <> 'wrong_values' AND cause <> 'no_diagnostic'
    GROUP BY cause ORDER BY count(*) DESC, cause LIMIT 2"""


def overview_page(snapshot: Snapshot, tallies: Tallies, where: str | None) -> Page:
    counts = tallies.categories.rows
    causes = snapshot.rows(TopCause, _CAUSES)
    leading = [cause for cause in causes if cause.failures == causes[0].failures]
    worth_naming = len(leading) == 1 and leading[0].failures >= _NOTABLE_SHARE * counts[0].failures
    meanings = snapshot.raw(f"SELECT description FROM categories WHERE category = {_TOP}")
    overview = Overview(
        tallies=tallies,
        where=None if where is None else snapshot.clean(where),
        commonest=[row for row in counts if row.failures == counts[0].failures],
        top_cause=causes[0] if worth_naming else None,
        meaning=snapshot.clean(meanings[0][0] or "") if meanings else "",
        example=next(iter(examples(snapshot, 1, f"is_failure AND category = {_TOP}")), None),
        cost=total_cost(snapshot),
        advice=suggestions(snapshot, _SUGGESTIONS),
        heat=_heat_map(snapshot.chart(HeatCell, _HEAT)),
        flags=snapshot.chart(FlagCount, _FLAGS),
        left_out=LeftOut(
            counts=dict(snapshot.raw("SELECT kind, count(*) FROM skipped GROUP BY kind")),
            examples=[] if where else snapshot.rows(Skipped, _SKIPPED),
            unrestored=snapshot.raw(_UNRESTORED)[0][0],
        ),
    )
    return Page("index.html", "overview.html", overview)


def _heat_map(chart: Chart[HeatCell]) -> HeatMap:
    models = {cell.model: cell.of_model for cell in chart.rows}
    shown = dict(list(models.items())[:_MAX_MODELS])
    cells = {(cell.model, cell.category): cell.failures for cell in chart.rows}
    strongest = max((cell.failures / cell.of_model for cell in chart.rows), default=1)
    return HeatMap(chart.sql, shown, len(models) - len(shown), cells, strongest)
