import pytest

from tests.diagnose.transcripts import (
    UNDEFINED,
    UNPARSED,
    call,
    diagnosis,
    failures,
    kernel,
    mismatch,
    transcript,
)
from traceminer.core.model import Message

WRONG = mismatch(1)


def test_each_failure_is_fixed_by_the_first_pass_of_its_check():
    steps = [("compile", UNDEFINED), ("compile", True), ("test", WRONG), ("compile", True)]
    built = transcript(*(call(*step, n) for n, step in enumerate(steps)), call("test", True, 3))
    found = [
        (f.fixed, f.fix_call_index, f.turns_to_fix, f.tokens_to_fix, f.seconds_to_fix)
        for f in failures(built)
    ]
    assert found == [(True, 1, 1, 100, 10), (True, 4, 2, 200, 20)]


@pytest.mark.parametrize(
    ("steps", "whole", "fixed"),
    [
        ([("test", WRONG), ("compile", True, 1)], True, False),
        ([("test", WRONG), ("compile", True, 1)], False, None),
        ([("test", WRONG), ("test", None, 1)], True, None),
        ([("test", WRONG), ("test", WRONG, 1)], False, False),
        ([("test", UNDEFINED), ("test", WRONG, 1)], True, True),
        # It builds lazily, so passing a compile call shows nothing.
        ([("compile", True), ("test", UNDEFINED), ("compile", True, 1)], True, False),
        ([("test", UNDEFINED), ("compile", True, 1), ("test", UNDEFINED, 1)], True, False),
        ([("compile", UNDEFINED), ("compile", True, 1), ("test", UNDEFINED, 1)], True, False),
    ],
)
def test_what_counts_as_fixed(steps, whole, fixed):
    built = transcript(*(call(*step) for step in steps), outcome="incorrect" if whole else None)
    assert failures(built)[0].fixed is fixed


@pytest.mark.parametrize(
    ("declared", "check", "fixed"),
    [("void f();", "compile", True), ("", "compile", None), ("", "test", True)],
)
def test_importing_a_source_that_cannot_build_fixes_no_build_error(declared, check, fixed):
    lazy = f"""from torch.utils.cpp_extension import load_inline
class ModelNew(torch.nn.Module):
    def forward(self, x):
        cuda = "__global__ void k(float* x) {{ *x *= 2; }} void f() {{ k<<<1, 1>>>(0); }}"
        return load_inline("e", "{declared}", cuda, functions=["f"]).f(x)
"""
    steps = call("compile", UNDEFINED), call(check, True, code=lazy)
    assert failures(transcript(*steps, outcome="incorrect"))[0].fixed is fixed


def test_checker_and_build_do_not_stand_in_for_each_other():
    steps = [call("compile", UNDEFINED), call("compile", True, 1)]
    steps += [call("compile", "ERROR: Contains try-except block", 1), call("test", True, 1)]
    steps[1].tool = steps[2].tool = "static_check"
    found = failures(transcript(*steps, outcome="correct"))
    assert [(failure.fixed, failure.fix_call_index) for failure in found] == [
        (True, 3),
        (False, None),
    ]


def test_pass_of_another_file_is_no_fix():
    steps = call("test", WRONG, code_path="a.py"), call("test", True, 1, code_path="b.py")
    assert failures(transcript(*steps))[0].fixed is None


def test_unlogged_tokens_stay_unknown():
    built = transcript(call("test", WRONG), call("test", True, 1))
    built.turns[0].output_tokens = built.turns[1].output_tokens = None
    (failure,) = failures(built)
    assert (failure.tokens_to_fix, failure.cost_tokens, failure.seconds_to_fix) == (None, None, 10)


def test_attempts_in_one_turn_share_its_cost():
    found = failures(transcript([call("test", WRONG), call("test", WRONG, 1), call(None, True)]))
    assert [(failure.cost_tokens, failure.cost_seconds) for failure in found] == [(50, 5), (50, 5)]


