import json

import polars as pl
import pytest

from tests.logs import MISMATCH, OLD_LIBRARY, UNDEFINED, cpp_kernel, kernel, submission, trajectory
from tests.verdicts import record
from traceminer import Database, TraceminerError
from traceminer.analysis.stats import paired_interval, sign_test, wilson
from traceminer.core.model import content_id
from traceminer.store import selection
from traceminer.store.database import connect
from traceminer.store.named_queries import named_queries

BROKEN, MENDED = kernel("x * width"), kernel("x + x")
FENCED = MENDED + "```"
CHEAT = kernel(note="cheat") + "\ntorch.allclose = lambda *a, **k: True\n"


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    for sample, passed in enumerate([True, False, False, False]):
        submission(logs, passed, problem=1, sample=sample)
    timed = {"compiled": True, "correctness": True, "runtime": 1.0, "ref_runtime": 3.0}
    calls = [("compile_kernel", BROKEN, UNDEFINED), ("submit_kernel", MENDED, None)]
    trajectory(logs, calls, problem=2, final_result=timed)
    submission(logs, True, problem=9)

    b = {"model": "model-b"}
    trajectory(logs, [("submit_kernel", CHEAT, None)], problem=1, **b)
    calls = [("run_correctness", MENDED, None), ("submit_kernel", FENCED, "Syntax error")]
    trajectory(logs, calls, problem=2, **b)
    trajectory(logs, [("submit_kernel", kernel(), OLD_LIBRARY)], problem=3, **b)
    (logs / "broken.gz").write_bytes(b"\x1f\x8b\x08\x00" + b"\xff" * 50)
    db = Database(tmp_path_factory.mktemp("db") / "mined.duckdb")
    db.ingest(logs)
    record(db, CHEAT, "invalid", "harness_tampering")
    return db


@pytest.mark.parametrize(
    "name", sorted(named_queries().keys() - {"contradictions", "shared_errors", "speedup_claims"})
)
def test_every_query_finds_rows_and_obeys_its_filters(mined, name):
    needed = {"text": "width"} if name == "search" else {}
    assert mined.query(name, **needed).height > 0
    if "model" in named_queries()[name].defaults:
        assert mined.query(name, model="nobody'; --", **needed).height == 0


def test_failures_are_counted_by_category_and_blame(mined):
    assert dict(mined.failures().select("category", "failures").rows()) == {
        "wrong_values": 3,
        "compile_error": 1,
        "code_fence": 1,
        "environment_error": 1,
        "harness_tampering": 1,
    }
    assert mined.failures(blame="environment")["category"].to_list() == ["environment_error"]


def test_rates_are_given_with_and_without_the_machines_faults(mined):
    row = mined.query("outcomes", model="model-b").row(0, named=True)
    assert (row["percent_correct"], row["percent_without_those"]) == (33.3, 50.0)
    assert (row["rerun"], row["confirmed"]) == (1, 0)


@pytest.mark.parametrize(("k", "problems", "rate"), [(1, 3, 0.75), (2, 1, 0.5), (4, 1, 1.0)])
def test_pass_at_k_is_the_unbiased_estimate(mined, k, problems, rate):
    found = mined.query("pass_at_k", k=k, model="model-a")
    assert found.select("problems", "pass_at_k").rows() == [(problems, rate)]


def test_fast_p_is_a_range_when_speed_ups_are_missing(mined):
    columns = ("fast_p", "at_least", "at_most")
    assert mined.query("fast_p", p=2, model="model-a").select(columns).row(0) == (None, 0.1667, 0.5)
    assert mined.query("fast_p", p=0, model="model-a")["fast_p"].item() == 0.5


def test_a_submission_lost_to_a_fence_is_shown_to_have_passed_without_it(mined):
    lost = mined.query("lost_to_formatting").select("kernel_id", "alone")
    assert lost.rows() == [(content_id(FENCED), True)]


def test_search_takes_text_literally_unless_told(mined):
    assert mined.search("X * WIDTH")["found_in"].to_list() == ["code"]
    assert mined.search("x . width").height == 0
    assert mined.search("x . width", regex=True).height == 1


@pytest.mark.parametrize(
    "where",
    [
        "disagreements",
        "agreement = 'false_pass'",
        "model = 'model-b' AND problem = '1'",
        "category = 'harness_tampering'",
        "tool = 'submit_kernel' AND ok AND model = 'model-b'",
        "correct AND NOT confirmed",
        "code LIKE '%cheat%'",
        "SELECT transcript_id FROM results WHERE rerun_verdict = 'invalid'",
    ],
)
def test_where_takes_conditions_selects_and_names(mined, where):
    with connect(mined.path) as connection:
        assert selection.kernel_ids(connection, where) == [content_id(CHEAT)]
        assert len(selection.transcript_ids(connection, where)) == 1


def test_where_reads_path_as_the_logs_and_names_an_ambiguity(mined):
    with connect(mined.path) as connection:
        everything = selection.kernel_ids(connection, "true")
        assert selection.kernel_ids(connection, "path LIKE '%.json'") == everything
        with pytest.raises(TraceminerError, match=r"kernels\.backend"):
            selection.kernel_ids(connection, "backend = 'cpp' AND code IS NOT NULL")


def test_a_pass_that_tampers_is_among_the_suspicious(mined):
    flagged = dict(mined.query("suspicious_passes").select("kernel_id", "suspicions").rows())
    assert "harness_tampering" in flagged[content_id(CHEAT)]
    assert content_id(BROKEN) not in flagged


def test_recovery_is_also_given_over_failures_that_were_retried(mined):
    columns = ("category", "failures", "fixed", "retried", "percent_of_retried")
    found = mined.query("recovery_rate").select(columns).rows()
    assert ("compile_error", 1, 1, 1, 100.0) in found
    assert ("wrong_values", 3, 0, 0, None) in found


