import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traceminer.diagnose.user_pattern import WINDOW, UserPattern

PREEMPTED = r"JOB \d+ .*CANCELLED.* DUE TO PREEMPTION"


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (PREEMPTED, "JOB 1 CANCELLED " * 60_000),
        (PREEMPTED, "JOB 1 CANCELLED \u2018" * 10_000),
        (f"(?<!no ){PREEMPTED}", "JOB 1 CANCELLED " * 10_000),
        (rf"(a+)+b|{PREEMPTED}", "a" * 500),
    ],
    ids=["ascii", "unicode", "look-behind", "nested"],
)
def test_text_that_would_backtrack_for_hours_is_searched(pattern, line):
    assert UserPattern(pattern).find(line) is None
    text = f"{line}\nJOB 7 was CANCELLED today DUE TO PREEMPTION"
    assert UserPattern(pattern).find(text) == len(line) + 1


@given(
    st.sampled_from([r"^ab", r"b$", r"(?<!x)ab\b", r"\w\u00e9", r"ba{,2}b", r"a\sb"]),
    st.lists(st.sampled_from(["a", "b", " ", "\u00e9", "x" * (WINDOW // 2 - 1)])).map("".join),
)
def test_it_finds_what_python_finds(pattern, line):
    text = f"first\n{line}\nlast"
    match = re.search(pattern, text, re.MULTILINE)
    assert UserPattern(pattern).find(text) == (match and match.start())
