import json
import shutil
import signal
import subprocess
import sys

import pytest

from tests.commands import ROOT, environment, rows, start, traceminer, wait_until
from tests.logs import REFERENCE, cpp_kernel, kernel, trajectory
from tests.verdicts import outcomes
from traceminer import VerifyOptions
from traceminer.core.model import content_id
from traceminer.store.database import connect
from traceminer.verify.journal import pending_folder

ON_CPU = ("--device", "cpu")
CPU = VerifyOptions(device="cpu")
RIGHT = content_id(cpp_kernel(2))
# Fails on any import that a bare GPU host could not satisfy.
BARE_HOST = """
import runpy, sys
sys.modules.update(dict.fromkeys("duckdb polars libcst orjson selectolax loky yaml".split()))
runpy.run_module("traceminer", run_name="__main__")
"""


def test_logged_verdicts_are_confirmed_or_overturned(verified):
    db, printed = verified
    sql = """SELECT agreement, verdict, repaired_verdict
        FROM audits JOIN transcripts USING (transcript_id) ORDER BY problem"""
    assert rows(db, sql) == [
        ("confirmed", "correct", None),
        ("false_pass", "incorrect", None),
        ("false_fail", "correct", None),
        ("confirmed", "compile_error", "correct"),
        ("confirmed", "incorrect", None),
    ]
    assert "confirmed 3, false passes 1, false failures 1" in printed
    overturned = "SELECT min(runs) FROM verifications JOIN audits a USING (verification_id)"
    assert rows(db, f"{overturned} WHERE a.agreement LIKE 'false%'")[0][0] > 1


def test_a_verdict_is_reused_until_forced_or_something_changes(verified_copy):
    db = verified_copy
    first = db.verify(RIGHT[:8], options=CPU)["verification_id"].item()
    assert rows(db, "SELECT count(*) FROM verifications") == [(5,)]
    forced = db.verify(RIGHT, options=VerifyOptions(device="cpu", force=True))
    assert forced["verification_id"].item() != first
    db.verify(RIGHT, options=VerifyOptions(device="cpu", protocol="replay"))
    assert rows(db, "SELECT count(*) FROM verifications") == [(7,)]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_keeps_its_verdicts_and_resumes(verified, kernel_logs, db, ending):
    db.ingest(kernel_logs)
    batch = ("verify", "--all", *ON_CPU, "--json", "--db", db.path)
    with start(*batch, "--jobs", 1) as process:
        first = json.loads(process.stdout.readline())
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate()[1]
    assert 0 < rows(db, "SELECT count(*) FROM verifications")[0][0] < 5
    resumed = [json.loads(line) for line in traceminer(*batch).stdout.splitlines()]
    assert first["verification_id"] in {row["verification_id"] for row in resumed if row["reused"]}
    assert outcomes(db) == outcomes(verified[0])


def test_a_reader_and_a_batch_do_not_block_each_other(verified, kernel_logs, db, tmp_path):
    db.ingest(kernel_logs)
    with connect(db.path):
        process = start("verify", "--all", *ON_CPU, "--db", db.path)
        wait_until(lambda: any(pending_folder(db.path).glob("*.jsonl")))
    assert db.failures().height > 0
    assert db.report(tmp_path / "report").is_file()
    process.communicate()
    assert outcomes(db) == outcomes(verified[0])
    assert not pending_folder(db.path).exists()


def test_a_bundle_runs_in_shards_resumes_and_imports_once(verified, kernel_logs, db, tmp_path):
    db.ingest(kernel_logs)
    assert db.bundle(tmp_path / "jobs.pyz", everything=True) == 5

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "jobs.pyz", *ON_CPU, *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env=environment(PYTHONPATH=""),
        )
        assert done.returncode == 0, done.stderr
        printed.extend(
            line.partition("] ")[2].split(maxsplit=1)[1] for line in done.stdout.splitlines()
        )
        return done.stderr

    printed = []
    assert "3 of this shard's 3 jobs" in run("--shard", "0/2")
    results = tmp_path / "jobs.results"
    with (results / "shard-0-of-2.jsonl").open("a") as cut:
        cut.write('{"kernel_id": "a line that a kill cut sh')
    assert db.import_results(results) == 3
    assert "2 of this shard's 5 jobs" in run()
    assert (db.import_results(results), db.import_results(results)) == (2, 0)
    assert outcomes(db) == outcomes(verified[0])
    assert printed.count("correct") == 2
    assert printed.count("compile_error / code_fence / trailing_fence") == 1


