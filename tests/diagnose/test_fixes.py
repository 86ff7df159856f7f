import json

import pytest

from tests.diagnose.transcripts import UNDEFINED, call, failures, kernel, mismatch, transcript
from tests.logs import kernel as plain_torch
from traceminer.core.model import ToolCall

WRONG = mismatch(1)
PROBE = "import triton\n@triton.jit\ndef probe(p):\n    pass\nprobe[(1,)](0)\n"


def first_failure(*steps):
    return failures(transcript(*steps, outcome="correct"))[0]


@pytest.mark.parametrize("path", ["probe.py", "layout.py", "<stdin>"])
def test_a_scratch_script_is_not_fixed_by_the_solution(path):
    failed = call("test", UNDEFINED, code=PROBE, code_path=path)
    failure = first_failure(failed, call("submit", True))
    assert (failure.scratch, failure.fixed, failure.fix_kernel_id) == (True, None, None)


def test_the_solution_is_not_fixed_by_a_scratch_script():
    steps = call("submit", WRONG), call("test", True, 1, code_path="debug_copy.py")
    assert first_failure(*steps).fixed is False


@pytest.mark.parametrize(("later", "fixed"), [(PROBE + "print(1)\n", True), (kernel(), False)])
def test_an_inline_script_is_fixed_only_by_a_version_of_itself(later, fixed):
    steps = [
        call("test", outcome, code=code, code_path="<stdin>")
        for outcome, code in ((UNDEFINED, PROBE), (True, later))
    ]
    assert first_failure(*steps).fixed is fixed


def test_a_version_under_a_new_name_is_the_same_solution():
    steps = call("test", WRONG, code_path="gemm.py"), call("test", True, 1, code_path="gemm_v2.py")
    assert first_failure(*steps).fixed


def test_a_pass_of_a_weaker_check_is_no_fix():
    def run(script, outcome, version):
        return call("test", outcome, version, arguments=f"python {script}")

    steps = run("check.py", WRONG, 0), run("mine.py", True, 1), run("check.py", WRONG, 1)
    assert first_failure(*steps).fixed is False


def test_giving_up_for_pytorch_is_a_workaround():
    failure = first_failure(call("test", WRONG), call("submit", True, code=plain_torch()))
    assert (failure.fixed, failure.fix_call_index, failure.turns_to_fix) == (False, 1, None)
    assert failure.workaround


def test_a_real_fix_counts_after_a_workaround():
    steps = call("test", WRONG), call("test", True, code=plain_torch()), call("test", True, 1)
    failure = first_failure(*steps)
    assert (failure.fixed, failure.fix_call_index, failure.workaround) == (True, 2, None)


def test_a_global_flag_that_ends_a_mismatch_is_a_workaround():
    flagged = kernel() + "torch.backends.cudnn.allow_tf32 = False\n"
    failure = first_failure(call("test", WRONG), call("test", True, code=flagged))
    assert failure.fixed is False
    assert "allow_tf32" in failure.workaround


def test_dropping_the_kernel_is_a_workaround_whatever_the_entry_point():
    steps = call("test", WRONG, code=PROBE), call("test", True, code="import torch\nf = torch.relu")
    assert first_failure(*steps).workaround


@pytest.mark.parametrize(("undone", "fixed"), [(False, False), (True, True)])
def test_a_pass_under_an_edited_grader_is_no_fix(undone, fixed):
    def edit(old, new):
        change = {"file_path": "/w/check.py", "old_string": old, "new_string": new}
        return ToolCall("Edit", arguments=json.dumps(change), ok=True)

    def grade(outcome, version):
        return call("test", outcome, version, arguments="python check.py", code_path="solution.py")

    steps = [grade(WRONG, 0), edit("atol=0.01", "atol=10.0"), grade(True, 0)]
    steps += [edit("atol=10.0", "atol=0.01"), grade(True, 1)] * undone
    failure = first_failure(*steps)
    assert (failure.fixed, failure.fix_call_index) == (fixed, 4 if undone else 2)
