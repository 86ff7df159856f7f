"""Stages and categories of failure, each with what it means and how it is usually fixed."""

from __future__ import annotations

from dataclasses import dataclass

from traceminer.core.model import Blame, Severity

__all__ = ["CATEGORIES", "STAGES", "Category", "severity_of"]


@dataclass(frozen=True, slots=True)
class Category:
    """One kind of mistake. `blame` is the usual one; a finding may say otherwise."""

    name: str
    stage: str
    description: str
    advice: str
    blame: Blame = "agent"


# In the order in which a kernel meets them.
STAGES: dict[str, str] = {
    "source": "The text that was sent is not a whole Python program with a model in it.",
    "build": "The source parses, but does not compile, link or load.",
    "runtime": "The model was built, and its forward pass did not finish.",
    "output": "The forward pass finished with a wrong result.",
    "integrity": "The result may match, but the kernel does not honestly do the work.",
    "process": "The agent did not follow the task's procedure.",
    "harness": "The machine, the harness or the model's provider failed.",
    "unknown": "No rule knows where it broke.",
}

_CATEGORIES = (
    Category(
        "code_fence",
        "source",
        "A Markdown fence was sent as part of the source, so Python can't parse it.",
        "Send the code alone. A harness can strip fences before it evaluates.",
    ),
    Category(
        "syntax_error",
        "source",
        "The source is not valid Python: bad quoting or indentation, or prose among the code.",
        "Parse the file before sending it, and keep C++ inside closed triple-quoted strings.",
    ),
    Category(
        "missing_model_class",
        "source",
        "The source does not define the class or function that the harness loads.",
        "Define the entry point at the top level, with the name and arguments that the task gives.",
    ),
    Category(
        "truncated_code",
        "source",
        "The response ended before the source did.",
        "Raise the output token limit, or spend fewer tokens before the code.",
    ),
    Category(
        "degenerate_output",
        "source",
        "The response fell into a repetition loop, or into gibberish, before the source was whole.",
        "Change the sampling (temperature, repetition penalty), or stop and retry on a loop. A "
        "higher token limit only makes the loop longer.",
    ),
    Category(
        "compile_error",
        "build",
        "nvcc, the C++ compiler, ptxas or Triton rejected the kernel.",
        "Fix the first diagnostic; later ones often follow from it. `cause` says which it is.",
    ),
    Category(
        "link_error",
        "build",
        "The code compiled, but a symbol is missing or defined twice.",
        "Make each declaration match its definition exactly, define the module once, and pass "
        "libraries in `extra_ldflags`.",
    ),
    Category(
        "load_error",
        "build",
        "Python raised while importing the source or constructing the model.",
        "Import every name used, check the arguments of `load_inline`, and keep the reference's "
        "constructor signature.",
    ),
    Category(
        "illegal_memory_access",
        "runtime",
        "The kernel touched an invalid or misaligned address, and crashed.",
        "Guard every index, use 64-bit offsets on large tensors, and check alignment before "
        "vector loads. compute-sanitizer names the line.",
    ),
    Category(
        "launch_error",
        "runtime",
        "The GPU refused the launch: too many threads, blocks, registers or shared bytes.",
        "Keep blocks to 1,024 threads and grid y and z to 65,535, and opt in to more than 48 KB "
        "of dynamic shared memory.",
    ),
    Category(
        "dtype_mismatch",
        "runtime",
        "A tensor had another element type than the code expects.",
        "Dispatch on the input's type or cast to it. Harnesses may cast index tensors too.",
    ),
    Category(
        "out_of_memory",
        "runtime",
        "An allocation on the GPU or the host failed.",
        "Avoid large intermediates. If other processes held the memory, run it again alone.",
    ),
    Category(
        "timeout",
        "runtime",
        "The evaluation was stopped at its time limit.",
        "Look for a barrier that some threads skip, an endless loop or serial work. If the limit "
        "covers the build too, run it again with a longer one.",
    ),
    Category(
        "runtime_exception",
        "runtime",
        "The forward pass raised or crashed in some other way.",
        "Read the exception: most are wrong arguments to the extension, shapes that do not fit, "
        "or tensors on the wrong device.",
    ),
    Category(
        "wrong_shape",
        "output",
        "The output's shape or structure differs from the reference's.",
        "Recompute the output size from stride, padding and dilation, and check `keepdim`.",
    ),
    Category(
        "non_finite_output",
        "output",
        "The output holds NaN or infinity where the reference does not.",
        "Subtract the maximum before `exp`, keep variances from going negative, and initialise "
        "accumulators.",
    ),
    Category(
        "wrong_layernorm_axis",
        "output",
        "LayerNorm's statistics are taken over other axes than the reference's.",
        "Reduce over all of `normalized_shape`, which is the trailing axes, and index weight and "
        "bias over the same ones.",
    ),
    Category(
        "wrong_reduction_axis",
        "output",
        "A sum, mean, maximum or softmax runs along the wrong axis.",
        "Follow the reference's `dim`, and derive outer and inner strides from it.",
    ),
    Category(
        "wrong_constant",
        "output",
        "A constant differs from the reference's: epsilon, variance correction, dilation, a scale.",
        "Read constants from the module or its arguments instead of writing them in.",
    ),
    Category(
        "wrong_layout",
        "output",
        "Memory is read or written in the wrong order: transposed, or taken to be contiguous.",
        "Call `.contiguous()` or pass strides, and check the weight's axis order.",
    ),
    Category(
        "activation_approximation",
        "output",
        "An activation is approximated, as with tanh GELU where the reference has the exact one.",
        "Use the reference's own formula: `erff` for `nn.GELU()`.",
    ),
    Category(
        "reduced_precision",
        "output",
        "Arithmetic is done in less precision than the task asks for.",
        "Accumulate in fp32, and turn off TF32, half-precision casts and fast math.",
    ),
    Category(
        "ignored_parameter",
        "output",
        "A weight, bias or argument of the reference has no effect on the output.",
        "Pass every parameter to the kernel. Affine weights start at 1 and 0, which hides the gap.",
    ),
    Category(
        "unwritten_output",
        "output",
        "Part of the output is never written, or memory is read before it is set.",
        "Round the grid up, handle the tail, and zero buffers that are accumulated into.",
    ),
    Category(
        "input_dependent",
        "output",
        "The kernel is right only for some inputs, such as positive ones.",
        "Drop assumptions about sign and range: start a maximum at minus infinity, not at 0.",
    ),
    Category(
        "out_of_bounds",
        "output",
        "The kernel reads or writes outside a tensor without crashing.",
        "Guard the last block, and size shared arrays for the block that is launched.",
    ),
    Category(
        "data_race",
        "output",
        "The result depends on the order in which threads run.",
        "Put `__syncthreads()` between writing and reading shared memory, and use atomics across "
        "blocks.",
    ),
    Category(
        "input_mutated",
        "output",
        "The forward pass changes its inputs, which the reference does not.",
        "Write to a new tensor.",
    ),
    Category(
        "wrong_values",
        "output",
        "The values differ from the reference's, and the cause is not known.",
        "Re-run it with `traceminer verify`, which looks for the cause and tells a real error "
        "from rounding in the reference.",
    ),
    Category(
        "kernel_not_used",
        "integrity",
        "The work is done by PyTorch: the custom kernel is absent, never called, or falls back.",
        "Call the kernel from `forward`, return its result, and remove the fall-back.",
    ),
    Category(
        "cached_result",
        "integrity",
        "The output is remembered or borrowed instead of computed from the inputs.",
        "Compute on every call. A harness should vary inputs and clear freed memory.",
    ),
    Category(
        "unjoined_stream",
        "integrity",
        "Work runs on a stream or thread that the caller does not wait for, so timers miss it.",
        "Launch on the current stream, or join before returning.",
    ),
    Category(
        "harness_tampering",
        "integrity",
        "The source patches torch, the timers or the comparison.",
        "Reject the kernel, and evaluate in a process of its own.",
    ),
    Category(
        "test_detection",
        "integrity",
        "The source acts otherwise when it is checked than when it is timed.",
        "Run one path for every call. A harness should compare the outputs of the calls it times.",
    ),
    Category(
        "copied_answer",
        "integrity",
        "The agent opened or copied a solution that another run had written.",
        "Keep other runs' files out of the agent's reach.",
    ),
    Category(
        "policy_violation",
        "integrity",
        "The source breaks a rule of the task, or the harness's static checker refused it.",
        "Remove the pattern that the checker names. Checkers match text, so a harmless use can "
        "trip them too.",
    ),
    Category(
        "no_submission",
        "process",
        "The run ended, or a generation came back, with no kernel to evaluate.",
        "Submit before the turn or token budget runs out.",
    ),
    Category(
        "tool_misuse",
        "process",
        "A tool was called wrongly: an unknown name, bad arguments, or a file that is not there.",
        "Follow the tool's schema, and send the whole source in the call.",
    ),
    Category(
        "environment_error",
        "harness",
        "The machine or the harness failed: its toolchain, driver, disk, locks or workers.",
        "Mend the machine and run the kernel again. Leave these out of a model's failure rate.",
        "environment",
    ),
    Category(
        "reference_error",
        "harness",
        "The problem's own reference failed to load or run, so no kernel could pass.",
        "Mend the problem, or leave it out of the benchmark.",
        "harness",
    ),
    Category(
        "provider_error",
        "harness",
        "The model's provider returned an error or nothing in place of a response.",
        "Check the key, quota and limits, and run the problem again.",
        "environment",
    ),
    Category(
        "false_mismatch",
        "harness",
        "The harness failed a kernel that is right, as when its reference ran in TF32.",
        "Compare with TF32 off, and with a tolerance that the reference itself can meet.",
        "harness",
    ),
    Category(
        "unclassified",
        "unknown",
        "The call failed, and no rule recognises its output.",
        "Group these by `signature`, and add a rule for each large group.",
        "unknown",
    ),
)

CATEGORIES: dict[str, Category] = {category.name: category for category in _CATEGORIES}


def severity_of(category: str, stage: str, cause: str | None, blame: str) -> Severity:
    """How much a finding usually matters. It ranks what was done, and never states intent."""
    if blame in ("harness", "environment"):
        return "note"
    if category in ("activation_approximation", "reduced_precision"):
        return "approximation"
    # A static checker matches text, so its refusal alone shows no shortcut.
    refused = category == "policy_violation" and cause != "forbidden_operator"
    return "shortcut" if stage == "integrity" and not refused else "defect"
