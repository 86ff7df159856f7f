"""Go through a transcript's calls: which build, run or submit a kernel, and which kernel."""

from __future__ import annotations

import re

from traceminer.core.errors import outcome
from traceminer.core.model import Purpose, ToolCall, Transcript
from traceminer.readers.agents import outputs, shell, tools
from traceminer.readers.agents.commands import apply_script, judge
from traceminer.readers.agents.editors import apply_changes, apply_editor, first_text, is_editor
from traceminer.readers.agents.jobs import join_later_output
from traceminer.readers.agents.runs import inline_run, kernel_of_tool
from traceminer.readers.agents.step import Step
from traceminer.readers.agents.workspace import Workspace
from traceminer.readers.files import jsontext
from traceminer.readers.values import as_dict

_PATH_KEYS = ("kernel_path", "kernel_file", "file_path", "path", "file", "filename")
_WRAPPED = ("write_stdin", "wait", "apply_patch")  # Codex reports these as it does a command
_DELEGATES = ("task", "agent")
_CHANGED = re.compile(r"(?i)\b(?:fixed|edited|updated|modified|changed|rewrote|wrote|replaced)\b")
_SAVES = re.compile(r"(?:write|save|set|update|create)_")
_JUDGED = re.compile(r"(?i)compil|\bbuil[dt]|correct|\bpass")
_RUNTIME = re.compile(r"^Kernel runtime: (\d{1,12}(?:\.\d+)?)", re.M)


def interpret(inherited: list[Step], own: list[Step], transcript: Transcript) -> str | None:
    """Add the calls and kernel files to `transcript`; return the problem that the agent read.

    The `inherited` steps are another log's, and count only for the files that they wrote.
    """
    inherited, own = (
        [part for step in steps for part in ([step] if step.parts is None else step.parts)]
        for steps in (inherited, own)
    )
    for step in inherited + own:
        _prepare(step)
    join_later_output(inherited + own)
    prompts = [message.text for message in transcript.messages if message.kind == "user"]
    workspace = Workspace("\n".join(prompts[:4])[-50_000:])
    for step in inherited:
        _interpret(step, workspace)
    workspace.history.clear()
    for step in own:
        _interpret(step, workspace)
    transcript.calls[:0] = [step.call for step in own]
    transcript.files[:0] = [f for f in workspace.history if f.path not in workspace.helpers]
    return workspace.problems.pop() if len(workspace.problems) == 1 else None


def _prepare(step: Step) -> None:
    """Parse a shell call's script, and take a command's output from its wrapping."""
    name = tools.plain_name(step.call.tool)
    script = tools.shell_script(name, step)
    if script is not None:
        step.commands = shell.parse(script)
    if script is not None or name in tools.INTERPRETERS or name in _WRAPPED:
        outputs.unwrap(step)


def _interpret(step: Step, workspace: Workspace) -> None:
    """Apply one call's file changes to the workspace, and set its kernel, purpose and verdict."""
    call, arguments = step.call, as_dict(step.arguments)
    workspace.turn_index = call.turn_index
    workspace.start_call(step.cwd)
    name = tools.plain_name(call.tool)
    key = tools.source_key(name, arguments)
    shown = {k: v for k, v in arguments.items() if k != key} if arguments else step.arguments
    call.arguments = shown if shown is None or isinstance(shown, str) else jsontext.dumps(shown)
    if call.ok is None and outputs.was_refused(call.result):
        call.ok = False if outputs.exit_code(call.result) is None else None
    if step.changes:
        apply_changes(step, workspace)
    elif key and _only_saves(name, call):
        workspace.write(first_text(arguments, *_PATH_KEYS) or "kernel.py", arguments[key])
    elif key:
        call.code = arguments[key]
        _judge_tool(step, tools.purpose_of(name) or "compile")
    elif name in tools.INTERPRETERS and (source := first_text(arguments, "code")):
        run = inline_run(source, call.result or "", workspace)
        if run and judge(step, run, [], set()):
            workspace.code(run.kernel).assign_to(call)
    elif step.commands is not None:
        has_status = step.exit_code is not None or step.running or call.ok is False
        if not has_status and (code := outputs.exit_code(call.result)) is not None:
            call.ok = code == 0
        if not (call.ok is False and outputs.was_refused(call.result)):
            apply_script(step, step.commands, workspace)
    elif is_editor(name):
        apply_editor(name, step, workspace)
    elif purpose := tools.purpose_of(name):
        _tool_without_source(name, purpose, step, workspace)
    elif name in _DELEGATES and _CHANGED.search(call.result or ""):
        told = f"{call.arguments} {call.result}"
        workspace.lose_kernels("may have been changed by a sub-agent", lambda file: file in told)
    if call.purpose and call.ok is False and _was_declined(call):
        call.purpose = None
    if call.ok is None and step.answered and call.purpose is None:
        said = outcome.headline(call.result)
        call.ok = False if said is None and outcome.shows_failure(call.result) else said


def _only_saves(name: str, call: ToolCall) -> bool:
    """Whether a tool such as `write_kernel` took its source without building it."""
    if not _SAVES.match(name) or tools.purpose_of(name) or call.ok is False:
        return False
    return not (_JUDGED.search(call.result or "", 0, 2000) or outcome.shows_failure(call.result))


def _was_declined(call: ToolCall) -> bool:
    """Whether the user stopped a call, which says nothing about its kernel."""
    return outputs.was_refused(call.result) and "<tool_use_error>" not in (call.result or "")[:40]


def _tool_without_source(name: str, purpose: Purpose, step: Step, workspace: Workspace) -> None:
    """Judge a harness's tool that finds the kernel in a file."""
    call = step.call
    kernel = kernel_of_tool(first_text(as_dict(step.arguments), *_PATH_KEYS), workspace)
    if kernel:
        workspace.code(kernel).assign_to(call)
    elif re.search(r"kernel|correctness|static_check", name):
        call.code_note = call.code_note or "the log holds no source for this call"
    else:
        return
    _judge_tool(step, purpose)


def _judge_tool(step: Step, purpose: Purpose) -> None:
    """Set a harness tool's verdict from its text, as many flag only a tool that breaks."""
    call = step.call
    call.purpose = purpose
    if call.ok is False or call.result is None:
        return
    said, end = outcome.headline(call.result), outputs.after_cut(call.result)
    if purpose == "submit" and not step.ok_is_verdict and _is_only_receipt(step):
        call.ok = None
    elif said is not None:
        call.ok = said
    elif outcome.shows_failure(call.result):
        call.ok = False
    elif step.ok_is_verdict and call.ok:
        pass
    elif outcome.shows_mismatch(call.result):
        call.ok = None if outcome.shows_pass(end, about_output=True) else False
    elif outcome.shows_pass(end, about_output=purpose != "compile"):
        call.ok = True
    elif purpose != "compile" or len(end) < len(call.result):
        call.ok = None
    if call.ok and purpose == "submit" and (found := _RUNTIME.search(call.result, 0, 1000)):
        call.runtime_ms = float(found[1]) or None  # PopcornBench labels milliseconds as μs


def _is_only_receipt(step: Step) -> bool:
    """Whether a submit returns a receipt or, as Inspect's does, the agent's own answer."""
    result = step.call.result or ""
    repeated = bool(result) and result in as_dict(step.arguments).values()
    return repeated or outcome.is_receipt(result)
