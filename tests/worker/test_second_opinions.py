import pytest

from traceminer.worker.job import Job, Result
from traceminer.worker.second_opinions import with_second_opinions


def passing():
    return Result("correct", built=True)


def failing():
    return Result("incorrect", "wrong_values", built=True)


def broken():
    return Result("compile_error", "compile_error", built=False)


def unknown():
    return Result("inconclusive", "environment_error")


def judged(job, *runs):
    """The result, when runs give these in turn. Each of them must be needed."""
    left = list(runs)
    result = with_second_opinions(job, lambda job, run: left.pop(0)())
    assert not left
    return result


def test_a_run_that_agrees_with_the_log_is_not_repeated():
    assert judged(Job("", logged_correct=True, logged_built=True), passing).runs == 1
    assert judged(Job("", logged_built=True), failing).runs == 1
    assert judged(Job("", logged_correct=True), unknown).runs == 1


@pytest.mark.parametrize(
    ("logged", "run"),
    [
        ({"logged_correct": True}, failing),
        ({"logged_correct": False}, passing),
        ({"logged_built": True}, broken),
        ({"logged_built": False}, failing),
        ({"logged_both": True}, passing),
    ],
)
def test_a_run_that_contradicts_the_log_is_repeated(logged, run):
    result = judged(Job("", **logged), run, run)
    assert (result.verdict, result.runs, result.unstable) == (run().verdict, 2, False)


def test_runs_that_disagree_are_unstable():
    result = judged(Job("", logged_correct=True), failing, passing)
    assert (result.verdict, result.category, result.unstable) == ("inconclusive", None, True)


def test_a_contradiction_that_cannot_be_repeated_does_not_stand():
    assert judged(Job("", logged_correct=True), failing, unknown).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("other", "verdict"),
    [(passing, "inconclusive"), (unknown, "inconclusive"), (failing, "incorrect")],
)
def test_a_restored_kernel_fails_only_if_every_reading_does(other, verdict):
    job = Job("", other_readings=("a", "b"))
    assert judged(job, failing, failing, other).verdict == verdict


def test_a_build_that_a_newer_toolkit_broke_does_not_overturn_the_log():
    def outdated():
        reason = 'cuda.cu(44): error: namespace "cub" has no member "Sum"'
        return Result("compile_error", "compile_error", reason=reason, built=False)

    result = judged(Job("", logged_correct=True), outdated, outdated)
    assert (result.verdict, result.built) == ("inconclusive", None)
    assert judged(Job("", logged_built=False), outdated).verdict == "compile_error"


def test_the_mended_source_is_only_a_what_if():
    result = judged(Job("", repaired_code="mended"), broken, passing)
    assert (result.verdict, result.repaired_verdict) == ("compile_error", "correct")


@pytest.mark.parametrize(
    ("by_stock", "verdict"), [(failing, "incorrect"), (passing, "inconclusive")]
)
def test_a_fast_build_overturns_a_pass_only_if_a_stock_build_agrees(by_stock, verdict):
    def once(job, run):
        if job.settings.stock_build:
            return by_stock()
        return Result("incorrect", "wrong_values", built=True, build_path="fast")

    result = with_second_opinions(Job("", logged_correct=True), once)
    assert result.verdict == verdict
    assert ("A stock build gives the same: incorrect." in result.notes) == (by_stock is failing)
