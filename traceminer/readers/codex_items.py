"""Codex's events for each command, patch and MCP call, which say exactly what its tools did."""

from __future__ import annotations

import re
from bisect import bisect_right
from urllib.parse import unquote

from traceminer.core.model import ToolCall
from traceminer.readers.agents import code_mode
from traceminer.readers.agents.step import FileChange, Step
from traceminer.readers.values import Record, as_dict, as_int, as_text, text_of

# By the type of an `item_completed` item, or of the older event that it replaced.
TOOLS = {
    "CommandExecution": "exec_command",
    "exec_command_end": "exec_command",
    "FileChange": "apply_patch",
    "patch_apply_end": "apply_patch",
    "McpToolCall": "mcp",
}
_SESSION = re.compile(r'"session_id": ?(\d+)|SESSION_ID=(\d+)')


def answer_with_item(step: Step, item: Record) -> None:
    """Give a call the result that its event holds."""
    tool, status = TOOLS[item["type"]], item.get("status")
    output = item.get("aggregated_output") or [item.get("stdout"), item.get("stderr")]
    if status == "declined":
        step.answer("rejected by user", False)
    elif tool == "exec_command":
        step.exited(text_of(output), as_int(item.get("exit_code")))
        step.cwd = unquote(str(item.get("cwd") or "").removeprefix("file://")) or step.cwd
    elif tool == "apply_patch":
        step.exited(text_of(output), 0 if item.get("success", status == "completed") else 1)
        changes = as_dict(item.get("changes")).items()
        # A patch that failed while it was being written may have changed some of its files.
        step.changes = [
            _change(p, as_dict(c)) if step.call.ok else FileChange(p) for p, c in changes
        ]
    else:
        result = as_dict(item.get("result"))
        output = as_dict(item.get("error")).get("message") or result.get("content")
        step.answer(text_of(output), status == "completed" and not result.get("isError"))


def _change(path: str, change: Record) -> FileChange:
    if change.get("type") == "add":
        return FileChange(path, text_of(change.get("content")))
    hunks = change.get("unified_diff")
    return FileChange(
        path,
        hunks=hunks.partition("\n\nMoved to: ")[0] if isinstance(hunks, str) else None,
        moved_to=as_text(change.get("move_path")),
        deleted=change.get("type") == "delete",
    )


class Scripts:
    """The calls of the `exec` tool, whose JavaScript calls other tools, with what each one did."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._times: list[float] = []  # when each was called, in milliseconds
        self._parts: list[list[tuple[float, Step]]] = []
        self._by_process: dict[str, int] = {}

    def add(self, step: Step, milliseconds: float) -> None:
        """Register an `exec` call and the time at which it was made."""
        self._steps.append(step)
        self._times.append(milliseconds)
        self._parts.append([])

    def note_output(self, text: str) -> None:
        """Note the processes that the latest script left running."""
        for ids in _SESSION.findall(text) if self._steps else ():
            self._by_process.setdefault("".join(ids), len(self._steps) - 1)

    def add_item(self, item: Record, started: float | None) -> bool:
        """Add an event to the script that caused it, which for a long command is not the latest."""
        if not self._steps:
            return False
        at = max(bisect_right(self._times, started) - 1, 0) if started else len(self._steps) - 1
        at = self._by_process.pop(str(item.get("process_id")), at)
        script, tool = self._steps[at], TOOLS[item["type"]]
        arguments: Record = {key: item[key] for key in ("command", "changes") if key in item}
        if tool == "mcp":
            tool, arguments = as_text(item.get("tool")) or tool, as_dict(item.get("arguments"))
        part = Step(ToolCall(tool, script.call.turn_index), arguments, cwd=script.cwd)
        answer_with_item(part, item)
        self._parts[at].append((started or 0, part))
        return True

    def finish(self) -> None:
        """Replace each script by the calls it made. The script stays if it threw or made none."""
        unfinished = set(self._by_process.values())
        for at, script in enumerate(self._steps):
            parts = [part for _, part in sorted(self._parts[at], key=lambda pair: pair[0])]
            source, result = text_of(script.arguments), script.call.result or ""
            if at in unfinished or not script.answered or result.startswith("Script running"):
                parts += _never_ended(source, script, parts)
            script.arguments = {"javascript": source}
            if result.startswith("Script failed"):
                script.call.ok = False
                script.parts = [*parts, script]
            elif parts:
                parts[0].arguments = {**parts[0].arguments, "javascript": source}
                script.parts = parts
            elif result.startswith("Script completed"):
                script.call.ok = True


def _never_ended(source: str, script: Step, parts: list[Step]) -> list[Step]:
    """The first command of a script that has no event, since the log stops before it ends."""
    ended = text_of([as_dict(part.arguments).get("command") for part in parts])
    commands = [command for command in code_mode.commands_in(source) if command not in ended]
    call = ToolCall("exec_command", script.call.turn_index)
    return [Step(call, {"command": text}, cwd=script.cwd, running=True) for text in commands[:1]]
