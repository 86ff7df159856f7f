"""nvcc, g++, clang, ptxas and the linker.

A pattern sees the diagnostic's line, then the lines under it that echo the source.
"""

from traceminer.core.errors.rule import Rule

_Q = "[\"'`\u2018\u2019]"
_UNKNOWN = (
    r"(?:is undefined|not declared|not been declared|has no member|is not a member"
    r"|does not name a type|undeclared identifier|unknown type name|no member named)"
)
_DEVICE_ONLY = (
    r"(?:__global__|__device__|__shared__|__host__|__forceinline__|__launch_bounds__|__constant__"
    r"|threadIdx|blockIdx|blockDim|gridDim|__syncthreads|atomicAdd|__shfl\w+)"
)
# Real names from headers that <torch/extension.h> does not bring in.
_NEEDS_HEADER = (
    r"(?:get(?:Current|Default)(?:CUDA|HIP)(?:Stream|BlasHandle)|getCurrentDeviceProperties"
    r"|getStreamFromPool|(?:Optional)?CUDA(?:Stream)?Guard|CUDAStream|C10_CUDA_\w*CHECK"
    r"|AT_CUDA_CHECK|cudaStream_t|cudaError_t|dim3|(?:FLT|DBL|INT)_(?:MAX|MIN|EPSILON)"
    r"|CUDART_\w+|__half2?|half2?|_*nv_bfloat162?|__(?:float2half|half2float|float2bfloat16)\w*"
    r"|cublas(?:Handle_t|Status_t|Create|[SDH]gemm)|cudnnHandle_t|curandState\w*|nvcuda|wmma"
    r"|cooperative_groups|cub|thrust|numeric_limits|u?int(?:8|16|32|64)_t|acc_type)"
)
# What compilers say of a function whose first parameter has an unknown type.
_UNKNOWN_PARAMETER = r'(?:incomplete type "void"|declared void)'
_FIRST_NAME = rf"error: (?:identifier |use of undeclared identifier |unknown type name )?{_Q}"


def _rule(cause: str, pattern: str) -> Rule:
    return Rule("compile_error", cause, pattern)


