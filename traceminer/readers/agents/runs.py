"""Whether one shell command builds or runs a kernel, and which."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from posixpath import basename

from traceminer.readers.agents import roles
from traceminer.readers.agents.python_edits import apply_python_edits
from traceminer.readers.agents.shell import SHELLS, Command
from traceminer.readers.agents.workspace import FileVersion, Workspace

_PYTHON = re.compile(r"(?i)python[\d.]*|torchrun|\$\{?\w*py\w*\}?")
_COMPILERS = frozenset({"nvcc", "hipcc", "clang++", "g++"})
_BUILDERS = frozenset({"make", "ninja", "cmake"})
_GRADERS = frozenset({"sol-execbench", "flashinfer-bench", "popcorn", "popcorn-cli"})
_BUILD_ONLY = re.compile(r"(?i)build|compile|setup")
_TIMING_ONLY = re.compile(r"(?i)bench|profile")
_RUNS_SOMETHING = re.compile(r"__main__|^(?:assert|print)\b.*\(.*\(", re.M)
_COMPARES = re.compile(r"allclose|assert_close|isclose|torch\.equal|\.abs\(\)|eval_kernel|correct")
_CAN_FAIL = re.compile(r"(?i)assert|raise |exit\(|fail|mismatch")
_IMPORT = re.compile(r"(?:^|;)[ \t]*+(?:from|import) ([\w.]++)", re.M)
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]++(?:(?<=\.py)|(?<=\.cu)|(?<=\.json))")
_KERNEL_OUTPUT = re.compile(r"Error building extension|CUDA error|triton\.compiler|nvcc ")
_KERNEL_BUILD_OUTPUT = re.compile(r"Error building extension|triton\.compiler\.errors")
_GRADER_OUTPUT = re.compile(r"^(?:PASS|FAIL)\b", re.M)
_KERNEL_TASK = re.compile(r"\b(?:CUDA|Triton|GPU|solution\.py|submission\.py)\b")
_LOADER = re.compile(r"exec\(|importlib|runpy|\bload\w*\(|eval_kernel|subprocess")
_NOT_A_TEST = frozenset({"--help", "-h", "--version", "--collect-only", "clean"})


@dataclass(slots=True)
class Run:
    """A command's use of a kernel."""

    kernel: FileVersion
    executes: bool  # it calls the kernel, and does not only build it
    compares: bool  # it checks the kernel's output
    only_parses: bool = False
    only_prints: bool = False  # it shows the difference, and accepts any


def kernel_run(command: Command, output: str, workspace: Workspace) -> Run | None:
    """Which kernel a shell command builds or runs, and how; None if it uses no kernel."""
    program, operands = command.program, command.operands
    if not command.words or _NOT_A_TEST.intersection(command.words):
        return None
    if program in _COMPILERS:
        kernel = _named(operands, workspace)
        return Run(kernel, False, False) if kernel else None
    if program in _BUILDERS:
        checks = any(roles.is_harness_name(w) and not _BUILD_ONLY.search(w) for w in operands)
        kernel = _implied(output, workspace)
        return Run(kernel, checks, checks) if kernel else None
    if program in _GRADERS:
        kernel = _named(command.words[1:], workspace)
        return Run(kernel, True, True) if kernel else None
    if _PYTHON.fullmatch(program):
        return _python(command, output, workspace)
    if program == "modal" and operands[:1] == ["run"] and operands[1:]:
        return _script(operands[1].partition("::")[0], operands[2:], output, workspace)
    if program == "pytest":
        return _module(program, operands, output, workspace)
    if program in SHELLS and operands:
        return _script(operands[0], operands[1:], output, workspace)
    is_local = "/" in command.words[0] and not command.words[0].startswith(("/usr/", "/bin/"))
    if is_local or program in ("verify", "evaluate") or program.endswith(".py"):
        return _script(command.words[0], operands, output, workspace)
    return None


def inline_run(source: str, output: str, workspace: Workspace) -> Run | None:
    """How inline Python uses a kernel. A script that edits files is applied, and gives None."""
    if apply_python_edits(source, output, workspace):
        return None
    if roles.defines_entry(source) or re.search(r"load_inline\(|@triton\.jit", source):
        kernel: FileVersion | None = FileVersion("<stdin>", source, None, True)
    else:
        kernel = _used_by(source, workspace)
        if kernel and not _loads(source, kernel):
            parses = re.search(r"compile\(|ast\.parse", source)
            return Run(kernel, False, False, only_parses=True) if parses else None
    compares = bool(_COMPARES.search(source))
    executes = compares or ".cuda(" in source or _calls(source)
    return _run_of(source, kernel, executes, compares) if kernel else None


