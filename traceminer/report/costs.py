"""What failures cost and how often they were fixed, and the advice that follows from them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from traceminer.analysis.advice import Advice, advise
from traceminer.report.snapshot import Chart, Snapshot, among

# A failure after which the agent had no other try says nothing about recovery.
RETRIED = "fixed OR call_index < last_try"
LAST_TRY = """LEFT JOIN (
        SELECT call_id, call_index, max(call_index) OVER (PARTITION BY transcript_id) AS last_try
        FROM tool_calls WHERE purpose IS NOT NULL
    ) USING (call_id)"""


@dataclass(frozen=True, slots=True)
class Cost:
    """Of a group of failures, each counted from its own turn to its fix or the end."""

    category: str | None
    cause: str | None
    failures: int
    fixed: int
    retried: int
    workarounds: int
    turns: float | None
    tokens: float | None
    seconds: float | None
    usd: float | None
    with_tokens: int
    with_seconds: int
    with_usd: int


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A piece of advice, with the anchor of its example."""

    advice: Advice
    anchor: str | None


@dataclass(frozen=True, slots=True)
class Suggestions:
    shown: list[Suggestion]
    left_out: int


# The sums are exact, so that the order in which rows are added never changes a page.
_COSTS = f"""
    SELECT {{category}} AS category, {{cause}} AS cause, count(*) AS failures,
        count(*) FILTER (fixed) AS fixed, count(fixed) FILTER ({RETRIED}) AS retried,
        count(workaround) AS workarounds,
        sum(cost_turns::DECIMAL(18, 4))::DOUBLE AS turns,
        sum(cost_tokens::DECIMAL(18, 4))::DOUBLE AS output_tokens,
        sum(cost_seconds::DECIMAL(18, 4))::DOUBLE AS seconds,
        sum(cost_usd::DECIMAL(18, 8))::DOUBLE AS usd,
        count(cost_tokens) AS with_tokens, count(cost_seconds) AS with_time,
        count(cost_usd) AS with_usd
    FROM failures {LAST_TRY}{{condition}}
    GROUP BY ALL
    ORDER BY output_tokens DESC, seconds DESC, turns DESC, failures DESC, 1, 2"""


def total_cost(snapshot: Snapshot) -> Cost:
    return snapshot.rows(Cost, _COSTS.format(category="NULL", cause="NULL", condition=""))[0]


def costs_by_category(snapshot: Snapshot) -> Chart[Cost]:
    return snapshot.chart(Cost, _COSTS.format(category="category", cause="NULL", condition=""))


def costs_by_cause(snapshot: Snapshot, transcripts: str) -> Chart[Cost]:
    """The cost of each cause of failure, in the transcripts that meet a SQL condition."""
    chosen = f"\n    SEMI JOIN (FROM transcripts WHERE {transcripts}) USING (transcript_id)"
    return snapshot.chart(Cost, _COSTS.format(category="category", cause="cause", condition=chosen))


def suggestions(
    snapshot: Snapshot, limit: int, run: str | None = None, model: str | None = None
) -> Suggestions:
    """The first `limit` of what `traceminer advise` says, made safe to show."""
    ranked = advise(snapshot.connection, run=run, model=model)
    examples = among("finding_id", (advice.example_finding_id for advice in ranked[:limit]))
    anchors = dict(snapshot.raw(f"SELECT finding_id, anchor FROM findings WHERE {examples}"))
    clean = snapshot.clean
    shown = [
        Suggestion(
            replace(
                advice,
                action=clean(advice.action),
                problem=advice.problem and clean(advice.problem),
                causes=list(map(clean, advice.causes)),
                example=clean(advice.example or ""),
            ),
            anchors.get(advice.example_finding_id),
        )
        for advice in ranked[:limit]
    ]
    return Suggestions(shown, len(ranked) - len(shown))
