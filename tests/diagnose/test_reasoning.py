import pytest

from tests.diagnose.transcripts import UNDEFINED, call, diagnosis, failures, mismatch, transcript

AXIS = "I see the bug. My LayerNorm kernel normalizes over the last axis instead of the last two."


@pytest.mark.parametrize(
    ("category", "text"),
    [
        ("wrong_layernorm_axis", AXIS),
        (
            "wrong_layernorm_axis",
            "My previous attempt normalised over the wrong axes in LayerNorm.",
        ),
        ("wrong_layernorm_axis", "The LayerNorm axes were wrong in that version."),
        (
            "wrong_layernorm_axis",
            "I computed the LayerNorm mean over W, but the reference uses HW.",
        ),
        ("wrong_layernorm_axis", "LayerNorm spans C and L. I take the mean over C. That is wrong."),
        ("wrong_layernorm_axis", "The bug: layer norm statistics were taken across the batch."),
        ("wrong_layernorm_axis", "I was normalizing over C; LayerNorm should be over (C, L)."),
        ("wrong_layernorm_axis", "I got the LayerNorm axis wrong in the last attempt."),
        (
            "wrong_layernorm_axis",
            "I was taking the mean over W only, while LayerNorm covers H too.",
        ),
        ("wrong_layernorm_axis", "I mistakenly treated LayerNorm as normalizing over C only."),
        ("wrong_layernorm_axis", "I incorrectly assumed that LayerNorm runs over the channels."),
        ("wrong_layernorm_axis", "Root cause: the LayerNorm mean was taken per channel."),
        (
            "wrong_layernorm_axis",
            "LayerNorm has three axes. My kernel reduces over only the last one. That's the bug.",
        ),
        (
            "wrong_layernorm_axis",
            "I did LayerNorm over W. The reference does it over H and W, which is why it failed.",
        ),
        (
            "wrong_layernorm_axis",
            "The reference has LayerNorm over C, H; I only normalized over C.",
        ),
        ("wrong_layernorm_axis", "I normalized over channels, but LayerNorm spans the last axis."),
        ("wrong_layernorm_axis", "I misread LayerNorm, and took the mean over the channels."),
        ("wrong_layernorm_axis", "My kernel normalizes per row. That is not what LayerNorm does."),
        ("wrong_layernorm_axis", "My layer-norm reduction axis was incorrect."),
        ("wrong_constant", "I used eps=1e-6 but the reference uses 1e-5."),
        ("wrong_constant", "I forgot to account for the dilation."),
        ("ignored_parameter", "I forgot the bias."),
        ("ignored_parameter", "The bug is that I forgot the bias; I will add it."),
        ("ignored_parameter", "The bias was never added, so I'll add it in the epilogue."),
        ("data_race", "I left out the __syncthreads() after the load - let me fix that."),
        ("unwritten_output", "My kernel never zeroes the output buffer."),
        ("ignored_parameter", "My kernel ignores the affine weight, hence the mismatch."),
        ("data_race", "There was a race condition on the tile."),
        ("wrong_layout", "I assumed the input was contiguous, but it is transposed."),
        ("reduced_precision", "I accumulated in fp16, which caused the error."),
        ("wrong_reduction_axis", "The bug is that I apply the softmax along the wrong dimension."),
        ("wrong_reduction_axis", "After LayerNorm. I summed over rows instead of columns."),
        ("ignored_parameter", "I forgot to add the bias after the convolution."),
        ("wrong_layout", "The issue is that I forgot to transpose the weight."),
        ("data_race", "The bug is a race condition on the shared tile."),
        ("unwritten_output", "I forgot to zero the accumulator before the atomics."),
        ("wrong_constant", "My kernel uses eps 1e-3 instead of 1e-5."),
        ("ignored_parameter", "The bug is that I did not add the bias."),
        ("data_race", "The bug is that I did not guard against the race condition."),
        ("wrong_constant", "I used eps 1e-3 instead of 1e-5 because I misread it."),
        ("data_race", "The outputs did not match because there was a race condition."),
        ("data_race", "The bug: with no barrier, there was a race condition."),
        ("wrong_layernorm_axis", "The mismatch is caused by the wrong axis in LayerNorm."),
    ],
)
def test_agents_diagnosis_names_a_mismatch(category, text):
    found = diagnosis(
        transcript(call("test", mismatch(0.05)), text, call("test", True, 1))
    ).findings
    failure, logged = sorted(found, key=lambda finding: not finding.is_failure)
    assert (failure.category, failure.basis, failure.call_index) == (category, "reasoning", 0)
    assert (logged.category, logged.is_failure) == ("wrong_values", False)
    assert failure.signature == logged.signature


