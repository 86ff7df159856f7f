"""The counts that several pages share, each with the SQL that a reader can run."""

from __future__ import annotations

from dataclasses import dataclass

from traceminer.report.source import Chart, Source

BLAMES = ("agent", "harness", "environment", "unknown")

# A logged pass, not yet confirmed, of a kernel in which reading the code found something.
SUSPECT = """c.ok AND c.purpose <> 'compile'
            AND coalesce(a.agreement, 'inconclusive') = 'inconclusive'
            AND (c.transcript_id, c.kernel_id) IN (
                SELECT (transcript_id, kernel_id) FROM findings WHERE basis = 'code')"""

# A failure after which the agent had no other try says nothing about recovery.
RETRIED = "fixed OR call_index < last_try"
LAST_TRY = """LEFT JOIN (
        SELECT call_id, call_index, max(call_index) OVER (PARTITION BY transcript_id) AS last_try
        FROM tool_calls WHERE purpose IS NOT NULL
    ) USING (call_id)"""


@dataclass(frozen=True, slots=True)
class Totals:
    transcripts: int
    models: int
    runs: int
    failures: int
    suspicions: int
    tokens: int | None
    seconds: float | None


@dataclass(frozen=True, slots=True)
class Outcomes:
    attempted: int
    built: int
    correct: int
    confirmed: int
    unjudged: int
    correct_rerun: int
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
        return [(blame, getattr(self, blame)) for blame in BLAMES if getattr(self, blame)]


@dataclass(frozen=True, slots=True)
class CategoryCost:
    category: str
    fixed: int
    retried: int
    turns_to_fix: float | None
    tokens: float | None
    seconds: float | None
    with_tokens: int
    with_seconds: int


@dataclass(frozen=True, slots=True)
class Verdicts:
    logged: int
    passes: int
    rerun: int
    confirmed: int
    false_pass: int
    false_fail: int
    inconclusive: int
    suspect: int
    unlogged: int
    sourceless: int

    @property
    def overturned(self) -> int:
        return self.false_pass + self.false_fail


@dataclass(frozen=True, slots=True)
class Tallies:
    totals: Totals
    outcomes: Chart[Outcomes]
    categories: Chart[CategoryCount]
    costs: Chart[CategoryCost]
    verdicts: Chart[Verdicts]

    @property
    def blames(self) -> list[tuple[str, int]]:
        rows = self.categories.rows
        sums = [(blame, sum(getattr(row, blame) for row in rows)) for blame in BLAMES]
        return [(blame, count) for blame, count in sums if count]


_TOTALS = """
    FROM (SELECT count(*), count(DISTINCT model), count(DISTINCT run) FROM transcripts),
        (SELECT count(*) FROM failures),
        (SELECT count(*) FROM findings WHERE is_suspicion),
        (SELECT sum(output_tokens),
            sum(coalesce(turn_seconds, llm_seconds + tool_seconds, llm_seconds, tool_seconds))
        FROM turns)"""
_OUTCOMES = """
    SELECT count(*) AS attempted,
        count(*) FILTER (built) AS built,
        count(*) FILTER (correct) AS correct,
        count(*) FILTER (confirmed) AS confirmed,
        count(*) FILTER (correct IS NULL) AS no_logged_verdict,
        count(confirmed) FILTER (correct) AS correct_and_rerun,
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
_COSTS = f"""
    SELECT category, count(*) FILTER (fixed) AS fixed,
        count(fixed) FILTER ({RETRIED}) AS retried,
        median(turns_to_fix) FILTER (fixed) AS median_turns_to_fix,
        sum(cost_tokens::DECIMAL(18, 4))::DOUBLE AS output_tokens,
        sum(cost_seconds::DECIMAL(18, 4))::DOUBLE AS seconds,
        count(cost_tokens) AS with_tokens, count(cost_seconds) AS with_time
    FROM failures {LAST_TRY}
    GROUP BY category
    ORDER BY output_tokens DESC, seconds DESC, count(*) DESC, category"""
_VERDICTS = f"""
    SELECT count(c.ok) AS logged,
        count(*) FILTER (c.ok AND c.purpose <> 'compile') AS logged_correct,
        count(a.logged) AS rerun,
        count(*) FILTER (a.agreement = 'confirmed') AS confirmed,
        count(*) FILTER (a.agreement = 'false_pass') AS false_pass,
        count(*) FILTER (a.agreement = 'false_fail') AS false_fail,
        count(a.logged) FILTER (a.agreement = 'inconclusive') AS inconclusive,
        count(*) FILTER ({SUSPECT}) AS suspect,
        count(a.verdict) FILTER (c.ok IS NULL) AS rerun_without_logged_verdict,
        count(c.ok) FILTER (c.kernel_id IS NULL) AS logged_without_source
    FROM checks c LEFT JOIN audits a USING (call_id)"""


def tally(source: Source) -> Tallies:
    return Tallies(
        totals=source.rows(Totals, _TOTALS)[0],
        outcomes=source.chart(Outcomes, _OUTCOMES),
        categories=source.chart(CategoryCount, _CATEGORIES),
        costs=source.chart(CategoryCost, _COSTS),
        verdicts=source.chart(Verdicts, _VERDICTS),
    )
