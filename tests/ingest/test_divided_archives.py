import shutil

import pytest

from tests.commands import contents, rows
from tests.logs import claude_session
from traceminer import Database
from traceminer.ingest import tasks
from traceminer.ingest.context import InputFile
from traceminer.store.files import FileRecord, Labels


def file(name, size):
    return InputFile(name, name, size, Labels())


def test_an_archive_read_by_two_processes_gives_the_rows_of_one(db, logs, tmp_path, monkeypatch):
    for index in range(12):
        claude_session(logs / f"{index}.jsonl", f"session-{index}", range(3 * index, 3 * index + 3))
    shutil.copy(logs / "3.jsonl", logs / "copy.jsonl")
    with (logs / "4.jsonl").open("a") as damaged:
        damaged.write("{not json\n")
    archive = shutil.make_archive(tmp_path / "logs", "gztar", logs)
    whole = Database(tmp_path / "whole.duckdb")
    whole.ingest(archive, jobs=1)
    monkeypatch.setattr(tasks, "_ARCHIVE_BYTES_PER_PART", 100)

    assert db.ingest(archive, jobs=2).added == 12

    assert contents(db) == contents(whole)
    skipped = "FROM skipped ORDER BY ALL"
    assert rows(db, skipped) == rows(whole, skipped)
    assert rows(db, "SELECT kind FROM skipped ORDER BY 1") == [("duplicate",), ("record",)]
    assert db.ingest(archive, jobs=2).unchanged_files == 1


def test_only_a_large_archive_is_divided_and_the_order_is_kept():
    files = [file("a.jsonl", 10), file("b.tar.gz", 10**8), file("c.zip", 10), file("d.json", 10**8)]
    planned = [[(f.file, f.part) for f in task] for task in tasks.plan_tasks(files, processes=2)]
    assert planned == [
        [("a.jsonl", 0)],
        [("b.tar.gz", 0)],
        [("b.tar.gz", 1)],
        [("c.zip", 0), ("d.json", 0)],
    ]


@pytest.mark.parametrize(("second", "stamp"), [("same", "same"), ("other", ""), (None, None)])
def test_an_archive_is_current_only_if_every_part_read_the_same_file(second, stamp):
    def outcome(stamp):
        return stamp and tasks.Outcome([FileRecord("a.zip", Labels(), stamp)])

    planned = tasks.plan_tasks([file("a.zip", 10**8)], processes=2)
    [(task, joined)] = tasks.join_parts(zip(planned, map(outcome, ("same", second)), strict=True))
    assert task == [file("a.zip", 10**8)]
    assert (joined and joined.files[0].stamp) == stamp
