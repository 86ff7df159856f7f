import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.diagnose.transcripts import (
    ILLEGAL,
    UNDEFINED,
    UNPARSED,
    call,
    diagnosis,
    failures,
    kernel,
    mismatch,
    transcript,
)
from traceminer.core.model import KernelFile, Message

UNUSED = kernel().replace("scale[(1,)](x, x.numel())", "x = x * 2")


def kinds(built, **options):
    return [(f.category, f.cause, f.blame) for f in failures(built, **options)]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["compile", "test", "submit", None]),
            st.sampled_from([True, None, "", UNDEFINED, UNPARSED, ILLEGAL, mismatch(1), "odd"]),
            st.sampled_from([kernel(), kernel(1), kernel() + "```", UNUSED, "", None]),
        ),
        max_size=8,
    )
)
def test_each_failed_call_with_a_purpose_has_exactly_one_failure(calls):
    built = transcript(*(call(purpose, outcome, code=code) for purpose, outcome, code in calls))
    found = failures(built)
    failed = [i for i, made in enumerate(built.calls) if made.ok is False and made.purpose]
    assert [failure.call_index for failure in found] == failed
    assert all(failure.signature and failure.evidence for failure in found)


def test_code_rule_names_what_the_harness_hides():
    found = diagnosis(transcript(call("submit", UNPARSED, code=kernel() + "```"))).findings
    assert {(f.category, f.basis, f.is_failure) for f in found} == {
        ("code_fence", "code", True),
        ("syntax_error", "log", False),
    }


def test_missing_class_is_told_from_a_syntax_error():
    renamed = kernel().replace("ModelNew", "Fast")
    assert kinds(transcript(call("submit", UNPARSED, code=renamed)))[0][0] == "missing_model_class"


def test_suspicion_that_cannot_cause_the_symptom_stays_a_finding():
    found = diagnosis(transcript(call("test", mismatch(1), code=UNUSED))).findings
    assert {(f.category, f.is_failure) for f in found} == {
        ("wrong_values", True),
        ("kernel_not_used", False),
    }


def test_suspicion_is_raised_once_on_a_kernel_that_passed():
    steps = [call(purpose, True, code=UNUSED) for purpose in ("compile", "test", "submit")]
    (finding,) = diagnosis(transcript(*steps)).findings
    assert (finding.category, finding.call_index, finding.is_failure) == (
        "kernel_not_used",
        0,
        False,
    )


def test_fault_left_over_from_an_earlier_run_is_the_harnesss():
    built = transcript(call("test", ILLEGAL), call("compile", ILLEGAL, 1), call("test", ILLEGAL, 2))
    assert [blame for _, _, blame in kinds(built)] == ["agent", "harness", "agent"]


def test_library_missing_after_a_failed_build_has_that_builds_cause():
    missing = "ImportError: /c/ext/ext.so: cannot open shared object file"
    built = transcript(call("compile", UNDEFINED), call("test", missing), call("test", missing, 1))
    assert kinds(built)[1:] == [
        ("compile_error", "undefined_identifier", "agent"),
        ("compile_error", "library_not_built", "unknown"),
    ]


def test_name_that_only_the_reference_uses_is_its_error():
    built = transcript(call("test", "runtime_error: name 'helpers' is not defined"))
    assert kinds(built, reference="x = helpers.make()")[0][::2] == ("reference_error", "harness")
    assert kinds(built, reference="x = 1")[0][::2] == ("runtime_exception", "agent")


def test_source_cut_by_the_token_limit():
    built = transcript(call("submit", UNPARSED, code=None))
    built.turns[0].truncated = True
    assert kinds(built) == [("truncated_code", "output_limit", "agent")]


def test_empty_generation_is_not_the_agents():
    built = transcript(call("submit", UNPARSED, code=""))
    assert kinds(built) == [("provider_error", "empty_generation", "environment")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"expects_submission": True}, [("no_submission", "never_submitted", "agent")]),
        ({"expects_submission": True, "outcome": "in_progress"}, []),
        ({}, []),
        (
            {"expects_submission": True, "error": "Your credit balance is too low"},
            [("provider_error", "billing", "environment")],
        ),
        ({"error": "turn limit reached"}, []),
    ],
)
def test_how_a_run_without_a_submission_is_counted(fields, expected):
    assert kinds(transcript(call("compile", True), **fields)) == expected


def test_only_the_provider_error_that_ended_the_run_is_a_failure():
    built = transcript([], call("compile", True), [], expects_submission=True)
    built.turns[0].error = "Error code: 529 overloaded"
    built.turns[2].error = "something new"
    found = [(f.category, f.cause, f.is_failure) for f in diagnosis(built).findings]
    assert found == [("provider_error", "unavailable", False), ("provider_error", None, True)]


def test_a_kernel_that_passed_is_still_read_for_faults_of_its_source():
    found = diagnosis(transcript(call("submit", True, code=kernel() + "```"))).findings
    assert [(f.category, f.basis, f.is_failure) for f in found] == [("code_fence", "code", False)]


@pytest.mark.parametrize(("paths", "suspected"), [(["ops.py"], True), (["ops.py", "m.py"], False)])
def test_a_helper_file_need_not_define_the_model(paths, suspected):
    sources = {"ops.py": kernel().partition("class")[0], "m.py": kernel()}
    built = transcript(files=[KernelFile(sources[path], path=path) for path in paths])
    found = diagnosis(built, reference="class Model: pass").findings
    assert [finding.category for finding in found] == ["missing_model_class"] * suspected


NOT_EXPORTED = "BuildError: Exported symbol 'attend' not found in built extension"


@pytest.mark.parametrize(
    ("prompt", "code", "blame"),
    [
        ("Bind it as `attend`.", kernel(), "agent"),
        ("Write the kernel.", "void attend(torch::Tensor q) {}", "agent"),
        ("Bind it as `attend_sparse`.", "void attend_sparse(torch::Tensor q) {}", "unknown"),
    ],
)
def test_a_missing_entry_is_the_agents_fault_only_if_it_had_the_name(prompt, code, blame):
    built = transcript(Message("user", prompt), call("test", NOT_EXPORTED, code=code))
    (failure,) = failures(built)
    assert (failure.cause, failure.blame) == ("entry_not_exported", blame)


def test_feedback_gives_the_entrys_name_only_to_later_turns():
    feedback = Message("user", NOT_EXPORTED, after_calls=1)
    together = [call("test", NOT_EXPORTED, version) for version in (0, 1)]
    built = transcript(feedback, together, call("test", NOT_EXPORTED, 2))
    assert [failure.blame for failure in failures(built)] == ["unknown", "unknown", "agent"]
