"""`remove`, `doctor` and `cache`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import say
from traceminer.core.text import counted


class CacheAction(StrEnum):
    show = "show"
    clear = "clear"
    warm = "warm"


def remove(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="The run to remove.")] = None,
    where: o.Where = None,
    verifications: Annotated[
        bool,
        Option(
            "--verifications",
            help="Also remove their scan answers, and verdicts that only they use.",
        ),
    ] = False,
    db: o.Db = None,
) -> None:
    """Remove a run, or other transcripts, from the database."""
    from traceminer.api import Database

    removed = Database(db).remove(run, where=where, verifications=verifications)
    say(f"Removed {counted(removed, 'transcript')}.")


def doctor() -> None:
    """Report the GPU, toolchain and isolation, and verify one tiny kernel to prove them."""
    from traceminer.worker.doctor import examine, prove

    checks = [*examine(), prove()]
    width = max(len(what) for what, _, _ in checks)
    for what, ok, detail in checks:
        state = "ok" if ok else "failed" if what == checks[-1][0] else "missing"
        say(f"{what:{width}}  {state:7}  {detail}")


def cache(
    action: Annotated[
        CacheAction, Argument(metavar="[show|clear|warm]", help="warm does the one-time set-up.")
    ] = CacheAction.show,
    device: o.Device = None,
) -> None:
    """Show, clear or warm up the cache of builds."""
    from traceminer.verify.options import VerifyOptions
    from traceminer.worker import build

    if action is CacheAction.clear:
        from traceminer.verify.single import forget_verdicts

        build.clear_cache()
        forget_verdicts()
    elif action is CacheAction.warm:
        seconds = build.warm_up(VerifyOptions(device=device).chosen_device() != "cpu")
        say(f"Warmed up in {seconds:.0f} s.")
    summary = build.cache_summary()
    say(
        f"{summary.root}: {counted(summary.entries, 'entry', 'entries')}, "
        f"{summary.bytes / 1e9:.2f} of {summary.limit / 1e9:.2f} GB"
    )
