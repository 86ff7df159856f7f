"""List what each call did to which file, whether through an editor, a patch or a shell."""

from __future__ import annotations

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from typing import Any, Literal

from traceminer.core.model import ToolCall
from traceminer.readers.agents import shell, tools
from traceminer.readers.agents.editors import first_text, is_editor
from traceminer.readers.agents.outputs import was_refused
from traceminer.readers.agents.step import Step
from traceminer.readers.values import as_dict, as_dicts

Kind = Literal["read", "run", "enter", "write", "edit", "delete", "restore"]

# Only a call whose arguments hold one of these can matter, which spares parsing the others.
_OF_INTEREST = re.compile(r"\.(?:py|ya?ml|jsonl?|cu|sh|diff|patch)\b|git |cd ")
_PATH_KEYS = ("file_path", "path", "filename", "file", "filePath", "target_file", "absolute_path")
_READERS = frozenset({"cat", "head", "tail", "less", "more", "nl", "bat", "sed", "diff", "awk"})
_SEARCHERS = frozenset({"grep", "egrep", "rg"})
_LISTS_ONLY = re.compile(r"-[a-zA-Z]*[lLcq]|--(?:files|count|quiet)")
_ASSIGNED = re.compile(r"""(?:^|[;&\n]) *+(?:export )?(\w++)=["']?([\w./*-]++)["']?(?=[;\s]|$)""")
_COPIED = re.compile(r"""shutil\.(?:copy\w*|move)\(["']([^"'\n]+)["'], ?["']([^"'\n]+)["']""")
_OPENED = re.compile(r"""(?:open|Path)\(["']([^"'\n]{1,300})["']\)\.read""")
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
    saved: dict[str, str] = {}  # the text of each file that the agent wrote, by its name
    for index, call in enumerate(calls):
        if not _OF_INTEREST.search(call.arguments or "") or was_refused(call.result):
            continue
        arguments: Any = call.arguments
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
        name, given = tools.plain_name(call.tool), as_dict(arguments)
        if (script := tools.shell_script(name, Step(call, arguments))) is not None:
            actions = _of_script(script, saved)
        elif name in tools.INTERPRETERS:
            actions = _of_python(first_text(given, "code") or "")
        elif name == "grep" and given.get("output_mode") == "content":
            actions = iter([FileAction("read", first_text(given, "path") or ".")])
        elif is_editor(name) and call.ok is not False:
            actions = _of_editor(name, arguments)
        else:
            continue
        # Only Claude Code's shell stays in a folder from one call to the next.
        folder = first_text(given, "workdir", "cwd") or (folder if call.tool == "Bash" else "")
        before = folder
        errors = [line for line in (call.result or "")[:4000].split("\n") if _DENIED.search(line)]
        for action in actions:
            path = action.path and posixpath.normpath(posixpath.join(folder, action.path))
            folder = path if action.kind == "enter" else folder
            if action.kind == "write":
                saved[action.name] = action.new
            if not any(action.name in line for line in errors):
                found.append(replace(action, path=path, call_index=index))
        folder = before if script and "(cd " in script else folder  # that was a subshell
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
    """The files that a script reads, copies or writes, by a literal path or a variable with one."""
    yield from (FileAction("read", path) for path in _OPENED.findall(script))
    for source, target in _COPIED.findall(script):
        yield from _of_command(shell.Command(["cp", source, target]))
    if ".write" not in script and "dump(" not in script:
        return
    paths = list(_SCRIPT_PATH.finditer(script))[:32]
    for found in paths:
        # A variable holds this path until it is given another.
        starts = [other.start() for other in paths if other[1] == found[1]]
        start = found.start() if found.start() > starts[0] else 0
        end = next((later for later in starts if later > found.start()), len(script))
        by_name = found[1] and re.search(rf"\b{found[1]}{_WRITTEN}", script[start:end])
        # In `folder / "check.py"`, the folder may be one that the script made.
        is_joined = script[max(found.start() - 2, 0) : found.start()] in ("/ ", ", ")
        if is_joined and ("tempfile" in script or "/tmp" in script):
            continue
        if by_name or re.match(_WRITTEN, script[found.end() : found.end() + 20]):
            yield FileAction(
                "edit" if "read" in script or "load" in script else "write", found[2], new=script
            )