@pytest.mark.parametrize(
    "text",
    [
        "I must avoid an illegal memory access in this kernel.",
        "LayerNorm normalizes over the last two dimensions, not just the channels.",
        "LayerNorm normalizes over the trailing axes rather than over the batch.",
        "If my kernel normalizes over the wrong axes, the LayerNorm output will not match.",
        "Maybe I normalized over the wrong axis in LayerNorm.",
        "Is my LayerNorm kernel normalizing over the wrong axes?",
        "A common mistake is to normalize over the wrong LayerNorm axis.",
        "The issue is not that my LayerNorm normalizes over the wrong axes.",
        "I need to normalize over C and L instead of only C for LayerNorm.",
        "For LayerNorm I'm normalizing over each row with one block instead of one warp.",
        "My LayerNorm kernel normalizes over the last two axes, as it should be.",
        "I'm computing the LayerNorm mean over the row with Welford instead of two passes.",
        "My previous kernel computed LayerNorm over the right axes but used the wrong grid.",
        "I fixed the kernel so that it no longer normalizes over the wrong LayerNorm axis.",
        "The problem is LayerNorm over the last two dimensions, followed by a GELU.",
        "My LayerNorm kernel does not normalize over the wrong axis.",
        "My kernel normalizes over two axes instead of one, matching the reference LayerNorm.",
        "My kernel computes LayerNorm over (C, L) rather than over L, as the reference requires.",
        "I thought my LayerNorm axis was wrong, but it is actually correct.",
        "My code uses biased variance instead of unbiased, which is what PyTorch does.",
        "The issue is that LayerNorm over the last dimension is memory bound.",
        "I assumed the input is contiguous, and check that it is.",
        "I reduced over the last dimension with shuffles instead of shared memory.",
        "The issue is that my LayerNorm kernel reduces over the row with only 32 threads.",
        "The bug is in the conv; the LayerNorm over the last two axes is untouched.",
        "I used eps 1e-5 instead of a macro.",
        "My LayerNorm kernel should be reducing over the last dimension, and it is.",
        "I normalized over the last axis, and LayerNorm runs over the last axis too.",
        "LayerNorm is over the last axis, so I only normalize over W.",
        "I normalized over the row; LayerNorm over the last axis is just that.",
        "The mismatch is due to TF32 in cuDNN, not a race condition.",
        "My kernel doesn't have a race condition, the mismatch comes from the weights.",
        "I ruled out a race condition; the mismatch is due to rounding.",
        "Earlier I suspected a race condition, and that was wrong.",
        "I masked the loads rather than reading past the end.",
        "My kernel should have no out-of-bounds reads.",
        "I was worried that I forgot the bias, but I did add it.",
        "I used biased variance instead of unbiased since LayerNorm is defined that way.",
        "The issue with a naive approach is a race condition on the histogram.",
        "The mismatch is caused by the conv, which runs before LayerNorm normalizes over C.",
        "I verified the LayerNorm mean over the last axis, so the bug is elsewhere.",
        "I never hit an illegal memory access with the previous kernel.",
        "The results don't match exactly because of the order of the sum.",
        "My implementation should be equivalent to LayerNorm over the last dimension.",
        "I applied the softmax over dim 1 rather than dim 2, following the reference.",
        "I accumulated in fp16 instead of fp32 on purpose.",
        "```\n// the bug is a race condition\n```",
    ],
)
def test_plans_guesses_and_descriptions_are_not_failures(text):
    assert failures(transcript(text, call("compile", True), first_turn=3)) == []
    (failure,) = failures(transcript(call("test", mismatch(2.5)), text, call("test", True, 1)))
    assert (failure.category, failure.basis) == ("wrong_values", "log")


def test_failure_known_only_from_the_agents_account_has_no_kernel():
    (failure,) = failures(transcript(AXIS, call("compile", True), first_turn=3))
    assert (failure.category, failure.basis) == ("wrong_layernorm_axis", "reasoning")
    assert (failure.kernel_id, failure.call_index, failure.turn_index) == (None, None, 3)
    assert failure.signature
    assert failure.fixed is None


def test_correcting_a_first_draft_is_not_a_failure():
    assert failures(transcript(AXIS, call("test", True))) == []


def test_account_of_a_call_whose_result_is_missing():
    said = "It crashed with an illegal memory access."
    (failure,) = failures(transcript(call("test", None), said, call("test", True, 1)))
    assert (failure.category, failure.call_index) == ("illegal_memory_access", 0)
    assert failure.fixed


def test_recalling_a_logged_failure_does_not_fail_a_call_without_a_result():
    steps = call("test", mismatch(3)), call("test", None, 1), AXIS, call("submit", True, 1)
    assert [failure.call_index for failure in failures(transcript(*steps))] == [0]


def test_recalling_a_logged_failure_adds_none():
    steps = call("test", mismatch(3)), call("test", True, 1), AXIS, call("submit", True, 1)
    assert [failure.call_index for failure in failures(transcript(*steps))] == [0]


def test_diagnosis_given_after_a_rebuild_is_about_the_failed_test():
    steps = call("test", mismatch(3)), call("compile", True), AXIS, call("test", True, 1)
    assert [failure.category for failure in failures(transcript(*steps))] == [
        "wrong_layernorm_axis"
    ]


@pytest.mark.parametrize(
    ("first", "then", "category"),
    [
        (UNDEFINED, True, "compile_error"),  # the log is specific
        (mismatch(0.0002), True, "wrong_values"),  # too small for a wrong axis
        (mismatch(2.5), mismatch(2.4), "wrong_values"),  # the fix changed nothing
    ],
)
def test_diagnosis_that_does_not_fit_stays_a_finding(first, then, category):
    found = diagnosis(transcript(call("test", first), AXIS, call("test", then, 1))).findings
    about_first = {(f.category, f.is_failure) for f in found if f.call_index == 0}
    assert about_first == {(category, True), ("wrong_layernorm_axis", False)}


def test_diagnosis_without_a_name_is_attached_to_its_attempt():
    said = "The issue is that the tile is declared inside the loop."
    found = diagnosis(transcript(call("compile", UNDEFINED), said, call("compile", True, 1)))
    (finding,) = [finding for finding in found.findings if finding.basis == "reasoning"]
    assert (finding.evidence, finding.call_index, finding.is_failure) == (said, 0, False)
