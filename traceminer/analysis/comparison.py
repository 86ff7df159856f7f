"""Compare two runs or models on the problems that both tried."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from traceminer.analysis.stats import paired_interval, sign_test, wilson
from traceminer.core.exceptions import TraceminerError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Grouping = Literal["run", "model"]


@dataclass(frozen=True, slots=True)
class Side:
    """One run or model. Each shared problem weighs the same, however many samples it has."""

    name: str
    rate: float
    interval: tuple[float, float]
    transcripts: int
    unshared_problems: int


@dataclass(frozen=True, slots=True)
class Flip:
    """A problem on which the two pass rates differ."""

    problem: str
    rate_a: float
    rate_b: float


@dataclass(frozen=True, slots=True)
class Comparison:
    """`difference` is B's rate minus A's; intervals are 95%."""

    by: Grouping
    a: Side
    b: Side
    problems: int
    difference: float
    interval: tuple[float, float]
    p_value: float
    flips: list[Flip]


def compare(
    connection: DuckDBPyConnection,
    a: str,
    b: str,
    by: Grouping | None = None,
    *,
    agent_only: bool = False,
    use_reruns: bool = False,
) -> Comparison:
    """Pair the logged pass rates by problem, or the best-known ones with `use_reruns`."""
    by = _grouping(connection, a, b, by)
    passed = "best_correct" if use_reruns else "correct"
    # Other tasks' samples stay out, unless the two sides hold nothing else.
    sql = f"""
        SELECT problem_key, avg({passed}::INT), count(*) FROM results
        WHERE {by} = $name AND {passed} IS NOT NULL AND problem_key IS NOT NULL
            AND NOT ($agent_only AND not_agents_fault AND NOT {passed})
            AND (attempted OR NOT EXISTS (FROM results WHERE attempted AND {by} IN ($a, $b)))
        GROUP BY ALL ORDER BY min(level), min(try_cast(problem AS BIGINT)), problem_key"""

    def rates(name: str) -> dict[str, tuple[float, int]]:
        parameters = {"name": name, "a": a, "b": b, "agent_only": agent_only}
        rows = connection.execute(sql, parameters).fetchall()
        return {key: (rate, samples) for key, rate, samples in rows}

    of_a, of_b = rates(a), rates(b)
    shared = [key for key in of_a if key in of_b]
    if not shared:
        raise TraceminerError(
            f"{a} and {b} have a verdict on no common problem "
            f"({len(of_a)} and {len(of_b)} problems each)."
        )

    def side(name: str, own: dict[str, tuple[float, int]]) -> Side:
        solved = sum(own[key][0] for key in shared)
        samples = sum(own[key][1] for key in shared)
        interval = wilson(solved, len(shared))
        return Side(name, solved / len(shared), interval, samples, len(own) - len(shared))

    differences = [of_b[key][0] - of_a[key][0] for key in shared]
    return Comparison(
        by=by,
        a=side(a, of_a),
        b=side(b, of_b),
        problems=len(shared),
        difference=sum(differences) / len(shared),
        interval=paired_interval(differences),
        p_value=sign_test(sum(d > 0 for d in differences), sum(d < 0 for d in differences)),
        flips=[Flip(k, of_a[k][0], of_b[k][0]) for k in shared if of_a[k][0] != of_b[k][0]],
    )


def _grouping(connection: DuckDBPyConnection, a: str, b: str, by: Grouping | None) -> Grouping:
    if by not in (None, "run", "model"):
        raise TraceminerError(f"Compare by run or by model, not by {by}.")
    candidates: tuple[Grouping, ...] = (by,) if by else ("run", "model")
    known = []
    for column in candidates:
        sql = f"SELECT DISTINCT {column} FROM transcripts WHERE {column} IS NOT NULL ORDER BY 1"
        names = [name for (name,) in connection.execute(sql).fetchall()]
        if a in names and b in names:
            return column
        known.append(f"{column.title()}s: {', '.join(names) or 'none'}.")
    kinds = " or two ".join(f"{column}s" for column in candidates)
    raise TraceminerError(f"{a} and {b} are not two {kinds} of this database. {' '.join(known)}")
