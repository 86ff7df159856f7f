import json
import shutil

import pytest

from tests.commands import rows, traceminer
from tests.logs import claude_session, kernel, submission

LABELS = {"run": "mine", "model": "tuned", "tags": {"seed": "7"}}
LABELLED = """SELECT run, model, value, path FROM transcripts
    LEFT JOIN (FROM tags WHERE key = 'seed') USING (transcript_id) ORDER BY ALL"""


def copy_and_delete(old, new):
    """A move that keeps no file times, as between machines."""
    shutil.copytree(old, new, copy_function=shutil.copyfile)
    shutil.rmtree(old)


@pytest.mark.parametrize("move", [shutil.move, copy_and_delete])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (LABELS, {}, ("mine", "tuned", "7")),
        (LABELS, {"run": "mine"}, ("mine", "tuned", "7")),
        (LABELS, {"model": "other"}, ("mine", "other", "7")),
        ({**LABELS, "run": None}, {}, ("run-1", "tuned", "7")),
        ({**LABELS, "run": None}, {"run": "named"}, ("named", "tuned", "7")),
    ],
)
def test_moved_logs_keep_their_labels_and_count_once(db, logs, move, before, after, expected):
    name = submission(logs, True).relative_to(logs)
    db.ingest(logs, **before)
    move(logs, moved := logs.with_name("moved"))
    summary = db.ingest(moved, **after)
    assert (summary.added, summary.replaced) == (0, 1)
    assert rows(db, LABELLED) == [(*expected, str(moved / name))]
    assert rows(db, "SELECT file FROM files UNION ALL SELECT file FROM skipped") == [
        (str(moved / name),)
    ]
    assert db.ingest(moved).unchanged_files == 1


def test_a_run_named_by_its_folder_counts_once_when_the_folder_is_renamed(db, logs):
    (run := logs / "first").mkdir()
    (run / "level_1_problem_1_sample_0_kernel.py").write_text(kernel())
    (run / "eval_results.json").write_text(
        json.dumps({"1": [{"sample_id": 0, "compiled": True, "correctness": True}]})
    )
    db.ingest(logs, **LABELS)
    run.rename(logs / "second")
    db.ingest(logs)
    ((*labels, path),) = rows(db, LABELLED)
    assert labels == ["mine", "tuned", "7"]
    assert path.startswith(str(logs / "second"))


def test_copies_in_two_runs_each_keep_their_own_when_both_move(db, logs):
    for run in ("before", "after"):
        db.ingest(claude_session(logs / run / "s.jsonl", "session", [1]), run=run)
    db.ingest(moved := logs.rename(logs.with_name("moved")))
    assert rows(db, "SELECT run, path FROM transcripts ORDER BY 1") == [
        (run, str(moved / run / "s.jsonl")) for run in ("after", "before")
    ]


def test_a_deleted_log_keeps_its_run_when_a_copy_is_given_another(db, logs):
    file = submission(logs, True)
    db.ingest(file, run="one")
    db.ingest(file.rename(logs / "again.json"), run="two")
    assert rows(db, "SELECT run FROM transcripts ORDER BY 1") == [("one",), ("two",)]


def test_a_copy_takes_over_from_a_deleted_original(db, logs):
    original = submission(logs, True)
    db.ingest(logs, model="tuned", tags={"seed": "7"})
    copy = shutil.copy(original, logs / "z-copy.json")
    db.ingest(logs)
    original.unlink()
    assert db.ingest(logs).skipped == []
    assert rows(db, LABELLED) == [("run-1", "tuned", "7", str(copy))]


def test_a_report_among_the_logs_hides_none_of_them(db, logs):
    submission(logs, True)
    traceminer("run", logs / "run-1", "--out", logs / "run-1", "--db", db.path)
    submission(logs, False, problem=2)
    summary = db.ingest(logs)
    assert (summary.transcripts, summary.skipped) == (2, [])
