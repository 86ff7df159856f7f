"""The Python API: one method for each command that works on a database."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from traceminer.analysis import advice, exports, pairs, prices
from traceminer.core.exceptions import TraceminerError
from traceminer.ingest.output_guard import OutputGuard, check_output
from traceminer.store import details, reads, removal, selection
from traceminer.store.database import connect
from traceminer.store.files import Labels
from traceminer.store.named_queries import Value
from traceminer.support import config
from traceminer.support.config import PathLike
from traceminer.support.progress import Progress, silent
from traceminer.verify.pending import connect_with_verdicts

if TYPE_CHECKING:
    import polars as pl

    from traceminer.analysis.advice import Advice
    from traceminer.analysis.comparison import Comparison, Grouping
    from traceminer.diagnose.scoring import Score
    from traceminer.ingest.pipeline import IngestSummary
    from traceminer.scanners import Scanner
    from traceminer.scanners.options import ScanOptions
    from traceminer.scanners.planning import ScanPlan
    from traceminer.verify.options import VerifyOptions


class Database:
    """A database file. It is open only during a call, so other processes can use it too."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.path = config.database(path)

    def __repr__(self) -> str:
        return f"Database({str(self.path)!r})"

    def ingest(
        self,
        *paths: PathLike,
        problems: PathLike | None = None,
        problem_formats: Sequence[PathLike] = (),
        readers: Sequence[PathLike] = (),
        fields: Mapping[str, str | Sequence[str]] | None = None,
        mapping: PathLike | None = None,
        rules: PathLike | None = None,
        run: str | None = None,
        model: str | None = None,
        tags: Mapping[str, str] | None = None,
        jobs: int | None = None,
        ray: str | None = None,
        progress: Progress = silent,
    ) -> IngestSummary:
        """Read logs, making the database if need be. Raises if no log could be read."""
        from traceminer.ingest.pipeline import ingest
        from traceminer.readers.tables.fields import read_fields

        return ingest(
            self.path,
            [Path(path) for path in paths],
            labels=Labels(run, model, dict(tags or {})),
            problems=config.optional_path("problems", problems),
            problem_formats=[Path(file) for file in problem_formats],
            readers=[Path(reader) for reader in readers],
            fields=read_fields(Path(mapping) if mapping else None, fields),
            rules=config.optional_path("rules", rules),
            jobs=jobs,
            ray=ray,
            progress=progress,
        )

    def reclassify(
        self,
        *,
        rules: PathLike | None = None,
        forget_rules: bool = False,
        problems: PathLike | None = None,
        problem_formats: Sequence[PathLike] = (),
        jobs: int | None = None,
        progress: Progress = silent,
    ) -> int:
        """Apply the current rules and problems, and return how many transcripts were stale."""
        from traceminer.ingest.pipeline import reclassify

        return reclassify(
            self.path,
            problems=config.optional_path("problems", problems),
            rules=config.optional_path("rules", rules),
            forget_rules=forget_rules,
            problem_formats=[Path(file) for file in problem_formats],
            jobs=jobs,
            progress=progress,
        )

    def query(self, sql_or_name: str, /, **parameters: Value) -> pl.DataFrame:
        """Run SQL or a named query, read-only. Each keyword sets the `$parameter` of its name."""
        with connect_with_verdicts(self.path) as connection:
            return reads.frame(connection, sql_or_name, parameters)

    def failures(self, **filters: Value) -> pl.DataFrame:
        """Counts by category. Filter by run, model, level, problem, blame or category."""
        return self.query("failures_by_category", **filters)

    def search(self, text: str, **options: Value) -> pl.DataFrame:
        """Find text. The options are regex, within, run, model, level and limit."""
        return self.query("search", text=text, **options)

    def transcript(self, transcript_id: str) -> details.TranscriptRows:
        """One transcript's turns, messages, calls, findings, flags and scans."""
        with connect_with_verdicts(self.path) as connection:
            _, whole = selection.one_id(connection, transcript_id, "transcript")
            return details.transcript(connection, whole)

    def kernel(self, kernel_id: str) -> str:
        """A kernel's source as the agent sent it, or as logged if that can't be known.

        Of a kernel of several files, each follows a heading; `kernel_files` gives them apart.
        """
        with connect_with_verdicts(self.path) as connection:
            row = details.kernel(connection, selection.one_id(connection, kernel_id, "kernel")[1])
        return str(row["restored_code"] or row["code"])

    def kernel_files(self, kernel_id: str) -> dict[str, str]:
        """A kernel's files by path, the one with its entry point first."""
        from traceminer.core.source.entry import kernel_files

        return kernel_files(self.kernel(kernel_id))

    def compare(
        self,
        a: str,
        b: str,
        *,
        by: Grouping | None = None,
        agent_only: bool = False,
        reruns: bool = False,
        audited: bool = False,
    ) -> Comparison:
        """Compare two runs or models on the problems that both tried."""
        from traceminer.analysis.comparison import compare

        with connect_with_verdicts(self.path) as connection:
            return compare(
                connection, a, b, by, agent_only=agent_only, use_reruns=reruns, audited=audited
            )

    def advise(
        self, *, run: str | None = None, model: str | None = None, level: int | None = None
    ) -> list[Advice]:
        """What to change in the prompt, the harness and the problems, most promising first."""
        with connect_with_verdicts(self.path) as connection:
            return advice.advise(connection, run=run, model=model, level=level)

    def set_prices(self, file: PathLike) -> int:
        """Replace the token prices with those of a TOML file, and return how many models it has."""
        table = prices.read_prices(Path(file))
        with connect(self.path, write=True) as connection:
            prices.store_prices(connection, table)
        return len(table)

    def scan(
        self,
        question: str | None = None,
        *,
        name: str | None = None,
        llm: str | None = None,
        base_url: str | None = None,
        scanner: Scanner | PathLike | None = None,
        where: str | None = None,
        limit: int | None = None,
        options: ScanOptions | None = None,
        confirm: Callable[[ScanPlan], bool] | None = None,
        progress: Progress = silent,
    ) -> pl.DataFrame:
        """Ask a question or run a scanner, and return the selection's rows of `scans`.

        This sends transcripts to the model's server, unless `confirm` returns false for the plan.
        """
        from traceminer.scanners.options import ScanOptions, choose_scanner
        from traceminer.scanners.planning import planned
        from traceminer.scanners.running import run

        options = options or ScanOptions()
        chosen = choose_scanner(question, scanner, name, llm, base_url, options)
        with planned(self.path, chosen, where, limit, options, progress) as plan:
            if confirm is None or not plan.requests or confirm(plan):
                run(plan, progress)
        sql, parameters = plan.answers_query()
        return self.query(sql, **parameters)

    def score(self, labels: PathLike, *, scanner: str | None = None) -> Score:
        """Score the rules' categories, or a scanner's answers, against a label file."""
        if scanner is not None:
            from traceminer.scanners.scoring import score_scanner

            return score_scanner(self.path, scanner, Path(labels))
        from traceminer.diagnose.scoring import read_labels, score_failures

        sql = """SELECT path, level, problem, sample, call_index, category
            FROM rule_findings JOIN transcripts USING (transcript_id)
            LEFT JOIN tool_calls USING (call_id) WHERE is_failure"""
        known = read_labels(Path(labels))
        with connect_with_verdicts(self.path) as connection:
            return score_failures(known, reads.table(connection, sql).dicts())

    def report(
        self,
        out: PathLike | None = None,
        *,
        where: str | None = None,
        redact: bool = False,
        progress: Progress = silent,
    ) -> Path:
        """Write the HTML report, and return the path of its first page."""
        from traceminer.report import write_report

        folder, advance = config.report_folder(out), partial(progress, "Writing pages")
        check_output(self.path, folder)
        with connect_with_verdicts(self.path) as connection:
            write_report(connection, folder, where=where, redact=redact, progress=advance)
        return folder / "index.html"

    def verify(
        self,
        *kernel_ids: str,
        everything: bool = False,
        where: str | None = None,
        limit: int | None = None,
        sample: int | None = None,
        seed: int = 0,
        reference: PathLike | None = None,
        problems: PathLike | None = None,
        options: VerifyOptions | None = None,
        jobs: int | None = None,
        ray: str | None = None,
        progress: Progress = silent,
    ) -> pl.DataFrame:
        """Re-run kernels, which executes their code, and return their rows of `verifications`."""
        from traceminer.verify import campaign
        from traceminer.verify.targets import Choice

        choice = Choice(kernel_ids, where, everything, limit, sample, seed)
        plan = campaign.plan(self.path, choice, options, problems, reference)
        with closing(campaign.run(plan, jobs=jobs, ray=ray, progress=progress)) as arriving:
            ids = [verification.verification_id for verification in arriving]
        return self.query(
            """FROM verifications
            WHERE verification_id IN (SELECT unnest(from_json($ids, '["VARCHAR"]')))""",
            ids=json.dumps(ids),
        )

    def bundle(
        self,
        file: PathLike,
        *kernel_ids: str,
        everything: bool = False,
        where: str | None = None,
        limit: int | None = None,
        sample: int | None = None,
        seed: int = 0,
        reference: PathLike | None = None,
        problems: PathLike | None = None,
        options: VerifyOptions | None = None,
    ) -> int:
        """Write the jobs that have no verdict yet to one runnable file, and return how many."""
        from traceminer.verify import campaign
        from traceminer.verify.targets import Choice

        choice = Choice(kernel_ids, where, everything, limit, sample, seed)
        plan = campaign.plan(self.path, choice, options, problems, reference)
        return campaign.bundle(plan, Path(file))

    def import_results(self, *paths: PathLike) -> int:
        """Store verdicts from bundle results, a backup or a database; return how many are new."""
        from traceminer.verify.journal import import_results

        return import_results(self.path, [Path(path) for path in paths])

    def export_fixes(
        self,
        file: PathLike,
        *,
        where: str | None = None,
        layout: pairs.Layout = "pairs",
        proved: bool = False,
        max_changed: int | None = None,
        unfiltered: bool = False,
    ) -> int:
        """Write the failure-and-fix pairs worth training on as JSON lines, and return how many.

        The layouts `chat` and `preference` are TRL's. `proved` keeps only what re-runs proved, and
        `max_changed` only diffs of at most that many lines. `unfiltered` adds the other pairs, each
        with its `objection`.
        """
        check_output(self.path, Path(file))
        with connect_with_verdicts(self.path) as connection:
            return pairs.write_fixes(
                connection,
                Path(file),
                where,
                layout=layout,
                proved=proved,
                max_changed=max_changed,
                unfiltered=unfiltered,
            )

    def export_kernels(self, folder: PathLike, *, where: str | None = None) -> int:
        """Write each kernel and its reference as files, and return how many kernels."""
        with connect_with_verdicts(self.path) as connection:
            guard = OutputGuard(self.path, connection)
            return exports.write_kernels(connection, Path(folder), guard, where)

    def export_atif(self, folder: PathLike, *, where: str | None = None) -> int:
        """Write each transcript as an ATIF file, and return how many."""
        from traceminer.analysis.atif import write_trajectories

        with connect_with_verdicts(self.path) as connection:
            guard = OutputGuard(self.path, connection)
            return write_trajectories(connection, Path(folder), guard, where)

    def export_tables(self, folder: PathLike) -> int:
        """Write each table as a Parquet file, and return how many."""
        with connect_with_verdicts(self.path) as connection:
            return exports.write_tables(
                connection, Path(folder), OutputGuard(self.path, connection)
            )

    def remove(
        self, run: str | None = None, *, where: str | None = None, verifications: bool = False
    ) -> int:
        """Remove transcripts, and return how many. `verifications` removes verdicts and scans."""
        if (run is None) == (where is None):
            raise TraceminerError("Say what to remove: give either a run or --where, but not both.")
        from traceminer.verify import backup, journal

        journal.flush(self.path)
        with connect(self.path, write=True) as connection:
            if run is None:
                ids = selection.transcript_ids(connection, where or "")
            else:
                ids = removal.run_transcripts(connection, run)
            if not ids:
                raise TraceminerError("No transcript matches, so nothing was removed.")
            before = backup.stored_ids(connection)
            removal.remove(connection, ids, verifications)
            backup.forget(self.path, before - backup.stored_ids(connection))
        return len(ids)
