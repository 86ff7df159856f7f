"""Tools that write, edit or show a file."""

from __future__ import annotations

import re

from traceminer.readers.agents.patches import apply_patch, patch_file
from traceminer.readers.agents.step import Step
from traceminer.readers.agents.workspace import Workspace
from traceminer.readers.values import Record, as_bool, as_dict, as_dicts, as_int

_EDITOR = re.compile(
    r"write|edit|patch|replace|(?:create|save|append)_file|file_change|^read|^view"
)
PATH_KEYS = ("file_path", "path", "filename", "file", "filePath", "target_file", "absolute_path")
_REJECTED = re.compile(r"\s*(?:error|failed|no replacement|apply_patch verification failed)", re.I)
_ACCEPTED = re.compile(r"(?i)success|created|edited|updated|wrote|written|applied|saved|^ok\b")
_NUMBERED = re.compile(r" *(\d+)[\t→](.*)")
_RANGE_KEY = re.compile(r"(?i)offset|limit|range|line|head|tail|start|end|max")
_MAX_INSERTED = 1 << 24  # characters, by one edit
_READ_LIMIT = 2000  # lines, and characters a line, that Claude Code's Read shows


def is_editor(name: str) -> bool:
    """Whether a tool's name says that it writes, edits or shows a file."""
    return bool(_EDITOR.search(name))


def first_text(arguments: Record, *keys: str) -> str | None:
    """The value of the first of `keys` that holds a string."""
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def apply_changes(step: Step, workspace: Workspace) -> None:
    """Make the changes that a call's tool reported."""
    for change in step.changes:
        if step.file_before:
            workspace.reveal(change.path, step.file_before)
        if change.deleted:
            workspace.remove(change.path)
        elif change.text is not None:
            if change.moved_to:
                workspace.remove(change.path)
            workspace.write(change.moved_to or change.path, change.text)
        elif change.hunks is not None:
            patch_file(change.path, change.moved_to or change.path, change.hunks, workspace)
        else:
            workspace.lose(change.path, "was changed, and the log does not hold the result")


def apply_editor(name: str, step: Step, workspace: Workspace) -> None:
    """Make the change that a call's arguments ask for, unless its tool refused."""
    call, arguments = step.call, as_dict(step.arguments)
    if call.ok is None and _REJECTED.match(call.result or ""):
        call.ok = False
    elif call.ok is None and _ACCEPTED.search(call.result or "", 0, 300):
        call.ok = True
    if call.ok is False:
        return
    patch = first_text(arguments, "input", "patch", "patchText") or step.arguments
    if isinstance(patch, str) and "*** Begin Patch" in patch:
        apply_patch(patch, workspace)
    for change in as_dicts(arguments.get("changes")):  # `codex exec --json` gives only names
        if change.get("kind") == "delete":
            workspace.remove(str(change.get("path")))
        elif "path" in change:
            workspace.lose(str(change["path"]), "was changed, and the log records only its name")
    path = first_text(arguments, *PATH_KEYS)
    if path and arguments.get("type") == "delete_file":
        workspace.remove(path)
    elif path and (diff := first_text(arguments, "diff")) is not None:
        patch_file(None if arguments.get("type") == "create_file" else path, path, diff, workspace)
    elif path:
        _apply_to(path, name, step, workspace)


def _apply_to(path: str, name: str, step: Step, workspace: Workspace) -> None:
    """Apply an editor tool's read, append, overwrite or edit to the file at `path`."""
    arguments = as_dict(step.arguments)
    content = first_text(arguments, "content", "file_text", "contents", "text", "code")
    if name.startswith(("read", "view")) or arguments.get("command") == "view":
        partial = any(value and _RANGE_KEY.search(key) for key, value in arguments.items())
        shown = step.file_before or (None if partial else _unnumbered(step.call.result or ""))
        if shown:
            workspace.reveal(path, shown)
    elif content is not None and _appends(name, arguments):
        workspace.append(path, content, "was added to, and the log does not hold its start")
    elif content is not None and _overwrites(name, arguments):
        workspace.write(path, content)
    else:
        if step.file_before:
            workspace.reveal(path, step.file_before)
        text, edits = workspace.text(path), as_dicts(arguments.get("edits")) or [arguments]
        for edit in edits:
            text = _edited(text, edit, drops_line=step.call.tool in ("Edit", "MultiEdit"))
        if text is not None:
            workspace.write(path, text)
        else:
            why = "was edited, and the log does not hold the text that the edit applies to"
            workspace.lose(path, why, str(edits))


def _appends(name: str, arguments: Record) -> bool:
    mode = arguments.get("mode") or arguments.get("command")
    return "append" in name or mode in ("a", "append") or bool(as_bool(arguments.get("append")))


def _overwrites(name: str, arguments: Record) -> bool:
    """Whether a call writes the whole file. Some models send an empty `file_text` with an edit."""
    if arguments.get("command") in ("str_replace", "insert", "undo_edit"):
        return False
    return "edit" not in name.replace("editor", "").replace("edit_tool", "")


def _edited(text: str | None, edit: Record, drops_line: bool) -> str | None:
    """`text` after one edit. With `drops_line`, as in Claude Code, a deletion takes its newline."""
    old = first_text(edit, "old_string", "old_str", "oldString", "old_text", "oldText")
    new = first_text(edit, "new_string", "new_str", "newString", "new_text", "newText")
    if old == "" and not text:
        return new
    if text is None:
        return None
    line = as_int(edit.get("insert_line"))
    if edit.get("command") == "insert" and line is not None:
        lines = text.split("\n")
        inserted = (first_text(edit, "insert_text") or new or "").removesuffix("\n")
        return "\n".join([*lines[:line], inserted, *lines[line:]])
    if not old or old not in text:
        return None
    count = text.count(old)
    everywhere = as_bool(edit.get("replace_all", edit.get("replaceAll")))
    everywhere = everywhere or as_bool(edit.get("allow_multiple"))
    # Editors refuse a text that occurs twice, so one that took it had another file than ours.
    if count > 1 and not everywhere and as_int(edit.get("expected_replacements")) != count:
        return None
    if drops_line and not new and not old.endswith("\n") and f"{old}\n" in text:
        old += "\n"
    return text.replace(old, new or "") if count * len(new or "") <= _MAX_INSERTED else None


def _unnumbered(listing: str) -> str | None:
    """The file in a listing with line numbers, if that shows all of it."""
    rows = [row for line in listing.split("\n") if (row := _NUMBERED.fullmatch(line))]
    in_order = all(row[1] == str(number) for number, row in enumerate(rows, 1))
    fits = len(rows) < _READ_LIMIT and all(len(row[2]) < _READ_LIMIT for row in rows)
    if not rows or not in_order or not fits or re.search("truncated|clipped", listing):
        return None
    return "\n".join(row[2] for row in rows).removesuffix("\n") + "\n"
