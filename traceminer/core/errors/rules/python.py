"""Exceptions from Python and torch. Before the forward pass, each of them is a `load_error`."""

from traceminer.core.errors.rule import Rule


def _rule(cause: str, pattern: str) -> Rule:
    return Rule("runtime_exception", cause, pattern)


RULES = (
    Rule(
        "syntax_error",
        "python_syntax",
        r"\b(?:Syntax|Indentation|Tab)Error: (?!Syntax error in custom)"
        r"|Syntax Error in custom generated code or Compilation Error \S",
    ),
    Rule(
        "syntax_error",
        "syntax_or_missing_class",
        r"or ModelNew not found|class not found or syntax error",
    ),
    Rule(
        "missing_model_class",
        None,
        r"(?:has no attribute|cannot import name|KeyError:) 'ModelNew'|'ModelNew' is not defined"
        r"|ModelNew (?:class )?(?:was )?not (?:found|defined)|(?:not define"
        r"|[Nn]o class) `?ModelNew",
    ),
    # The build failed in another process, or earlier in this one, and its output went with it.
    Rule(
        "compile_error",
        "library_not_built",
        r"/(\w+)/\1(?:_v\d+)?\.so: cannot open shared",
        "unknown",
    ),
    Rule("load_error", "library_not_found", r"cannot open shared object file", "unknown"),
    Rule(
        "load_error", "library_not_loaded", r"/(\w+)/\w*\.{3,4}(?:so\S*)?$|^/\S+\.\.\.$", "unknown"
    ),
    Rule("link_error", "entry_not_exported", r"Exported symbol \S+ not found", "unknown"),
    Rule("link_error", "no_module_definition", r"does not define module export function"),
    Rule(
        "load_error",
        "missing_module",
        r"No module named '(?:triton|cupy|numba|tilelang|cutlass|cuda|tvm_ffi|einops|flash_attn"
        r"|scipy)'",
        "unknown",
    ),
    Rule("load_error", "missing_module", r"No module named|cannot import name"),
    Rule(
        "load_error",
        "load_inline_arguments",
        r"\bload(?:_inline)?\(\) (?:missing|got|takes)|Expected 'functions' to be",
    ),
    Rule("load_error", "invalid_solution", r"\d+ validation errors? for (?:Solution|BuildSpec)\b"),
    Rule("load_error", "constructor_signature", r"__init__\(\) (?:missing|got|takes)"),
    Rule(
        "wrong_shape",
        "not_a_tensor",
        r"\b(?:allclose|isclose)\(\): argument 'other' .{0,20}must be Tensor",
    ),
    # Harnesses pass the reference's output first.
    Rule(
        "reference_error",
        "output_not_comparable",
        r"\b(?:allclose|isclose)\(\): argument 'input' .{0,20}must be Tensor, not (?:tuple|list)",
    ),
    _rule(
        "wrong_arguments",
        r"incompatible function arguments|required (?:positional|keyword-only) argument"
        r"|unexpected keyword argument|takes no keyword arguments|multiple values for"
        r"|takes .{1,30} positional arguments? but|invalid combination of arguments"
        r"|\(\): argument .{1,60} must be|Conflicting meta-parameters|was specified but unrecog",
    ),
    _rule(
        "device_mismatch",
        r"on the same device|Input type \(.*\) and \w+ type|(?i:must be (?:an? |on )?CUDA)"
        r"|cannot be accessed from Triton|Expected \w+\.is_cuda\(\)|can't convert cuda",
    ),
    _rule("not_contiguous", r"must be contiguous|view size is not compatible|is_contiguous\(\)"),
    _rule(
        "shape_mismatch",
        r"shapes cannot be multiplied|must match the (?:existing )?size|is invalid for input of"
        r"|Given (?:groups|transposed|normalized_shape)=|Dimension out of range|Sizes of tensors"
        r"|Expected \dD .*input|doesn't match the broadcast shape|size mismatch|should contain \d+"
        r"|values to unpack|too many indices|Kernel size can't be greater|negative dimension"
        r"|number of dim|Output size is too small|stack expects each tensor",
    ),
    Rule(
        "runtime_exception",
        "missing_file",
        r"^FileNotFoundError|missing and no known rule|attempted relative import",
        "unknown",
    ),
    _rule("undefined_name", r"name '\w+' is not defined|^NameError|UnboundLocalError"),
    _rule("missing_attribute", r"has no attribute"),
    _rule("not_a_module", r"is not a Module subclass|cannot assign .* (?:as parameter|before Mod)"),
    _rule(
        "autograd",
        r"does not require grad|save_for_backward|leaf Variable|Legacy autograd function"
        r"|backward through the graph|on Tensor that requires grad",
    ),
    _rule("missing_key", r"^KeyError"),
    _rule("rejected_value", r"(?i)^ValueError: .*\b(?:must (?:be|have)|expected|only supports?)\b"),
    _rule("wrong_type", r"^TypeError: .*(?:object|operand)"),
    _rule("index_error", r"^IndexError|index .{0,30}out of (?:range|bounds)"),
    # PopcornBench prints any warnings in place of the exception's message.
    Rule("load_error", "library_not_loaded", r"FAILED: ImportError\.$", "unknown"),
    Rule("load_error", "no_diagnostic", r"FAILED: (?!Runtime|CalledProcess)\w+Error\.$"),
)

# A build that failed, where the log holds none of the compiler's output.
SILENT_BUILD = Rule(
    "compile_error",
    "no_diagnostic",
    r"Error (?:building extension|compiling objects)|ninja: build stopped|did not compile"
    r"|(?i:\bcompil\w+ (?:failed|error)|failed to (?:compile|build)|build failed|compile_fail"
    r"|\bcompiled?(?:_ok)?\W{1,3}false)|CompilationError|COMPILE_ERROR",
)
