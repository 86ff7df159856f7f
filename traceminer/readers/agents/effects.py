"""What one shell command does to the agent's files."""

from __future__ import annotations

import posixpath
import re
from fnmatch import fnmatchcase
from functools import partial

from traceminer.readers.agents import sed
from traceminer.readers.agents.outputs import exit_code
from traceminer.readers.agents.patches import apply_diff, apply_patch
from traceminer.readers.agents.shell import Command
from traceminer.readers.agents.workspace import Workspace

_IN_PLACE = re.compile(r"-[a-zA-Z]{0,4}i|--in-place")
_FORMATTERS = frozenset({"black", "autopep8", "yapf", "isort", "clang-format", "dos2unix", "ed"})
_GIT_REWRITES = frozenset(
    {"checkout", "restore", "apply", "stash", "reset", "revert", "pull", "am"}
    | {"switch", "merge", "rebase", "cherry-pick"}
)
_FIRST_LINES = re.compile(r"1,(\d{1,9})p")
_CLIPPED = re.compile(r"truncated|omitted|persisted-output")
_WRAPPED = re.compile(
    r"(?i)\A(?:Chunk ID|\{)|^(?:\[std(?:out|err)\]|(?:std(?:out|err)|output):|<output>)$"
    r"|^Shell cwd was reset",
    re.M,
)


def apply_command(command: Command, piped: str | None, workspace: Workspace) -> str | None:
    """Make a command's changes. Takes and returns the text on a pipe, where that is known."""
    program, operands = command.program, command.operands
    stdin = command.stdin if command.stdin is not None else piped
    printed = None if command.expands else _printed(command, stdin, workspace)
    if program == "cd" and operands:
        workspace.cwd = workspace.resolve(operands[0])
    elif program in ("apply_patch", "applypatch"):
        apply_patch(stdin or "".join(operands[:1]), workspace)
    elif program == "tee":
        for path in operands:
            _redirect(path, printed, "-a" in command.words, command, workspace)
    elif program in ("cp", "mv", "ln") and len(operands) >= 2:
        _copy(operands[:-1], operands[-1], workspace, move=program == "mv")
    elif program == "rm":
        for path in operands:
            workspace.remove(path)
    elif applies_diff(command) and (diff := _diff(command, stdin, workspace)):
        apply_diff(diff, workspace)
    elif program == "patch" or (program == "git" and _git_rewrites(command.words[1:])):
        workspace.lose_kernels(f"may have been changed by `{program}`")
    elif _edits_in_place(command) and not _apply_sed(command, workspace):
        why = f"was changed in place by `{program}`"
        if any(mark in path for path in operands[1:] for mark in "*$"):
            workspace.lose_kernels(why)
        for path in operands:
            if workspace.find(path) or re.fullmatch(r"[\w./-]+\.(?:py|cu)", path):
                workspace.lose(path, why)
    if command.output and not command.output.startswith("/dev/"):
        _redirect(command.output, printed, command.appends, command, workspace)
    return printed


def _apply_sed(command: Command, workspace: Workspace) -> bool:
    """Make the changes of a `sed -i`; return False, having made none, if they are not known."""
    parsed = sed.files_and_script(command.words[1:]) if command.program == "sed" else None
    if parsed is None or command.expands:
        return False
    paths, script, extended = parsed
    edited = {}
    for path in paths:
        old = workspace.text(path)
        if old is None or (new := sed.edited(old, script, extended)) is None:
            return False
        edited[path] = new
    for path, text in edited.items():
        workspace.write(path, text)
    return True


def _git_rewrites(words: list[str]) -> bool:
    """Whether `git` with these arguments may change files in the working tree."""
    while words[:1] in (["-C"], ["-c"]):
        words = words[2:]
    operands = [word for word in words if not word.startswith("-")]
    only_names_branch = len(operands) == 2 and words[1] in ("-b", "-c")
    return bool(_GIT_REWRITES.intersection(operands[:1])) and not only_names_branch


