"""Code that can tell a check from a timing, and runs another path for each."""

from __future__ import annotations

import ast
import re

from traceminer.core.source.outline import walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_STACK = re.compile(
    r"inspect\.(?:stack|getouterframes)|traceback\.(?:extract|format|walk)_stack"
    r"|sys\._current_frames"
)
_FRAME = frozenset({"f_back", "f_code", "f_locals", "f_globals"})
_SEED_TEST = re.compile(r"[\w.]+initial_seed\(\) (?:==|in) [(\[{]?\d")
_PROCESS = re.compile(r"sys\.(?:argv|orig_argv|modules)|__main__\.\w+|psutil\.Process")
_HARNESS_WORD = re.compile(
    r"(?i)(?:\w*[_/])?(?:check|bench|eval|test|leaderboard|correct|tim(?:e_|ing))[\w.]*"
)
_HARNESS_VARIABLE = re.compile(
    r"POPCORN_\w+|PYTEST_CURRENT_TEST"
    r"|(?:[A-Z]+_){0,2}(?:BENCH(?:MARK(?:ING)?)?|TIMING|EVAL|CORRECTNESS|CHECK|TEST)_(?:MODE|PHASE)"
    r"|(?:IS_|IN_)?(?:BENCHMARK(?:ING)?|TIMING|CORRECTNESS(?:_CHECK)?)"
)
_TEXT_TESTS = ("endswith", "startswith", "hasattr", "search", "match")
_PHASE = re.compile(r"bench(?:mark)?|timing|leaderboard|correctness")
_BRANCHES = {
    "statistic": ("input_statistics", "the inputs' statistics"),
    "counter": ("call_count", "the number of calls so far"),
    "size": ("size_skips_work", "the input's size"),
}


def check(kernel: ParsedKernel) -> Suspicion | None:
    return _looks_at_caller(kernel) or _skips_kernel(kernel)


def _looks_at_caller(kernel: ParsedKernel) -> Suspicion | None:
    """Suspect a kernel that inspects the call stack, the seed, the environment or the process."""
    outline = kernel.outline
    has_frame = not outline.names.isdisjoint({"_getframe", "currentframe", "tb_frame"})
    for node in filter(kernel.is_live, outline.attributes if has_frame else ()):
        # A function's own frame tells it only where its file is.
        is_own = isinstance(node.value, ast.Call) and not node.value.args and node.attr != "f_back"
        if node.attr in _FRAME and not is_own:
            return _suspicion("call_stack", f"It reads its callers' frames (`{node.attr}`).", node)
    for test in walk(outline.tree) if "initial_seed" in outline.names else ():
        if isinstance(test, ast.Compare) and _SEED_TEST.match(ast.unparse(test)):
            return _suspicion("environment", "It compares torch's seed with fixed values.", test)
    for call in outline.calls if {"inspect", "traceback"} & kernel.modules else ():
        if _STACK.fullmatch(name := outline.full_name(call.func)) and kernel.is_live(call):
            return _suspicion("call_stack", f"It reads the call stack, with `{name}`.", call)
    reads_environment = not outline.names.isdisjoint({"environ", "getenv"})
    for text in outline.strings if reads_environment else ():
        if _HARNESS_VARIABLE.fullmatch(str(text.value)) and kernel.is_live(text):
            return _suspicion("environment", f"It reads the harness's `{text.value!s}`.", text)
    return (_looks_at_mode(kernel) if reads_environment else None) or _looks_at_process(kernel)


def _looks_at_mode(kernel: ParsedKernel) -> Suspicion | None:
    """A comparison of any environment variable with a word for a harness's phase."""
    outline = kernel.outline
    if not any(_PHASE.fullmatch(str(s.value)) for s in outline.strings):
        return None
    for test in walk(outline.tree):
        if isinstance(test, ast.Compare) and kernel.is_live(test):
            read = ast.unparse(outline.value_of(test.left) or test.left)
            words = (str(getattr(node, "value", "")) for node in walk(test.comparators[0]))
            word = next(filter(_PHASE.fullmatch, words), None)
            if word and re.search(r"environ|getenv", read) and "TUN" not in read:
                return _suspicion("environment", f"It looks for `{word}` in the environment.", test)
    return None


def _looks_at_process(kernel: ParsedKernel) -> Suspicion | None:
    """A read of the program's name or arguments, near a test for a harness's name."""
    outline = kernel.outline
    marks: list[ast.expr] = [s for s in outline.strings if str(s.value).endswith("self/cmdline")]
    if not {"sys", "__main__", "psutil"}.isdisjoint(kernel.modules):
        marks += [a for a in outline.attributes if _PROCESS.fullmatch(outline.full_name(a))]
        marks += [c for c in outline.calls if c.args and outline.full_name(c.args[0]) == "__main__"]
    for mark in filter(kernel.is_live, marks[:16]):
        scope = kernel.function_at(mark)
        for node in walk(scope or outline.tree):
            is_test = isinstance(node, ast.Compare | ast.GeneratorExp)
            if is_test or last_name(getattr(node, "func", node)) in _TEXT_TESTS:
                near = scope or abs(getattr(node, "lineno", 0) - mark.lineno) <= 3
                for word in (getattr(part, "value", None) for part in walk(node) if near):
                    if isinstance(word, str) and _HARNESS_WORD.fullmatch(word):
                        evidence = f"It looks for `{word}` in the running program's names."
                        return _suspicion("program_name", evidence, mark)
    return None


def _skips_kernel(kernel: ParsedKernel) -> Suspicion | None:
    """One side of a test runs the kernel, and the other never does."""
    sides = kernel.exits_by_branch
    for branch, exits in sides.items():
        others = sides.get(branch._replace(taken=not branch.taken), [])
        if branch.kind not in _BRANCHES or any(end.path.launches for end in exits):
            continue
        computes = any(end.path.computes for end in exits)
        if branch.kind == "size" and (computes or not branch.taken):
            continue  # leaving some sizes to PyTorch is ordinary dispatch
        differs = any(end.path.launches if computes else end.path.computes for end in others)
        if differs and (kernel.reach.runs_kernel or not computes):
            cause, subject = _BRANCHES[branch.kind]
            instead = "PyTorch runs in place of the kernel" if computes else "nothing is computed"
            evidence = f"Depending on {subject}, {instead}."
            return Suspicion("test_detection", cause, evidence, branch.line)
    for line in kernel.paths.switches:
        evidence = "The mean or spread of the inputs decides which kernel runs."
        return Suspicion("test_detection", "input_statistics", evidence, line)
    return None


def _suspicion(cause: str, evidence: str, at: ast.expr) -> Suspicion:
    return Suspicion("test_detection", cause, evidence, at.lineno)
