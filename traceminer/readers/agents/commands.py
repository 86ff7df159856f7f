"""Make a shell call's changes, and judge it if it built or ran a kernel."""

from __future__ import annotations

import re
from itertools import pairwise

from traceminer.core.model import ToolCall
from traceminer.readers.agents import shell, verdicts
from traceminer.readers.agents.effects import applies_diff, apply_command, reveal_printed_file
from traceminer.readers.agents.runs import Run, kernel_run
from traceminer.readers.agents.workspace import Version, Workspace

_HARMLESS = frozenset({"echo", "tail", "tee", "cat", "head", "true", "done", "fi", "}"})
_SHOWS_THE_END = frozenset({"tail", "tee", "cat", "echo"})
_OTHER_COMPLAINT = re.compile(
    r"(?:\S*sh: (?:line \d+: )?)?(?:ls|cd|cat|grep|rg|cp|mv|rm|mkdir|sed): .*"
)
# The harness's line for the whole script, whose last command need not be the kernel's.
_STATUS_HEADER = re.compile(r"\A(?:Error: )?Exit code:? -?\d+")
_DIFF_FAILED = re.compile(r"^(?:Hunk .* FAILED|error: |fatal: |patch: |Reversed|can't find)", re.M)
_PATCH_FAILED = re.compile(
    r"apply_patch verification failed|Failed to find (?:expected lines|context)|Invalid patch"
)


def apply_script(script: str, call: ToolCall, workspace: Workspace) -> None:
    commands, output = shell.parse(script), call.result or ""
    runs: list[tuple[int, Run]] = []
    piped = None
    for position, command in enumerate(commands):
        if command.program == "apply_patch" and _PATCH_FAILED.search(output, 0, 2000):
            return
        if run := kernel_run(command, output, workspace):
            runs.append((position, run))
        joiner = commands[position - 1].joiner if position else ""
        workspace.doubtful = joiner == "||" or (joiner == "&&" and bool(runs) and not call.ok)
        if applies_diff(command) and _DIFF_FAILED.search(output, 0, 2000):
            workspace.doubtful = True
        printed = apply_command(command, piped, workspace)
        workspace.doubtful = False
        piped = printed if command.joiner == "|" else None
    others = [command for command in commands if command.program != "cd"]
    if len(others) == 1 and call.ok:
        reveal_printed_file(others[0], output, workspace)
    if not runs:
        return
    position, run = max(reversed(runs), key=lambda found: (found[1].executes, found[1].compares))
    rivals = [other for _, other in runs if other.executes == run.executes]
    if len({other.kernel.text or other.kernel.path for other in rivals}) > 1:
        run.kernel = Version("", None, "the command ran several kernels", True)
    judge(call, run, commands[position:])


def judge(call: ToolCall, run: Run, commands: list[shell.Command]) -> None:
    """Set the purpose, kernel and verdict of a call. `commands` start with the one that ran it."""
    passed = (verdicts.shows_correct if run.executes else verdicts.shows_pass)(call.result)
    truth = verdicts.printed_truth(call.result) if run.compares else None
    passed = passed or truth is True
    if verdicts.shows_failure(_STATUS_HEADER.sub("", call.result or "")):
        call.ok = False
    elif call.ok is False:
        if _status_is_anothers(call.result or "", commands, passed or not run.executes):
            return
    elif run.executes and (truth is False or verdicts.shows_mismatch(call.result)):
        call.ok = None if passed else False  # both: it may have tried several tolerances
    elif passed:
        call.ok = True
    elif _status_is_lost(commands):
        call.ok = None
    if run.only_parses and call.ok is not False:
        return  # valid syntax must not read as a build that passed
    # A pass says that the kernel is correct only if a wrong output would have shown.
    checked = (run.compares and not run.only_prints) or passed or call.ok is not True
    call.purpose = "test" if run.executes and checked else "compile"
    run.kernel.tie(call)


def _status_is_anothers(output: str, commands: list[shell.Command], went_on: bool) -> bool:
    """Whether a bad exit status, with no failure in the output, comes from `grep` or the like."""
    if _OTHER_COMPLAINT.fullmatch(output.strip().rpartition("\n")[2][:500]):
        return True
    fallible = any(command.program not in _HARMLESS for command in commands[1:])
    return fallible and (commands[0].joiner != "&&" or went_on)


def _status_is_lost(commands: list[shell.Command]) -> bool:
    """Whether a failure would show neither in the exit status nor in the output."""
    if not commands or commands[0].joiner in ("", "&&"):
        return False
    if commands[0].joiner == "&" or (commands[0].output and len(commands) > 1):
        return True
    filters = (b for a, b in pairwise(commands) if a.joiner == "|")
    return any(command.program not in _SHOWS_THE_END for command in filters)
