"""Triton compiles at the first call, so its compile errors arrive as Python exceptions."""

from traceminer.core.errors.output import NO_TRITON_REASON
from traceminer.core.errors.rule import Rule


def _rule(cause: str, pattern: str) -> Rule:
    return Rule("compile_error", cause, pattern)


RULES = (
    _rule(
        "triton_power_of_two", r"(?:arange's range|Shape element \d+) must be a power of (?:2|two)"
    ),
    _rule(
        "triton_constexpr",
        r"must be of type tl\.constexpr|must have type `constexpr|Cannot access global variable"
        r"|constexpr cannot be reassigned",
    ),
    _rule("shared_memory_limit", r"out of resource: shared memory"),
    _rule("resource_limit", r"out of resource: |exceeds triton maximum tensor numel"),
    _rule(
        "triton_dot_shape",
        r"Input shapes should have M >=|must be >= 16|not compatible for matmul"
        r"|Both inputs must be (?:either )?2D"
        r"|input and other must have equal reduction",
    ),
    _rule(
        "triton_type_change",
        r"Mismatched type for \w+ between|Loop-carried variable|initial value for `\w+` is of type",
    ),
    _rule(
        "triton_shape",
        r"Cannot make_shape_compatible|Cannot broadcast, (?:rank|the expanded)"
        r"|(?:Mask|Value) argument cannot be block type",
    ),
    _rule("triton_indexing", r"unsupported tensor index"),
    _rule("triton_grid_axis", r"(?:program_id|num_programs) axis must be"),
    _rule("triton_pointer", r"Unsupported ptr type|Pointer argument of \w+ instruction"),
    _rule("no_such_member", r"module 'triton[\w.]*' has no attribute"),
    _rule(
        "triton_unsupported",
        r"unsupported AST node type|Did you forget to add @triton\.jit"
        r"|Cannot have `return` statements inside|UnsupportedLanguageConstruct"
        r"|Unsupported function referenced|Cannot call @triton\.jit'd outside",
    ),
    Rule(
        "compile_error",
        "triton_backend",
        r"PassManager::run failed|Internal Triton PTX codegen error|LLVM ERROR",
        "unknown",
    ),
    # A harness that runs source with exec() gives Triton no file to read. Where the agent's own
    # command did that, diagnose/calls.py corrects the blame.
    Rule(
        "environment_error",
        "source_unavailable",
        r"could not get source code|@jit functions should be defined in a Python file",
        "harness",
    ),
)

# Only for an error that points into a Triton kernel.
INSIDE_KERNEL_RULES = (
    _rule("no_diagnostic", NO_TRITON_REASON),
    _rule("triton_power_of_two", r"power of (?:2|two)"),
    _rule("triton_constexpr", r"constexpr"),
    _rule("undefined_identifier", r"is not defined"),
    _rule("no_such_member", r"has no attribute"),
    _rule("static_assertion", r"CompileTimeAssertionFailure"),
    _rule("no_matching_overload", r"unexpected keyword argument|positional argument"),
    _rule("type_mismatch", r"(?i)dtype|IncompatibleType|invalid operands"),
)
