"""Tell from a traceback or a harness's headline whose code raised, and when."""

from __future__ import annotations

import re

from traceminer.core.errors.output import Output

_REFERENCE_FRAME = re.compile(
    r"in load_original_model_and_inputs|^original_model = Model\("
    # In a script of the agent's own, `model` may as well be the kernel's.
    r"|in run_and_check_correctness\noutput = model\(\*inputs\)"
    r"|= get_(?:init_)?inputs\(\)$|/level\d/(?:\w+/)?\d+_\w+\.py\"|/reference\.py\"",
    re.MULTILINE,
)
_KERNEL_FRAME = re.compile(r"model_new|ModelNew|custom_model")
_LOADING_FRAME = re.compile(
    r"in (?:__init__|load_custom_model\w*|load_inline|exec_module)$", re.MULTILINE
)
_RUNNING_FRAME = re.compile(r"in (?:forward|_call_impl|run_and_check_correctness)$", re.MULTILINE)
_LOADING_HEADLINE = re.compile(
    r"\W?(?:compilation_error|other_error)\b|compile_kernel FAILED|.*kernel did not compile"
    r"|.*compilation_error[\"']: [\"']"
)
# KernelBench catches a kernel's RuntimeError, so one that escapes came from the reference. The
# other two messages are what it prints when the problem's own file does not load.
_ESCAPED = re.compile(
    r"eval_kernel_against_ref raised: (?:Runtime|NotImplemented)Error"
    r"|(?:eval_kernel_against_ref raised|other_error|\w+ FAILED): .{0,30}"
    r"(?:cannot unpack non-iterable NoneType|No module named 'kernelbench)"
)


_REFERENCE_HEADLINE = re.compile(
    r"(?i)(?:\w+ FAILED: )?reference (?:\w+ )?(?:failed|raised|crashed)"
)


# What torch's own operators say when they are given floats as indices or class labels.
FLOAT_INDICES = re.compile(
    r"'indices' to have one of the following scalar types.{0,40}(?:Float|Half|BFloat16)"
    r"|tensors used as indices must be|Expected dtype int(?:32/int)?64 for index"
    r"|\"nll_loss\w*\" not implemented for '(?:Float|Half|BFloat16)'"
    r"|only applicable to index tensor"
)


def escaped_evaluation(output: Output) -> bool:
    """Whether the error was raised outside the harness's guard around the kernel."""
    return raised_by_reference(output) or any(
        line.startswith("other_error:") for line in output.lines
    )


def raised_by_reference(output: Output) -> bool:
    if any(_REFERENCE_HEADLINE.match(line) for line in output.lines[:3]):
        return True
    if output.frames:
        return bool(_REFERENCE_FRAME.search(output.frames)) and not _KERNEL_FRAME.search(
            output.frames
        )
    return any(_ESCAPED.match(line) for line in output.lines)


def raised_before_forward(output: Output, built: bool | None) -> bool:
    if built is False or any(_LOADING_HEADLINE.match(line) for line in output.lines):
        return True
    if output.diagnostic and output.diagnostic.exception == "ImportError":
        return True
    return not _RUNNING_FRAME.search(output.frames) and bool(_LOADING_FRAME.search(output.frames))
