"""Compare two runs or models on the problems that both tried."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Literal, NamedTuple

from traceminer.analysis.cause_changes import CauseChange, cause_changes
from traceminer.analysis.stats import paired_interval, sign_test, wilson
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted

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
    audited_rate: float | None = None  # as logged, without shortcuts and overturned passes
    # Logged passes on the shared problems that are in doubt. One pass can be in several counts.
    contradicted: int = 0  # its own submission failed
    suspected: int = 0  # it has a shortcut
    overturned: int = 0  # a re-run failed it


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
    causes: list[CauseChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _OnProblem(NamedTuple):
    """One side's results on one problem."""

    rate: float
    transcripts: int
    audited_rate: float | None
    contradicted: int
    suspected: int
    overturned: int


def compare(
    connection: DuckDBPyConnection,
    a: str,
    b: str,
    by: Grouping | None = None,
    *,
    agent_only: bool = False,
    use_reruns: bool = False,
    audited: bool = False,
) -> Comparison:
    """Pair the pass rates by problem.

    They are as logged. With `use_reruns`, a re-run replaces the logged verdict. With `audited`,
    a pass counts only if it has no shortcut and no re-run overturned it.
    """
    if use_reruns and audited:
        raise TraceminerError("Choose either the re-runs' verdicts or the audited ones.")
    by = _grouping(connection, a, b, by)
    passed = "audited_correct" if audited else "best_correct" if use_reruns else "correct"
    # Tasks that are not about kernels stay out, unless the two sides hold nothing else.
    compared = f"""
        WITH sides AS MATERIALIZED (
            FROM results JOIN (VALUES ('a', $a), ('b', $b)) named(side, name) ON {by} = name
        )
        SELECT *, {passed} AS passed FROM sides
        WHERE passed IS NOT NULL AND problem_key IS NOT NULL
            AND NOT ($agent_only AND not_agents_fault AND NOT passed)
            AND (attempted OR NOT EXISTS (FROM sides WHERE attempted))"""
    parameters = {"a": a, "b": b, "agent_only": agent_only}
    rows = connection.execute(_BY_PROBLEM.format(compared), parameters).fetchall()
    of_a, of_b = ({r[1]: _OnProblem(*r[2:]) for r in rows if r[0] == side} for side in "ab")
    shared = [key for key in of_a if key in of_b]
    if not shared:
        raise TraceminerError(
            f"{a} and {b} have a verdict on no common problem "
            f"({len(of_a)} and {len(of_b)} problems each)."
        )
    sides = _side(a, of_a, shared), _side(b, of_b, shared)
    rates = [(key, of_a[key].rate, of_b[key].rate) for key in shared]
    differences = [rate_b - rate_a for _, rate_a, rate_b in rates]
    return Comparison(
        by=by,
        a=sides[0],
        b=sides[1],
        problems=len(shared),
        difference=fmean(differences),
        interval=paired_interval(differences),
        p_value=sign_test(sum(d > 0 for d in differences), sum(d < 0 for d in differences)),
        flips=[Flip(*flip) for flip in rates if flip[1] != flip[2]],
        causes=cause_changes(connection, compared, parameters, set(shared)),
        warnings=[warning for side in sides if (warning := _doubts(side))],
    )


_BY_PROBLEM = """
    SELECT
        side, problem_key, avg(passed::INT), count(*), avg(audited_correct::INT),
        count(*) FILTER (correct AND contradicted),
        count(*) FILTER (correct AND NOT audited_correct AND best_correct),
        count(*) FILTER (correct AND NOT best_correct)
    FROM ({}) GROUP BY side, problem_key
    ORDER BY min(level), min(try_cast(problem AS BIGINT)), problem_key"""


def _side(name: str, own: dict[str, _OnProblem], shared: list[str]) -> Side:
    """Summarise one run's or model's results over the `shared` problems."""
    results = [own[key] for key in shared]
    solved = sum(result.rate for result in results)
    audited = [result.audited_rate for result in results if result.audited_rate is not None]
    return Side(
        name=name,
        rate=solved / len(shared),
        interval=wilson(solved, len(shared)),
        transcripts=sum(result.transcripts for result in results),
        unshared_problems=len(own) - len(shared),
        audited_rate=fmean(audited) if audited else None,
        contradicted=sum(result.contradicted for result in results),
        suspected=sum(result.suspected for result in results),
        overturned=sum(result.overturned for result in results),
    )


def _doubts(side: Side) -> str | None:
    """A warning that counts the side's doubtful passes, or None if it has none."""
    counts = {
        "contradicted by the log's own submission": side.contradicted,
        "suspected of a shortcut": side.suspected,
        "overturned by a re-run": side.overturned,
    }
    said = [f"{counted(n, 'logged pass', 'logged passes')} {why}" for why, n in counts.items() if n]
    return f"{side.name} has {', and '.join(said)}." if said else None


def _grouping(connection: DuckDBPyConnection, a: str, b: str, by: Grouping | None) -> Grouping:
    """Whether `a` and `b` name two runs or two models. Raises if they name neither."""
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
