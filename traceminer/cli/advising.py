"""`advise` and `prices`."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import say, warn
from traceminer.core.text import counted

if TYPE_CHECKING:
    from traceminer.analysis.advice import Advice

_HEADINGS = {"prompt": "Add to the prompt", "harness": "Change the harness", "problem": "Problem"}


def advise(
    run: o.Run = None,
    model: o.Model = None,
    level: o.Level = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="Show the first N of each kind.")] = 5,
    db: o.Db = None,
    as_json: Annotated[bool, Option("--json", help="Print all of it as JSON.")] = False,
) -> None:
    """Rank what to change: lines for the prompt, faults of the harness, problems to drop."""
    from traceminer.api import Database

    ranked = Database(db).advise(run=run, model=model, level=level)
    if as_json:
        say(json.dumps([asdict(advice) for advice in ranked]))
        return
    if not ranked:
        say("There are no failures, so there is nothing to advise.")
        return
    say("Every figure is an upper bound: a run that avoids one failure may meet another.")
    shown = {id(a) for kind in _HEADINGS for a in [a for a in ranked if a.kind == kind][:limit]}
    for rank, advice in enumerate(ranked, 1):
        if id(advice) in shown:
            _print(rank, advice)
    if left := len(ranked) - len(shown):
        say(f"\n{left} more; --limit shows them.")


def _print(rank: int, advice: "Advice") -> None:
    heading = " ".join(filter(None, (_HEADINGS[advice.kind], advice.problem)))
    say(
        textwrap.fill(
            f"{rank}. {heading}: {advice.action}", 100, initial_indent="\n", subsequent_indent="   "
        )
    )
    stakes = f"{counted(advice.failures, 'failure')} in {counted(advice.transcripts, 'transcript')}"
    if advice.passes_at_most:
        proved = f" ({advice.passes_proved:,} proved)" if advice.passes_proved else ""
        stakes += f"; at most {counted(advice.passes_at_most, 'more pass', 'more passes')}{proved}"
    costs = (
        advice.turns and f"{advice.turns:,.1f} turns",
        advice.output_tokens and f"{advice.output_tokens:,.0f} output tokens",
        advice.seconds and f"{advice.seconds:,.0f} s",
        advice.usd and f"${advice.usd:,.2f}",
    )
    if spent := ", ".join(cost for cost in costs if cost):
        stakes += f"; saves at most {spent}"
    example = f"Example ({advice.example_transcript_id}): {advice.example}"
    for line in (f"{stakes}.", f"Causes: {', '.join(advice.causes)}.", example):
        say(textwrap.fill(line, 100, initial_indent="   ", subsequent_indent="     "))


def prices(
    file: Annotated[
        Path, Argument(metavar="FILE", help="TOML: dollars a million tokens, for each model.")
    ],
    db: o.Db = None,
) -> None:
    """Store token prices, so that failures have a cost in money where the log gives none."""
    from traceminer.api import Database

    database = Database(db)
    say(f"Stored the prices of {counted(database.set_prices(file), 'model')}.")
    unpriced = database.query(
        """SELECT DISTINCT model FROM failures JOIN transcripts USING (transcript_id)
        WHERE failures.cost_usd IS NULL AND cost_tokens IS NOT NULL
            AND model IS NOT NULL AND model NOT IN (SELECT model FROM prices) ORDER BY 1"""
    )["model"]
    if len(unpriced):
        warn(f"These models have no price: {', '.join(unpriced)}.")
