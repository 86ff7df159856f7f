"""The text of docs/reference/categories.md, which `make docs` writes."""

from __future__ import annotations

import textwrap

from traceminer.core.errors.causes import CAUSES
from traceminer.core.taxonomy import CATEGORIES, STAGES, Category

_HEAD = """\
<!-- Written by `make docs` from here on. -->
# Categories

`stage` says where an attempt broke, `category` what kind of mistake it was, and `cause`, where
known, exactly which. The causes below are read from logs; rules over code and
[re-runs](verification.md) add their own. A `load_error` can also have any cause of
`runtime_exception`. [Failures](rules.md) explains blame.

| Stage | Meaning | Categories |
|---|---|---|"""


def render_catalogue() -> str:
    by_stage = {s: [c for c in CATEGORIES.values() if c.stage == s] for s in STAGES}
    lines = [_HEAD]
    for stage, categories in by_stage.items():
        links = ", ".join(f"[{category.name}](#{category.name})" for category in categories)
        lines.append(f"| `{stage}` | {STAGES[stage]} | {links} |")
    for stage, categories in by_stage.items():
        lines += ["", f"## Stage: {stage}"]
        for category in categories:
            lines += _section(category)
    return "\n".join(lines) + "\n"


def _section(category: Category) -> list[str]:
    blame = "" if category.blame == "agent" else f" Usual blame: `{category.blame}`."
    lines = ["", f"### {category.name}", "", textwrap.fill(category.description + blame, 100)]
    lines += ["", textwrap.fill(f"**Usual fix.** {category.advice}", 100)]
    if causes := CAUSES.get(category.name):
        lines += ["", "| Cause | Meaning |", "|---|---|"]
        lines += [f"| `{cause}` | {meaning} |" for cause, meaning in causes.items()]
    return lines
