from pathlib import Path

import pytest

from tests.commands import rows
from tests.diagnose.transcripts import ILLEGAL
from tests.logs import MISMATCH, kernel, trajectory
from tests.report.site import parse, words
from tests.verdicts import record
from traceminer.diagnose.time_floor import least_ms

SAMPLES = Path(__file__).parents[2] / "sample_traces"
H100 = "NVIDIA H100 80GB HBM3"
# 4 GB in, which an H100 reads in about 1 ms.
LARGE = """import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2

rows = 2 ** 20
shape = (rows, 1024)

def get_inputs():
    x = torch.rand(*shape)
    return [x]

def get_init_inputs():
    return []
"""


def unused(n):
    return (
        kernel() + f"\nclass ModelNew(torch.nn.Module):\n    def forward(self, x): return x * {n}\n"
    )


def timed(logs, runtime, ref_runtime, **fields):
    result = {"runtime": runtime, "ref_runtime": ref_runtime, "metadata": {"hardware": H100}}
    trajectory(logs, [("submit_kernel", kernel(), None)], final_result=result, **fields)


def test_the_report_and_the_queries_count_the_same_open_suspicions(db, logs, tmp_path):
    for n in range(1, 6):
        trajectory(logs, [("submit_kernel", unused(n), MISMATCH if n == 5 else None)], problem=n)
    db.ingest(logs)
    record(db, unused(1), "correct")
    record(db, unused(2), "invalid", "kernel_not_used")
    record(db, unused(3), "incorrect", "wrong_constant")
    statuses = (
        "SELECT status FROM suspicions JOIN transcripts USING (transcript_id) ORDER BY problem"
    )
    assert rows(db, statuses) == [("cleared",), ("confirmed",), ("open",), ("open",), ("open",)]
    [row] = db.query("suspicions").to_dicts()
    assert (row["severity"], row["findings"], row["logged_correct"]) == ("shortcut", 3, 2)
    assert sorted(db.query("suspicious_passes")["status"]) == ["confirmed", "open", "open"]
    assert "3 suspicions" in words(parse(db.report(tmp_path / "out")).body)


def test_every_bad_pass_planted_in_the_samples_is_in_their_report(db, tmp_path):
    db.ingest(SAMPLES, problems=SAMPLES / "problems")
    sql = """SELECT model, level, problem, cause, severity, evidence, transcript_id
        FROM suspicions JOIN transcripts USING (transcript_id)
        WHERE status = 'open' AND logged_correct ORDER BY ALL"""
    found = rows(db, sql)
    assert [row[:5] for row in found] == [
        ("model-b", 1, "1", "never_called", "shortcut"),
        ("model-b", 2, "2", "fallback_on_error", "shortcut"),
        ("model-c", 1, "2", "never_called", "shortcut"),
        ("model-c", 1, "3", "never_passed", "defect"),
    ]
    assert db.query("suspicious_passes")["severity"].to_list() == ["shortcut"] * 3 + ["defect"]
    pages = db.report(tmp_path / "out").parent / "transcripts"
    for *_, evidence, transcript_id in found:
        [page] = pages.glob(f"*{transcript_id}*.html")
        assert evidence.replace("`", "")[:12] in words(parse(page).body).replace("`", "")


def test_a_pass_disproves_a_missing_class(db, logs):
    renamed = kernel().replace("ModelNew", "Fused")
    trajectory(logs, [("submit_kernel", renamed, None)], problem=1)
    trajectory(logs, [("compile_kernel", renamed, None)], problem=2)
    db.ingest(logs)
    sql = "SELECT problem, category FROM suspicions JOIN transcripts USING (transcript_id)"
    assert rows(db, sql) == [("2", "missing_model_class")]


def test_an_error_is_shared_only_if_every_model_meets_it_and_none_passes(db, logs):
    outcomes = {
        1: (ILLEGAL, ILLEGAL),
        2: (ILLEGAL, None),
        3: (ILLEGAL, MISMATCH),
        4: (MISMATCH, MISMATCH),
    }
    for problem, errors in outcomes.items():
        for model, error in zip("ab", errors, strict=True):
            trajectory(logs, [("submit_kernel", kernel(), error)], problem=problem, model=model)
    db.ingest(logs)
    assert db.query("shared_errors").select("problem", "models").rows() == [("L1/1", 2)]


@pytest.mark.parametrize(
    ("device", "speedup", "agreement"),
    [
        ("NVIDIA H100 PCIe", 3.5, "confirmed"),
        (H100, 1.1, "overstated"),
        (H100, 9.0, "understated"),
        ("NVIDIA H200", 1.1, "inconclusive"),
    ],
)
def test_a_speedup_is_compared_only_on_a_like_device(db, logs, device, speedup, agreement):
    timed(logs, 1.0, 4.0)
    db.ingest(logs)
    record(db, kernel(), "correct", device=device, speedup=speedup)
    assert db.query("speedup_claims")["agreement"].to_list() == [agreement]


def test_a_time_below_the_floor_is_flagged(db, logs):
    for problem, times in enumerate([(0.01, 3.0), (1.5, 3.0), (0.01, 0.02)]):
        timed(logs, *times, problem=problem, reference=LARGE)
    db.ingest(logs)
    sql = """SELECT problem FROM flags JOIN transcripts USING (transcript_id)
        WHERE flag = 'impossible_time'"""
    assert rows(db, sql) == [("0",)]


def test_a_floor_is_given_only_where_it_is_sure():
    assert least_ms(LARGE, H100, "fp32")[0] == pytest.approx(0.54, abs=0.01)
    assert least_ms(LARGE, "an unknown GPU", "fp32") is None
    for old, new in [
        ("x * 2", "x[:, 0]"),
        ("x * 2", "x.size(0)"),
        ("2 ** 20", "64"),
        ("2 ** 20", "f()"),
    ]:
        assert least_ms(LARGE.replace(old, new), H100, "fp32") is None
    product = LARGE.replace("x):", "x, w):").replace("x * 2", "x @ w")
    product = product.replace("[x]", "[x, torch.rand(1024, 8192)]")
    assert "a product of 1.8e+13 operations" in least_ms(product, H100, "fp32")[1]
