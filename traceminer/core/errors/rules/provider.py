"""What a model's provider says in place of a response."""

from traceminer.core.errors.rule import Rule


def _rule(cause: str, pattern: str) -> Rule:
    return Rule("provider_error", cause, pattern)


def _status(codes: str) -> str:
    """A pattern for an API error with one of these HTTP status codes."""
    # The dash tells an HTTP status from the CUDA driver's codes, which overlap with them.
    named = r"(?:API Error|unexpected status|last status):?"
    return rf"(?:{named} (?:{codes})\b|Error code: (?:{codes})(?: -|$))"


# Safe on any output: a compiler or a kernel never says these.
RULES = (
    _rule(
        "billing",
        r"(?i)insufficient[_ ](?:quota|credits|balance)|exceeded your current quota"
        r"|credit balance is too low|billing[_ ](?:hard[_ ])?(?:limit|error)|payment required"
        r"|(?:hit|reached) your (?:\w+ ){0,2}(?:usage )?limit|usage limit reached"
        r"|spend(?:ing)? limit|budget has been exceeded|requires more credits|" + _status("402"),
    ),
    _rule(
        "authentication",
        r"(?i)(?:invalid|incorrect)[_ ](?:x-)?api[_ -]key|authentication_?error|401 Unauthorized"
        r"|OAuth token has expired|" + _status("401|403"),
    ),
    _rule(
        "rate_limit",
        r"(?i)rate[_ ]?limit(?:_?error|[_ ]exceeded| reached)|429 Too Many Requests"
        r"|429 Resource (?:has been )?exhausted|" + _status("429"),
    ),
    _rule(
        "context_length",
        r"(?i)context[_ ]?(?:length|window)[_ ]?exceeded|maximum context length"
        r"|prompt is too long|exceeds the context window|ran out of room in the model",
    ),
    _rule(
        "content_filter",
        r"(?i)content[_ ]?(?:filter|policy|management policy)|violat\w+ our usage polic",
    ),
    _rule(
        "empty_generation",
        r"(?i)\bempty (?:generation|completion|(?:model |llm )response)"
        r"|(?:model|llm|provider) returned (?:an )?(?:empty|no content|nothing)"
        r"|generation (?:is|was) empty|^(?:error: )?generation failed\W*$",
    ),
    _rule("unavailable", r"(?i)overloaded_error|InternalServerError|" + _status(r"5\d\d")),
    _rule("connection", r"API(?:Connection|Timeout)Error|stream disconnected before completion"),
    _rule("bad_request", r"invalid_request_error|BadRequestError|" + _status(r"4\d\d")),
    Rule(
        "provider_error",
        None,
        r"LLM call failed|^API Error|\b(?:litellm|openai|anthropic)\.\w+Error",
    ),
)

# Only for text that is known to come from the provider.
LOOSE_RULES = (
    _rule("billing", r"(?i)billing|quota|credits?\b|usage limit|\b402\b"),
    _rule("authentication", r"(?i)unauthori[sz]ed|forbidden|api key|/login|\b40[13]\b"),
    _rule("rate_limit", r"(?i)rate.?limit|too many requests|RESOURCE_EXHAUSTED|\b429\b"),
    _rule("unavailable", r"(?i)overloaded|unavailable|server error|capacity|\b5(?:0[0234]|29)\b"),
    _rule("connection", r"(?i)timed? ?out|connection|disconnected|network"),
    _rule("empty_generation", r"(?i)\bempty\b|no (?:content|response|output)"),
)
