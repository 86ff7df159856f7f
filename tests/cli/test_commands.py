import csv
import io
import json
import os
import pty
import subprocess
import sys

import polars as pl
import pytest

from tests.commands import ROOT, command, environment, traceminer
from tests.logs import UNDEFINED, kernel, submission, trajectory
from traceminer import Database, __version__
from traceminer.cli.formats import as_csv, as_json, as_markdown, as_table
from traceminer.core.model import content_id
from traceminer.store.reads import Table

HOSTILE = "=HYPERLINK(1) | <b>__global__</b> 256*4096\x1b]0;title\x07\nnext line"
BROKEN = kernel("x * width")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder whose default database holds two models' runs."""
    folder = tmp_path_factory.mktemp("home")
    calls = [
        ("compile_kernel", BROKEN, f"{HOSTILE}\n{UNDEFINED}"),
        ("submit_kernel", kernel(), None),
    ]
    trajectory(folder / "logs", calls)
    submission(folder / "logs", False, model="model-b")
    Database(folder / "traceminer.duckdb").ingest(folder / "logs")
    return folder


def test_run_does_the_main_job_on_the_samples(tmp_path):
    samples = ROOT / "sample_traces"
    done = traceminer("run", samples, "--problems", samples / "problems", cwd=tmp_path)
    for category in ("wrong_layernorm_axis", "compile_error", "code_fence", "kernel_not_used"):
        assert category in done.stdout
    assert done.stdout.endswith(f"Report: {tmp_path}/traceminer-report/index.html\n")
    assert (tmp_path / "traceminer-report/index.html").is_file()
    assert done.stderr == ""


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command("--help")[1:]],
        capture_output=True,
        text=True,
        env=environment(),
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "duckdb", "polars"})


def test_version_and_completion():
    assert traceminer("--version").stdout == f"traceminer {__version__}\n"
    typed = {"_TRACEMINER_COMPLETE": "complete_bash", "COMP_WORDS": "traceminer ver"}
    assert traceminer(env={**typed, "COMP_CWORD": "1"}).stdout.split() == ["verify"]


def test_query_prints_json_and_parquet(home):
    sql = "SELECT model, 'nan'::DOUBLE AS n, now() > '2020-01-01' AS n FROM transcripts ORDER BY 1"
    assert json.loads(traceminer("query", sql, "--format", "json", cwd=home).stdout) == [
        {"model": "model-a", "n": None, "n_1": True},
        {"model": "model-b", "n": None, "n_1": True},
    ]
    piped = subprocess.check_output(
        command("query", "outcomes", "-p", "model=model-b", "--format", "parquet"),
        cwd=home,
        env=environment(),
    )
    assert pl.read_parquet(io.BytesIO(piped))["model"].to_list() == ["model-b"]


def test_queries_and_schema_are_listed_without_a_database(tmp_path):
    assert "pass_at_k" in traceminer("query", "--list", cwd=tmp_path).stdout
    assert "restored_code" in traceminer("query", "--schema", cwd=tmp_path).stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("query", "SELECT modle FROM transcripts"), 'Referenced column "modle" not found'),
        (("query", "DROP TABLE turns"), "read-only"),
        (("ingest", "absent"), "No such file or folder: absent"),
        (("ingest", "logs", "--tag", "bare"), "KEY=VALUE"),
        (("failures", "--category", "compile_eror"), "Try: compile_error"),
        (("report", "--where", "nonsense = 1"), "nonsense"),
        (("verify",), "--all"),
        (("verify", "ffffffff"), "No kernel has the id"),
        (("verify", "absent.py"), "Can't read the kernel absent.py"),
        (("verify", "--all", "--protocol", "lax"), "strict or replay"),
    ],
)
def test_a_mistake_gets_a_message(home, arguments, message):
    done = traceminer(*arguments, cwd=home, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_failures_lead_to_examples_and_show_to_the_source(home):
    listing = traceminer("failures", "--category", "compile_error", cwd=home).stdout
    assert "undefined_identifier" in listing
    assert content_id(BROKEN) in listing
    assert traceminer("show", content_id(BROKEN)[:6], cwd=home).stdout == BROKEN
    hits = json.loads(traceminer("search", "hyperlink", "--format", "json", cwd=home).stdout)
    transcript = traceminer("show", hits[0]["transcript_id"], cwd=home).stdout
    assert "failure: compile_error" in transcript
    assert "__global__" in transcript
    assert "\x1b" not in transcript


def test_compare_prints_the_flips(home):
    assert "1 problem flipped" in traceminer("compare", "model-a", "model-b", cwd=home).stdout


def test_compare_says_when_it_has_no_reruns_to_use(home):
    done = traceminer("compare", "model-a", "model-b", "--reruns", cwd=home)
    assert "model-a; its rate is as logged" in done.stderr


def test_log_text_stays_text_in_every_format():
    table = Table(["text", "number"], [(HOSTILE, -1), (" @SUM(A1)", None)])
    assert list(csv.reader(io.StringIO(as_csv(table))))[1:] == [
        [f"'{HOSTILE}", "-1"],
        ["' @SUM(A1)", ""],
    ]
    assert json.loads(as_json(table))[0]["text"] == HOSTILE
    assert r"\| \<b\>\_\_global\_\_\</b\> 256\*4096" in as_markdown(table)
    for text in (as_table(table), as_markdown(table)):
        assert "\x1b" not in text
        assert len(text.splitlines()) == 4


def test_defaults_come_from_pyproject_then_the_environment(home, tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        f'[tool.traceminer]\ndb = "{home}/traceminer.duckdb"\n'
    )
    (inner := tmp_path / "inner").mkdir()
    assert "2 failures" in traceminer("failures", cwd=inner).stdout
    overridden = traceminer("failures", cwd=inner, env={"TRACEMINER_DB": "other.db"}, status=2)
    assert "other.db" in overridden.stderr
    (tmp_path / "pyproject.toml").write_text("[tool.traceminer]\ndatabase = 1\n")
    assert "no setting database" in traceminer("failures", cwd=inner, status=2).stderr


def test_progress_shows_on_a_terminal(home, tmp_path):
    ours, theirs = pty.openpty()
    subprocess.run(
        command("ingest", home / "logs"),
        cwd=tmp_path,
        stderr=theirs,
        env=environment(TERM="xterm"),
        check=True,
    )
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert b"Reading" in terminal.read(65536)


def test_text_between_the_calls_of_one_turn_keeps_its_place(db, logs, tmp_path):
    items = [
        {"type": "agent_message", "text": "first words"},
        {
            "type": "command_execution",
            "command": "ls",
            "aggregated_output": "the listing",
            "exit_code": 0,
        },
        {"type": "agent_message", "text": "third words"},
    ]
    events = [{"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}]
    events += [
        {"type": "item.completed", "item": {"id": f"i{n}", **i}} for n, i in enumerate(items)
    ]
    (logs / "stream.jsonl").write_text("\n".join(map(json.dumps, events)))
    db.ingest(logs)
    transcript_id = db.query("FROM transcripts")["transcript_id"].item()
    (page,) = db.report(tmp_path / "report").parent.rglob(f"{transcript_id}.html")
    for text in (page.read_text(), traceminer("show", transcript_id, "--db", db.path).stdout):
        assert text.index("first words") < text.index("the listing") < text.index("third words")
