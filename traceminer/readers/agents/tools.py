"""What a tool does, judging by its name and arguments."""

from __future__ import annotations

import re
import shlex
from functools import lru_cache

from traceminer.core.model import Purpose
from traceminer.readers.agents import code_mode
from traceminer.readers.agents.editors import is_editor
from traceminer.readers.agents.roles import is_kernel_text
from traceminer.readers.agents.step import Step
from traceminer.readers.values import Record, as_dict

INTERPRETERS = frozenset(
    {"python", "ipython", "execute_ipython_cell", "run_python", "execute_python", "run_ipython"}
    | {"code_interpreter", "code_execution"}
)
_KERNEL_KEYS = ("kernel_code", "kernel_source", "kernel_src", "custom_kernel", "cuda_code")
_SOURCE_KEYS = ("code", "source", "source_code", "src", "kernel", "solution", "answer")
_SCRIPT_KEYS = ("command", "commands", "cmd", "keystrokes", "script", "input")
_SHELL = re.compile(r"bash|shell|terminal|command|^exec$|^execute$|^sh$|^run$")
_SUBMITS = re.compile(r"submit|final")
_TESTS = re.compile(r"correct|test|verif|eval|validate|^(?:run|check|execute)_(?:kernel|solution)")
_BUILDS = re.compile(r"compile|build|static|lint|profile|disassemble|bench")


@lru_cache(maxsize=1024)
def plain_name(tool: str) -> str:
    """`mcp__bench__runTests` becomes `run_tests`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.split(r"__|[./:]", tool)[-1]).lower()


@lru_cache(maxsize=1024)
def purpose_of(name: str) -> Purpose | None:
    """Whether a tool's name says that it submits, tests or compiles a kernel; else None."""
    if name.startswith(("get_", "list_", "read_", "search_")):
        return None
    if _SUBMITS.search(name):
        return "submit"
    if _TESTS.search(name):
        return "test"
    return "compile" if _BUILDS.search(name) else None


def source_key(name: str, arguments: Record) -> str | None:
    """The argument that holds a kernel's source."""
    for key in _KERNEL_KEYS:
        if isinstance(arguments.get(key), str):
            return key
    for key in () if is_editor(name) or name in INTERPRETERS else _SOURCE_KEYS:
        text = arguments.get(key)
        if isinstance(text, str) and (is_kernel_text(text) or ("kernel" in name and "\n" in text)):
            return key
    return None


def shell_script(name: str, step: Step) -> str | None:
    """The script that a call runs, if its tool is a shell."""
    arguments = as_dict(step.arguments)
    if not _SHELL.search(name) or source_key(name, arguments):
        return None
    key = next((key for key in _SCRIPT_KEYS if key in arguments), None)
    command = arguments[key] if key else step.arguments
    if isinstance(command, list):
        command = ("\n".join if key == "commands" else shlex.join)(map(str, command))
    if not isinstance(command, str):
        return None
    is_javascript = name == "exec" and re.search(r"\btools\.\w+\(", command)
    return code_mode.as_shell(command, step.call.result or "") if is_javascript else command
