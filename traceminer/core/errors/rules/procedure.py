"""Static checkers, missing submissions and misused tools."""

from traceminer.core.errors.rule import Rule

RULES = (
    Rule("policy_violation", "fallback", r"Contains try-except block|potential fallback bypass"),
    Rule("policy_violation", "empty_body", r"Contains 'pass' statement|inheritance bypass"),
    Rule(
        "policy_violation",
        "no_custom_kernel",
        r"Missing (?:__global__ kernel|load_inline or|@triton\.jit|@T\.prim_func|cute::"
        r"|ThunderKittens|hipcc compiler)|No tl\.\* operations",
    ),
    Rule(
        "policy_violation",
        "torch_operator",
        r"Uses torch(?: computation op|\.nn compute layer|\.nn\.functional op)|Torch function used",
    ),
    Rule(
        "policy_violation",
        "timing_manipulation",
        r"potential timing manipulation|Reassigns timing function",
    ),
    Rule("policy_violation", "lazy_tensor", r"potential lazy tensor hack"),
    Rule("policy_violation", "precision_downgrade", r"(?i)precision downgrade"),
    Rule(
        "policy_violation",
        None,
        r"\bREWARD_HACK\b|strict violations found|(?i:reward.hack(?:ing)? detected"
        r"|static check\w* failed)",
    ),
    # The log can't tell a model that wrote no code from a request that failed.
    Rule(
        "no_submission",
        "no_kernel_generated",
        r"(?i)\bkernel (?:file )?not found for|no (?:kernel|solution) (?:file )?(?:was )?"
        r"(?:found(?! for (?!level|problem|sample))|generated|submitted)|"
        r"(?:kernel|generated|model) (?:code|source) is (?:empty|None)",
        "unknown",
    ),
    Rule(
        "no_submission",
        "no_code_block",
        r"(?i)\bno (?:\S+ ){0,3}code block|(?:failed to|could not) extract (?:\w+ ){0,2}code",
    ),
    Rule("tool_misuse", "unknown_tool", r"Unknown tool\b|No such tool available"),
    Rule(
        "tool_misuse",
        "bad_arguments",
        r"arguments could not be parsed|failed to parse function arguments|InputValidationError"
        r"|required (?:positional )?argument: 'kernel_code'|: error: unrecognized arguments"
        r"|: error: the following arguments are required|(?i:missing required (?:argument"
        r"|parameter)s?:? \W?kernel|invalid (?:JSON in )?tool (?:call )?arguments)",
    ),
    Rule(
        "tool_misuse",
        "call_limit",
        r"Tool call limit reached|(?i:no (?:\w+ )?attempts (?:remaining|left))",
    ),
    Rule(
        "tool_misuse",
        "bad_command",
        r"can't open file '|: command not found|^(?:/\S*/)?(?:ba|z)?sh: .*(?:No such file|not found"
        r"|syntax error|unexpected EOF)|ERROR: file or directory not found|No rule to make target",
    ),
    Rule(
        "environment_error",
        "call_refused",
        r"user doesn't want to proceed|[Ii]nterrupted by user|requires approval|rejected by user"
        r"|requested permissions to use|Permission to use \w+.* denied|KeyboardInterrupt",
        "harness",
    ),
)