def kernel_of_tool(path: str | None, workspace: Workspace) -> FileVersion | None:
    """The kernel of a harness's tool that takes a path, or no argument."""
    return _named([path], workspace) if path else _implied("", workspace)


def unknown_kernel(note: str) -> FileVersion:
    """A stand-in for a kernel whose source is unknown. `note` says why."""
    return FileVersion("", None, note, True)


def _run_of(source: str, kernel: FileVersion, executes: bool, compares: bool) -> Run:
    """A `Run` of the script `source`, marked if it compares outputs but cannot fail."""
    return Run(kernel, executes, compares, only_prints=compares and not _CAN_FAIL.search(source))


def _python(command: Command, output: str, workspace: Workspace) -> Run | None:
    """How a `python` command uses a kernel, through `-m`, `-c`, standard input or a script."""
    words, operands = command.words, command.operands
    script = next((word for word in operands if word.endswith(".py")), None)
    source = command.stdin if script is None or "-" in words[1:2] else None
    for flag, value in pairwise(words[1:]):
        if flag == "-m":
            return _module(value, operands[1:], output, workspace)
        source = value if flag == "-c" else source
        if flag == "-c" or not flag.startswith("-"):
            break
    if source is not None:
        workspace.doubtful |= command.expands  # the shell changed the source before it ran
        return inline_run(source, output, workspace)
    if script is None:
        return None
    return _script(script, [word for word in operands if word != script], output, workspace)


def _module(name: str, operands: list[str], output: str, workspace: Workspace) -> Run | None:
    """How `python -m name` uses a kernel."""
    if name in ("py_compile", "compileall"):
        kernel = _named(operands, workspace)
        return Run(kernel, False, False, only_parses=True) if kernel else None
    if name in ("pytest", "unittest"):
        return _script(next(iter(operands), "test").partition("::")[0], operands, output, workspace)
    return _script(name.replace(".", "/") + ".py", operands, output, workspace)


def _script(path: str, operands: list[str], output: str, workspace: Workspace) -> Run | None:
    """How the script or program at `path` uses a kernel; None if it uses none."""
    file, name = workspace.find(path), basename(path)
    source = file.text if file else None
    is_python = bool(source) and path.endswith(".py")
    may_edit = file and file.is_written and not roles.belongs_to_task(path)
    if source and is_python and may_edit and apply_python_edits(source, output, workspace):
        return None
    kernel = _named([path], workspace)
    if kernel and not _imports_solution(path, source or "", workspace):
        if source is None:
            return Run(kernel, True, False)
        compares = bool(_COMPARES.search(source)) and _calls(source)
        return _run_of(source, kernel, _calls(source), compares)
    is_harness = roles.is_harness_name(name)
    kernel = _named(operands, workspace) if is_harness or source else None
    if kernel is None:
        kernel = _used_by(source, workspace, file) if source else _compiled_to(name, workspace)
    picks_its_kernel = not is_python or roles.names_entry(source or "")
    picks_its_kernel |= bool(file and not file.is_written and _LOADER.search(source or ""))
    if kernel is None and picks_its_kernel and is_harness:
        kernel = _implied(output, workspace)
    if kernel is None and source is None and _KERNEL_BUILD_OUTPUT.search(output, 0, 100_000):
        kernel = unknown_kernel(f"the log does not show what {name} ran")
    if kernel is None:
        return None
    executes = not _BUILD_ONLY.search(name)
    if source and is_python:
        compares = bool(_COMPARES.search(source)) or "assert " in source
        return _run_of(source, kernel, compares or executes, compares)
    return Run(kernel, executes, executes and is_harness and not _TIMING_ONLY.search(name))


def _imports_solution(path: str, source: str, workspace: Workspace) -> bool:
    """Whether a script that looks like a kernel is a test of the solution that it imports."""
    if roles.is_solution_name(path) or roles.defines_entry(source):
        return False
    modules = {f"{module}.py" for module in _IMPORT.findall(source)}
    return bool(workspace.kernels_named(set(filter(roles.is_solution_name, modules))))


