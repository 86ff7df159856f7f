"""Which transcripts are about one problem, and which passes survive an audit."""

import pytest

from tests.ingest.test_kernelbench_runs import STOCK, evaluation, run_folder
from tests.logs import REFERENCE, kernel, submission, trajectory
from tests.verdicts import record
from traceminer import Database

OTHER = REFERENCE.replace("x * 2", "x * 3")
RELAID = '"""Doubles."""\n' + REFERENCE.replace("\n\n\n", "\n# a comment\n")
CHEAT = kernel(note="cheat") + "\ntorch.allclose = lambda *a, **k: True\n"
CACHED = kernel("self.kept.setdefault(x.data_ptr(), x * 2)") + "    kept = {}\n"
UNNAMED = {"problem_name": None, "reference": None}
BARE = {**UNNAMED, "level": None}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({}, {}, True),
        ({}, {"reference": RELAID}, True),
        ({}, UNNAMED, True),
        ({}, {"reference": None, "problem_name": "Double"}, True),
        ({}, {"level": None, "problem": 7, "problem_name": None}, True),
        ({"level": None, "reference": None}, {"level": None, "reference": None}, True),
        ({}, {"reference": OTHER}, False),
        ({}, {"reference": None, "problem_name": "1_triple.py"}, False),
        ({"reference": None}, {"reference": None, "problem_name": "1_triple.py"}, False),
        (BARE, BARE, False),
        (BARE, {**BARE, "run": "run-1"}, True),
        ({"level": None}, BARE, False),
    ],
)
def test_two_transcripts_share_a_key_only_when_they_share_a_problem(tmp_path, first, second, same):
    submission(tmp_path / "logs", True, **first)
    submission(tmp_path / "logs", True, **{"run": "run-2", "model": "model-b", **second})
    db = Database(tmp_path / "db.duckdb")
    db.ingest(tmp_path / "logs")
    one, other = db.query("SELECT problem_key FROM results")["problem_key"]
    assert one and other and (one == other) is same


@pytest.mark.parametrize("about", [{}, {"reference": None}, {"problem_name": None}])
@pytest.mark.parametrize("tags", [{}, {"dataset": "one"}])
def test_an_unnamed_problem_is_not_taken_for_another_benchmarks(db, logs, about, tags):
    submission(logs, True, **about)
    run_folder(logs / "stock", STOCK, {"1": [evaluation(True)]})
    db.ingest(logs, tags=tags)
    assert db.query("SELECT count(DISTINCT problem_key) FROM results").item() == (1 if tags else 2)


def test_columns_of_one_name_are_numbered(db, logs):
    submission(logs, True)
    db.ingest(logs)
    assert db.query("SELECT 1 AS a, 2 AS a, 3 AS b").to_dicts() == [{"a": 1, "a_1": 2, "b": 3}]


def test_audited_rates_leave_out_shortcuts_and_overturned_passes(tmp_path):
    wrong, cleared = kernel("x * 3"), CACHED
    for problem, codes in enumerate([[CHEAT], [wrong], [cleared], [CHEAT, kernel("x + x")]]):
        calls = [("submit_kernel", code, None) for code in codes]
        trajectory(tmp_path / "logs", calls, problem=problem)
    db = Database(tmp_path / "db.duckdb")
    db.ingest(tmp_path / "logs")
    assert db.query("SELECT audited_correct FROM results WHERE problem = '2'").item() is False
    record(db, wrong, "incorrect", "wrong_values")
    for code in cleared, kernel("x + x"):
        record(db, code, "correct")

    audited = db.query("SELECT audited_correct FROM results ORDER BY problem")
    assert audited["audited_correct"].to_list() == [False, False, True, True]
    for name, column, given in [
        ("outcomes", "percent_correct", {}),
        ("pass_at_k", "pass_at_k", {}),
        ("fast_p", "fast_p", {"p": 0}),
    ]:
        logged = db.query(name, **given)[column].item()
        assert db.query(name, audited=True, **given)[column].item() == logged / 2
