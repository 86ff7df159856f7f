"""Rank what to change next: the prompt, the harness or the set of problems."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from traceminer.analysis.remedies import Kind, remedy
from traceminer.core.exceptions import TraceminerError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True, slots=True)
class Advice:
    """One change. Its figures are upper bounds: a run may go on to fail for another reason.

    Each failure counts under one change only. A cost is None where the logs do not give it.
    """

    kind: Kind
    action: str  # for `prompt`, the line to add
    problem: str | None  # for `problem`, its `results.problem_key`
    causes: list[str]  # each as `category` or `category/cause`, or a problem's weaknesses
    failures: int
    transcripts: int
    passes_at_most: int  # runs that did not pass, and never fixed one of these failures
    passes_proved: int  # of those, the runs whose kernel is known to be right
    turns: float | None
    output_tokens: float | None
    seconds: float | None
    usd: float | None
    example: str  # the explanation of one failure, of the commonest kind
    example_transcript_id: str
    example_finding_id: str | None


_CHOSEN = """
    ($run IS NULL OR t.run = $run) AND ($model IS NULL OR t.model = $model)
    AND ($level IS NULL OR t.level = $level::BIGINT)
    AND ($ids IS NULL OR t.transcript_id IN (SELECT unnest(from_json($ids, '["VARCHAR"]'))))"""

_FAILURES = f"""
    SELECT f.*, f.stage = 'source' AND k.repaired_code IS NOT NULL AS mendable
    FROM failures f JOIN transcripts t USING (transcript_id)
    LEFT JOIN kernel_sources k USING (kernel_id)
    WHERE {_CHOSEN}"""

_KINDS = f"""
    SELECT DISTINCT f.category, cause, f.blame, mendable, coalesce(nullif(advice, ''), description)
    FROM ({_FAILURES}) f JOIN categories USING (category)"""

_FOR_FAILURES = f"""
    WITH remedies AS (
        SELECT unnest(from_json($remedies, '[{{"category": "VARCHAR", "cause": "VARCHAR",
            "blame": "VARCHAR", "mendable": "BOOLEAN", "kind": "VARCHAR", "action": "VARCHAR"}}]'
        ), recursive := true)
    ), addressed AS (
        SELECT
            f.*, kind, action,
            if(kind = 'problem', coalesce(r.problem_key, f.transcript_id), NULL) AS dropped,
            if(f.mendable, m.alone, if(f.category = 'false_mismatch', true, NULL)) AS would_pass,
            kind <> 'problem' AND NOT r.correct AND f.fixed IS NOT true AND f.scratch IS NOT true
                AND would_pass IS NOT false AS lost,
            (-count(*) OVER (PARTITION BY action, dropped, signature), line IS NULL, finding_id)
                AS place
        FROM ({_FAILURES}) f
        JOIN remedies x ON (x.category, x.cause, x.blame, x.mendable)
            IS NOT DISTINCT FROM (f.category, f.cause, f.blame, f.mendable)
        JOIN results r ON r.transcript_id = f.transcript_id
        LEFT JOIN mended_kernels m
            ON m.transcript_id = f.transcript_id AND m.kernel_id = f.kernel_id
    )
    SELECT
        kind, action, dropped, list_sort(list(DISTINCT concat_ws('/', category, cause))),
        count(*), count(DISTINCT transcript_id),
        count(DISTINCT transcript_id) FILTER (lost),
        count(DISTINCT transcript_id) FILTER (lost AND would_pass),
        round(sum(cost_turns), 1), round(sum(cost_tokens)), round(sum(cost_seconds), 1),
        round(sum(cost_usd), 4),
        arg_min(explanation, place), arg_min(transcript_id, place), arg_min(finding_id, place)
    FROM addressed GROUP BY kind, action, dropped"""


_FOR_WEAK_PROBLEMS = f"""
    SELECT
        coalesce(problem_key, t.transcript_id), list_sort(list_distinct(flatten(list(weaknesses)))),
        count(DISTINCT t.transcript_id), min(t.transcript_id)
    FROM (SELECT transcript_id, problem_weaknesses AS weaknesses FROM reruns)
    JOIN transcripts t USING (transcript_id) JOIN results USING (transcript_id)
    WHERE len(weaknesses) > 0 AND {_CHOSEN} GROUP BY 1"""


def advise(
    connection: DuckDBPyConnection,
    *,
    run: str | None = None,
    model: str | None = None,
    level: int | None = None,
    transcript_ids: list[str] | None = None,
) -> list[Advice]:
    """The changes that address the chosen transcripts' failures, most passes at stake first."""
    ids = None if transcript_ids is None else json.dumps(transcript_ids)
    chosen = {"run": run, "model": model, "level": level, "ids": ids}
    found = connection.execute(f"FROM transcripts t WHERE {_CHOSEN} LIMIT 1", chosen).fetchone()
    if not found and (run, model, level) != (None, None, None):
        raise TraceminerError("No transcript has that run, model and level.")
    names = ("category", "cause", "blame", "mendable", "kind", "action")
    remedies = [
        dict(zip(names, (*kind[:4], *remedy(*kind)), strict=True))
        for kind in connection.execute(_KINDS, chosen).fetchall()
    ]
    rows = connection.execute(_FOR_FAILURES, {**chosen, "remedies": json.dumps(remedies)})
    advice = [Advice(*row) for row in rows.fetchall()]
    dropped = {one.problem for one in advice}
    weak = connection.execute(_FOR_WEAK_PROBLEMS, chosen).fetchall()
    return sorted(advice + [_weak(*row) for row in weak if row[0] not in dropped], key=_rank)


def _weak(problem: str, weaknesses: list[str], transcripts: int, transcript_id: str) -> Advice:
    """Advice to drop or mend a problem whose verdicts can't be trusted."""
    action = "Drop or mend this problem: a wrong kernel can pass it, or a right one fail."
    example = f"A re-run's probe of the reference found {', '.join(weaknesses)}."
    costs = None, None, None, None
    return Advice(
        "problem", action, problem, weaknesses, 0, transcripts, 0, 0, *costs, example,
        transcript_id, None,
    )  # fmt: skip


def _rank(advice: Advice) -> tuple[float | str, ...]:
    """Sort key: most passes at stake first, then most output tokens, then most failures."""
    stakes = (advice.passes_at_most, advice.output_tokens or 0, advice.failures)
    return *(-stake for stake in stakes), advice.action, advice.problem or ""