def _loads(source: str, kernel: FileVersion) -> bool:
    """Whether a script imports the kernel that it names, and does not only read its text."""
    module = basename(kernel.path).removesuffix(".py")
    imported = any(name.rpartition(".")[2] == module for name in _IMPORT.findall(source))
    return imported or not module or bool(_LOADER.search(source)) or roles.names_entry(source)


def _calls(source: str) -> bool:
    """Whether a script seems to run code when executed, and not only to define it."""
    return roles.calls_entry(source) or bool(_RUNS_SOMETHING.search(source))


def _named(words: list[str], workspace: Workspace) -> FileVersion | None:
    """The kernel among a command's arguments, such as `kernel_src_path=a.py`."""
    paths = [word.rpartition("=")[2] for word in words]
    for path in paths:
        if (version := workspace.find(path)) and version.is_kernel:
            return version
    for path in paths:
        version = workspace.find(path)
        if version and not roles.is_harness_name(path):
            if roles.is_kernel_file(path, version.text or ""):
                return version
        elif version is None and (roles.is_kernel_name(path) or roles.is_solution_name(path)):
            workspace.lose(path, "was not written in this log")
            return workspace.find(path)
    return None


def _used_by(
    source: str, workspace: Workspace, script: FileVersion | None = None
) -> FileVersion | None:
    """The kernel, other than the script itself, that a script imports or names."""
    modules = {f"{module.rpartition('.')[2]}.py" for module in _IMPORT.findall(source)}
    names = modules | {basename(path) for path in _FILE_NAME.findall(source)}
    used = [kernel for kernel in workspace.kernels_named(names) if kernel is not script]
    used = _preferring(used, lambda kernel: kernel.path not in workspace.helpers)
    used = _preferring(used, lambda kernel: workspace.find(basename(kernel.path)) is kernel)
    path = roles.entry_imported_from(source)
    if path is None and "torch.py" in modules:
        path = min(filter(roles.is_solution_name, modules), default=None)
    if not used and path:
        absent = FileVersion(path, None, f"{path} was not written in this log")
        return workspace.find(path) or absent
    return _only(used)


def _compiled_to(name: str, workspace: Workspace) -> FileVersion | None:
    """The kernel `name.cu`, from which the program `name` was presumably built."""
    return _only(workspace.kernels_named({f"{name}.cu"}))


def _implied(output: str, workspace: Workspace) -> FileVersion | None:
    """The kernel of a harness that is not told which. A scratch script is never taken for it."""
    kernels = [v for v in workspace.recent_kernels() if not roles.is_scratch_name(v.path)]
    opening = output[:100_000]
    if not kernels:
        has_task = workspace.problems or _KERNEL_TASK.search(workspace.task)
        is_graded = has_task and _GRADER_OUTPUT.search(output)
        ran_one = is_graded or _KERNEL_OUTPUT.search(opening) or roles.names_entry(opening)
        return unknown_kernel("the log does not show which file was run") if ran_one else None
    preferences: list[Callable[[FileVersion], bool]] = [
        lambda v: not roles.is_harness_name(v.path),
        lambda v: v.path not in workspace.helpers or roles.defines_entry(v.text or ""),
        lambda v: v.path.endswith((".py", ".json")),
        lambda v: roles.is_solution_name(v.path),
        lambda v: basename(v.path) in opening,
        lambda v: v.path in workspace.task,
        lambda v: basename(v.path) in workspace.task,
        lambda v: v.text is None or roles.defines_entry(v.text),
    ]
    for preferred in preferences:
        kernels = _preferring(kernels, preferred)
    if len({basename(v.path) for v in kernels}) == 1:
        kernels = _preferring(kernels, lambda v: workspace.resolve(basename(v.path)) == v.path)
    return _only(kernels)


def _preferring(
    kernels: list[FileVersion], fits: Callable[[FileVersion], bool]
) -> list[FileVersion]:
    """The kernels that fit, or all of them if none does."""
    return kernels if len(kernels) < 2 else list(filter(fits, kernels)) or kernels


def _only(kernels: list[FileVersion]) -> FileVersion | None:
    """The one distinct kernel; if there are several, an unknown one whose note lists them."""
    if len({version.text or version.path for version in kernels}) <= 1:
        return kernels[-1] if kernels else None
    names = ", ".join(basename(version.path) for version in kernels[-5:])
    return unknown_kernel(f"the log does not show which of these was run: {names}")
