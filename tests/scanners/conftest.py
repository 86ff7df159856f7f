import shutil

import pytest

from tests.report import logs
from tests.report.logs import kernel, passing, step, write_log
from tests.scanners.server import Server
from traceminer import Database, ScanOptions


@pytest.fixture(scope="session")
def ingested(tmp_path_factory):
    """Six transcripts. The first fails to compile, then gives wrong values, then passes."""
    folder = tmp_path_factory.mktemp("scanners") / "logs"
    broken = step("compile_kernel", kernel("factor"), logs.COMPILE_ERROR, "I will scale it.")
    wrong = step("run_correctness", kernel("3.0f"), logs.MISMATCH, "Three should\n  be right.")
    write_log(folder, [broken, wrong, *passing(kernel())])
    for problem in range(2, 7):
        write_log(folder, passing(kernel()), problem=problem)
    return logs.ingest(folder)


@pytest.fixture
def db(ingested, tmp_path):
    return Database(shutil.copy(ingested, tmp_path / "test.duckdb"))


@pytest.fixture
def server(monkeypatch):
    with Server() as running:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)  # so that no test can reach further
        yield running


@pytest.fixture
def scan(db, server):
    """Scan `db` through `server`, and return the rows in the order of their problems."""

    def run(question="Did it?", name="did", llm="tiny", scanner=None, where=None, **options):
        frame = db.scan(
            None if scanner else question,
            name=None if scanner else name,
            llm=llm,
            scanner=scanner,
            where=where,
            options=ScanOptions(**options),
        )
        problems = db.query("SELECT transcript_id, problem FROM transcripts")
        return frame.join(problems, "transcript_id").sort("problem", "turn_index").to_dicts()

    return run
