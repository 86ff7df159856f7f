import re
from pathlib import Path

import pytest

from tests.diagnose.transcripts import ILLEGAL, call, diagnosis, transcript
from traceminer.core.exceptions import TraceminerError
from traceminer.diagnose import RuleSet, classify

RULE = "[[rule]]\ncategory = 'timeout'\n"


def test_example_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "analyse-failures.md").read_text()
    rules = RuleSet.parse(re.search(r"# rules.toml\n(.*?)```", page, re.S)[1])
    found = classify(f"slurmstepd: JOB 7 CANCELLED DUE TO PREEMPTION\n{ILLEGAL}", rules)
    assert (found.category, found.blame) == ("preempted", "environment")
    assert "PREEMPTION" in found.evidence
    assert rules.categories["preempted"].stage == "harness"
    assert classify(ILLEGAL, rules).category == "illegal_memory_access"


def test_rule_on_a_signature():
    rules = RuleSet.parse(
        RULE + "on = 'signature'\ncontains = 'stalled <n> times'\ncause = 'stall'"
    )
    assert classify("queue stalled 14 times", rules).cause == "stall"


@pytest.mark.parametrize(("on", "text"), [("code", "tl.store"), ("reasoning", "give up")])
def test_rules_on_code_and_reasoning_give_findings_only(on, text):
    built = transcript(call("test", True), "I give up.")
    (found,) = diagnosis(built, rules=f"{RULE}on = '{on}'\ncontains = '{text}'").findings
    assert (found.category, found.basis, found.is_failure) == ("timeout", on, False)
    assert text in found.evidence


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule]", "not valid TOML"),
        ('[[rule]]\npattern = "\\d"', "single quotes"),
        ("[[rules]]", "did you mean 'rule'"),
        ("[rule]\ncategory = 'timeout'", "double brackets"),
        ("[[rule]]\npattern = 'x'", "rule 1: category is missing"),
        ("[[rule]]\ncategory = 'timeuot'\npattern = 'x'", "did you mean 'timeout'"),
        (RULE, "either pattern"),
        (RULE + "patern = 'x'", "did you mean 'pattern'"),
        (RULE + "pattern = 3", "must be a string"),
        (RULE + "pattern = '(x'", "not a regular expression"),
        (RULE + "pattern = 'x|'", "matches empty text"),
        (RULE + "pattern = 'x'\nblame = 'me'", "choose from agent"),
        (RULE + "pattern = 'x'\non = 'all'", "unknown value of on"),
        ("[[category]]\nname = 'A b'", "lower-case"),
        ("[[category]]\nname = 'a'\nstage = 'later'", "unknown stage"),
        ("[[category]]\nname = 'timeout'\nstage = 'build'\ndescription = 'd'", "exists already"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(TraceminerError, match=message):
        RuleSet.parse(text)
