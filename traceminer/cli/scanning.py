"""`scan`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import progress_bar
from traceminer.support import config

if TYPE_CHECKING:
    from traceminer.scanners.protocol import Per


def scan(
    question: Annotated[
        str | None, Argument(metavar="[QUESTION]", help="What to ask of each transcript.")
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The answers' `scanner` in `scans`.")
    ] = None,
    llm: Annotated[str | None, Option(metavar="MODEL", help="The model to ask.")] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="Its server. Default: OPENAI_BASE_URL, or OpenAI.")
    ] = None,
    scanner: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="In place of a question: built in, .toml or .py."),
    ] = None,
    where: o.Where = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N.")] = None,
    answer: Annotated[
        str | None, Option(metavar="KIND", help="text (default), yes-no, number or group.")
    ] = None,
    label: Annotated[
        list[str] | None, Option("--label", metavar="LABEL", help="An allowed answer. Repeatable.")
    ] = None,
    per: Annotated[
        str | None, Option(metavar="transcript|failure", help="What each answer is about.")
    ] = None,
    context: Annotated[
        int, Option(metavar="TOKENS", help="The model's context; longer views are cut to fit.")
    ] = 32_768,
    budget: Annotated[
        int | None, Option(metavar="TOKENS", help="Send no request that would pass this.")
    ] = None,
    concurrency: Annotated[
        int | None, Option(min=1, max=512, metavar="N", help="Requests at once. Default: 4.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="For one reply.")] = 120,
    force: Annotated[bool, Option("--force", help="Ask again what has an answer.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the first prompt, and send nothing.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Send without asking first.")] = False,
    list_scanners: Annotated[bool, Option("--list", help="List the built-in scanners.")] = False,
    db: o.Db = None,
    as_json: Annotated[bool, Option("--json", help="Print the rows of `scans` as JSON.")] = False,
) -> None:
    """Ask a language model, or your own function, about transcripts. This sends logs to it."""
    from traceminer.cli import answers
    from traceminer.scanners.options import ScanOptions, choose_scanner
    from traceminer.scanners.planning import planned
    from traceminer.scanners.running import run

    if list_scanners:
        answers.print_built_in()
        return
    options = ScanOptions(
        answer=answer,
        labels=label or (),
        per=cast("Per | None", per),
        context=context,
        budget=budget,
        concurrency=concurrency,
        timeout=timeout,
        force=force,
    )
    chosen = choose_scanner(question, scanner, name, llm, base_url, options)
    with ExitStack() as stack:
        with progress_bar() as progress:
            making = planned(config.database(db), chosen, where, limit, options, progress)
            plan = stack.enter_context(making)
        answers.print_plan(plan)
        if dry_run:
            answers.print_first_prompt(plan)
            return
        if plan.host and plan.requests and not yes:
            answers.confirm()
        with progress_bar() as progress:
            spent = run(plan, progress)
    answers.print_answers(plan, spent, as_json)
