import gzip
import json
import shutil

import pytest

from tests.commands import contents, rows
from tests.logs import MISMATCH, REFERENCE, claude_session, kernel, submission, trajectory
from tests.readers.logs import SESSION, atif
from traceminer import Database, TraceminerError


def test_ingesting_again_changes_nothing(db, logs):
    submission(logs, True)
    submission(logs, False, problem=2)
    assert db.ingest(logs).added == 2
    before = contents(db)
    again = db.ingest(logs, logs / "run-1")
    assert (again.transcripts, again.added, again.replaced, again.unchanged_files) == (2, 0, 0, 2)
    assert contents(db) == before


def test_a_file_still_being_written_is_completed_later(db, logs, tmp_path):
    first = ("run_correctness", kernel("x"), MISMATCH)
    trajectory(logs, [first])
    db.ingest(logs)
    assert rows(db, "SELECT outcome, correct FROM results") == [("in_progress", None)]
    trajectory(logs, [first, ("submit_kernel", kernel(), None)])
    assert db.ingest(logs).replaced == 1
    fresh = Database(tmp_path / "fresh.duckdb")
    fresh.ingest(logs)
    assert contents(db) == contents(fresh)


def test_a_replaced_kernel_is_dropped(db, logs):
    for expression in ("x + 1", "x + 2"):
        trajectory(logs, [("submit_kernel", kernel(expression), MISMATCH)])
        db.ingest(logs)
    assert rows(db, "SELECT code FROM kernels") == [(kernel("x + 2"),)]


def test_a_file_caught_empty_keeps_its_rows(db, logs):
    file = submission(logs, True)
    db.ingest(logs)
    before = contents(db)
    file.write_text("")
    db.ingest(logs)
    assert contents(db) == before


def test_one_kernel_in_two_logs_is_stored_once(db, logs):
    for problem in (1, 2):
        trajectory(logs, [("submit_kernel", kernel(), None)], problem=problem)
    db.ingest(logs)
    assert rows(db, "SELECT count(*) FROM kernels") == [(1,)]
    assert rows(db, "SELECT count(*) FROM kernel_versions") == [(2,)]


def test_a_copy_counts_once_and_is_listed(db, logs):
    file = submission(logs, False)
    (logs / "copy.gz").write_bytes(gzip.compress(file.read_bytes()))
    summary = db.ingest(logs)
    assert summary.transcripts == 1
    assert [skip.kind for skip in summary.skipped] == ["duplicate"]
    assert rows(db, "SELECT count(*) FROM failures") == [(1,)]


def test_a_copy_takes_over_when_the_original_becomes_another_run(db, logs):
    original = submission(logs, False)
    shutil.copy(original, logs / "z-copy.json")
    db.ingest(logs / "run-1")
    db.ingest(logs)
    original.write_text(json.dumps({**json.loads(original.read_text()), "model_name": "model-b"}))
    db.ingest(logs)
    assert rows(db, "SELECT model FROM transcripts ORDER BY 1") == [("model-a",), ("model-b",)]


def test_moved_logs_are_followed(db, logs, tmp_path):
    submission(logs, True)
    db.ingest(logs)
    db.ingest(logs.rename(tmp_path / "moved"))
    ((path,),) = rows(db, "SELECT path FROM transcripts")
    assert path.startswith(str(tmp_path / "moved"))


def test_copies_put_in_different_runs_both_count(db, logs):
    for run in ("before", "after"):
        db.ingest(claude_session(logs / run / "s.jsonl", "session", [1, 2]), run=run)
    assert rows(db, "SELECT run, turns FROM results ORDER BY 1") == [("after", 2), ("before", 2)]


def test_labels_outlast_a_change_to_the_file(db, logs):
    submission(logs, True)
    db.ingest(logs, run="mine", model="tuned", tags={"seed": "7"})
    submission(logs, False)
    db.ingest(logs)
    assert rows(db, "SELECT run, model, outcome FROM transcripts") == [
        ("mine", "tuned", "incorrect")
    ]
    assert rows(db, "SELECT value FROM tags WHERE key = 'seed'") == [("7",)]


@pytest.mark.parametrize("order", [("parent", "fork"), ("fork", "parent")])
def test_turns_that_a_fork_replays_count_once(db, logs, order):
    claude_session(logs / "parent.jsonl", "parent", [1, 2])
    claude_session(logs / "fork.jsonl", "fork", [1, 2, 3])
    for name in order:
        db.ingest(logs / f"{name}.jsonl")
    sql = """SELECT parse_filename(path), output_tokens, failures
        FROM results JOIN transcripts USING (transcript_id) ORDER BY 1"""
    assert rows(db, sql) == [("fork.jsonl", 100, 1), ("parent.jsonl", 200, 2)]


