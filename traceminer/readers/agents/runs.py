"""Whether one shell command builds or runs a kernel, and which."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from itertools import pairwise

from traceminer.readers.agents.effects import rewrites_kernels
from traceminer.readers.agents.shell import SHELLS, Command
from traceminer.readers.agents.workspace import (
    Version,
    Workspace,
    is_harness_name,
    is_kernel_name,
    is_kernel_text,
)

_PYTHON = re.compile(r"python[\d.]*|torchrun")
_COMPILERS = frozenset({"nvcc", "hipcc", "clang++", "g++"})
_BUILDERS = frozenset({"make", "ninja", "cmake"})
_BUILD_ONLY = re.compile(r"(?i)build|compile|setup")
_TIMING_ONLY = re.compile(r"(?i)bench|profile")
_CALLS_KERNEL = re.compile(r"(?<!class )\bModelNew\(|__main__|^(?:assert|print)\b.*\(.*\(", re.M)
_COMPARES = re.compile(r"allclose|assert_close|isclose|torch\.equal|\.abs\(\)|eval_kernel|correct")
_OBJECTS = re.compile(r"(?i)assert|raise |exit\(|fail|mismatch")
_IMPORT = re.compile(r"(?:^|;)[ \t]*+(?:from|import) ([\w.]++)", re.M)
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]++(?:(?<=\.py)|(?<=\.cu))")
_KERNEL_OUTPUT = re.compile(r"Error building extension|CUDA error|ModelNew|triton\.compiler|nvcc ")
_KERNEL_BUILD_OUTPUT = re.compile(r"Error building extension|triton\.compiler\.errors")
_LOADER = re.compile(r"exec\(|importlib|runpy|\bload\w*\(|eval_kernel|subprocess|ModelNew")
_NOT_A_TEST = frozenset({"--help", "-h", "--version", "--collect-only", "clean"})


@dataclass(slots=True)
class Run:
    kernel: Version
    executes: bool  # it calls the kernel, and does not only build it
    compares: bool  # it checks the kernel's output
    only_parses: bool = False
    only_prints: bool = False  # it shows the difference, and accepts any


def kernel_run(command: Command, output: str, workspace: Workspace) -> Run | None:
    program, operands = command.program, command.operands
    if not command.words or _NOT_A_TEST.intersection(command.words):
        return None
    if program in _COMPILERS:
        kernel = _named(operands, workspace)
        return Run(kernel, False, False) if kernel else None
    if program in _BUILDERS:
        checks = any(is_harness_name(word) and not _BUILD_ONLY.search(word) for word in operands)
        kernel = _implied(output, workspace)
        return Run(kernel, checks, checks) if kernel else None
    if _PYTHON.fullmatch(program):
        return _python(command, output, workspace)
    if program == "modal" and operands[:1] == ["run"] and operands[1:]:
        return _script(operands[1].partition("::")[0], operands[2:], output, workspace)
    if program == "pytest":
        return _script(next(iter(operands), "test").partition("::")[0], operands, output, workspace)
    if program in SHELLS and operands:
        return _script(operands[0], operands[1:], output, workspace)
    is_local = "/" in command.words[0] and not command.words[0].startswith(("/usr/", "/bin/"))
    if is_local or program in ("verify", "evaluate"):
        return _script(command.words[0], operands, output, workspace)
    return None


def inline_run(source: str, workspace: Workspace) -> Run | None:
    """For Python source that is run without being saved."""
    if rewrites_kernels(source, workspace):
        return None
    if "class ModelNew" in source or re.search(r"load_inline\(|@triton\.jit", source):
        kernel: Version | None = Version("<stdin>", source, None, True)
    else:
        kernel = _used_by(source, workspace)
        if kernel and not _loads(source, kernel):
            parses = re.search(r"compile\(|ast\.parse", source)
            return Run(kernel, False, False, only_parses=True) if parses else None
    compares = bool(_COMPARES.search(source))
    executes = compares or ".cuda(" in source or _calls(source)
    return _run_of(source, kernel, executes, compares) if kernel else None


def _run_of(source: str, kernel: Version, executes: bool, compares: bool) -> Run:
    return Run(kernel, executes, compares, only_prints=compares and not _OBJECTS.search(source))


def _python(command: Command, output: str, workspace: Workspace) -> Run | None:
    words, operands = command.words, command.operands
    for flag, value in pairwise(words[1:]):
        if flag == "-c":
            return inline_run(value, workspace)
        if flag == "-m":
            return _module(value, operands[1:], output, workspace)
        if not flag.startswith("-"):
            break
    script = next((word for word in operands if word.endswith(".py")), None)
    if script is None or "-" in words[1:2]:
        return inline_run(command.stdin, workspace) if command.stdin else None
    return _script(script, [word for word in operands if word != script], output, workspace)


def _module(name: str, operands: list[str], output: str, workspace: Workspace) -> Run | None:
    if name in ("py_compile", "compileall"):
        kernel = _named(operands, workspace)
        return Run(kernel, False, False, only_parses=True) if kernel else None
    if name in ("pytest", "unittest"):
        return _script(next(iter(operands), "test").partition("::")[0], operands, output, workspace)
    return _script(name.replace(".", "/") + ".py", operands, output, workspace)


def _script(path: str, operands: list[str], output: str, workspace: Workspace) -> Run | None:
    file = workspace.find(path)
    source = file.text if file else None
    if kernel := _named([path], workspace):
        if source is None:
            return Run(kernel, True, False)
        compares = bool(_COMPARES.search(source)) and _calls(source)
        return _run_of(source, kernel, _calls(source), compares)
    if source and path.endswith(".py") and rewrites_kernels(source, workspace):
        return None
    name = posixpath.basename(path)
    kernel = _named(operands, workspace) if is_harness_name(name) or source else None
    kernel = kernel or (_used_by(source, workspace) if source else _compiled_to(name, workspace))
    is_opaque = source is None or "ModelNew" in source or not path.endswith(".py")
    if kernel is None and is_opaque and is_harness_name(name):
        kernel = _implied(output, workspace)
    if kernel is None and source is None and _KERNEL_BUILD_OUTPUT.search(output, 0, 100_000):
        kernel = Version("", None, f"the log does not show what {name} ran", True)
    if kernel is None:
        return None
    if source and path.endswith(".py"):
        compares = bool(_COMPARES.search(source)) or "assert " in source
        return _run_of(source, kernel, compares or not _BUILD_ONLY.search(name), compares)
    executes = not _BUILD_ONLY.search(name)
    return Run(
        kernel, executes, executes and is_harness_name(name) and not _TIMING_ONLY.search(name)
    )


def _loads(source: str, kernel: Version) -> bool:
    """Whether a script imports the kernel that it names, and does not only read its text."""
    module = posixpath.basename(kernel.path).removesuffix(".py")
    imported = any(name.rpartition(".")[2] == module for name in _IMPORT.findall(source))
    return imported or not module or bool(_LOADER.search(source))


def _calls(source: str) -> bool:
    return bool(_CALLS_KERNEL.search(source))


def _named(words: list[str], workspace: Workspace) -> Version | None:
    """The kernel among a command's arguments, such as `kernel_src_path=a.py`."""
    paths = [word.rpartition("=")[2] for word in words]
    for path in paths:
        if (version := workspace.find(path)) and version.is_kernel:
            return version
    for path in paths:
        version = workspace.find(path)
        if version and version.text and is_kernel_text(version.text) and not is_harness_name(path):
            return version
        if version is None and is_kernel_name(path):
            workspace.lose(path, "was not written in this log")
            return workspace.find(path)
    return None


