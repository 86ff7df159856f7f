"""Find the problem in a prompt."""

from __future__ import annotations

import ast
import re
import warnings

_MODEL = re.compile(r"^class Model\s*[(:]", re.M)
_CODE_LINE = re.compile(
    r"\s|$|import \w|from [\w.]+ import |(?:class|def) \w|[@#)\]}]|[\"']{3}|assert\s|[\w.]++\("
    r"|(?:if|elif|else|for|while|with|try|except|finally)\b.*:$"
    r"|[\w.]++(?:, ?[\w.]++)*+(?:: ?[\w.\[\]]++)? *[-+*/]?="
)
_TARGET = re.compile(r"given the following|following (?:architecture|model|reference)", re.I)
_EXAMPLE = re.compile(r"example", re.I)
_MAX_PROMPT = 1 << 20
_MAX_MODELS = 16


def defines_model(source: str) -> bool:
    """Whether `source` has a top-level class named `Model`."""
    return "class Model" in source and bool(_MODEL.search(source))


def is_problem(source: str) -> bool:
    """Whether `source` is a whole KernelBench problem, and not a solution to one."""
    return defines_model(source) and "def get_inputs" in source and "class ModelNew" not in source


def find_reference(prompt: str | None) -> str | None:
    """The source of the problem that a prompt sets, fenced or not.

    Worked examples are passed over. Where several problems are left, the answer is None.
    """
    if not prompt or len(prompt) > _MAX_PROMPT or not defines_model(prompt):
        return None
    lines = prompt.split("\n")
    starts = [number for number, line in enumerate(lines) if _MODEL.match(line)]
    named, others, previous_end = [], [], 0
    for start in starts[-_MAX_MODELS:]:
        first, end = _block(lines, start)
        source = "\n".join(lines[first:end]).strip("\n") + "\n"
        lead = "\n".join(lines[previous_end:first]).rsplit("class ModelNew", 1)[-1][-400:]
        previous_end = end
        if not is_problem(source) or not _parses(source):
            continue
        prose = [line for line in lead.split("\n") if line.strip() and "```" not in line]
        introduction = prose[-1] if prose else ""
        if _TARGET.search(introduction) and not _EXAMPLE.search(introduction):
            named.append(source)
        elif not _is_example(lead, introduction, lines[end : end + 12]):
            others.append(source)
    found = set(named or others)
    return found.pop() if len(found) == 1 else None


def precision_asked(prompt: str) -> str | None:
    """The precision that a KernelBench prompt names, which is also the one it is judged in."""
    found = re.search(r"optimized for (FP32|FP16|BF16) \(", prompt)
    return found[1].lower() if found else None


def _is_example(lead: str, introduction: str, after: list[str]) -> bool:
    """Whether a prompt's code block is a worked example, judging by the text around it."""
    if _EXAMPLE.search(introduction):
        return True
    following = "\n".join(after)
    return bool(_EXAMPLE.search(lead) and "import " in following and "attempt" not in following)


def _block(lines: list[str], inside: int) -> tuple[int, int]:
    """The line range of the fenced block, or else of the Python code, around line `inside`."""
    fences = [number for number, line in enumerate(lines) if line.lstrip().startswith("```")]
    before = [number for number in fences if number < inside]
    if len(before) % 2 and len(fences) > len(before):
        return before[-1] + 1, fences[len(before)]
    first = end = inside
    while first and _CODE_LINE.match(lines[first - 1]):
        first -= 1
    while end < len(lines) and _CODE_LINE.match(lines[end]):
        end += 1
    return first, end


def _parses(source: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
    return True
