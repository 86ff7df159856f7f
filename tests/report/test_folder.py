"""The report's folder: what is rewritten, what is removed, and what is never touched."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from tests.report import logs
from tests.report.site import files, parse, transcript_page, write
from traceminer.core.exceptions import TraceminerError
from traceminer.readers.files.walk import REPORT_MANIFEST
from traceminer.report import assembly, stamp
from traceminer.report.folder import MANIFEST, STAMP, opened
from traceminer.report.pages import explorer
from traceminer.report.transcript import batches, chunks, search_index, writing
from traceminer.store.database import connect


@pytest.fixture
def out(report, tmp_path):
    return shutil.copytree(report, tmp_path / "out")


def test_a_second_report_rewrites_nothing(database, out):
    summary = write(database, out)
    assert (summary.written, summary.removed) == (0, 0)
    assert summary.unchanged == len(files(out)) - 1


def test_a_report_is_skipped_only_while_nothing_at_all_has_changed(database, tmp_path, monkeypatch):
    database, out, runs = shutil.copy(database, tmp_path / "db"), tmp_path / "out", []

    def write_site(connection, folder, *options):
        runs.append(options)
        folder.reserve({"index.html"})
        folder.write("index.html", b"page")
        return stamp.Covered(6, None)

    def runs_again(**options):
        before = len(runs)
        assert write(database, out, **options).transcripts == 6
        return len(runs) > before

    def change_a_row():
        with connect(database, write=True) as connection:
            connection.execute("UPDATE transcripts SET model = 'gamma'")

    monkeypatch.setattr(assembly, "write_site", write_site)
    assert runs_again() and not runs_again()
    for change in (
        change_a_row,
        lambda: monkeypatch.setattr(stamp, "_own_files", lambda: [(1, 2)]),  # a new release
        lambda: (out / "index.html").write_text("PAGE"),
        (out / "index.html").unlink,
        lambda: (out / STAMP).write_text("["),
        lambda: os.utime(out / STAMP, ns=(0, database.stat().st_mtime_ns)),  # a coarse clock
    ):
        change()
        assert runs_again() and not runs_again()
    assert runs_again(redact=True) and not runs_again(redact=True) and runs_again()
    assert runs_again(where="level = 2") and runs_again(where="level = 2") and runs_again()


def test_ingest_is_told_of_every_file_of_a_report(report):
    listed = (report / REPORT_MANIFEST).read_text().splitlines()
    assert (report / STAMP).exists() and {STAMP, *files(report)} - set(listed) == {MANIFEST}


def test_a_report_that_outgrows_the_memory_limit_is_written_without_it(
    database, report, tmp_path, monkeypatch
):
    overview, errors = assembly.overview_page, [duckdb.OutOfMemoryException()]

    def failing_once(*arguments):
        if errors:
            raise errors.pop()
        return overview(*arguments)

    monkeypatch.setattr(assembly, "overview_page", failing_once)
    write(database, tmp_path)
    assert not errors and files(tmp_path) == files(report)


def test_a_new_transcript_leaves_the_pages_of_the_others_alone(tmp_path):
    logs.write_log(tmp_path / "logs", logs.passing(logs.kernel()))
    write(logs.ingest(tmp_path / "logs"), tmp_path / "out")
    first = transcript_page(tmp_path / "out", "scale_1")
    before = first.stat()
    logs.write_log(tmp_path / "logs", logs.passing(logs.kernel("2.f")), problem=2)
    write(logs.ingest(tmp_path / "logs"), tmp_path / "out")
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert transcript_page(tmp_path / "out", "scale_2").exists()


def test_a_narrower_report_leaves_only_its_own_files_and_the_users(database, out, tmp_path):
    mine = {
        "notes.txt": b"mine",
        "transcripts/mine.html": b"mine",
        "comparisons/mine.html": b"mine",
    }
    for name, content in mine.items():
        (out / name).write_bytes(content)
    assert write(database, out, where="level = 2").removed > 0
    write(database, tmp_path / "fresh", where="level = 2")
    assert files(out) == files(tmp_path / "fresh") | mine


def test_only_transcripts_that_changed_are_rendered_again(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 1)  # a chunk for each transcript
    monkeypatch.setattr(search_index, "_CHUNKS_A_VOLUME", 1)
    for problem in (1, 2, 3):
        logs.write_log(
            tmp_path / "logs", logs.passing(logs.kernel(f"{problem}.f")), problem=problem
        )
    database, out, rendered = logs.ingest(tmp_path / "logs"), tmp_path / "out", []
    write(database, out)
    render = writing.render
    monkeypatch.setattr(writing, "render", lambda *a: rendered.append(a[0].name) or render(*a))
    logs.add_rerun(database, logs.kernel("2.f"), "incorrect", category="wrong_values")
    rerun, edited = (transcript_page(out, f"scale_{problem}") for problem in (2, 3))
    edited.write_text("damaged")
    with (out / "search" / "index-0.js").open("a") as volume:
        volume.write("damaged")
    write(database, out)
    assert {out / name for name in rendered} == {rerun, edited}
    write(database, tmp_path / "fresh")
    assert files(out) == files(tmp_path / "fresh")


def test_pages_from_worker_processes_equal_those_made_in_one(database, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 1)
    write(database, tmp_path / "one")
    monkeypatch.setattr(writing, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(batches, "_BATCH_BYTES", 100_000)
    write(database, tmp_path / "many")
    assert files(tmp_path / "many") == files(tmp_path / "one")


def test_a_long_list_is_split_into_linked_pages(database, report, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "_LISTED_A_PAGE", 4)
    monkeypatch.setattr(explorer, "_ROWS_AT_ONCE", 4)
    write(database, tmp_path)
    first = parse(tmp_path / "transcripts" / "index.html")
    second = parse(tmp_path / "transcripts" / first.css_first(".pager a").attributes["href"])
    listed = [{a.attributes["href"] for a in page.css(".names a")} for page in (first, second)]
    assert list(map(len, listed)) == [4, 2] and not listed[0] & listed[1]
    assert files(tmp_path)["assets/rows.js"] == files(report)["assets/rows.js"]


def test_a_strangers_file_is_never_replaced(database, tmp_path):
    (tmp_path / "index.html").write_text("my site")
    with pytest.raises(TraceminerError, match=r"index\.html was not written by traceminer"):
        write(database, tmp_path)
    assert files(tmp_path) == {"index.html": b"my site"}


def test_a_file_in_place_of_the_folder_is_refused(database, tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(TraceminerError, match="needs a folder"):
        write(database, tmp_path / "out")


def test_an_edited_manifest_cannot_remove_other_files(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    kept = [tmp_path / "outside.html", out / "notes.txt"]
    for path in kept:
        path.write_text("mine")
    (out / MANIFEST).write_text(f"../outside.html\n{kept[0]}\nnotes.txt\n")
    with opened(out) as folder:
        folder.remove_all_but(set())
    assert all(path.exists() for path in kept)


def test_damaged_and_missing_pages_are_repaired(database, report, out):
    (out / "audit.html").unlink()
    (out / "index.html").write_bytes(b"\0" * (out / "index.html").stat().st_size)
    assert write(database, out).written == 2
    assert files(out) == files(report)


def test_a_full_disk_is_named_and_a_second_run_completes(database, report, tmp_path, monkeypatch):
    replace, room = Path.replace, iter(range(4))

    def until_full(path, target):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(TraceminerError, match="No space left"):
        patch.setattr(Path, "replace", until_full)
        write(database, tmp_path)
    write(database, tmp_path)
    assert files(tmp_path) == files(report)


KILLED = """
import os, signal, sys
from pathlib import Path
from traceminer.report import write_report
from traceminer.store.database import connect

def die(done, total):
    assert "polars" not in sys.modules
    if done == 3:
        os.kill(os.getpid(), signal.SIGKILL)

with connect(Path(sys.argv[1])) as connection:
    write_report(connection, Path(sys.argv[2]), progress=die)
"""


def test_a_killed_report_leaves_no_orphan_behind(database, tmp_path):
    out, fresh = tmp_path / "out", tmp_path / "fresh"
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", KILLED, database, out], cwd=root).returncode == -9
    assert len(list((out / "transcripts").iterdir())) == 3
    for folder in (out, fresh):
        write(database, folder, where="level = 2")
    assert files(out) == files(fresh)


def test_a_second_writer_is_told(database, tmp_path):
    with opened(tmp_path), pytest.raises(TraceminerError, match="Another report"):
        write(database, tmp_path)
