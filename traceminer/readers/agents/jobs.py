"""Give a command the output and exit code that only later calls fetched.

A command may go on in the background, or send its output to a file. The agent then polls it by an
id, or reads that file.
"""

from __future__ import annotations

import re
from posixpath import basename

from traceminer.readers.agents import outputs, roles
from traceminer.readers.agents.editors import PATH_KEYS, first_text
from traceminer.readers.agents.shell import Command
from traceminer.readers.agents.step import Step
from traceminer.readers.values import as_dict, as_text

_POLL_KEYS = ("session_id", "bash_id", "shell_id", "task_id", "cell_id", "pid")
_POLL_IN_SCRIPT = re.compile(r"tools\.write_stdin\(\s*\{[^{}]{0,200}?session_id\W{1,4}(\d+)")
_STARTED = re.compile(
    r"^(?:Command|Process|Script) .{0,100}?(?:background(?:ed by user)?\.? (?:with |\()?P?ID:"
    r"|running with (?:session|cell) ID) ([\w-]+)(?:.{0,40}written to: (\S+\.output))?",
    re.M,
)
_MOVED = re.compile(r"<persisted-output>\n.{0,100}saved to: (\S+)")
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.M)
_READERS = frozenset({"cat", "tail", "head", "grep", "egrep", "rg", "sed"})
_WAITERS = frozenset({"sleep", "wait", "echo", "cd", "ps", "pgrep", "jobs", "wc", "true", "date"})
_CURRENT = "the command that holds the terminal"
_MAX_OUTPUT = 1 << 22  # characters gathered for one command


def join_later_output(steps: list[Step]) -> None:
    """Add each poll's result to its command. A poll is then a call that runs nothing."""
    jobs: dict[str, Step] = {}  # by id, and by the name of the file that takes the output
    for step in steps:
        key = next((key for key in _asked_about(step) if key in jobs), None) if jobs else None
        if key is None:
            _register(step, jobs)
            continue
        _add_poll(jobs[key], step)
        step.commands = None
        if not jobs[key].running and "." not in key:
            del jobs[key]  # ids are used again
        elif started := _STARTED.search(step.call.result or "", 0, 300):
            jobs[started[1]] = jobs[key]


def _register(step: Step, jobs: dict[str, Step]) -> None:
    """Add a call to `jobs` under each id or file name by which later calls may get its output."""
    result = step.call.result or ""
    if step.running:
        jobs[_CURRENT] = step
    elif step.exit_code is not None:
        jobs.pop(_CURRENT, None)
    if step.commands is None:
        return
    if started := _STARTED.search(result[:400]) or _STARTED.search(result[-1000:]):
        if step.exit_code is None:
            step.running, step.call.ok = True, None
        step.unread = True
        jobs.update(dict.fromkeys(filter(None, (started[1], basename(started[2] or ""))), step))
    elif moved := _MOVED.match(result):
        jobs[basename(moved[1])] = step
    for index, command in enumerate(step.commands):
        name = basename(command.output or "")
        jobs.pop(name, None)
        is_written_text = command.program in _READERS | _WAITERS or command.stdin is not None
        if not name or is_written_text or name.endswith(roles.SOURCE_ENDINGS):
            continue
        step.unread = name not in _files_read(step.commands[index + 1 :])
        if not command.appends and name != "null":  # an appended file holds earlier runs too
            jobs[name] = step


def _asked_about(step: Step) -> list[str]:
    """The ids and file names through which a call may be asking about an earlier command."""
    arguments = as_dict(step.arguments)
    keys = [as_text(arguments[key]) or "" for key in _POLL_KEYS if key in arguments]
    if step.commands is None:
        reads = step.call.tool.lower().startswith("read") or arguments.get("command") == "view"
        return keys + [basename(first_text(arguments, *PATH_KEYS) or "")] * reads
    if not step.commands or arguments.get("is_input"):
        script = first_text(arguments, "input") or str(step.arguments)
        return [*keys, *_POLL_IN_SCRIPT.findall(script), _CURRENT]
    only_looks = all(c.program in _READERS | _WAITERS and not c.output for c in step.commands)
    return _files_read(step.commands) if only_looks else []


def _files_read(commands: list[Command]) -> list[str]:
    """The base names of the operands of `cat`, `tail`, `grep` and the like, except `sed -i`."""
    readers = (command for command in commands if command.program in _READERS)
    return [
        basename(word)
        for c in readers
        if "-i" not in c.words[:2] or "grep" in c.program
        for word in c.operands
    ]


def _add_poll(started: Step, poll: Step) -> None:
    """Give the command `started` the output and any exit code that the call `poll` fetched."""
    reads_file = bool(poll.commands) or bool(first_text(as_dict(poll.arguments), *PATH_KEYS))
    text = poll.call.result or ""
    if reads_file and poll.call.ok is False:
        return  # the reading failed, or `grep` found nothing
    if reads_file:
        text = poll.file_before or _LINE_NUMBER.sub("", text)
        # The status of `tail` is not the command's, but Claude Code ends the file with that.
        code = outputs.exit_code(text.rstrip().rpartition("\n")[2]) if "[exited" in text else None
        text = text.removesuffix("\n")
    else:
        code = outputs.exit_code(text) if poll.exit_code is None else poll.exit_code
    if len(started.call.result or "") < _MAX_OUTPUT:
        started.call.result = "\n".join(filter(None, (started.call.result, text)))
    saw_the_end = not poll.commands or all(
        c.program in {"cat", "tail"} | _WAITERS for c in poll.commands
    )
    started.unread &= not saw_the_end
    if started.running and code is not None:
        started.exited(started.call.result, code)
        started.running = False
