"""Apply a shell call's changes to files, and judge the call if it built or ran a kernel."""

from __future__ import annotations

import re
from itertools import pairwise

from traceminer.core.errors import outcome
from traceminer.readers.agents import outputs
from traceminer.readers.agents.effects import applies_diff, apply_command, reveal_printed_file
from traceminer.readers.agents.runs import Run, kernel_run, unknown_kernel
from traceminer.readers.agents.shell import Command
from traceminer.readers.agents.step import Step
from traceminer.readers.agents.workspace import KernelCode, Workspace

_CANNOT_FAIL = frozenset({"echo", "tail", "tee", "cat", "head", "true", "done", "fi", "}"})
_SHOWS_THE_END = frozenset({"tail", "tee", "cat"})
_OTHER_COMPLAINT = re.compile(
    r"(?:\S*sh: (?:line \d+: )?)?(?:ls|cd|cat|grep|rg|cp|mv|rm|mkdir|sed): .*"
)
# The harness's line for the whole script, whose last command need not be the kernel's.
_STATUS_HEADER = re.compile(r"\A(?:Error: )?Exit code:? -?\d+")
_ECHOED_SUCCESS = re.compile(r"(?im)^(?:exit(?:[ _]code| status)?|rc)[:= ]{1,2}0$")
_TEST_RUNNER = re.compile(r"pytest|unittest|(?:^|/|_)test[\w-]*\.(?:py|sh)$|^test$")
_DIFF_FAILED = re.compile(r"^(?:Hunk .* FAILED|error: |fatal: |patch: |Reversed|can't find)", re.M)
_PATCH_FAILED = re.compile(
    r"apply_patch verification failed|Failed to find (?:expected lines|context)|Invalid patch"
)


def apply_script(step: Step, commands: list[Command], workspace: Workspace) -> None:
    """Apply each command's file changes, then judge the call by the kernel that it ran, if any."""
    call, output = step.call, step.call.result or ""
    runs: list[tuple[int, Run, KernelCode]] = []
    piped = None
    for position, command in enumerate(commands):
        if command.program == "apply_patch" and _PATCH_FAILED.search(output, 0, 2000):
            return
        joiner = commands[position - 1].joiner if position else ""
        workspace.doubtful = joiner == "||" or (joiner == "&&" and bool(runs) and not call.ok)
        if run := kernel_run(command, output, workspace):
            runs.append((position, run, workspace.code(run.kernel)))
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
    position, run, code = max(
        reversed(runs), key=lambda found: (found[1].executes, found[1].compares)
    )
    rivals = [rival for _, other, rival in runs if other.executes == run.executes]
    if len({rival.text or rival.file.path for rival in rivals}) > 1:
        code = workspace.code(unknown_kernel("the command ran several kernels"))
    options = {word for c in commands[:position] if c.program == "set" for word in c.words}
    if judge(step, run, commands[position:], options):
        code.assign_to(call)


def judge(step: Step, run: Run, commands: list[Command], options: set[str]) -> bool:
    """Set a call's verdict and purpose; return False if it says nothing about the kernel.

    `commands` start with the one that ran the kernel, and `options` are the words given to `set`.
    """
    call, output = step.call, step.call.result or ""
    end = outputs.after_cut(output)
    filters = [b for a, b in pairwise(commands) if a.joiner == "|"]
    is_partial = len(end) < len(output) or step.running or step.unread
    is_partial |= any(command.program not in _SHOWS_THE_END for command in filters)
    is_partial |= any(command.joiner == "&" for command in commands)
    passed = outcome.shows_pass(end, about_output=run.executes, conclusive=is_partial)
    truth = outcome.printed_truth(end) if run.compares else None
    passed = passed or truth is True
    if outcome.shows_failure(_STATUS_HEADER.sub("", output)):
        call.ok = False
    elif call.ok is False:
        if _status_is_anothers(output, commands, passed or not run.executes):
            return False
    elif run.executes and (truth is False or outcome.shows_mismatch(output)):
        call.ok = None if passed else False  # both: it may have tried several tolerances
    elif passed:
        call.ok = True
    elif _status_is_lost(commands, options):
        call.ok = True if _echoes_success(commands, output) and not is_partial else None
    elif is_partial and run.executes:
        # A grader may print its failure and exit with 0. A test runner does not.
        is_runner = bool(commands) and any(map(_TEST_RUNNER.search, commands[0].words[:3]))
        call.ok = call.ok if is_runner and len(end) == len(output) and not filters else None
    if run.only_parses and call.ok is not False:
        return False  # valid syntax must not read as a build that passed
    # A pass says that the kernel is correct only if a wrong output would have shown.
    checked = (run.compares and not run.only_prints) or passed or call.ok is False
    call.purpose = "test" if run.executes and checked else "compile"
    return True


def _status_is_anothers(output: str, commands: list[Command], went_on: bool) -> bool:
    """Whether a bad exit status, with no failure in the output, comes from `grep` or the like."""
    if _OTHER_COMPLAINT.fullmatch(output.strip().rpartition("\n")[2][:500]):
        return True
    fallible = any(command.program not in _CANNOT_FAIL for command in commands[1:])
    return fallible and (commands[0].joiner != "&&" or went_on)


def _status_is_lost(commands: list[Command], options: set[str]) -> bool:
    """Whether the script could exit with 0 although its first command failed."""
    kept = {"", "&&"}
    if "pipefail" in options:
        kept.add("|")
    if any(re.fullmatch(r"-\w*e\w*", option) for option in options):
        kept.add(";")
    in_background = bool(commands) and commands[-1].joiner == "&"
    return in_background or any(command.joiner not in kept for command in commands[:-1])


def _echoes_success(commands: list[Command], output: str) -> bool:
    """Whether `echo exit code $?` follows the first command, and printed 0."""
    echoed = commands[0].joiner == ";" and any("$?" in word for word in commands[1].words)
    return echoed and bool(_ECHOED_SUCCESS.search(output))
