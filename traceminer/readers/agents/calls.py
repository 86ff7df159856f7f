"""Go through a transcript's calls: which build, run or submit a kernel, and which kernel."""

from __future__ import annotations

import re
import shlex
from functools import lru_cache

from traceminer.core.model import Purpose, ToolCall, Transcript
from traceminer.readers.agents import code_mode, verdicts
from traceminer.readers.agents.commands import apply_script, judge
from traceminer.readers.agents.editors import apply_editor, first_text, is_editor
from traceminer.readers.agents.runs import inline_run, kernel_of_tool
from traceminer.readers.agents.step import Step
from traceminer.readers.agents.workspace import Workspace, is_kernel_text
from traceminer.readers.files import jsontext
from traceminer.readers.values import Record, as_dict, as_text

_KERNEL_KEYS = ("kernel_code", "kernel_source", "kernel_src", "custom_kernel", "cuda_code")
_SOURCE_KEYS = ("code", "source", "source_code", "src", "kernel", "solution", "answer")
_PATH_KEYS = ("kernel_path", "kernel_file", "file_path", "path", "file", "filename")
_POLL_KEYS = ("session_id", "bash_id", "shell_id", "task_id")
_INTERPRETERS = ("python", "ipython", "execute_ipython_cell", "run_python", "execute_python")
_SHELL = re.compile(r"bash|shell|terminal|command|^exec$|^execute$|^sh$|^run$")
_DELEGATES = ("task", "agent")
_CHANGED = re.compile(r"(?i)\b(?:fixed|edited|updated|modified|changed|rewrote|wrote|replaced)\b")
_SAVES = re.compile(r"(?:write|save|set|update|create)_")
_JUDGED = re.compile(r"(?i)compil|\bbuil[dt]|correct|\bpass")
_SUBMITS = re.compile(r"submit|final")
_TESTS = re.compile(r"correct|test|verif|eval|validate|^(?:run|check|execute)_(?:kernel|solution)")
_BUILDS = re.compile(r"compile|build|static|lint|profile|disassemble|bench")
_STILL_RUNNING = re.compile(
    r"(?:background(?:ed by user)? (?:with |\()ID:|running with session ID) ([\w-]+)"
)
_RUNTIME = re.compile(r"^Kernel runtime: (\d{1,12}(?:\.\d+)?)", re.M)


def interpret(steps: list[Step], inherited: int, transcript: Transcript) -> str | None:
    """Add the calls and kernel files to `transcript`; return the problem that the agent read.

    The first `inherited` steps only set the scene.
    """
    workspace, first_file = Workspace(), 0
    unfinished = _join_background_output(steps)
    for number, step in enumerate(steps, 1):
        workspace.turn_index = step.call.turn_index
        workspace.start_call(step.cwd)
        _interpret(step, workspace)
        if id(step) in unfinished and step.call.ok:
            step.call.ok = None
        if number <= inherited:
            first_file = len(workspace.history)
    transcript.calls[:0] = [step.call for step in steps[inherited:]]
    transcript.files[:0] = workspace.history[first_file:]
    return workspace.problems.pop() if len(workspace.problems) == 1 else None


def _interpret(step: Step, workspace: Workspace) -> None:
    call, arguments = step.call, as_dict(step.arguments)
    name = _plain_name(call.tool)
    key = _source_key(name, arguments)
    script = None if key else _script(name, step)
    shown = {k: v for k, v in arguments.items() if k != key} if arguments else step.arguments
    call.arguments = shown if shown is None or isinstance(shown, str) else jsontext.dumps(shown)
    if (
        call.ok is None
        and verdicts.was_refused(call.result)
        and verdicts.exit_code(call.result) is None
    ):
        call.ok = False
    if key and _only_saves(name, call):
        workspace.write(first_text(arguments, *_PATH_KEYS) or "kernel.py", arguments[key])
    elif key:
        call.code = arguments[key]
        _judge_tool(step, _purpose(name) or "compile")
    elif name in _INTERPRETERS and (source := first_text(arguments, "code")):
        if run := inline_run(source, workspace):
            judge(call, run, [])
    elif script is not None:
        if call.ok is not False and (code := verdicts.exit_code(call.result)) is not None:
            call.ok = code == 0
        if not (call.ok is False and verdicts.was_refused(call.result)):
            apply_script(script, call, workspace)
    elif is_editor(name):
        apply_editor(name, step, workspace)
    elif purpose := _purpose(name):
        _tool_without_source(name, purpose, step, workspace)
    elif name in _DELEGATES and _CHANGED.search(call.result or ""):
        told = f"{call.arguments} {call.result}"
        workspace.lose_kernels("may have been changed by a sub-agent", lambda file: file in told)
    if call.purpose and call.ok is False and _was_declined(call):
        call.purpose = None
    if call.ok is None and step.answered and call.purpose is None:
        said = verdicts.headline(call.result)
        call.ok = not verdicts.shows_failure(call.result) if said is None else said


