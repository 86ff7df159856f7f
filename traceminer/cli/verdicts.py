"""Verdicts, and how they compare with the log, in words."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from textwrap import indent

from traceminer.cli.terminal import say
from traceminer.core.text import counted
from traceminer.verify.problem_check import ProblemCheck
from traceminer.verify.records import Verification

_SEVERITIES = ("shortcut", "defect", "approximation")
_AGREEMENTS = {
    "confirmed": "confirmed",
    "false_pass": "false passes",
    "false_fail": "false failures",
    "inconclusive": "inconclusive",
    "unlogged": "with no logged result",
}


def print_verdict(
    verification: Verification, as_json: bool, *, name: str | None = None, brief: bool = False
) -> None:
    if as_json:
        print(json.dumps(verification.as_dict()), flush=True)
        return
    result = verification.result
    how = [verification.subject.protocol, result.device]
    how += [result.build_path and f"{result.build_path} build"]
    how += ["reused" if verification.reused else f"{result.seconds:.1f} s"]
    say(
        f"{name or verification.subject.kernel_id}  {verification.headline}"
        f"  ({', '.join(filter(None, how))})"
    )
    lines = [None if brief and result.verdict == "correct" else result.reason, result.harness_gap]
    if result.repaired_verdict and brief:  # else a note says so
        lines.append(f"With its formatting slip mended, it is {result.repaired_verdict}.")
    if not brief:
        if result.line:
            lines.append(f"See line {result.line} of the kernel.")
        if result.speedup and result.runtime_ms and result.ref_runtime_ms:
            lines.append(
                f"Speed-up {result.speedup:.2f}x: {result.runtime_ms:.3g} ms against the "
                f"reference's {result.ref_runtime_ms:.3g} ms."
            )
        if result.problem_weaknesses:
            lines.append(
                f"The problem can misjudge kernels: {', '.join(result.problem_weaknesses)}."
            )
        lines += [f"Note: {note}" for note in result.notes]
    for line in filter(None, lines):
        say(indent(line, "  "))


def print_audit(db: Path, arrived: Sequence[Verification]) -> None:
    """The tally of these verdicts, and each logged verdict that they overturn."""
    from traceminer.store import verifications
    from traceminer.store.database import connect

    tally = Counter(verification.result.verdict for verification in arrived)
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in tally.most_common())
    say(f"\n{counted(len(arrived), 'verdict')}: {verdicts}.")
    ranks = Counter[str | None](verification.result.severity for verification in arrived)
    if ranked := [counted(ranks[name], name) for name in _SEVERITIES if ranks[name]]:
        say(f"By severity: {', '.join(ranked)}.")
    correct = [v.result for v in arrived if v.result.verdict == "correct"]
    if plain := sum(result.cause == "no_custom_kernel" for result in correct):
        say(f"Of the correct, {plain:,} left all the work to PyTorch, with no custom kernel.")
    with connect(db) as connection:
        audits = verifications.audits(connection, [v.verification_id for v in arrived]).dicts()
    if not audits:
        return
    found = Counter(audit["agreement"] for audit in audits)
    parts = [f"{words} {found[key]:,}" for key, words in _AGREEMENTS.items() if key in found]
    say(f"Of {counted(len(audits), 'logged call')}: {', '.join(parts)}.")
    for audit in audits:
        where = f"call {audit['call_id']} ({audit['tool']}), kernel {audit['kernel_id']}"
        if audit["agreement"] in ("false_pass", "false_fail"):
            say(f"\n{audit['agreement']}: {where}")
            say(f"  Logged {audit['logged']}; re-run {audit['verdict']}. {audit['explanation']}")
        elif audit["speedup"] and audit["logged_speedup"]:
            measured = f"{audit['speedup']:.2f}x on {audit['device'] or 'an unnamed device'}"
            say(f"Speed-up {measured}, logged {audit['logged_speedup']:.2f}x: {where}")


def false_pass_rate(db: Path, arrived: Sequence[Verification]) -> str:
    """In words, over the sampled kernels that were logged correct and that a re-run settled."""
    from traceminer.analysis.stats import wilson
    from traceminer.store import verifications
    from traceminer.store.database import connect

    with connect(db) as connection:
        audits = verifications.audits(connection, [v.verification_id for v in arrived]).dicts()
    passes = [audit for audit in audits if audit["logged"] == "correct"]
    settled = {audit["kernel_id"] for audit in passes if audit["agreement"] != "inconclusive"}
    false = {audit["kernel_id"] for audit in passes if audit["agreement"] == "false_pass"}
    if not settled:
        return "No logged pass in the sample was settled, so there is no rate of false passes."
    low, high = wilson(len(false), len(settled))
    unsettled = len({audit["kernel_id"] for audit in passes} - settled)
    return (
        f"False passes: {len(false):,} of {len(settled):,}, or {len(false) / len(settled):.1%} "
        f"(95% interval {low:.1%} to {high:.1%}). {unsettled:,} more could not be settled."
    )


def print_problem_checks(checks: Iterable[ProblemCheck], as_json: bool) -> int:
    """Print each weak problem and then a tally, and return how many problems were probed."""
    probed = weak = 0
    tally: Counter[str] = Counter()
    for check in checks:
        probed += check.problem_weaknesses is not None
        weak += bool(check.problem_weaknesses)
        tally.update(check.problem_weaknesses or ())
        if as_json:
            print(json.dumps(asdict(check)), flush=True)
        elif check.reason or check.evidence:
            lines = [f"{name}: {evidence}" for name, evidence in check.evidence.items()]
            say(f"{check.path}\n" + indent("\n".join(lines) or f"Not probed. {check.reason}", "  "))
    if not as_json:
        kinds = ", ".join(f"{count:,} {name}" for name, count in tally.most_common())
        say(
            f"{weak:,} of the {counted(probed, 'problem')} probed can misjudge a kernel"
            + (f": {kinds}." if kinds else ".")
        )
    return probed
