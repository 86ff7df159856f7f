"""A page for each category that was found, and the list of all."""

from __future__ import annotations

from dataclasses import dataclass

from traceminer.core.errors.causes import CAUSES
from traceminer.core.taxonomy import STAGES
from traceminer.report import links
from traceminer.report.costs import Cost
from traceminer.report.pages.examples import Example, Fix, examples, fixes
from traceminer.report.render import Page
from traceminer.report.snapshot import Chart, Snapshot, literal
from traceminer.report.tallies import CategoryCount, Tallies, Totals

_EXAMPLES = 5
_FIXES = 3


@dataclass(frozen=True, slots=True)
class Group:
    """The failures that share a cause or a signature."""

    name: str | None
    failures: int
    transcripts: int


@dataclass(frozen=True, slots=True)
class Category:
    name: str
    stage: str | None
    description: str | None
    advice: str | None
    failures: int
    suspicions: int
    findings: int


@dataclass(frozen=True, slots=True)
class CategoryPage:
    category: Category
    totals: Totals
    count: CategoryCount | None
    cost: Cost | None
    causes: Chart[Group]
    cause_meanings: dict[str, str]
    signatures: Chart[Group]
    examples: list[Example]
    fixes: list[Fix]


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    description: str | None
    categories: list[Category]


@dataclass(frozen=True, slots=True)
class CategoryList:
    totals: Totals
    stages: list[Stage]


_CATEGORIES = """
    SELECT category, coalesce(k.stage, f.stage, 'unknown'), description, advice,
        coalesce(failures, 0), coalesce(suspicions, 0), coalesce(findings, 0)
    FROM categories k FULL JOIN (
        SELECT category, min(stage) AS stage, count(*) FILTER (is_failure) AS failures,
            count(*) FILTER (status = 'open') AS suspicions, count(*) AS findings
        FROM findings GROUP BY category
    ) f USING (category)
    ORDER BY 5 DESC, 6 DESC, 7 DESC, category"""
_RANKED = """
    SELECT {column}, count(*) AS failures, count(DISTINCT transcript_id) AS transcripts
    FROM failures WHERE category = {category}
    GROUP BY {column} ORDER BY failures DESC, {column}"""


def category_pages(snapshot: Snapshot, tallies: Tallies) -> list[Page]:
    categories = snapshot.rows(Category, _CATEGORIES)
    stored = {
        snapshot.clean(name): name
        for (name,) in snapshot.raw("SELECT DISTINCT category FROM findings")
    }
    counts = {row.category: row for row in tallies.categories.rows}
    costs = {row.category: row for row in tallies.costs.rows}
    all_examples, all_fixes = examples(snapshot, _EXAMPLES, "true"), fixes(snapshot, _FIXES)

    def ranked(name: str, column: str) -> Chart[Group]:
        return snapshot.chart(Group, _RANKED.format(column=column, category=literal(stored[name])))

    pages = [Page("categories/index.html", "category_list.html", _listed(categories, tallies))]
    for category in categories:
        if category.findings:
            name = category.name
            own = [example for example in all_examples if example.finding.category == name]
            page = CategoryPage(
                category=category,
                totals=tallies.totals,
                count=counts.get(name),
                cost=costs.get(name),
                causes=ranked(name, "cause"),
                cause_meanings=CAUSES.get(name, {}),
                signatures=ranked(name, "signature"),
                examples=[example for example in own if example.finding.is_failure] or own,
                fixes=all_fixes.get(name, []),
            )
            pages.append(Page(links.category(name), "category.html", page))
    return pages


def _listed(categories: list[Category], tallies: Tallies) -> CategoryList:
    """The data of the list page: the categories grouped by stage."""
    names = dict.fromkeys([*STAGES, *(category.stage or "unknown" for category in categories)])
    stages = [
        Stage(name, STAGES.get(name), [found for found in categories if found.stage == name])
        for name in names
    ]
    return CategoryList(tallies.totals, [stage for stage in stages if stage.categories])