def _only_saves(name: str, call: ToolCall) -> bool:
    """Whether a tool such as `write_kernel` took its source without building it."""
    if not _SAVES.match(name) or _purpose(name) or call.ok is False:
        return False
    return not (_JUDGED.search(call.result or "", 0, 2000) or verdicts.shows_failure(call.result))


def _was_declined(call: ToolCall) -> bool:
    """A user who stops a call says nothing about its kernel; bad arguments are the agent's."""
    return verdicts.was_refused(call.result) and "<tool_use_error>" not in (call.result or "")[:40]


@lru_cache(maxsize=1024)
def _plain_name(tool: str) -> str:
    """`mcp__bench__runTests` becomes `run_tests`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.split(r"__|[./:]", tool)[-1]).lower()


@lru_cache(maxsize=1024)
def _purpose(name: str) -> Purpose | None:
    if name.startswith(("get_", "list_", "read_", "search_")):
        return None
    if _SUBMITS.search(name):
        return "submit"
    if _TESTS.search(name):
        return "test"
    return "compile" if _BUILDS.search(name) else None


def _source_key(name: str, arguments: Record) -> str | None:
    """The argument that holds a kernel's source."""
    for key in _KERNEL_KEYS:
        if isinstance(arguments.get(key), str):
            return key
    for key in () if is_editor(name) or name in _INTERPRETERS else _SOURCE_KEYS:
        text = arguments.get(key)
        if isinstance(text, str) and (is_kernel_text(text) or ("kernel" in name and "\n" in text)):
            return key
    return None


def _script(name: str, step: Step) -> str | None:
    if not _SHELL.search(name):
        return None
    arguments = as_dict(step.arguments)
    keys = ("command", "cmd", "keystrokes", "script", "input")
    command = next((arguments[key] for key in keys if key in arguments), step.arguments)
    if isinstance(command, list):
        command = shlex.join(map(str, command))
    if not isinstance(command, str):
        return None
    is_javascript = name == "exec" and re.search(r"\btools\.\w+\(", command)
    return code_mode.as_shell(command) if is_javascript else command


def _tool_without_source(name: str, purpose: Purpose, step: Step, workspace: Workspace) -> None:
    call = step.call
    kernel = kernel_of_tool(first_text(as_dict(step.arguments), *_PATH_KEYS), workspace)
    if kernel:
        kernel.tie(call)
    elif re.search(r"kernel|correctness|static_check", name):
        call.code_note = call.code_note or "the log holds no source for this call"
    else:
        return
    _judge_tool(step, purpose)
    if purpose == "submit" and call.ok and not verdicts.shows_pass(call.result) and call.result:
        call.ok = None  # taken, which is not to say correct


def _judge_tool(step: Step, purpose: Purpose) -> None:
    """Many harnesses flag a call as an error only when the tool itself breaks."""
    call = step.call
    call.purpose = purpose
    if call.ok is False or call.result is None:
        return
    if purpose == "submit" and not step.ok_is_verdict and _is_only_taken(step):
        call.ok = None
        return
    said = verdicts.headline(call.result)
    if said is not None:
        call.ok = said
    elif verdicts.shows_failure(call.result):
        call.ok = False
    elif verdicts.shows_pass(call.result):
        call.ok = True
    if call.ok and purpose == "submit" and (found := _RUNTIME.search(call.result, 0, 1000)):
        call.runtime_ms = float(found[1]) or None  # PopcornBench labels milliseconds as μs


def _is_only_taken(step: Step) -> bool:
    """Whether a submit returns a receipt or, as Inspect's does, the agent's own answer."""
    result = step.call.result or ""
    repeated = bool(result) and result in as_dict(step.arguments).values()
    return repeated or verdicts.is_receipt(result)


def _join_background_output(steps: list[Step]) -> set[int]:
    """Give a command the output that later polls fetched; return those never seen to end."""
    running: dict[str, tuple[Step, list[str]]] = {}
    for step in steps:
        result, arguments = step.call.result or "", as_dict(step.arguments)
        job = next((as_text(arguments[key]) for key in _POLL_KEYS if key in arguments), None)
        if job and job in running:
            started, outputs = running[job]
            outputs.append(result)
            if (code := verdicts.exit_code(result)) is not None:
                started.answer("\n".join(outputs), code == 0)
                del running[job]
        elif found := _STILL_RUNNING.search(result, 0, 300):
            running[found[1]] = step, [result]
    return {id(step) for step, _ in running.values()}