def test_without_a_reference_only_the_build_is_confirmed(verified, db, logs, tmp_path):
    calls = [("compile_kernel", cpp_kernel(2), None), ("submit_kernel", cpp_kernel(2), None)]
    trajectory(logs, calls, reference=None)
    db.ingest(logs)
    for _ in range(2):
        assert "--problems" in db.verify(everything=True, options=CPU)["reason"].item()
    assert rows(db, "SELECT count(*) FROM verifications") == [(1,)]
    agreements = "SELECT agreement FROM audits ORDER BY turn_index"
    assert rows(db, agreements) == [("confirmed",), ("inconclusive",)]
    (tmp_path / "problem.py").write_text(REFERENCE)
    db.verify(RIGHT, reference=tmp_path / "problem.py", options=CPU)
    assert rows(db, agreements) == [("confirmed",)] * 2


@pytest.mark.parametrize(
    ("factor", "against", "status", "verdict"),
    [(2, True, 0, "correct"), (3, True, 1, "incorrect"), (2, False, 2, "inconclusive")],
)
def test_one_file_is_verified_on_a_bare_host(verified, tmp_path, factor, against, status, verdict):
    (tmp_path / "kernel.py").write_text(cpp_kernel(factor))
    (tmp_path / "problem.py").write_text(REFERENCE)
    reference = ["--reference", "problem.py"] * against
    done = subprocess.run(
        [sys.executable, "-c", BARE_HOST, "verify", "kernel.py", *reference, *ON_CPU, "--json"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=environment(PYTHONPATH=str(ROOT)),
    )
    assert done.returncode == status, done.stderr
    printed = json.loads(done.stdout)
    assert printed["verdict"] == verdict
    assert printed["repaired_verdict"] is None
    assert printed["seconds"] > 0
    assert (printed["category"] is None) == (verdict == "correct") or verdict == "inconclusive"


@pytest.mark.parametrize(
    ("name", "source", "run", "hint"),
    [
        ("add.cu", "__global__ void add(float* x) { x[0] += 1; }\n", "nvcc add.cu", "not Python"),
        (
            "add.py",
            "import triton\n\n@triton.jit\ndef add(x):\n    pass\n",
            "python add.py",
            "--entry",
        ),
    ],
)
def test_a_coding_agents_own_kind_of_file_is_not_accused(db, logs, name, source, run, hint):
    calls = [("Write", {"file_path": name, "content": source}), ("Bash", {"command": run})]
    messages = [{"role": "user", "content": "Write a kernel."}]
    for tool, given in calls:
        use = {"type": "tool_use", "id": tool, "name": tool, "input": given}
        result = {"type": "tool_result", "tool_use_id": tool, "content": "ok"}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    (logs / "chat.json").write_text(json.dumps(messages))
    db.ingest(logs)
    (found,) = db.verify(everything=True, options=CPU).to_dicts()
    assert found["verdict"] == "inconclusive"
    assert hint in found["reason"]
    assert rows(db, "FROM failures") == []


def test_a_sample_is_drawn_from_the_logged_passes_and_gives_a_rate(verified_copy):
    db = verified_copy
    drawn = [db.verify(sample=1, seed=s, options=CPU)["kernel_id"].item() for s in (0, 0, 1)]
    assert drawn[0] == drawn[1] and set(drawn) == {RIGHT, content_id(cpp_kernel(3))}
    said = traceminer("verify", "--sample", 9, *ON_CPU, "--db", db.path).stdout
    assert "1 of 2" in said


def test_a_speed_up_beside_the_logged_one_names_its_device(db, logs):
    pytest.importorskip("torch")
    row = {"kernel": kernel(), "reference": REFERENCE, "correct": True, "speedup": 5.5}
    (logs / "results.jsonl").write_text(json.dumps(row))
    db.ingest(logs)
    said = traceminer("verify", "--all", *ON_CPU, "--db", db.path).stdout
    assert "x on cpu, logged 5.50x" in said


def test_a_bundle_carries_a_problem_of_several_files(db, tmp_path):
    pytest.importorskip("torch")
    folder = shutil.copytree(ROOT / "tests/problems/task_folder", tmp_path / "run/task")
    db.ingest(tmp_path / "run")
    shutil.rmtree(folder)
    assert db.bundle(tmp_path / "jobs.pyz", everything=True) == 1
    command = [sys.executable, "jobs.pyz", *ON_CPU]
    subprocess.run(command, cwd=tmp_path, env=environment(PYTHONPATH=""), check=True)
    db.import_results(tmp_path / "jobs.results")
    assert rows(db, "SELECT verdict FROM verification_sizes") == [("correct",)] * 3