RULES = (
    Rule("code_fence", "fence_in_extension", rf"stray {_Q}`|unrecognized token.*\n.*```"),
    _rule(
        "duplicate_module",
        r"(?:redefinition of|multiple definition).*(?:PyInit_|pybind11_(?:init|exec|module_def)_)"
        r"|(?:PyInit_|pybind11_(?:init|exec|module_def)_).*already been defined",
    ),
    _rule("shared_memory_limit", r"uses too much shared data|local memory \(\d+\) exceeds limit"),
    _rule(
        "resource_limit",
        r"too much (?:parameter space|local|(?:global )?constant)|[Rr]egister allocation failed"
        r"|Formal parameter space overflowed|[Ii]nsufficient registers|with max regcount",
    ),
    _rule(
        "unsupported_architecture",
        r"not supported on \.target|requires \.target|requires PTX ISA|only supported for sm_",
    ),
    # The kernel's own flags may ask for it, or torch may, for a GPU newer than the toolkit.
    Rule(
        "compile_error",
        "unsupported_architecture",
        r"Unsupported gpu arch|defined for option 'gpu-(?:name|arch)",
        "unknown",
    ),
    Rule("link_error", "undefined_symbol", r"Unresolved extern function"),
    _rule("inline_assembly", r"\Aptxas \S+, line|\basm\b.{0,40}(?:operand|constraint)"),
    _rule(
        "bad_flag",
        r"unrecognized command.line option|[Uu]nknown (?:option|argument)"
        r"|is not defined for option|A single input file is required|redefinition of argument"
        r"|Unknown arch|unsupported option|C\+\+\d\d or later compatible compiler",
    ),
    # These headers exist, so the machine may just lack the library.
    Rule(
        "compile_error",
        "header_not_found",
        r"\b(?:cutlass/|cute/|kittens|cudnn|cublas|curand|cufft|cusolver|nccl|cusparseLt|cutensor"
        r"|flashinfer|tvm/|hip/|Eigen/|mkl|omp\.h)\S*(?:: No such file|' file not found)",
        "unknown",
    ),
    _rule("header_not_found", r"No such file or directory|cannot open source file|file not found"),
    _rule(
        "cuda_in_host_code",
        rf"\A\S+\.(?:cpp|cc|cxx):.*(?:{_FIRST_NAME}{_DEVICE_ONLY}{_Q}"
        rf"|error: expected .*\n.*(?:<<<|{_DEVICE_ONLY}))",
    ),
    _rule(
        "binding_not_declared",
        r"(?:not declared in this scope|undeclared identifier).*\n.*\bm\.def\(",
    ),
    _rule(
        "missing_include",
        rf"{_FIRST_NAME}(?:\w+::)*{_NEEDS_HEADER}{_Q}.*{_UNKNOWN}"
        rf"|(?:has no member|no member named|undeclared identifier) {_Q}{_NEEDS_HEADER}{_Q}"
        rf"|{_Q}(?:torch|at|c10|at::cuda|c10::cuda){_Q} (?:has not been declared|does not name)"
        r"|must be a class or namespace name.*\n.*\b(?:torch|at|c10|nvcuda|wmma|cub|thrust)::"
        r"|name must be a namespace name|in namespace .std. does not name"
        rf"|{_UNKNOWN_PARAMETER}.*\n.*\b{_NEEDS_HEADER}\b",
    ),
    _rule(
        "host_device_call",
        r"calling a (?:constexpr )?__(?:host|device|global)__ function|undefined in device code"
        r"|__global__ function call must be configured|reference to __(?:host|device)__ function"
        r"|cannot be configured|can only be configured",
    ),
    _rule("no_such_member", r"has no member|is not a member of|no member named"),
    _rule(
        "undefined_identifier", rf"{_UNKNOWN}|{_UNKNOWN_PARAMETER}|not a type name|namespace name"
    ),
    _rule(
        "half_conversion",
        r"(?:conversion|no operator|more than one (?:operator|instance)|incompatible with)"
        r"(?:.*\n?.*)(?:__half|\bhalf\b|c10::Half|BFloat16|nv_bfloat16)",
    ),
    _rule("deprecated_api", r"\A(?s:.*)DeprecatedTypeProperties"),
    _rule(
        "no_matching_overload",
        r"no instance of|no matching (?:member )?(?:function|constructor)|no match for"
        r"|no operator|more than one (?:instance|operator|conversion)|is ambiguous"
        r"|too (?:many|few) arguments|ambiguous overload|requires \d+ arguments|passed \d+ arg",
    ),
    _rule(
        "not_constant",
        r"must have a constant value|constant expression|variable.length array"
        r"|cannot be used as a constant",
    ),
    _rule(
        "redefinition",
        r"redefinition of|already been (?:defined|declared)|redeclar|conflicting declaration"
        r"|conflicts with|ambiguating new|declaration is incompatible|cannot overload",
    ),
    _rule("static_assertion", r"static.assert|#error"),
    _rule("incomplete_type", r"incomplete type"),
    _rule(
        "type_mismatch",
        r"cannot convert|could not convert|no suitable|incompatible with|invalid conversion"
        r"|cannot be (?:used to initialize|assigned)|must have (?:\S+ ){1,5}type|invalid types?\b"
        r"|modifiable lvalue|invalid operands|cannot bind|narrowing conversion|read-only"
        r"|must be an lvalue|invalid initialization|does not match the function type"
        r"|cast away|discards qualifiers|cannot initialize|no viable conversion|invalid cast",
    ),
    _rule(
        "cpp_syntax",
        r"error: expected|not expected here|missing (?:closing quote|terminating)|stray "
        r"|no storage class|unrecognized (?:token|preprocessing)|invalid preprocessing"
        r"|unterminated|extra text after|type name is not allowed|extraneous closing",
    ),
)

LINKER_RULES = (
    Rule("link_error", "duplicate_module", r"(?:multiple definition|duplicate symbol).*PyInit_"),
    Rule("link_error", "multiple_definition", r"(?i)multiple definition|duplicate symbol"),
    Rule("link_error", "library_not_found", r"cannot find -l|unable to find library", "unknown"),
    Rule("link_error", "undefined_symbol", r"(?i)undefined (?:symbol|reference)"),
)