def _of_script(script: str, saved: dict[str, str]) -> Iterator[FileAction]:
    """The file actions of a shell script, with those of the `saved` scripts and patches it uses."""
    assigned = _ASSIGNED.findall(script) if "$" in script else []
    times = Counter(name for name, _ in assigned)
    loops = {name: [value] for name, value in assigned if times[name] == 1}
    found: list[str] = []  # what the last `find` lists
    for command in shell.parse(script):
        if command.program == "for" and command.words[2:3] == ["in"]:
            loops[command.words[1]] = command.words[3:35]
        command.words = [each for word in command.words for each in _expanded(word, loops)]
        command.output = command.output and _expanded(command.output, loops)[0]
        if command.program == "find":
            found = _found_by(command.words)
        command.words = _run_on(found, command.words)
        yield from _of_command(command)
        yield from _of_saved(command, script, saved)
        if command.output:
            text = command.stdin or " ".join(command.words)
            source = command.operands[-1] if command.program == "cat" and command.operands else None
            yield FileAction(
                "edit" if command.appends else "write", command.output, "", text, source
            )


def _of_saved(command: shell.Command, script: str, saved: dict[str, str]) -> Iterator[FileAction]:
    """The file actions of a script or patch that the agent saved, and now runs or applies."""
    program, operands = command.program, command.operands
    if program == "patch" or (program == "git" and operands[:1] == ["apply"]):
        is_trial = not {"--check", "--dry-run", "--stat"}.isdisjoint(command.words)
        is_undo = not {"-R", "--reverse"}.isdisjoint(command.words)
        # The name may come after `<` or before a pipe, so the whole script is searched for it.
        for text in (text for name, text in list(saved.items()) if name in script and not is_trial):
            for action in _of_patch(text):
                yield FileAction("restore", action.path) if is_undo else action
        return
    is_given = operands and (program.startswith("python") or program in shell.SHELLS)
    name = posixpath.basename(operands[0]) if is_given else program
    if name.endswith(".sh"):
        yield from _of_script(saved.get(name, ""), {})
    elif name.endswith(".py"):
        yield from _of_python(saved.get(name, ""))


def _found_by(words: list[str]) -> list[str]:
    """A pattern for the files that a `find` command lists, if it asks for a name."""
    name = words[words.index("-name") + 1 :][:1] if "-name" in words else []
    return [each if words[1] == "." else f"{words[1]}/*/{each}" for each in name]


def _run_on(found: list[str], words: list[str]) -> list[str]:
    """The command that `find -exec` or `xargs` runs on the `found` files; else `words`."""
    if words[:1] == ["xargs"]:
        return [*dropwhile(lambda word: word.startswith(("-", "{")), words[1:]), *found]
    if words[:1] == ["find"] and "-exec" in words:
        return [*takewhile("{}".__ne__, words[words.index("-exec") + 1 :]), *found]
    return words


def _expanded(word: str, loops: dict[str, list[str]]) -> list[str]:
    """The word once for each value of the shell variable that it starts with."""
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
    elif program in _SEARCHERS and not any(map(_LISTS_ONLY.match, words[1:])):
        yield from (FileAction("read", path) for path in operands[1:])
    elif program in ("cp", "mv", "ln", "install", "rsync") and len(operands) > 1:
        *sources, target = operands
        for source in sources:
            is_folder = not posixpath.splitext(target)[1]
            path = posixpath.join(target, posixpath.basename(source)) if is_folder else target
            yield FileAction("read", source)
            yield FileAction("write", path, new=" ".join(words), source=source)
    elif program in ("tee", "rm", "truncate"):
        kind: Kind = "delete" if program == "rm" else "edit" if "-a" in words else "write"
        yield from (FileAction(kind, path, new=command.stdin or "") for path in operands)
    elif program == "git" and operands[:1] in (["checkout"], ["restore"], ["stash"], ["reset"]):
        named = [path for path in operands[1:] if posixpath.splitext(path)[1]]
        everything = operands == ["stash"] or "." in operands or "--hard" in words
        yield from (FileAction("restore", path) for path in named or [""] * everything)
    elif program == "git" and operands[:1] == ["show"]:
        yield from (FileAction("read", word.partition(":")[2]) for word in operands if ":" in word)
    elif program in ("apply_patch", "patch", "git"):
        yield from _of_patch(command.stdin or "".join(operands[:1]))
    elif program.startswith(("python", "pytest")):
        inline = words[words.index("-c") + 1 :][:1] if "-c" in words else []
        yield from _of_python(command.stdin or "".join(inline))
        yield from (FileAction("run", path) for path in operands[:1] if path.endswith(".py"))
