"""`verify` and `import`."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import progress_bar, say, warn
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted
from traceminer.support import config

if TYPE_CHECKING:
    from traceminer.verify.options import VerifyOptions

ProblemFormats = Annotated[
    list[Path] | None, o.file_option("A problem format of your own. Repeatable.")
]
_EXIT_STATUS = {"correct": 0, "inconclusive": 2}


def verify(
    kernels: Annotated[
        list[str] | None,
        Argument(metavar="[KERNEL_ID... | FILE]", help="Ids or id prefixes; or a kernel file."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every kernel in the database.")] = False,
    where: o.Where = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="At most N kernels.")] = None,
    reference: Annotated[
        Path | None, o.file_option("The problem to run against: its file or folder.")
    ] = None,
    problems: o.Problems = None,
    db: o.Db = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    protocol: Annotated[
        str | None,
        Option(
            metavar="strict|replay",
            help="strict (default): is it right? replay: does the log reproduce?",
        ),
    ] = None,
    device: o.Device = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="For the run, not the build. Default: 120.")
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="fp32|fp16|bf16", help="Overrides the log's value.")
    ] = None,
    tolerance: Annotated[
        float | None, Option(metavar="X", help="Overrides the log's value.")
    ] = None,
    trials: Annotated[int | None, Option(metavar="N", help="Overrides the log's value.")] = None,
    entry: Annotated[
        str | None, Option(metavar="NAME", help="A class or function in place of the format's own.")
    ] = None,
    inject: Annotated[Path | None, o.file_option("Defines globals that a harness injects.")] = None,
    python_path: Annotated[
        list[Path] | None, o.folder_option("Holds packages that a problem imports. Repeatable.")
    ] = None,
    stock_build: Annotated[bool, Option("--stock-build", help="No fast build path.")] = False,
    sanitizer_seconds: Annotated[
        float | None, Option(metavar="SECONDS", help="For compute-sanitizer; 0 turns it off.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Also re-run kernels that have a verdict.")
    ] = False,
    bundle: Annotated[Path | None, o.file_option("Write the jobs here, to run elsewhere.")] = None,
    jobs: o.Jobs = None,
    ray: o.Ray = None,
    problem_format: ProblemFormats = None,
    sample: Annotated[
        int | None, Option(min=1, metavar="N", help="A random N; by default, of the logged passes.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For --sample.")] = 0,
    robustness: Annotated[
        bool, Option("--robustness", help="Note how it does on other sizes, NaN and infinity.")
    ] = False,
) -> None:
    """Re-run kernels to confirm or overturn their logged verdicts. This executes their code."""
    from traceminer.verify.options import VerifyOptions

    options = VerifyOptions(
        protocol=protocol,
        device=device,
        timeout=timeout,
        precision=precision,
        tolerance=tolerance,
        trials=trials,
        entry=entry,
        inject=inject,
        python_path=python_path or (),
        stock_build=stock_build,
        sanitizer_seconds=sanitizer_seconds,
        force=force,
        robustness=robustness,
        problem_formats=problem_format or (),
    )
    names = kernels or []
    if any(os.path.isfile(name) or not re.fullmatch(r"\w+", name) for name in names):
        if len(names) > 1 or everything or where or bundle or ray:
            raise TraceminerError(
                "Verify a kernel file alone, without --all, --where, --bundle or --ray."
            )
        raise Exit(_verify_file(Path(names[0]), reference, problems, options, as_json))

    from traceminer.cli import verdicts
    from traceminer.verify import campaign
    from traceminer.verify.targets import Choice

    choice = Choice(names, where, everything, limit, sample, seed)
    plan = campaign.plan(config.database(db), choice, options, problems, reference)
    if bundle:
        written = counted(campaign.bundle(plan, bundle), "job")
        say(f"Wrote {written} to {bundle}. On the GPU host, run: python {bundle.name}")
    elif not plan.targets:
        warn("No kernel matches.")
    else:
        arrived = []
        with (
            progress_bar() as progress,
            closing(campaign.run(plan, jobs=jobs, ray=ray, progress=progress)) as arriving,
        ):
            for verification in arriving:
                arrived.append(verification)
                verdicts.print_verdict(verification, as_json, brief=len(plan.targets) > 5)
        if not as_json:
            verdicts.print_audit(plan.db, arrived)
        if sample:
            (warn if as_json else say)(verdicts.false_pass_rate(plan.db, arrived))


def _verify_file(
    file: Path,
    reference: Path | None,
    problems: Path | None,
    options: "VerifyOptions",
    as_json: bool,
) -> int:
    from traceminer.cli import verdicts
    from traceminer.verify.single import verify_file

    verification = verify_file(file, reference, options, problems=problems)
    verdicts.print_verdict(verification, as_json, name=str(file))
    return _EXIT_STATUS.get(verification.result.verdict, 1)


def import_results(
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="A bundle's results, DB.verdicts or a database."),
    ],
    db: o.Db = None,
) -> None:
    """Store verdicts from a bundle's results, a backup or another database."""
    from traceminer.api import Database

    say(f"Stored {counted(Database(db).import_results(*paths), 'new verdict')}.")


def check_problems(
    path: Annotated[Path, Argument(metavar="PATH", help="A folder of problems, or one problem.")],
    device: o.Device = None,
    precision: Annotated[str | None, Option(metavar="fp32|fp16|bf16", help="Cast to this.")] = None,
    tolerance: Annotated[
        float | None, Option(metavar="X", help="In place of the problem's.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    problem_format: ProblemFormats = None,
    jobs: o.Jobs = None,
) -> None:
    """Find what lets a wrong kernel pass a problem, or a right one fail. This runs its code."""
    from traceminer.cli import verdicts
    from traceminer.verify import problem_check
    from traceminer.verify.options import VerifyOptions

    options = VerifyOptions(
        device=device,
        precision=precision,
        tolerance=tolerance,
        problem_formats=problem_format or (),
    )
    with closing(problem_check.check_problems(path, options, jobs=jobs)) as arriving:
        if not verdicts.print_problem_checks(arriving, as_json):
            raise Exit(2)
