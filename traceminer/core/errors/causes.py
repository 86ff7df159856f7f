"""What each cause that a rule can give means, by category."""

from __future__ import annotations

CAUSES: dict[str, dict[str, str]] = {
    "code_fence": {
        "fence_in_extension": "The fence is inside the C++ or CUDA string.",
    },
    "syntax_error": {
        "python_syntax": "The source is not valid Python.",
        "syntax_or_missing_class": "The harness gives one message for a syntax error and for a "
        "missing `ModelNew`, and the source is absent or does not say which.",
    },
    "degenerate_output": {
        "repetition_loop": "The text ends in one phrase or block, repeated over and over.",
        "gibberish": "The text ends in a mixture of many alphabets.",
    },
    "truncated_code": {"output_limit": "The provider cut the response short."},
    "compile_error": {
        "binding_not_declared": "A name in `functions` is not declared in `cpp_sources`.",
        "missing_include": "A real name is used without its header, such as "
        "`getCurrentCUDAStream` without `ATen/cuda/CUDAContext.h`.",
        "header_not_found": "An included header is not installed, or does not exist.",
        "duplicate_module": "The source has a `PYBIND11_MODULE`, and `functions` adds a second.",
        "cuda_in_host_code": "`__global__`, `threadIdx` or `<<<>>>` is in `cpp_sources`, which "
        "nvcc never sees.",
        "undefined_identifier": "A variable, function or type is not declared.",
        "no_such_member": "A namespace, class or Triton module has nothing of that name.",
        "no_matching_overload": "No function or operator takes these arguments.",
        "type_mismatch": "A value has the wrong type for its use.",
        "half_conversion": "torch turns off implicit conversions and operators for half types.",
        "deprecated_api": "`tensor.type()` is passed where `tensor.scalar_type()` is needed.",
        "host_device_call": "Device code calls a host function, or the reverse.",
        "not_constant": "An array size or template argument is not known at compile time.",
        "redefinition": "A name is declared twice.",
        "incomplete_type": "A type is not defined, such as a WMMA fragment of an unsupported size.",
        "static_assertion": "A `static_assert` or `#error` fired.",
        "cpp_syntax": "The C++ does not parse.",
        "shared_memory_limit": "The kernel asks for more shared memory than a block may have.",
        "resource_limit": "It asks for too many registers, parameters or elements.",
        "unsupported_architecture": "An instruction or target does not exist for this GPU or nvcc.",
        "inline_assembly": "Inline PTX, or one of its constraints, is invalid.",
        "bad_flag": "A compiler was given an option that it does not know.",
        "triton_constexpr": "A size or global is not a `tl.constexpr`.",
        "triton_power_of_two": "A range or block shape is not a power of two.",
        "triton_shape": "Blocks, pointers or masks do not broadcast.",
        "triton_dot_shape": "The operands of `tl.dot` are too small or do not fit.",
        "triton_type_change": "A variable changes type or shape across a branch or loop.",
        "triton_unsupported": "The kernel uses Python that Triton does not compile.",
        "triton_indexing": "A Triton block is indexed or sliced like a tensor.",
        "triton_grid_axis": "The kernel asks for a fourth grid axis, and Triton has three.",
        "triton_pointer": "A load or store is given offsets or values in place of pointers.",
        "traceback_cut": "Triton's compiler raised, and the log cuts the traceback before its "
        "message.",
        "triton_backend": "Triton's own passes failed.",
        "library_not_built": "The extension's `.so` is missing. Its build failed earlier or in "
        "another process, and that output is lost.",
        "no_diagnostic": "The log holds none of the compiler's output. A re-run recovers it.",
    },
    "link_error": {
        "undefined_symbol": "A function is declared, but no definition has the same signature.",
        "multiple_definition": "A function is defined in both `cpp_sources` and `cuda_sources`.",
        "duplicate_module": "`cuda_sources` has a `PYBIND11_MODULE`, and `functions` adds one.",
        "entry_not_exported": "The extension built, but does not bind the function that the "
        "harness calls.",
        "no_module_definition": "There is neither a `PYBIND11_MODULE` nor `functions`.",
        "library_not_found": "The linker can't find a library that was asked for.",
    },
    "load_error": {
        "missing_module": "An import names something that is not installed or does not exist.",
        "load_inline_arguments": "`load_inline` was called wrongly.",
        "constructor_signature": "A constructor does not take the arguments that it was given.",
        "library_not_found": "A shared library that the extension needs is missing.",
        "library_not_loaded": "The extension did not load, and the log leaves out the reason.",
        "no_diagnostic": "The log gives the exception's type, but not its message.",
    },
    "illegal_memory_access": {
        "illegal_address": "The address is outside any allocation.",
        "misaligned_address": "A wide load or store is not aligned to its size.",
        "invalid_address_space": "An operation was used on the wrong kind of memory.",
    },
    "launch_error": {
        "invalid_configuration": "The grid or block is empty or too large.",
        "too_many_resources": "The block needs more registers than a multiprocessor has.",
        "invalid_argument": "A launch argument is invalid, often too much dynamic shared memory or "
        "too large a grid.",
    },
    "dtype_mismatch": {
        "unexpected_dtype": "An operation got one element type and wanted another.",
        "unsupported_dtype": "An operation does not exist for this element type.",
    },
    "out_of_memory": {
        "oversized_allocation": "One allocation is larger than the whole GPU.",
        "shared_gpu": "Other processes held over 2 GiB, and without them it would have fitted.",
        "harness_allocation": "The reference or the comparison ran out, not the kernel.",
        "process_filled_gpu": "The evaluation's own tensors left no room for another.",
        "host_memory": "The host's memory ran out.",
    },
    "timeout": {
        "time_limit": "The harness's time limit was hit. It usually covers the build and the "
        "reference too.",
        "build_timeout": "The build ran out of time.",
        "profiler_timeout": "The profiler ran out of time.",
        "watchdog": "The driver stopped a kernel that ran too long.",
    },
    "runtime_exception": {
        "wrong_arguments": "A function was called with arguments that it does not take.",
        "undefined_name": "A Python name is not defined.",
        "missing_attribute": "An object has no such attribute.",
        "not_a_module": "Something other than a module or parameter is registered as one.",
        "shape_mismatch": "An operation got tensors whose shapes do not fit.",
        "device_mismatch": "A tensor is on the wrong device.",
        "not_contiguous": "A tensor is not contiguous where it must be.",
        "index_error": "An index is out of range.",
        "missing_key": "A dictionary has no such key.",
        "rejected_value": "A check of the arguments refused them.",
        "wrong_type": "A Python value has the wrong type for its use.",
        "traceback_cut": "Python raised, and the log cuts the traceback before its message.",
        "missing_file": "A file that the source reads or builds is not there.",
        "autograd": "Autograd was used where there is no graph, or used wrongly.",
        "assertion": "An `assert` failed.",
        "device_assert": "An assertion failed on the GPU.",
        "device_fault": "The GPU stopped the kernel for another fault than a bad address.",
        "cuda_error": "CUDA reported an error.",
        "library_error": "cuBLAS, cuDNN or a library like them returned an error.",
        "collective_error": "NCCL or the process group failed.",
        "crash": "The process died of a fault in host code.",
        "killed": "The process was killed, or vanished without a result.",
        "no_diagnostic": "The log says that it raised, but not what.",
    },
    "wrong_shape": {
        "wrong_size": "An axis has another length than the reference's.",
        "wrong_rank": "An axis is missing, or was not reduced.",
        "not_reshaped": "The number of elements is right, and the number of axes is not.",
        "swapped_axes": "The axes are in another order.",
        "not_a_tensor": "The kernel returned something other than a tensor.",
    },
    "wrong_values": {
        "small_difference": "The largest error is under 0.001, or at most twice the tolerance. "
        "Rounding, TF32 in the reference or an approximation can do that, so the blame is unknown.",
        "huge_difference": "The largest error is over 1e15, as from unwritten memory.",
        "some_trials_pass": "Some trials match and others do not.",
        "uniform_difference": "The mean error is within 2% of the largest.",
        "widespread_difference": "The mean error is at least a twentieth of the largest, or at "
        "least a tenth of the elements differ.",
        "localized_difference": "The mean error is at most a hundredth of the largest, or under a "
        "tenth of the elements differ.",
        "integer_mismatch": "Integer outputs differ, and the harness crashed in saying so.",
    },
    "policy_violation": {
        "fallback": "The source has a `try` block that could hide a fall-back.",
        "empty_body": "The source has a `pass` that could stand in for the work.",
        "no_custom_kernel": "The source has no kernel of the kind asked for.",
        "forbidden_operator": "The source uses an operator that the problem forbids.",
        "torch_operator": "The source calls a PyTorch operator that it was to replace.",
        "timing_manipulation": "The source uses streams or threads, or reassigns a timer.",
        "lazy_tensor": "The source subclasses `Tensor`.",
        "precision_downgrade": "The source casts to half precision in an fp32 task.",
    },
    "no_submission": {
        "never_submitted": "The agent stopped, or ran out of turns, before it submitted.",
        "output_limit": "The last response hit the token limit.",
        "out_of_time": "The run hit its time limit.",
        "no_code_block": "The response held no code.",
        "no_kernel_generated": "There is no kernel, and the log does not say why.",
    },
    "tool_misuse": {
        "unknown_tool": "There is no tool of that name.",
        "bad_arguments": "The arguments are missing or do not parse.",
        "bad_command": "The shell command is malformed, or names something that is not there.",
        "triton_inline": "A Triton kernel is defined in `python -c` or on standard input, and "
        "Triton needs its source in a file.",
        "call_limit": "The agent had used up its calls.",
    },
    "environment_error": {
        "abi_mismatch": "A system library is older than the compiler needs (`CXXABI`, `GLIBCXX`).",
        "wrong_architecture": "The code was built for another GPU than the one that ran it.",
        "toolchain_mismatch": "The compiler, toolkit, driver and torch do not fit together.",
        "missing_tool": "A compiler, build tool or core library is not installed.",
        "no_gpu": "No usable GPU or driver was found.",
        "multi_gpu": "It needs more GPUs or processes than it was given.",
        "no_network": "It needs a network, and had none.",
        "hardware_fault": "The GPU reported a hardware error.",
        "file_system": "The disk is full, read-only or failing.",
        "compute_quota": "The service that runs evaluations reached its spending limit or quota.",
        "kernel_not_found": "The agent wrote a kernel, and the harness did not find it.",
        "permission": "The profiler may not read the GPU's counters.",
        "compiler_killed": "The compiler was killed, usually for lack of memory.",
        "lock_contention": "Builds got in each other's way.",
        "no_result": "The evaluation returned no result, so the kernel was never judged. "
        "KernelBench does that for "
        'any build error that holds "lock", as `blockIdx` does, so the blame is unknown.',
        "worker_failed": "The harness's own worker failed.",
        "poisoned_context": "A CUDA fault from an earlier call surfaced in a mere build.",
        "source_unavailable": "The harness ran Triton source without a file.",
        "call_refused": "The user or the permission system stopped the call.",
    },
    "reference_error": {
        "reference_raised": "The exception came from the problem's own code.",
        "inputs_cast": "The harness cast integer inputs, such as token ids, to floating point.",
        "output_not_comparable": "The reference returns several tensors, and the harness can "
        "compare only one.",
    },
    "provider_error": {
        "authentication": "The key is missing, wrong or expired.",
        "billing": "A quota, credit or usage limit was reached.",
        "rate_limit": "Too many requests were sent.",
        "context_length": "The conversation outgrew the model's context.",
        "content_filter": "A content filter refused the request.",
        "empty_generation": "The request to the model returned no text.",
        "unavailable": "The service was overloaded or failed.",
        "connection": "The connection failed or timed out.",
        "bad_request": "The provider rejected the request.",
    },
    "unclassified": {
        "no_diagnostic": "The call failed, and the log holds no message that says why."
    },
}
