"""List what each call did to which file, whether through an editor, a patch or a shell."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from traceminer.core.model import ToolCall
from traceminer.readers.agents import shell, tools
from traceminer.readers.agents.editors import first_text, is_editor
from traceminer.readers.agents.outputs import was_refused
from traceminer.readers.agents.step import Step
from traceminer.readers.values import as_dict, as_dicts

Kind = Literal["read", "run", "enter", "write", "edit", "delete", "restore"]

# Only a call whose arguments hold one of these can matter, which spares parsing the others.
_OF_INTEREST = re.compile(r"\.(?:py|ya?ml|jsonl?|cu|sh)\b|git |cd ")
_PATH_KEYS = ("file_path", "path", "filename", "file", "filePath", "target_file", "absolute_path")
_READERS = frozenset({"cat", "head", "tail", "less", "more", "nl", "bat", "sed", "diff"})
_IN_PLACE = re.compile(r"-[a-zA-Z]{0,4}i|--in-place")
_PATCHED = re.compile(r"^(?:\*\*\* (Update|Add|Delete) File: |\+\+\+ (?:b/)?)(\S+)", re.M)
_SCRIPT_PATH = re.compile(
    r"""(?:\b(\w+) ?= ?(?:\w+\.)?(?:Path\()?)?["']([\w./-]{1,300}\.\w+)["']"""
)
_WRITTEN = r"""(?:\)?\.write_text\(|, ?(?:mode ?= ?)?["'](?:[wa]|r\+))"""
_VARIABLE = re.compile(r"\$\{?(\w+)(?:\}|(?![\w%#:]))")
_DENIED = re.compile(r"Permission denied|Read-only file system|No such file|not permitted")


@dataclass(frozen=True, slots=True)
class FileAction:
    kind: Kind
    path: str  # for `restore`, empty means every file
    old: str = ""  # the text that an edit removed
    new: str = ""  # the text that it added, or the command where the log has no more
    source: str | None = None  # the file that a write was copied from
    call_index: int = 0

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    def is_about(self, path: str) -> bool:
        """Whether `path` is this action's file. A relative path matches an absolute one's end."""
        short, long = sorted((self.path, path), key=len)
        return short == long or (long.startswith("/") and long.endswith(f"/{short}"))


def file_actions(calls: list[ToolCall]) -> list[FileAction]:
    """The calls' actions on files, in order, except those whose result shows that they failed."""
    found, folder = [], ""
    for index, call in enumerate(calls):
        if not _OF_INTEREST.search(call.arguments or "") or was_refused(call.result):
            continue
        arguments: Any = call.arguments
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
        name, given = tools.plain_name(call.tool), as_dict(arguments)
        if (script := tools.shell_script(name, Step(call, arguments))) is not None:
            actions = _of_script(script)
        elif name in tools.INTERPRETERS:
            actions = _of_python(first_text(given, "code") or "")
        elif is_editor(name) and call.ok is not False:
            actions = _of_editor(name, arguments)
        else:
            continue
        # Only Claude Code's shell stays in a folder from one call to the next.
        folder = first_text(given, "workdir", "cwd") or (folder if call.tool == "Bash" else "")
        errors = [line for line in (call.result or "")[:4000].split("\n") if _DENIED.search(line)]
        for action in actions:
            path = action.path and posixpath.normpath(posixpath.join(folder, action.path))
            folder = path if action.kind == "enter" else folder
            if not any(action.name in line for line in errors):
                found.append(replace(action, path=path, call_index=index))
    return found


def _of_editor(name: str, arguments: Any) -> Iterator[FileAction]:
    """The file actions of one call to the editor tool `name`."""
    given = as_dict(arguments)
    patch = first_text(given, "input", "patch", "patchText", "diff") or arguments
    yield from _of_patch(patch if isinstance(patch, str) else "")
    for change in as_dicts(given.get("changes")):
        yield FileAction(
            "write" if change.get("kind") == "add" else "edit", str(change.get("path"))
        )
    if (path := first_text(given, *_PATH_KEYS)) is None:
        return
    content = first_text(given, "content", "file_text", "contents", "text")
    if name.startswith(("read", "view")) or given.get("command") == "view":
        yield FileAction("read", path)
    elif given.get("command") == "undo_edit":
        yield FileAction("restore", path)
    elif content:
        yield FileAction("write", path, new=content)
    else:
        for edit in as_dicts(given.get("edits")) or [given]:
            old = first_text(edit, "old_string", "old_str", "oldString", "old_text", "oldText")
            new = first_text(edit, "new_string", "new_str", "newString", "new_text", "newText")
            yield FileAction("edit", path, old or "", new or "")


def _of_patch(patch: str) -> Iterator[FileAction]:
    """One action for each file in a unified diff or an `apply_patch` text."""
    parts = _PATCHED.split(patch)
    kinds: dict[str, Kind] = {"Add": "write", "Delete": "delete"}
    for verb, path, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        old, new = ("\n".join(re.findall(rf"(?m)^[{sign}](?!--)(.*)", body)) for sign in "-+")
        yield FileAction(kinds.get(verb, "edit"), path, old, new)


def _of_python(script: str) -> Iterator[FileAction]:
    """The files that a script opens for writing, by a literal path or a variable that holds one."""
    if ".write" not in script and "dump(" not in script:
        return
    paths = list(_SCRIPT_PATH.finditer(script))[:32]
    for found in paths:
        # A variable holds this path until it is given another.
        starts = [other.start() for other in paths if other[1] == found[1]]
        start = found.start() if found.start() > starts[0] else 0
        end = next((later for later in starts if later > found.start()), len(script))
        by_name = found[1] and re.search(rf"\b{found[1]}{_WRITTEN}", script[start:end])
        if by_name or re.match(_WRITTEN, script[found.end() : found.end() + 20]):
            yield FileAction(
                "edit" if "read" in script or "load" in script else "write", found[2], new=script
            )


def _of_script(script: str) -> Iterator[FileAction]:
    """The file actions of a shell script, including its output redirections."""
    loops: dict[str, list[str]] = {}
    for command in shell.parse(script):
        if command.program == "for" and command.words[2:3] == ["in"]:
            loops[command.words[1]] = command.words[3:35]
        command.words = [each for word in command.words for each in _expanded(word, loops)]
        yield from _of_command(command)
        if command.output:
            text = command.stdin or " ".join(command.words)
            source = command.operands[-1] if command.program == "cat" and command.operands else None
            yield FileAction(
                "edit" if command.appends else "write", command.output, "", text, source
            )


def _expanded(word: str, loops: dict[str, list[str]]) -> list[str]:
    """The word once for each value of the loop variable that it starts with."""
    found = _VARIABLE.match(word)
    if found is None or found[1] not in loops:
        return [word]
    return [value + word[found.end() :] for value in loops[found[1]]]


def _of_command(command: shell.Command) -> Iterator[FileAction]:
    """The file actions of one shell command, judged by its program and operands."""
    program, operands, words = command.program, command.operands, command.words
    if program == "cd":
        yield from (FileAction("enter", path) for path in operands[:1])
    elif program in ("sed", "perl", "awk", "yq") and any(map(_IN_PLACE.match, words[1:])):
        swap = re.fullmatch(r"\d*s(.)(.*?)\1(.*?)\1g?", operands[0] if operands else "")
        old, new = (swap[2].replace("\\", ""), swap[3]) if swap else ("", " ".join(words))
        yield from (FileAction("edit", path, old, new) for path in operands[1:])
    elif program in _READERS:
        yield from (FileAction("read", path) for path in operands)
    elif program in ("cp", "mv", "ln", "install", "rsync") and len(operands) > 1:
        *sources, target = operands
        for source in sources:
            is_folder = not posixpath.splitext(target)[1]
            path = posixpath.join(target, posixpath.basename(source)) if is_folder else target
            yield FileAction("read", source)
            yield FileAction("write", path, new=" ".join(words), source=source)
    elif program in ("tee", "rm"):
        kind: Kind = "delete" if program == "rm" else "edit" if "-a" in words else "write"
        yield from (FileAction(kind, path, new=command.stdin or "") for path in operands)
    elif program == "git" and operands[:1] in (["checkout"], ["restore"], ["stash"], ["reset"]):
        named = [path for path in operands[1:] if posixpath.splitext(path)[1]]
        everything = operands == ["stash"] or "." in operands or "--hard" in words
        yield from (FileAction("restore", path) for path in named or [""] * everything)
    elif program in ("apply_patch", "patch", "git"):
        yield from _of_patch(command.stdin or "".join(operands[:1]))
    elif program.startswith(("python", "pytest")):
        inline = words[words.index("-c") + 1 :][:1] if "-c" in words else []
        yield from _of_python(command.stdin or "".join(inline))
        yield from (FileAction("run", path) for path in operands[:1] if path.endswith(".py"))