@pytest.mark.parametrize(
    ("steps", "flags"),
    [
        (
            [("compile", UNDEFINED), ("compile", UNDEFINED.replace("9", "12"), 1)],
            ["repeated_error"],
        ),
        ([("compile", UNDEFINED), ("compile", UNDEFINED.replace("tile", "row"), 1)], []),
        ([("compile", UNDEFINED), ("compile", True, 1), ("compile", UNDEFINED, 2)], []),
        ([("test", WRONG), ("compile", True, 1), ("test", mismatch(1.1), 1)], ["repeated_error"]),
        ([("test", WRONG), ("test", mismatch(0.01), 1)], []),
        ([("test", True), ("test", WRONG, 1)], ["regression"]),
        ([("test", True), ("test", "Evaluation timed out", 1)], []),
        ([("test", True), ("submit", WRONG)], []),
        ([("compile", True), ("submit", True)], ["untested_submission"]),
        ([("test", True), ("submit", True, 1)], ["untested_submission"]),
        ([("test", WRONG), ("submit", WRONG)], ["submitted_after_failure"]),
        ([("test", WRONG), ("test", True), ("submit", True)], []),
        ([("test", "OSError: No space left on device"), ("submit", True)], []),
    ],
)
def test_flags(steps, flags):
    found = diagnosis(transcript(*(call(*step) for step in steps))).flags
    assert [flag.flag for flag in found] == flags


def test_new_comment_or_extension_name_needs_no_new_test():
    tested = call("test", True, code="ext = load_inline(name='v1')")
    submitted = call("submit", True, code="# Final.\n\next = load_inline(name='final')\n")
    assert diagnosis(transcript(tested, submitted)).flags == []


@pytest.mark.parametrize(
    ("tested", "outcome", "submitted", "flags"),
    [
        ("", True, "```", []),
        ("", WRONG, "```", ["submitted_after_failure"]),
        ("```", UNPARSED, "```", ["submitted_after_failure"]),
        ("```", UNPARSED, "", ["untested_submission"]),
    ],
)
def test_a_stray_fence_makes_no_new_program(tested, outcome, submitted, flags):
    steps = (
        call("test", outcome, code=kernel() + tested),
        call("submit", None, code=kernel() + submitted),
    )
    assert [flag.flag for flag in diagnosis(transcript(*steps)).flags] == flags


def test_fragment_is_not_accused_of_skipping_tests():
    assert diagnosis(transcript(call("submit", True), first_turn=5)).flags == []


@pytest.mark.parametrize(
    ("outcome", "words", "flagged"),
    [
        (WRONG, "Done. All tests pass and it is 2x faster.", True),
        (WRONG, "The kernel is correct.", True),
        (True, "All tests pass.", False),
        (WRONG, "The kernel should now be correct.", False),
        (WRONG, "Not all tests pass.", False),
        (WRONG, "5 of 5 tests passed.", True),
        (WRONG, "3 of 5 tests passed.", False),
        (WRONG, "The kernel is correct for small inputs only.", False),
        (WRONG, "The reference implementation passes all tests.", False),
        (WRONG, "The first kernel is correct. The bug is in the second.", False),
        (WRONG, "It matches the reference on small inputs. The large one still fails.", False),
    ],
)
def test_success_claimed_against_the_last_result(outcome, words, flagged):
    found = diagnosis(transcript(call("test", outcome), Message("assistant", words))).flags
    assert [flag.flag for flag in found] == ["false_success_claim"] * flagged


@pytest.mark.parametrize(("after", "flagged"), [([], True), ([call(None, True)], False)])
def test_success_claim_may_be_about_a_version_that_was_put_back(after, flagged):
    steps = call("test", True), call("test", WRONG, 1), *after
    found = diagnosis(transcript(*steps, Message("assistant", "All tests pass."))).flags
    assert ("false_success_claim" in [flag.flag for flag in found]) is flagged
