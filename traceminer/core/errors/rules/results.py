"""Comparisons of the output with the reference's."""

from traceminer.core.errors.rule import Rule

RULES = (
    Rule("data_race", None, r"Race reported between|RACECHECK SUMMARY: [1-9]"),
    Rule(
        "wrong_shape",
        None,
        r"(?i:output (?:\w+ )?(?:shape|count|length|type|structure) mismatch"
        r"|(?<!input )(?<!weight )(?<!bias )shapes? mismatch:? exp"
        r"|^(?:AssertionError: )?shapes? (?:mismatch|differ|do not match))|INCORRECT_SHAPE"
        r"|attribute 'shape' do not match|\(shapes \(.*mismatch\)|assert torch\.Size\(",
    ),
    Rule(
        "non_finite_output",
        None,
        r"(?i)(?:contains?|has|produced|found) (?:nans?|infs?|non-finite)\b|\bnans? (?:detected|in "
        r"(?:the )?output)|nan location mismatch",
    ),
    Rule(
        "wrong_values",
        None,
        r"(?i:(?:outputs?|output\[\d+\]|results?|values?|numerical) (?:mismatch|differ\b"
        r"|(?:do(?:es)? ?n.t|did "
        r"not) match)|are not (?:close|equal)|Not equal to tolerance|Mismatched elements"
        r"|mismatch found|exceeds? (?:the )?tolerance"
        r"|all ?close(?: ?\([^()\n]{0,60}\))?\W{1,3}(?:false|failed))"
        r"|INCORRECT_NUMERICAL|where False = .*allclose"
        r"|^(?:> +)?assert (?:(?:torch|np)\.(?:allclose|equal)\(|.{0,80}(?:diff|err"
        r"|\.abs\().{0,80} <)",
    ),
)

# Bare verdicts. They also head crashes, so they count only where nothing else is said.
VERDICT_RULES = (
    Rule("runtime_exception", "no_diagnostic", r"\bRUNTIME_ERROR\b|\? trials\b"),
    Rule(
        "wrong_values",
        None,
        r"^False\Z"  # all that `print(torch.allclose(...))` leaves
        r"|\(\d+ / \d+\) trials|correctness_(?:trials|issue)|max_difference|(?i:\bmismatch"
        r"|\b(?:correct(?:ness)?|match(?:es)?)(?: check| test)?\W{1,4}(?:false|fail)"
        r"|\bincorrect\b|wrong answer|\bmax\w*[ _](?:abs\w*[ _])?(?:diff|err)\w*\W{1,3}[\dn]"
        r"(?!.*\b(?-i:PASS|PASSED|OK)\W*$))",
    ),
)
