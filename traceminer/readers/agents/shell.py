"""Split a shell script into simple commands, in one pass. Nothing is expanded or run.

tree-sitter-bash is not used because it misreads here-documents as agents write them: one followed
by `2>&1 | tail` or by `; command`, and two on one line.
"""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r]++|\\\n|\#[^\n]*+|\d?[<>]&[\d-])
    |(?P<redirect><<<|<<-?|[\d&]?>>|[\d&]?>\|?|<)
    |(?P<joiner>&&|\|\||\|&|[|;&()\n])
    |(?P<word>(?:[^\s'"\\|;&()<>]++|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?|\\.)++)""",
    re.X | re.S,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\(.)""", re.S)
_ESCAPE = re.compile(r'\\([\\$`"\n])')
_BARE_ESCAPE = re.compile(r"\\([\\$`\n])")
_EXPANSION = re.compile(r"\$[\w{(]|`")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_WRAPPERS = frozenset(
    {"sudo", "env", "time", "timeout", "nice", "nohup", "exec", "stdbuf", "srun", "command"}
    | {"flock", "taskset", "numactl", "setsid", "while", "until", "elif"}
    | {"do", "then", "else", "if", "!", "{", "compute-sanitizer", "cuda-memcheck", "ncu", "nsys"}
)
_RUN_WRAPPERS = frozenset({"uv", "conda", "poetry", "pixi", "micromamba"})
_CONTAINERS = frozenset({"docker", "podman", "apptainer", "singularity", "kubectl"})
_PROGRAM = re.compile(r"(?:^|/)(?:python[\d.]*|pytest|torchrun|bash|sh|make|nvcc)$|^\./")
SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
_MAX_DEPTH = 4


@dataclass(slots=True)
class Command:
    words: list[str] = field(default_factory=list)
    stdin: str | None = None  # a here-document
    expands: bool = False  # the shell would rewrite parts of `stdin` or of a word
    is_open: bool = False  # the script ends inside its here-document
    output: str | None = None  # the file that standard output goes to
    appends: bool = False
    joiner: str = ""  # what follows it: &&, ||, |, ; or &

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]


def parse(script: str, depth: int = 0) -> list[Command]:
    """The commands of `script`, with `bash -c`, `timeout` and such taken off."""
    commands = []
    for command in _split(script):
        command.words = _unwrapped(command.words)
        inner = _inner_script(command) if depth < _MAX_DEPTH else None
        if inner is not None and (nested := parse(inner, depth + 1)):
            nested[-1].joiner = command.joiner
            commands += nested
        elif command.words or command.output:
            commands.append(command)
    return commands


def is_unfinished(script: str) -> bool:
    """Whether a terminal would wait for more: the last line or a here-document has not ended."""
    return not script.endswith("\n") or any(command.is_open for command in _split(script))


def _split(script: str) -> list[Command]:
    """Split a script into commands, with their redirections and here-documents."""
    commands, position, redirect = [Command()], 0, ""
    documents: list[tuple[Command, str, str]] = []
    while position < len(script):
        token = _TOKEN.match(script, position)
        position = token.end() if token else position + 1
        if token is None or token.lastgroup == "skip":
            continue
        command, text = commands[-1], token[0]
        if token.lastgroup == "redirect":
            redirect = text
        elif token.lastgroup == "joiner":
            if command.words or command.output:
                command.joiner = {"\n": ";", "|&": "|"}.get(text, text).strip("()")
                commands.append(Command())
            elif len(commands) > 1 and not commands[-2].joiner:
                commands[-2].joiner = text.replace("\n", ";").strip("()")
            while text == "\n" and documents:
                position = _read_document(script, position, *documents.pop(0))
        elif redirect in ("<<", "<<-"):
            documents.append((command, redirect, text))
            redirect = ""
        else:
            _add_word(command, redirect, text)
            redirect = ""
    return commands


def _add_word(command: Command, redirect: str, text: str) -> None:
    """Unquote a word, and add it as an argument or as the target of `redirect`."""
    word = _QUOTED.sub(_unquoted, text)
    if not text.startswith("'") and _EXPANSION.search(_ESCAPE.sub("", text)):
        command.expands = True
    if not redirect:
        command.words.append(word)
    elif redirect == "<<<":
        command.stdin = word + "\n"
    elif redirect.lstrip("1&").startswith(">"):
        command.output, command.appends = word, ">>" in redirect


def _unquoted(found: re.Match[str]) -> str:
    if found[2] is not None:
        return _ESCAPE.sub(lambda escape: escape[1].strip("\n"), found[2])
    return found[1] if found[1] is not None else found[3].strip("\n")


def _read_document(script: str, start: int, command: Command, operator: str, marker: str) -> int:
    """Take the here-document at `start` as the command's input; return the position after it."""
    name = _QUOTED.sub(_unquoted, marker)
    tabs = r"\t*+" if operator == "<<-" else ""
    end = re.compile(rf"^{tabs}{re.escape(name)}\r?$", re.M).search(script, start)
    body = script[start : end.start() if end else len(script)]
    if tabs:
        body = re.sub(r"^\t+", "", body, flags=re.M)
    if name == marker:  # unquoted, so the shell works on the text
        command.expands |= bool(_EXPANSION.search(_BARE_ESCAPE.sub("", body)))
        body = _BARE_ESCAPE.sub(lambda escape: escape[1].strip("\n"), body)
    command.stdin, command.is_open = body, end is None
    return end.end() + 1 if end else len(script)


def _unwrapped(words: list[str]) -> list[str]:
    """A command's words without the assignments and wrappers, such as `timeout 60`, before it."""
    start = 0
    while start < len(words) and _ASSIGNMENT.match(words[start]):
        start += 1
    first = posixpath.basename(words[start]) if start < len(words) else ""
    if first in _CONTAINERS:
        inside = (i for i in range(start + 1, len(words)) if _PROGRAM.search(words[i]))
        # `-v ./src:/src` is a mount, and `docker cp` runs nothing.
        runs = not {"exec", "run"}.isdisjoint(words[start : start + 3])
        return words[next((i for i in inside if runs and ":" not in words[i]), start) :]
    if first not in _WRAPPERS and not (
        first in _RUN_WRAPPERS and "run" in words[start : start + 2]
    ):
        return words[start:]
    for index in range(start + 1, len(words)):
        word = words[index]
        is_option = word.startswith("-") or word[:1].isdigit() or _ASSIGNMENT.match(word)
        is_value = words[index - 1].startswith(("-", "flock")) or word in ("run", "profile")
        if _PROGRAM.search(word) or not (
            is_option or is_value or word in _WRAPPERS | _RUN_WRAPPERS
        ):
            return words[index:]
    return []


def _inner_script(command: Command) -> str | None:
    """The script that a shell is given by `-c` or on standard input, if any."""
    if command.program not in SHELLS:
        return None
    for flag, script in zip(command.words[1:], command.words[2:], strict=False):
        if re.fullmatch(r"-[a-z]{0,4}c", flag):
            return script
    return None if command.operands else command.stdin