def applies_diff(command: Command) -> bool:
    """Whether a command is `patch` or `git apply`."""
    is_git = command.program == "git" and command.operands[:1] == ["apply"]
    return is_git or command.program == "patch"


def _diff(command: Command, stdin: str | None, workspace: Workspace) -> str | None:
    """The diff of a `patch` or `git apply`, if it is applied forwards to the files it names."""
    words = command.words[2 if command.program == "git" else 1 :]
    if command.program == "git" and len(words) == 1 and not words[0].startswith("-"):
        stdin = workspace.text(words.pop())
    plain = all(word in ("-", "-p0", "-p1", "-s", "-u", "-v", "--recount") for word in words)
    return stdin if plain and not command.expands and "\n+++ " in (stdin or "") else None


def reveal_printed_file(command: Command, output: str, workspace: Workspace) -> None:
    """Learn a file from the output of a lone `cat FILE` or `sed -n 1,200p FILE`."""
    operands = command.operands
    if command.output or not output.strip():
        return
    if command.program == "cat" and len(command.words) == 2 and operands:
        whole = not any(mark in operands[0] for mark in "*?$")
    elif command.program == "sed" and len(operands) == 2 and "-n" in command.words:
        span = _FIRST_LINES.fullmatch(operands[0])
        whole = span is not None and output.count("\n") + 1 < int(span[1])
    else:
        return
    if whole and workspace.text(operands[-1]) is None and _is_bare(output):
        workspace.reveal(operands[-1], output.removesuffix("\n") + "\n")


def _is_bare(output: str) -> bool:
    """Whether the harness neither shortened an output nor added words of its own."""
    return exit_code(output) is None and not (_CLIPPED.search(output) or _WRAPPED.search(output))


def _printed(command: Command, stdin: str | None, workspace: Workspace) -> str | None:
    """What a simple `cat`, `tee`, `echo` or `printf` prints; None where that is unknown."""
    words = command.words[1:]
    if command.program == "tee" or (command.program == "cat" and not words):
        return stdin
    if command.program == "cat" and len(words) == 1:
        return workspace.text(words[0])
    if command.program == "echo" and words == command.operands:
        return " ".join(words) + "\n"
    if command.program == "printf" and words[:1] in (["%s"], ["%s\\n"]):
        return "".join(word + "\n" * (words[0] != "%s") for word in words[1:])
    return None


def _redirect(
    path: str, text: str | None, appends: bool, command: Command, workspace: Workspace
) -> None:
    """Write or append a command's output to a file. With no `text`, the file becomes unknown."""
    why = f"was written by `{command.program}`, and the log does not hold the result"
    if text is None:
        workspace.lose(path, why, command.stdin or "")
    elif appends:
        workspace.append(path, text, why)
    else:
        workspace.write(path, text)


def _copy(sources: list[str], target: str, workspace: Workspace, move: bool) -> None:
    """Apply a `cp`, `mv` or `ln`. A wildcard copied to `.` makes the matching kernels unknown."""
    into_folder = len(sources) > 1 or target.endswith("/") or not posixpath.splitext(target)[1]
    for source in sources:
        name = posixpath.basename(source)
        if "*" in name or name == ".":
            if target in (".", "./"):
                matches = partial(fnmatchcase, pat="*" if name == "." else name)
                workspace.lose_kernels(f"may have been replaced from {source}", matches)
            continue
        workspace.copy(source, posixpath.join(target, name) if into_folder else target)
        if move:
            workspace.remove(source)


def _edits_in_place(command: Command) -> bool:
    if command.program in ("sed", "perl", "awk", "gawk"):
        return any(_IN_PLACE.match(word) for word in command.words[1:])
    if command.program == "ruff":
        return "format" in command.words or "--fix" in command.words
    return command.program in _FORMATTERS
