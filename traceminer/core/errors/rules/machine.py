"""Faults of the machine and of the harness, which are not the agent's."""

from traceminer.core.errors.rule import Rule
from traceminer.core.model import Blame

# By their whole names: libcustom.so and libcuda_ops.so are an agent's.
_INSTALLED_LIBRARY = (
    r"\blib(?:cuda(?:rt)?|cu(?:blas|dnn|fft|file|pti|rand|solver|sparse)\w*|c10\w*"
    r"|torch(?:_(?:cuda|cpu|hip|python|global_deps))?"
    r"|nv(?:rtc|JitLink|ToolsExt|shmem|idia)[\w-]*|nccl|amdhip64)\.so[.\d]*"
)


def _rule(cause: str, pattern: str, blame: Blame = "environment") -> Rule:
    return Rule("environment_error", cause, pattern, blame)


# It reads like a model provider's billing error, so it is tried before those.
COMPUTE_QUOTA = _rule(
    "compute_quota", r"(?i)workspace billing cycle spend limit|GPU quota (?:\w+ )?exceeded"
)

RULES = (
    _rule(
        "abi_mismatch",
        r"(?:CXXABI|GLIBCXX|GLIBC)_[\d.]+\W{0,2} not found|compiled using NumPy 1\.x"
        rf"|(?:{_INSTALLED_LIBRARY}|flash_attn_2_cuda\.cpython\S*): undefined symbol",
    ),
    _rule(
        "wrong_architecture",
        r"no kernel image is available|NoKernelImageForDevice|NO_BINARY_FOR_GPU|NoBinaryForGpu"
        r"|invalid device function",
    ),
    _rule(
        "toolchain_mismatch",
        r"unsupported toolchain|unsupported (?:GNU|clang) version|detected CUDA version.*mismatch"
        r"|too old version of GCC|Unknown CUDA arch|Unsupported \.version"
        r"|device kernel image is invalid|forward compatibility was attempted"
        r"|unsupported display driver"
        # An nvcc that is older than the host's headers fails in them, whatever it compiles.
        r"|std_function\.h.*parameter packs not expanded|mathcalls\.h.*exception specification",
    ),
    _rule(
        "missing_tool",
        r"Ninja is required|(?:CUDA|ROCM)_HOME environment variable is not set"
        r"|\b(?:nvcc|ninja|hipcc|ncu|nsys|cuobjdump|nvidia-smi|[gc]\+\+|gcc|python3?|pytest)"
        r"(?:: (?:command )?not found|: No such file| not found in PATH)"
        r"|No such file or directory: '\S*(?:nvcc|ninja)'|Failed to find C compiler"
        r"|nsight-python package not installed|cannot execute \W?cc1plus"
        r"|\b(?:Python|cuda_runtime(?:_api)?|cusparse|crt/host_\w+)\.h: No such file"
        rf"|{_INSTALLED_LIBRARY}:? cannot (?:open shared|found)"
        r"|cannot find -lcuda(?:rt)?\b"
        r"|No module named '(?:torch|numpy|setuptools|pytest)'",
    ),
    _rule(
        "no_gpu",
        r"(?i:no (?:CUDA|HIP) GPUs are available|no (?:CUDA|ROCm)-capable device)"
        r"|Found no NVIDIA driver|not compiled with CUDA enabled|CUDA is not avail"
        r"|driver version is insufficient|NVIDIA driver on your system is too old"
        r"|Driver/library version mismatch|CUDA driver initialization failed|0 active drivers"
        r"|Tried to instantiate dummy base class|GPU not attached to container"
        r"|busy or unavailable|CUDA error: (?:initialization error|system not yet initialized)"
        r"|Cannot re-initialize CUDA in forked|CUDA unknown error|couldn't communicate with the NV",
    ),
    _rule(
        "multi_gpu",
        r"invalid device ordinal|Invalid device id|process group has not been initialized"
        r"|environment variable (?:RANK|WORLD_SIZE|MASTER_ADDR)|KeyError: '(?:LOCAL_)?RANK'"
        r"|The task needs several GPUs",
    ),
    _rule("no_result", r"Future was None - evaluation did not complete"),  # KernelBench on Modal
    # FlashInfer-Bench records a result even for a kernel that does not build, crashes or hangs. It
    # has none only if it could not run the reference, which it does before it looks at the kernel.
    _rule(
        "never_run",
        r"No evaluation results|No traces returned from benchmark|No healthy workers available",
    ),
    _rule(
        "service_error", r"contact support@modal\.com|modal\.exception\.Internal(?:Error|Failure)"
    ),
    _rule("no_network", r"Network is unreachable|failure in name resolution"),
    _rule("hardware_fault", r"uncorrectable (?:ECC|NVLink) error|fallen off the bus|GPU is lost"),
    _rule(
        "file_system",
        r"No space left on device|Disk quota exceeded|Stale file handle|Read-only file system"
        r"|Too many open files|Input/output error|\[Errno (?:13|16|26|39)\]|\.so: file too short",
    ),
    _rule("permission", r"ERR_NVGPUCTRPERM"),
    _rule(
        "compiler_killed",
        r"Killed signal terminated program|virtual memory exhausted"
        r"|cc1plus: out of memory|Killed \(program cc1plus\)|Catastrophic error: out of memory"
        r"|Terminated signal terminated program|FAILED: \[code=1(?:37|43)\]"
        r"|^(?:Killed|Terminated)\nninja: build stopped|died due to signal +(?:9|15)\b"
        r"|collect2.{0,40}terminated with signal (?:9|15)\b",
    ),
    # KernelBench gives up like this on any build error whose text holds "lock", as "blockIdx"
    # does, or "No such file or directory". So the kernel may well be at fault.
    _rule(
        "no_result",
        r"(?:eval|evaluator|evaluation|eval_kernel_against_ref) returned None|NoneEvalResult"
        r"|'NoneType' object has no attribute 'metadata'"
        r"|persistent build/lock contention|\bNO_TRACE\b",
        "unknown",
    ),
    _rule(
        "lock_contention",
        r"(?i:\block contention|\block file error|could not acquire (?:\w+ )?lock"
        r"|(?:waiting for|acquiring|failed to acquire) (?:\w+ ){0,2}lock\b|\block (?:is )?held by"
        r"|\block\b.{0,200} could not be acquired)"
        r"|No such file or directory: '\S*/lock'",
        "harness",
    ),
    _rule(
        "worker_failed",
        r"Worker failed to start"
        r"|eval server did not respond|enqueue error|init_process_group failed|EADDRINUSE"
        r"|[Aa]ddress already in use|could not parse (?:worker JSON|torchrun result)"
        r"|worker returned no per_rank|missing ranks=|cannot pickle '\w+' object"
        r"|backend requires (?:AMD|NVIDIA) GPU|Unable to serialize unknown type"
        r"|ConnectionRefusedError|\bhttpx\.\w*(?:Timeout|Error)|\b50[234] Server Error",
        "harness",
    ),
    Rule(
        "reference_error",
        "reference_raised",
        r"(?i:error in (?:executing )?(?:the )?(?:original code|reference(?! compar| check)))"
        # "The comparison with the reference failed" blames the kernel.
        r"|(?i:^(?!.*\b(?:against|vs\.?|versus|with|to|match\w*) (?:\w+ ){0,2}reference)"
        r".*\breference (?:model |implementation |code )?(?:failed|raised|crashed))"
        r"|ref_only_worker raised"
        r"|reference source missing|INVALID_REFERENCE|'popcorn_pri' is not defined",
    ),
)
