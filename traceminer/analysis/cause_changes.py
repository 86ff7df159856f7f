"""Which causes of failure rose and fell between two runs or models."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from traceminer.analysis.stats import paired_interval

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True, slots=True)
class CauseChange:
    """A rate is the share of transcripts with such a failure; each problem weighs the same."""

    category: str
    cause: str | None
    rate_a: float
    rate_b: float
    difference: float  # B's rate minus A's
    interval: tuple[float, float]  # 95%, for this cause taken alone

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.interval[0] > 0 or self.interval[1] < 0


def cause_changes(
    connection: DuckDBPyConnection,
    compared: str,
    parameters: dict[str, Any],
    problems: Collection[str],
) -> list[CauseChange]:
    """Every cause on `problems`, largest change first. The SQL `compared` gives the transcripts."""
    sql = f"""
        WITH sized AS (
            SELECT *, count(*) OVER (PARTITION BY side, problem_key) AS samples FROM ({compared})
        )
        SELECT category, cause, side, problem_key, count(DISTINCT transcript_id) / min(samples)
        FROM sized JOIN failures USING (transcript_id)
        GROUP BY category, cause, side, problem_key"""
    shares: dict[tuple[str, str | None], dict[tuple[str, str], float]] = defaultdict(dict)
    for category, cause, side, problem, share in connection.execute(sql, parameters).fetchall():
        if problem in problems:
            shares[category, cause][side, problem] = share
    changes = []
    for (category, cause), share in shares.items():
        of_a, of_b = ([share.get((side, key), 0.0) for key in problems] for side in "ab")
        interval = paired_interval([b - a for a, b in zip(of_a, of_b, strict=True)])
        rates = fmean(of_a), fmean(of_b)
        changes.append(CauseChange(category, cause, *rates, rates[1] - rates[0], interval))
    return sorted(changes, key=lambda c: (-abs(c.difference), c.category, c.cause or ""))
