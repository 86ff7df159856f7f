"""What `scan` prints, before and after it asks."""

from __future__ import annotations

import sys
from collections import Counter

from traceminer.cli.formats import print_table
from traceminer.cli.terminal import say, warn
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted, one_line
from traceminer.scanners.fitting import fit
from traceminer.scanners.loading import built_in
from traceminer.scanners.planning import ScanPlan
from traceminer.scanners.running import Spent
from traceminer.store import reads, scans
from traceminer.store.database import connect

_ANSWERS_SHOWN = 15


def print_built_in() -> None:
    for name, file in built_in().items():
        summary = file.read_text("utf-8").splitlines()[0].removeprefix("# ")
        say(f"{name}: {summary}\n  {file}")


def print_plan(plan: ScanPlan) -> None:
    unit, kept = plan.scanner.per, len(plan.keys) - plan.requests
    if not plan.keys:
        warn(f"No {unit} matches.")
        return
    if kept:
        warn(f"{kept:,} of {counted(len(plan.keys), unit)} have a kept answer or repeat another.")
    if plan.displaced:
        warn(
            f"{plan.scanner.name} has {counted(plan.displaced, 'answer')} from another question "
            "or model, which will leave `scans` but stay in `scan_answers`. Another --name "
            "shows both."
        )
    if not (plan.host and plan.requests):
        return
    failures = f"{counted(plan.requests, 'failure')} in " if unit == "failure" else ""
    warn(
        f"{failures}{counted(plan.transcripts, 'transcript')}, about "
        f"{counted(plan.tokens, 'token')}, will go to {plan.llm} at {plan.host}."
    )
    if plan.cut:
        warn(f"{plan.cut:,} will be cut to fit a context of {plan.options.context:,} tokens.")
    if budget := plan.options.budget:
        warn(f"The scan stops at its budget of {counted(budget, 'token')}.")
    warn(plan.masker.summary)


def print_first_prompt(plan: ScanPlan) -> None:
    if (task := next(plan.tasks(), None)) is None:
        return
    if plan.model is None:
        say(fit(task.view, plan.options.context).text)
        return
    for message in plan.model.prompt(task.view)[0]:
        say(f"== {message['role']}\n{message['content']}\n")


def confirm() -> None:
    print("Send them? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise TraceminerError("Nothing was sent. --yes sends without asking.")


def print_answers(plan: ScanPlan, spent: Spent, as_json: bool) -> None:
    with connect(plan.db) as connection:
        table = reads.table(connection, *plan.answers_query())
    rows = table.dicts()
    answered = [row for row in rows if row["answer"] is not None]
    if errors := [row["error"] for row in rows if row["error"]]:
        warn(f"{len(errors):,} got no answer. The same command asks again.")
        examples = {error.partition(":")[0]: error for error in errors}
        for kind, times in Counter(error.partition(":")[0] for error in errors).most_common(5):
            warn(f"  {times:,} such as {one_line(examples[kind], 160)}")
    if spent.tokens:
        warn(f"Used about {counted(spent.tokens, 'token')}.")
    if as_json:
        print_table(table, "json")
    elif plan.keys:
        source = f", in the opinion of {plan.llm}" if plan.llm else ""
        selected = counted(len(plan.keys), plan.scanner.per)
        say(f"{plan.scanner.name}: answers for {len(answered):,} of {selected}{source}.")
    if answered and not as_json:
        _print_counts(answered)
        say("Each answer, with its explanation and quotes, is in `scans` and in the report.")


def _print_counts(rows: list[scans.Row]) -> None:
    times = Counter(row["answer"] for row in rows)
    grounded = Counter(row["answer"] for row in rows if row["grounded"])
    cut = Counter(row["answer"] for row in rows if row["cut"])
    counts = [
        (one_line(answer, 80), count, grounded[answer], cut[answer])
        for answer, count in times.most_common(_ANSWERS_SHOWN)
    ]
    say()
    print_table(reads.Table(["answer", "count", "grounded", "cut to fit"], counts))
    if len(times) > _ANSWERS_SHOWN:
        say(f"and {counted(len(times) - _ANSWERS_SHOWN, 'other answer')}")
    say()
