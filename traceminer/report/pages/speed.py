"""KernelBench's fast_p as a curve, as logged and as audited."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import groupby

from traceminer.analysis.comparison import Grouping
from traceminer.report.snapshot import Snapshot

_DOUBLINGS = 3  # the curve runs from 1/8 to 8 times as fast
_STEPS = 16  # in each doubling

# The same samples and the same test as the named query fast_p.
_CURVES = f"""
    SELECT c.{{by}}, p, sum(samples + missing)::BIGINT AS samples, sum(logged) AS fast_as_logged,
        sum(audited) AS fast_as_audited, sum(untimed) AS untimed, sum(missing) AS unevaluated
    FROM (
        SELECT c.*,
            coalesce(round(unevaluated * samples / nullif(evaluated, 0)), 0)::BIGINT AS missing
        FROM (
            SELECT run, model, level, p, count(*) AS samples,
                count(*) FILTER (correct AND (p = 0 OR speedup > p)) AS logged,
                count(*) FILTER (audited_correct AND (p = 0 OR speedup > p)) AS audited,
                count(*) FILTER (correct AND speedup IS NULL) AS untimed
            FROM results, (
                SELECT 0 AS p UNION ALL SELECT pow(2, step / {_STEPS})
                FROM generate_series({-_DOUBLINGS * _STEPS}, {_DOUBLINGS * _STEPS}) steps(step))
            WHERE attempted AND correct IS NOT NULL GROUP BY ALL
        ) c LEFT JOIN unevaluated_problems u
            ON (u.run, u.model, u.level) IS NOT DISTINCT FROM (c.run, c.model, c.level)
    ) c GROUP BY ALL ORDER BY 1, p"""
_HARDWARE = """
    SELECT t.{by}, string_agg(DISTINCT hardware, ', ' ORDER BY hardware)
    FROM transcripts t JOIN results USING (transcript_id) WHERE speedup IS NOT NULL GROUP BY ALL"""


@dataclass(frozen=True, slots=True)
class Point:
    name: str | None
    p: float
    samples: int
    logged: int
    audited: int
    untimed: int
    unevaluated: int  # samples that a KernelBench run never evaluated, which count as failed

    @property
    def x(self) -> float:
        """Its place on a logarithmic axis from 0 to 1."""
        return (math.log2(self.p) + _DOUBLINGS) / (2 * _DOUBLINGS)


@dataclass(frozen=True, slots=True)
class Curve:
    name: str | None
    correct: Point  # at p = 0
    points: list[Point]
    hardware: str | None
    sql: str

    def at(self, p: float) -> Point:
        return next(point for point in self.points if point.p == p)


def curves(snapshot: Snapshot, by: Grouping) -> dict[str | None, Curve]:
    """The fast_p curve of each model or run that has a pass with a logged speed-up, by name."""
    chart = snapshot.chart(Point, _CURVES.format(by=by))
    hardware = {
        name and snapshot.clean(name): gpus and snapshot.clean(gpus)
        for name, gpus in snapshot.raw(_HARDWARE.format(by=by))
    }
    found = {}
    for name, (correct, *points) in groupby(chart.rows, lambda point: point.name):
        if correct.logged > correct.untimed:
            found[name] = Curve(name, correct, points, hardware.get(name), chart.sql)
    return found
