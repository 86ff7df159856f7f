"""The CUDA and HIP runtimes, their libraries, and the end of a process."""

from traceminer.core.errors.rule import Rule

_DTYPE = r"(?:torch\.)?(?:b?float\d*|half|fp16|fp32|bf16|int(?:8|32|64)|long)"

RULES = (
    Rule(
        "illegal_memory_access",
        "illegal_address",
        r"illegal memory access|[Ii]llegal_?Address|ILLEGAL_ADDRESS|Memory access fault by GPU"
        r"|(?i:cuda error(?: code)?:? ?700\b)|Invalid __(?:global|shared|local)__ (?:read|write)",
    ),
    Rule("illegal_memory_access", "misaligned_address", r"(?i)misaligned[ _]?address"),
    Rule(
        "illegal_memory_access",
        "invalid_address_space",
        r"not supported on global/shared address space|InvalidAddressSpace",
    ),
    Rule("runtime_exception", "device_assert", r"device-side assert|cudaErrorAssert"),
    Rule(
        "runtime_exception",
        "device_fault",
        r"unspecified launch failure|an illegal instruction|hardware stack error"
        r"|invalid program counter|HSA_STATUS_ERROR",
    ),
    Rule(
        "launch_error",
        "invalid_configuration",
        r"invalid configuration argument|InvalidConfiguration|too many blocks in cooperative",
    ),
    Rule(
        "launch_error", "too_many_resources", r"too many resources requested|LaunchOutOfResources"
    ),
    Rule(
        "launch_error",
        "invalid_argument",
        r"(?i:(?:cuda|hip|launch).{0,40}invalid argument)|(?:cuda|hip)ErrorInvalidValue"
        r"|CUDA_ERROR_INVALID_VALUE",
    ),
    Rule(
        "out_of_memory",
        "host_memory",
        r"DefaultCPUAllocator|std::bad_alloc|^MemoryError|Cannot allocate memory|OOMKilled"
        r"|oom-kill",
        "unknown",
    ),
    Rule(
        "out_of_memory",
        None,
        r"(?i:out of memory|\bCUDA OOM\b)|OutOfMemoryError|_STATUS_ALLOC_FAILED|MemoryAllocation",
        "unknown",
    ),
    # A limit that covers the queue, the build and the reference says little about the kernel.
    Rule("timeout", "profiler_timeout", r"(?i)\b(?:ncu|nsys|profiling)\S* timed out", "unknown"),
    Rule("timeout", "build_timeout", r"(?i)(?:compil\w+|build) (?:timed out|timeout)", "unknown"),
    Rule("timeout", "watchdog", r"launch timed out and was terminated"),
    Rule(
        "timeout",
        "time_limit",
        r"(?i:\btimed[ -]out\b|time limit exceeded|exceeded (?:the |its )?time limit"
        r"|deadline exceeded|exit(?:ed with)? code:? 124\b"
        r"|\btimeout (?:after|exceeded|expired|reached|>)|operation timeout|^timeout\W*$)"
        r"|Timeout(?:Error|Expired|Exception)|(?<![\w$=])TIMEOUT(?![\w=]| =)|DUE TO TIME LIMIT",
        "unknown",
    ),
    Rule(
        "dtype_mismatch",
        "unexpected_dtype",
        r"(?i:expected (?:\w+ ){0,3}(?:scalar type|dtype))|(?:have|be) (?:the )?same d?type"
        r"|Input type \((?:[\w:]+|torch\.cuda\.\w+)\) and \w+ type \((?:[\w:]+|torch\.cuda\.\w+)\)"
        r"|Found dtype \w+ but expected|can't be cast to the desired output type"
        r"|following scalar types|used as indices must be|could not infer output dtype"
        rf"|(?i:must be (?:an? |of type |of dtype )?{_DTYPE}(?: tensors?)?(?:\W*$|,? (?:but )?got))"
        r"|Expected \w+\.(?:scalar_type|dtype)\(\) =="
        r"|\b(?:Float|Half|Double|BFloat16|Long|Int|Bool) did not match [A-Z]"
        r"|INCORRECT_DTYPE|(?i:dtype mismatch)|attribute 'dtype' do not match",
    ),
    Rule(
        "dtype_mismatch",
        "unsupported_dtype",
        r"not implemented for '\w+'|(?i:unsupported dtype"
        rf"|only {_DTYPE}(?: \w+)? (?:is |are )?supported|only supports {_DTYPE}\W*$)",
    ),
    Rule(
        "runtime_exception",
        "library_error",
        r"\b(?:CU|HIP|ROC)(?:BLAS|DNN|FFT|SPARSE|SOLVER|RAND)_[A-Z_]{5,}|cuDNN error|miopenStatus"
        r"|unable to find an engine|Unable to find a valid cuDNN|No available kernel",
    ),
    Rule(
        "runtime_exception", "collective_error", r"NCCL error|nccl\w+Error|DistBackend", "unknown"
    ),
    Rule("runtime_exception", "cuda_error", r"\b(?:CUDA|HIP)(?: driver)? error: |Triton Error \["),
    Rule(
        "runtime_exception",
        "crash",
        r"Segmentation fault|\bSIG(?:SEGV|ABRT|BUS|FPE|ILL)\b|core dumped|Floating point exception"
        r"|double free or corruption|free\(\): invalid|stack smashing|^terminate called"
        r"|(?i:(?:exit(?:ed with)? ?code|\brc|returncode)\W{1,3}(?:139|134|(?<=-)11|(?<=-)6)\b)",
    ),
    Rule(
        "runtime_exception",
        "killed",
        r"\bKilled\b|\bSIGKILL\b|(?i:exit(?:ed with)? ?code\W{1,3}(?:137|(?<=-)9)\b)"
        r"|terminated abruptly|produced no result file",
        "unknown",
    ),
)