def test_a_bad_file_is_named_and_the_rest_are_read(db, logs):
    submission(logs, True)
    (logs / "broken.json.gz").write_bytes(b"\x1f\x8b\x08\x00" + b"\xff" * 50)
    (logs / "loop").symlink_to(logs)
    summary = db.ingest(logs, logs / "absent")
    assert summary.transcripts == 1
    named = {path for (path,) in rows(db, "SELECT path FROM skipped WHERE kind = 'file'")}
    assert {str(logs / "broken.json.gz"), str(logs / "absent")} <= named


def test_a_file_name_that_is_not_utf8_is_read(db, logs):
    submission(logs, True).rename(logs / b"caf\xe9.json".decode(errors="surrogateescape"))
    assert db.ingest(logs).added == 1
    assert db.ingest(logs).unchanged_files == 1


def test_nothing_to_read_is_an_error_that_says_why(db, logs):
    (logs / "notes.txt").write_text("buy milk\n")
    with pytest.raises(TraceminerError, match=r"(?s)No log could be read.*notes\.txt"):
        db.ingest(logs)


def test_problems_and_rules_apply_without_the_logs(db, logs, tmp_path):
    trajectory(logs, [("submit_kernel", kernel(), "the flux capacitor melted")], reference=None)
    db.ingest(logs)
    assert rows(db, "SELECT category FROM failures") == [("unclassified",)]
    shutil.rmtree(logs)
    (tmp_path / "problems/level1").mkdir(parents=True)
    (tmp_path / "problems/level1/1_double.py").write_text(REFERENCE)
    (rules := tmp_path / "rules.toml").write_text(
        '[[rule]]\nname = "flux"\ncategory = "environment_error"\npattern = "flux capacitor"\n'
    )
    assert db.reclassify(rules=rules, problems=tmp_path / "problems") == 1
    assert rows(db, "SELECT category FROM failures") == [("environment_error",)]
    assert rows(db, "SELECT reference_match FROM transcripts") == [("level_and_problem",)]
    assert db.reclassify() == 0
    db.reclassify(forget_rules=True)
    assert rows(db, "SELECT category FROM failures") == [("unclassified",)]


def test_a_run_can_be_removed_and_read_again(db, logs):
    submission(logs, False, run="kept")
    db.ingest(logs)
    only_kept = contents(db)
    submission(logs, False, run="gone")
    db.ingest(logs)
    assert db.remove("gone") == 1
    assert contents(db) == only_kept
    with pytest.raises(TraceminerError, match="nothing was removed"):
        db.remove("gone")
    assert db.ingest(logs).added == 1


def test_a_trial_read_while_it_ran_counts_once_when_it_is_converted(db, logs):
    claude_session(logs / "job/trial/agent/sessions/s.jsonl", SESSION, [1])
    db.ingest(logs)
    (logs / "job/trial/agent/trajectory.json").write_text(json.dumps(atif(session_id=SESSION)))
    assert db.ingest(logs).transcripts == 1
    assert rows(db, "SELECT format FROM transcripts") == [("atif",)]


def test_a_continuation_read_before_its_start_counts_once(db, logs):
    user, first, second = atif()["steps"]
    (logs / "trajectory.cont-1.json").write_text(json.dumps(atif([second])))
    db.ingest(logs)
    start = atif([user, first], continued_trajectory_ref="trajectory.cont-1.json")
    (logs / "trajectory.json").write_text(json.dumps(start))
    db.ingest(logs)
    assert rows(db, "SELECT count(*) FROM tool_calls") == [(2,)]


def test_a_file_that_could_not_be_analysed_is_tried_again(db, logs, monkeypatch):
    submission(logs, True)
    with monkeypatch.context() as patched:
        patched.setattr("traceminer.ingest.analysis.diagnose", None)
        with pytest.raises(TraceminerError, match="could not be analysed"):
            db.ingest(logs)
    assert db.ingest(logs).added == 1


def test_a_fuller_record_in_a_later_task_is_new_and_not_also_replaced(db, logs, monkeypatch):
    monkeypatch.setattr("traceminer.ingest.tasks._TASK_FILES", 1)
    claude_session(logs / "a-short.jsonl", "session", range(2))
    claude_session(logs / "b-whole.jsonl", "session", range(4))
    summary = db.ingest(logs)
    assert (summary.transcripts, summary.added, summary.replaced) == (1, 1, 0)
    assert rows(db, "SELECT count(*) FROM turns") == [(4,)]
