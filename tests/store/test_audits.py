import json

import pytest

from tests.commands import rows
from tests.logs import MISMATCH, OLD_LIBRARY, REFERENCE, UNDEFINED, cpp_kernel, kernel, trajectory
from tests.verdicts import record

CODE = kernel()
WRONG = ("incorrect", "wrong_constant")


@pytest.mark.parametrize(
    ("tool", "error", "rerun", "logged", "agreement", "failure"),
    [
        ("submit_kernel", None, ("correct",), "correct", "confirmed", None),
        ("submit_kernel", None, WRONG, "correct", "false_pass", ("wrong_constant", "agent")),
        ("submit_kernel", None, ("inconclusive",), "correct", "inconclusive", None),
        ("submit_kernel", MISMATCH, WRONG, "incorrect", "confirmed", ("wrong_constant", "agent")),
        (
            *("submit_kernel", MISMATCH, ("correct",)),
            *("incorrect", "false_fail", ("false_mismatch", "harness")),
        ),
        (
            *("submit_kernel", MISMATCH, ("inconclusive",)),
            *("incorrect", "inconclusive", ("wrong_values", "agent")),
        ),
        (
            *("submit_kernel", OLD_LIBRARY, ("correct",)),
            *("failed", "false_fail", ("environment_error", "environment")),
        ),
        ("compile_kernel", None, WRONG, "compiled", "confirmed", ("wrong_constant", "agent")),
        (
            *("compile_kernel", None, ("compile_error", "compile_error")),
            *("compiled", "false_pass", ("compile_error", "agent")),
        ),
        (
            *("compile_kernel", UNDEFINED, WRONG),
            *("compile_error", "false_fail", ("environment_error", "unknown")),
        ),
    ],
)
def test_like_is_compared_with_like(db, logs, tool, error, rerun, logged, agreement, failure):
    trajectory(logs, [(tool, CODE, error)])
    db.ingest(logs)
    record(db, CODE, *rerun)
    assert rows(db, "SELECT logged, agreement FROM audits") == [(logged, agreement)]
    assert rows(db, "SELECT category, blame FROM failures") == ([failure] if failure else [])


def test_a_build_without_a_gpu_confirms_a_logged_build(db, logs):
    trajectory(logs, [("compile_kernel", CODE, None), ("submit_kernel", CODE, None)])
    db.ingest(logs)
    record(db, CODE, "inconclusive", built=True)
    agreements = rows(db, "SELECT agreement FROM audits ORDER BY turn_index")
    assert agreements == [("confirmed",), ("inconclusive",)]


def test_a_log_is_not_blamed_for_what_it_never_claimed(db, logs):
    trajectory(logs, [("static_check", CODE, None), ("compile_kernel", CODE, None)])
    db.ingest(logs)
    record(db, CODE, "compile_error", "load_error", build_path="fast")
    assert rows(db, "SELECT tool, agreement FROM audits") == [("compile_kernel", "confirmed")]


def test_a_rerun_outranks_the_log_without_overwriting_it(db, logs):
    calls = [("compile_kernel", CODE, None), ("run_correctness", CODE, MISMATCH)]
    trajectory(logs, [*calls, ("submit_kernel", CODE, MISMATCH)])
    db.ingest(logs)
    record(db, CODE, *WRONG)
    assert rows(db, "SELECT turn_index, category, basis FROM failures ORDER BY 1") == [
        (1, "wrong_constant", "rerun"),
        (2, "wrong_constant", "rerun"),
    ]
    assert rows(db, "SELECT category FROM findings WHERE basis = 'log'") == [("wrong_values",)] * 2


def test_a_false_pass_is_one_failure_however_often_it_passed(db, logs):
    trajectory(logs, [("run_correctness", CODE, None), ("submit_kernel", CODE, None)])
    db.ingest(logs)
    record(db, CODE, *WRONG)
    assert rows(db, "SELECT turn_index FROM failures") == [(1,)]
    assert rows(db, "SELECT correct, confirmed, best_correct FROM results") == [
        (True, False, False)
    ]


def test_strict_outranks_replay_and_a_verdict_outranks_none(db, logs):
    trajectory(logs, [("submit_kernel", CODE, MISMATCH)])
    db.ingest(logs)
    record(db, CODE, "correct")
    record(db, CODE, "incorrect", "wrong_values", protocol="replay")
    record(db, CODE, "inconclusive")
    assert rows(db, "SELECT protocol, agreement FROM audits") == [("strict", "false_fail")]
    assert rows(db, "SELECT protocol, agreement FROM audits_by_protocol ORDER BY 1") == [
        ("replay", "confirmed"),
        ("strict", "false_fail"),
    ]


