"""Print comparisons and scores."""

from __future__ import annotations

from pathlib import Path

from traceminer.analysis.comparison import Comparison
from traceminer.cli.formats import print_table
from traceminer.cli.terminal import say, warn
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted
from traceminer.diagnose.scoring import Score
from traceminer.store.reads import Table, table
from traceminer.verify.pending import connect_with_verdicts

_CAUSES_SHOWN = 12


def print_comparison(found: Comparison) -> None:
    say(f"Pass rates on the {counted(found.problems, 'problem')} that both {found.by}s tried:\n")
    rows = [
        (s.name, f"{s.rate:.1%}", "{:.1%} to {:.1%}".format(*s.interval),
         None if s.audited_rate is None else f"{s.audited_rate:.1%}", s.transcripts,
         s.unshared_problems)
        for s in (found.a, found.b)
    ]  # fmt: skip
    columns = [found.by, "correct", "95% interval", "audited", "transcripts", "other problems"]
    print_table(Table(columns, rows))
    low, high = (100 * end for end in found.interval)
    say(
        f"\n{found.b.name} minus {found.a.name}: {100 * found.difference:+.1f} points "
        f"(95% interval {low:+.1f} to {high:+.1f}; sign test p = {found.p_value:.2g})."
    )
    _print_causes(found)
    if found.flips:
        say(f"\n{counted(len(found.flips), 'problem')} flipped:\n")
        flips = [(flip.problem, f"{flip.rate_a:.0%}", f"{flip.rate_b:.0%}") for flip in found.flips]
        print_table(Table(["problem", found.a.name, found.b.name], flips))


def _print_causes(found: Comparison) -> None:
    changed = [change for change in found.causes if change.difference]
    if not changed:
        return
    say("\nTranscripts with each cause of failure (* the interval leaves out zero):\n")
    rows = [
        ("/".join(filter(None, (c.category, c.cause))), f"{c.rate_a:.1%}", f"{c.rate_b:.1%}",
         f"{100 * c.difference:+.1f}{'*' * c.is_clear}",
         "{:+.1f} to {:+.1f}".format(*(100 * end for end in c.interval)))
        for c in changed[:_CAUSES_SHOWN]
    ]  # fmt: skip
    print_table(Table(["cause", found.a.name, found.b.name, "points", "95% interval"], rows))
    if left := changed[_CAUSES_SHOWN:]:
        say(f"{counted(len(left), 'smaller change')}; --json has them all.")


def warn_without_reruns(db: Path, found: Comparison) -> None:
    sql = f"FROM results WHERE {found.by} = $name AND rerun_verdict <> 'inconclusive' LIMIT 1"
    with connect_with_verdicts(db) as connection:
        for side in (found.a, found.b):
            if not table(connection, sql, {"name": side.name}).rows:
                warn(f"No re-run has settled a final kernel of {side.name}; its rate is as logged.")


def print_score(found: Score, scanner: str | None = None) -> None:
    judge, thing = (scanner, "answer") if scanner else ("the rules", "failure")
    if not found.scored:
        if scanner:
            raise TraceminerError(f"No label names something that {scanner} has answered.")
        raise TraceminerError("No label names a failure in this database. Ingest their logs first.")
    say(f"{found.agreed} of {found.scored} labels agree with {judge} ({found.agreement:.1%}).\n")
    rows = [
        (r.category, r.labelled, r.predicted, r.agreed, _share(r.precision), _share(r.recall))
        for r in found.rows
    ]
    first = "answer" if scanner else "category"
    print_table(Table([first, "labelled", "predicted", "agreed", "precision", "recall"], rows))
    for label, category in found.disagreements:
        where = ", ".join(f"{k} {v}" for k, v in label.key._asdict().items() if v is not None)
        says = f"{scanner} says" if scanner else "rules say"
        say(f"{where}: labelled {label.category}, {says} {category}")
    if found.not_found:
        warn(f"{counted(len(found.not_found), 'label')} matched no single {thing}; not scored.")


def _share(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