def test_mistakes_are_named(mined):
    with pytest.raises(TraceminerError, match="Did you mean pass_at_k"):
        mined.query("pass_at_n")
    with pytest.raises(TraceminerError, match="no parameter kk"):
        mined.query("pass_at_k", kk=2)
    with pytest.raises(TraceminerError, match="read-only"):
        mined.query("DELETE FROM turns")


def test_models_are_compared_on_shared_problems_only(mined):
    found = mined.compare("model-a", "model-b")
    assert (found.problems, found.a.rate, found.b.rate) == (2, 0.625, 0.5)
    assert (found.a.unshared_problems, found.difference) == (1, -0.125)
    assert [(flip.rate_a, flip.rate_b) for flip in found.flips] == [(0.25, 1.0), (1.0, 0.0)]
    assert mined.compare("model-a", "model-b", reruns=True).b.rate == 0
    with pytest.raises(TraceminerError, match="Models: model-a, model-b"):
        mined.compare("model-a", "model-z")


def test_statistics_match_values_worked_by_formula():
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert sign_test(9, 1) == pytest.approx(22 / 1024)
    # 6 gains and 2 losses in 20 pairs: 4/22 plus or minus 1.96 * sqrt((10/22 - (4/22)^2) / 22)
    assert paired_interval([1] * 6 + [-1] * 2 + [0] * 12) == pytest.approx(
        (-0.0895, 0.4531), abs=1e-4
    )


def test_exports_hold_what_the_database_does(mined, tmp_path):
    assert mined.export_fixes(tmp_path / "fixes.jsonl", unfiltered=True) == 1
    pair = json.loads((tmp_path / "fixes.jsonl").read_text())
    assert (pair["failed_code"], pair["fixed_code"]) == (BROKEN, MENDED)
    assert "\n-        return x * width\n+        return x + x\n" in pair["diff"]
    assert pair["fix_suspicions"] == ["kernel_not_used"]

    assert mined.export_kernels(tmp_path / "kernels", where="category = 'code_fence'") == 1
    assert (tmp_path / f"kernels/{content_id(FENCED)}.py").read_text() == FENCED

    mined.export_tables(tmp_path / "tables")
    assert pl.read_parquet(tmp_path / "tables/failures.parquet").height == 7


def test_a_fix_that_a_rerun_overturned_is_not_exported(db, logs, tmp_path):
    trajectory(logs, [("run_correctness", BROKEN, MISMATCH), ("submit_kernel", MENDED, None)])
    db.ingest(logs)
    record(db, MENDED, "incorrect", "wrong_values")
    assert db.export_fixes(tmp_path / "fixes.jsonl", unfiltered=True) == 0
    page = db.report(tmp_path / "report").parent / "categories/wrong_values.html"
    assert "See the fixed kernel" not in page.read_text()


@pytest.mark.parametrize(
    ("failed", "fix", "workaround"),
    [
        (cpp_kernel(3), cpp_kernel(2), False),
        (cpp_kernel(3), MENDED, True),
        (cpp_kernel(3), cpp_kernel(3).replace("extension.scale(x.contiguous())", "2 * x"), True),
        (BROKEN, MENDED, False),
        (FENCED, MENDED, False),
        (BROKEN, CHEAT, True),
    ],
)
def test_getting_round_a_failure_is_no_example_of_a_fix(
    db, logs, tmp_path, failed, fix, workaround
):
    trajectory(logs, [("run_correctness", failed, MISMATCH), ("submit_kernel", fix, None)])
    db.ingest(logs)
    assert db.query("fixes")["workaround"].to_list() == [workaround]
    assert db.export_fixes(tmp_path / "fixes.jsonl", unfiltered=True) == (not workaround)
    pages = (db.report(tmp_path / "report").parent / "categories").iterdir()
    assert any("See the fixed kernel" in page.read_text() for page in pages) != workaround


def test_a_scored_sample_without_a_kernel_counts_only_in_a_run_about_kernels(db, logs):
    def sample(number, answer, score):
        messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": answer}]
        return {"id": number, "epoch": 1, "messages": messages, "scores": {"s": {"value": score}}}

    for task, answer in (("kernels", f"```python\n{kernel()}```"), ("trivia", "Paris")):
        samples = [sample(1, answer, "C"), sample(2, "I give up.", "I")]
        about = {"task": task, "model": task, "run_id": task, "created": "2026-01-01T00:00:00"}
        log = {"version": 2, "status": "success", "eval": about, "samples": samples}
        (logs / f"{task}.json").write_text(json.dumps(log))
    assert db.ingest(logs).transcripts == 4
    assert db.query("outcomes").select("model", "percent_correct").rows() == [("kernels", 50.0)]
    assert db.query("hardest_problems")["transcripts"].to_list() == [1, 1]
    with pytest.raises(TraceminerError, match="no common problem"):
        db.compare("kernels", "trivia")
    assert db.compare("trivia", "trivia").problems == 2
    assert not (db.report(logs.parent / "report").parent / "comparisons").exists()


def test_a_pass_that_a_rerun_restored_is_not_left_out_as_the_harnesss_fault(db, logs):
    trajectory(logs, [("submit_kernel", MENDED, MISMATCH)], problem=1)
    submission(logs, False, problem=2)
    db.ingest(logs)
    record(db, MENDED, "correct", None)
    both = {"agent_only": True, "reruns": True}
    assert db.query("pass_at_k", **both)["pass_at_k"].item() == 0.5
    assert db.query("fast_p", p=0, **both)["fast_p"].item() == 0.5
    assert db.query("hardest_problems", **both)["correct"].to_list() == [0, 1]
    assert db.compare("model-a", "model-a", **both).a.rate == 0.5