def test_an_unstable_rerun_withdraws_an_earlier_accusation(db, logs):
    trajectory(logs, [("submit_kernel", CODE, None)])
    db.ingest(logs)
    record(db, CODE, *WRONG)
    record(db, CODE, "inconclusive", unstable=True)
    assert rows(db, "SELECT agreement, unstable FROM audits") == [("inconclusive", True)]


@pytest.mark.parametrize(
    "other", [{"reference": REFERENCE.replace("* 2", "* 3")}, {"precision": "fp16"}]
)
def test_a_verdict_speaks_only_for_its_own_problem_and_precision(db, logs, other):
    trajectory(logs, [("submit_kernel", CODE, None)], problem=1)
    db.ingest(logs)
    record(db, CODE, *WRONG)
    trajectory(logs, [("submit_kernel", CODE, None)], problem=2, **other)
    db.ingest(logs)
    assert rows(db, "SELECT problem FROM audits JOIN transcripts USING (transcript_id)") == [("1",)]


def test_verdicts_outlast_a_changed_log_and_a_removal(db, logs):
    trajectory(logs, [("run_correctness", CODE, None)])
    db.ingest(logs)
    record(db, CODE, "correct")
    trajectory(logs, [("run_correctness", CODE, None), ("submit_kernel", CODE, None)])
    db.ingest(logs)
    assert rows(db, "SELECT agreement FROM audits") == [("confirmed",)] * 2
    db.remove("run-1")
    db.ingest(logs)
    assert rows(db, "SELECT count(*) FROM audits") == [(2,)]
    db.remove("run-1", verifications=True)
    assert rows(db, "FROM verifications") == rows(db, "FROM kernels") == []


def test_a_confirmed_pass_says_when_it_has_no_kernel(db, logs):
    trajectory(logs, [("submit_kernel", CODE, None)], problem=1)
    trajectory(logs, [("submit_kernel", cpp_kernel(), None)], problem=2)
    db.ingest(logs)
    record(db, CODE, "correct", cause="no_custom_kernel")
    record(db, cpp_kernel(), "correct")
    assert db.query("outcomes").select("confirmed", "confirmed_without_kernel").row(0) == (2, 1)
    assert rows(db, "SELECT count(*) FROM audits WHERE explanation LIKE '%no custom%'") == [(1,)]


@pytest.mark.parametrize(
    ("code", "device", "speedup"),
    [(CODE, "H200", 2), (CODE, "cpu", None), (cpp_kernel(), "cpu", 2)],
)
def test_a_cpu_time_stands_only_for_a_cpu_kernel(db, logs, code, device, speedup):
    trajectory(logs, [("submit_kernel", code, None)])
    db.ingest(logs)
    record(db, code, "correct", device=device, speedup=2.0)
    assert rows(db, "SELECT rerun_speedup FROM results") == [(speedup,)]


@pytest.mark.parametrize(
    ("errors", "outcome", "contradicted"),
    [
        ([MISMATCH], "correct", True),
        ([None], "incorrect", True),
        ([None], "correct", False),
        ([MISMATCH], "incorrect", False),
        ([None, MISMATCH], "correct", False),  # the harness may keep the best
        ([None], "error", False),
        ([], "correct", False),
    ],
)
def test_a_log_can_contradict_itself(db, logs, errors, outcome, contradicted):
    calls = [("run_correctness", CODE, MISMATCH), *(("submit_kernel", CODE, e) for e in errors)]
    trajectory(logs, calls, outcome=outcome)
    db.ingest(logs)
    assert rows(db, "SELECT contradicted FROM results") == [(contradicted,)]
    assert db.query("contradictions").height == contradicted
    assert db.query("contradictions", model="another").height == 0


@pytest.mark.parametrize(("error", "built"), [(UNDEFINED, False), (MISMATCH, True)])
def test_a_compile_error_outranks_the_harness_saying_compiled(db, logs, error, built):
    result = {"compiled": True, "correctness": False, "metadata": {"runtime_error": error}}
    logs.mkdir(exist_ok=True)
    (logs / "eval_results.json").write_text(json.dumps({"1": result}))
    db.ingest(logs)
    assert rows(db, "SELECT compiled FROM tool_calls") == [(True,)]
    assert rows(db, "SELECT built FROM results") == [(built,)]