def _used_by(source: str, workspace: Workspace) -> Version | None:
    """The kernel that a script imports or names."""
    names = {f"{module.rpartition('.')[2]}.py" for module in _IMPORT.findall(source)}
    names.update(posixpath.basename(path) for path in _FILE_NAME.findall(source))
    used = workspace.kernels_named(names)
    if len(used) > 1:  # of copies with one name, the one in the working folder
        used = [v for v in used if workspace.find(posixpath.basename(v.path)) is v] or used
    if not used and (found := re.search(r"from ([\w.]++) import ModelNew", source)):
        path = found[1].replace(".", "/") + ".py"
        return workspace.find(path) or Version(path, None, f"{path} was not written in this log")
    return _only(used)


def _compiled_to(name: str, workspace: Workspace) -> Version | None:
    return _only(workspace.kernels_named({f"{name}.cu"}))


def _implied(output: str, workspace: Workspace) -> Version | None:
    """The kernel of a harness that is not told which."""
    kernels = workspace.recent_kernels()
    if not kernels and _KERNEL_OUTPUT.search(output, 0, 100_000):
        return Version("", None, "the log does not show which file was run", True)
    kernels = [v for v in kernels if not is_harness_name(v.path)] or kernels
    kernels = [v for v in kernels if v.path.endswith(".py")] or kernels
    mentioned = [v for v in kernels if posixpath.basename(v.path) in output[:100_000]]
    return _only(mentioned or kernels)


def _only(kernels: list[Version]) -> Version | None:
    if len({version.text or version.path for version in kernels}) <= 1:
        return kernels[-1] if kernels else None
    names = ", ".join(posixpath.basename(version.path) for version in kernels[-5:])
    return Version("", None, f"the log does not show which of these was run: {names}", True)


def kernel_of_tool(path: str | None, workspace: Workspace) -> Version | None:
    """The kernel of a harness tool that takes a path, or nothing at all."""
    return _named([path], workspace) if path else _implied("", workspace)
