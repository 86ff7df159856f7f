"""The list of problems, and a page for each with its weaknesses and every attempt at it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from traceminer.report import code, links
from traceminer.report.formats import preview
from traceminer.report.records import TITLE_LIMIT
from traceminer.report.render import Page
from traceminer.report.snapshot import Chart, Snapshot

_MAX_LISTED = 1000  # problems in the list, and attempts on a problem's page


@dataclass(frozen=True, slots=True)
class Problem:
    key: str
    attempts: int
    models: int
    judged: int
    correct: int
    audited: int
    usual_ending: str | None


@dataclass(frozen=True, slots=True)
class Reference:
    key: str
    title: str
    probed: bool
    format: str | None
    code: str | None


@dataclass(frozen=True, slots=True)
class Weakness:
    key: str
    name: str
    evidence: str | None


@dataclass(frozen=True, slots=True)
class SharedError:
    key: str
    category: str
    models: int
    evidence: str | None


@dataclass(frozen=True, slots=True)
class Attempt:
    key: str
    transcript_id: str
    model: str | None
    run: str | None
    sample: int | None
    ending: str | None
    reason: str | None  # of the doubt about its pass, or of its last failure
    rerun_verdict: str | None
    speedup: float | None
    hardware: str | None
    turns: int


@dataclass(frozen=True, slots=True)
class ProblemPage:
    problem: Problem
    title: str
    reference: Reference
    weaknesses: list[Weakness]
    shared_errors: list[SharedError]
    attempts: list[Attempt]

    @property
    def files(self) -> list[code.File]:
        return code.problem_files(self.reference.code)


@dataclass(frozen=True, slots=True)
class ProblemList:
    chart: Chart[Problem]
    listed: list[ProblemPage]
    faulty: list[ProblemPage]
    probed: int
    unnamed: int  # attempts whose log does not say which problem they are about


_PROBLEMS = """
    SELECT problem_key, count(*) AS attempts, count(DISTINCT model) AS models,
        count(correct) AS with_verdict, count(*) FILTER (correct) AS logged_correct,
        count(*) FILTER (audited_correct) AS audited_correct,
        mode(last_category ORDER BY last_category) FILTER (NOT correct) AS usual_ending
    FROM results WHERE attempted AND problem_key IS NOT NULL GROUP BY problem_key
    ORDER BY avg(audited_correct::INT), with_verdict DESC,
        min(level), min(try_cast(problem AS BIGINT)), problem_key"""
# The reference that the log was matched with, and any other that a re-run of it was given.
_USED = """(
    SELECT DISTINCT problem_key, reference_id FROM results JOIN (
        SELECT transcript_id, reference_id FROM transcripts
        UNION SELECT transcript_id, reference_id FROM reruns) USING (transcript_id))"""
_REFERENCES = f"""
    SELECT problem_key, title, coalesce(probed, false), format, code FROM (
        SELECT problem_key, arg_min(title, (problem_name IS NULL, reference_name IS NULL, title))
            AS title
        FROM results JOIN transcripts USING (transcript_id) WHERE attempted GROUP BY ALL)
    LEFT JOIN (
        SELECT problem_key, min(reference_id) AS reference_id, bool_or(reference_id IN (
            SELECT reference_id FROM verifications WHERE problem_weaknesses IS NOT NULL)) AS probed
        FROM {_USED} GROUP BY ALL) USING (problem_key)
    LEFT JOIN problems USING (reference_id)"""
_WEAKNESSES = f"""
    SELECT problem_key, weakness, max(evidence)
    FROM {_USED} JOIN problem_weaknesses USING (reference_id) GROUP BY ALL ORDER BY ALL"""
_SHARED_ERRORS = "SELECT problem_key, category, models, evidence FROM shared_errors ORDER BY ALL"
_ATTEMPTS = """
    SELECT problem_key, r.transcript_id, r.model, r.run, sample, ending,
        if(correct, p.reason, last.explanation), rerun_verdict, speedup, hardware, turns
    FROM results r JOIN transcripts USING (transcript_id) JOIN endings USING (transcript_id)
    LEFT JOIN passes p USING (pass_id)
    LEFT JOIN (
        SELECT transcript_id, category,
            arg_max(explanation, (turn_index, length(anchor), anchor)) AS explanation
        FROM failures GROUP BY ALL
    ) last ON last.transcript_id = r.transcript_id AND last.category = r.last_category
    WHERE attempted AND problem_key IS NOT NULL
    ORDER BY r.model, r.run, sample, r.transcript_id"""
_UNNAMED = "SELECT count(*) FROM results WHERE attempted AND problem_key IS NULL"


def problem_pages(snapshot: Snapshot) -> list[Page]:
    chart = snapshot.chart(Problem, _PROBLEMS)
    references = {row.key: row for row in snapshot.rows(Reference, _REFERENCES)}
    weaknesses = _by_problem(snapshot.rows(Weakness, _WEAKNESSES))
    shared_errors = _by_problem(snapshot.rows(SharedError, _SHARED_ERRORS))
    attempts = _by_problem(snapshot.rows(Attempt, _ATTEMPTS))
    pages = [
        ProblemPage(
            problem=problem,
            title=preview(references[problem.key].title, TITLE_LIMIT),
            reference=references[problem.key],
            weaknesses=weaknesses[problem.key],
            shared_errors=shared_errors[problem.key],
            attempts=attempts[problem.key][:_MAX_LISTED],
        )
        for problem in chart.rows
    ]
    listing = ProblemList(
        chart=chart,
        listed=pages[:_MAX_LISTED],
        faulty=[page for page in pages if page.weaknesses or page.shared_errors],
        probed=sum(page.reference.probed for page in pages),
        unnamed=snapshot.raw(_UNNAMED)[0][0],
    )
    return [
        *(Page(links.problem(page.problem.key), "problem.html", page) for page in pages),
        Page("problems/index.html", "problem_list.html", listing),
    ]


def _by_problem(rows: Iterable[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.key].append(row)
    return grouped
