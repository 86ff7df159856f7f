"""What to change for each kind of failure: a line for the prompt, or a mend of the harness."""

from __future__ import annotations

from typing import Literal

Kind = Literal["prompt", "harness", "problem"]

_STRIP = "Strip Markdown fences and other text around the code before evaluating it."
_DROP = "Drop this problem, or mend its reference: it fails by itself, so no kernel can pass."

# Each line with the causes, or whole categories, that it addresses.
_PROMPT_LINES = {
    "Include the header of everything you use. <torch/extension.h> does not bring in "
    "<ATen/cuda/CUDAContext.h>, <c10/cuda/CUDAGuard.h>, <c10/cuda/CUDAException.h>, <cfloat> or "
    "<math_constants.h>.": "missing_include",
    "Call load_inline(name, cpp_sources, cuda_sources, functions). Declare each name in "
    "`functions` in cpp_sources, with exactly the signature that cuda_sources defines.":
        "binding_not_declared load_inline_arguments undefined_symbol multiple_definition "
        "no_module_definition",
    "Put all CUDA code (__global__, __device__, <<<>>>) in cuda_sources; cpp_sources holds only "
    "declarations.": "cuda_in_host_code",
    "Either pass `functions` to load_inline or write a PYBIND11_MODULE, never both.":
        "duplicate_module",
    "Write the solution's JSON exactly to the task's schema, in either C++ or Python.":
        "invalid_solution",
    "Bind the entry point under exactly the name that the task gives.": "entry_not_exported",
    "Use only functions and headers that exist in the installed torch, CUDA and Triton; do not "
    "guess names.": "no_such_member header_not_found missing_module",
    "Define or import every name before you use it, and send the whole source each time.":
        "undefined_name undefined_identifier",
    "Keep static shared memory under 48 KB a block. For more, use dynamic shared memory with "
    "cudaFuncSetAttribute; in Triton, lower the block sizes or num_stages.": "shared_memory_limit",
    "Convert half and bfloat16 values explicitly (__half2float, __float2half): torch turns off "
    "their implicit conversions.": "half_conversion",
    "Call the extension with exactly the arguments of its C++ signature, by position. Declare an "
    "argument that may be None as optional.": "wrong_arguments none_for_tensor",
    "Call an extension's functions through the module that load_inline returns.":
        "unqualified_function",
    "Put only nn.Module objects in nn.Sequential; call custom functions from forward.":
        "not_a_module",
    "Keep the reference's constructor signature, and create every parameter that it has.":
        "constructor_signature missing_attribute",
    "Hold weights as parameters or buffers, and create new tensors on the input's device.":
        "device_mismatch",
    "Work out the shape of each intermediate tensor from the reference before you use it.":
        "shape_mismatch",
    "In Triton, block sizes are tl.constexpr powers of two; mask the rest.":
        "triton_constexpr triton_power_of_two",
    "tl.dot takes two 2D blocks whose sides are all at least 16; pad smaller ones with a mask.":
        "triton_dot_shape",
    "A Triton block can't be indexed or sliced except with `:` and None; use masks, tl.where or "
    "another tl.load.": "triton_indexing",
    "In Triton, load and store through a base pointer plus offsets, and give offsets, mask and "
    "value one shape.": "triton_shape triton_pointer",
    "A Triton grid has three axes at most; fold any more into one program id.": "triton_grid_axis",
    "In Triton, give a variable its final shape and type before a loop or branch changes it.":
        "triton_type_change",
    "Call tl functions only inside @triton.jit code, launch kernels as kernel[grid](...), and use "
    "no break, continue or return inside their loops.": "triton_unsupported",
    "Save Triton kernels to a file before running them; they do not work in `python -c`.":
        "triton_inline",
    "Handle borders, padding and the last partial block exactly as the reference does.":
        "localized_difference some_workloads_pass",
    "Before writing the kernel, list each operation of the reference with its axes and constants, "
    "and compare with the reference on a small input before you submit.": "wrong_values",
    "Initialise every output and accumulator, and synchronise threads that share memory.":
        "huge_difference some_trials_pass",
    "Do not materialise intermediates that are larger than the inputs and the output.":
        "out_of_memory",
    "Write complete C++ that compiles: check types, overloads and brackets before you send it.":
        "compile_error",
    "Check that forward runs on the inputs of the problem, with their types and shapes.":
        "runtime_exception",
}  # fmt: skip

_HARNESS_CHANGES = {
    "Stop and retry a generation that starts to loop, or change the sampling (temperature, "
    "repetition penalty). A higher token limit will not help.": "degenerate_output",
    "Raise the output token limit.": "truncated_code output_limit",
    "Log the compiler's or Python's whole message, and show it to the agent. `traceminer verify` "
    "recovers it for these kernels.":
        "no_diagnostic traceback_cut library_not_loaded library_not_built syntax_or_missing_class",
    "Compare with TF32 off in the reference, at a tolerance that the reference itself can meet. "
    "`traceminer verify` shows which of these kernels are right.":
        "small_difference false_mismatch",
    "Cast only floating-point inputs to the run's precision; leave integer inputs as they are.":
        "inputs_cast",
    "Compare outputs that are tuples or lists element by element.": "output_not_comparable",
    "Give the build, the reference and the kernel separate time limits, and log which was hit.":
        "time_limit build_timeout profiler_timeout",
    "Give each evaluation a GPU to itself.": "shared_gpu",
    "Use a larger GPU or smaller inputs, or free the reference's tensors before the kernel runs.":
        "harness_allocation process_filled_gpu",
    "Evaluate each kernel in a new process, with a build folder of its own.":
        "poisoned_context lock_contention",
    "Find out why evaluations return nothing, log the reason, and evaluate these kernels again.":
        "no_result never_run service_error worker_failed kernel_not_found",
    "Raise the evaluation service's quota, and evaluate these kernels again.": "compute_quota",
    "Write each Triton source to a file and import it, in place of exec().": "source_unavailable",
    "Build for the GPU that runs the kernel (TORCH_CUDA_ARCH_LIST).": "wrong_architecture",
    "Load a libstdc++ that is at least as new as the compiler's.": "abi_mismatch",
    "Retry a generation that comes back empty or with no code, and log why it did.":
        "empty_generation no_kernel_generated",
}  # fmt: skip


def _by_name(lines: dict[str, str]) -> dict[str, str]:
    """Invert a table of advice, so that each cause or category maps to its line."""
    return {name: line for line, names in lines.items() for name in names.split()}


PROMPT_LINES, HARNESS_CHANGES = _by_name(_PROMPT_LINES), _by_name(_HARNESS_CHANGES)


def remedy(
    category: str, cause: str | None, blame: str, mendable: bool, usual: str
) -> tuple[Kind, str]:
    """What to change for one kind of failure.

    `mendable` says that the source parses without its formatting slip. `usual` is the category's
    own advice, for a failure that has no line here.
    """
    if mendable and category != "degenerate_output":
        return "harness", _STRIP
    if category == "reference_error" and cause not in HARNESS_CHANGES:
        return "problem", _DROP
    # Where the kernel's own code took the memory, a larger GPU is not the first thing to try.
    if (category, blame) != ("out_of_memory", "agent"):
        for name in (cause, category):
            if name in HARNESS_CHANGES:
                return "harness", HARNESS_CHANGES[name]
    if blame != "agent":
        return "harness", usual
    return "prompt", PROMPT_LINES.get(cause or "") or PROMPT_LINES.get(category, usual)
