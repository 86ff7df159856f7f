"""Kernels with no log, and the result files of the harnesses whose problems lie beside them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.logs import REFERENCE, kernel, trajectory
from traceminer import Database
from traceminer.analysis.kernel_files import kernel_layout
from traceminer.core.files import join_files
from traceminer.kernels.on_disk import read_kernel
from traceminer.kernels.problems import ProblemReader

SAMPLES = Path(__file__).parents[2] / "sample_traces" / "problems"
ATTEMPTS = """SELECT t.problem, p.format, ok, kernel_id FROM transcripts t
    JOIN tool_calls USING (transcript_id) LEFT JOIN problems p USING (reference_id) ORDER BY ALL"""


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text)
    return folder


@pytest.fixture
def problems(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "in", ignore=shutil.ignore_patterns("level*"))


def test_each_kernel_beside_a_problem_is_one_unlogged_attempt(db, problems, tmp_path):
    helped = "import helper\n" + kernel()
    write(problems / "case", reference_py=REFERENCE, kernel_py=helped, helper_py="X = 1\n")
    summary = db.ingest(problems)
    assert [row[:3] for row in db.query(ATTEMPTS).rows()] == [
        *[("axpy", "gpu_mode", None)] * 2,
        *[("bias_relu", "task_folder", None)] * 2,
        ("case", "kernelbench", None),
        *[("rms_norm_h256", "sol_execbench", None)] * 2,
    ]
    assert summary.skipped == []
    assert db.query("FROM failures").is_empty() and db.query("FROM flags").is_empty()

    out = tmp_path / "out"
    for _ in range(2):
        assert db.export_kernels(out) == 7
    sql = "SELECT kernel_id, reference_id FROM tool_calls JOIN transcripts USING (transcript_id)"
    for kernel_id, reference_id in db.query(sql).rows():
        files = list(db.kernel_files(kernel_id))
        entry = "solution.json" if "solution.json" in files else files[0]
        file = out / kernel_id / entry if files[1:] else out / f"{kernel_id}.py"
        assert read_kernel(file) == db.kernel(kernel_id)
        (reference,) = out.glob(f"{kernel_id}.reference*")
        assert ProblemReader().one(reference).reference_id == reference_id

    (problems / "case" / "helper.py").write_text("X = 2\n")
    assert db.ingest(problems).replaced == 1


def test_paths_from_a_log_stay_inside_the_export():
    names = ["/work/main.py", "../../up.cu", "/work", "C:\\x\\..\\y.h", "/work/main.py/", ".."]
    layout = kernel_layout("id", join_files({name: name for name in names}), None)
    assert sorted(layout.values()) == sorted(names)
    assert all(path.startswith("id/") and ".." not in path for path in layout)
    assert not any(Path(a) in Path(b).parents for a in layout for b in layout)


def test_a_kernel_file_gives_way_to_the_log_that_wrote_it(db, tmp_path):
    logs = write(tmp_path / "logs", reference_py=REFERENCE, kernel_py=kernel())
    log = trajectory(logs, [("submit_kernel", kernel(), None)])
    summary = db.ingest(logs)
    assert (summary.transcripts, summary.added) == (1, 1)
    assert [skip.kind for skip in summary.skipped] == ["duplicate"]
    assert db.query("SELECT path FROM transcripts").item() == str(log)


def test_a_malformed_problem_is_named_and_the_others_go_on(db, problems, tmp_path):
    workloads = problems / "sol_execbench" / "rms_norm" / "workload.jsonl"
    whole = workloads.read_text()
    workloads.write_text(whole.replace('"rows": 16', '"rows": "many"'))
    trajectory(tmp_path / "logs", [("submit_kernel", kernel(), None)])
    (skip,) = db.ingest(tmp_path / "logs", problems=problems).skipped
    assert f"{workloads}, line 2: axes.rows must be a whole number" in skip.cause
    assert db.query("skipped")["cause"].to_list() == [skip.cause]
    assert db.query("FROM problem_files").height == 2
    workloads.write_text(whole)
    db.reclassify(problems=problems)
    assert db.query("skipped").is_empty()


def test_a_format_of_the_users_own_finds_its_problems_and_kernels(db, tmp_path):
    source = """
from traceminer.core.problems import ProblemSpec
ENTRY, SOLUTIONS, harness = "answer", ("try_*.py",), None
def read(location):
    if location.means("puzzle.py"):
        return ProblemSpec("puzzle", ENTRY, {"puzzle.py": location.text("puzzle.py")}, "p")
"""
    own = [write(tmp_path, puzzle_py=source) / "puzzle.py"]
    folder = write(tmp_path / "in" / "p", puzzle_py="N = 1\n", try_1_py="def answer(): pass\n")
    db.ingest(folder, problem_formats=own)
    assert db.query(ATTEMPTS).row(0)[:2] == ("p", "puzzle")
    db.reclassify(problems=folder.parent, problem_formats=own)
    assert db.query("SELECT name FROM problem_files").item() == "p"


def trace(solution, rows, status, **more):
    evaluation = {"status": status, "environment": {"hardware": "H100"}, "log": "", **more}
    workload = {"uuid": str(rows), "axes": {"rows": rows}}
    about = {"definition": "rms_norm_h256", "workload": workload, "solution": solution}
    return json.dumps({**about, "evaluation": evaluation}) + "\n"


@pytest.mark.parametrize("layout", ["side by side", "parallel trees"])
def test_traces_give_one_attempt_for_each_solution(db, problems, layout):
    folder = problems / "sol_execbench" / "rms_norm"
    traces = folder / "traces.jsonl"
    if layout == "parallel trees":
        traces = folder / "traces/model-a/norm/rms_norm_h256.jsonl"
        traces.parent.mkdir(parents=True)
        moves = {f.name: f"solutions/a/norm/rms_norm_h256/{f.name[9:]}" for f in folder.glob("s*")}
        moves["definition.json"] = "definitions/norm/rms_norm_h256.json"
        moves["workload.jsonl"] = "workloads/norm/rms_norm_h256.jsonl"
        for old, new in moves.items():
            (folder / new).parent.mkdir(parents=True, exist_ok=True)
            (folder / old).rename(folder / new)
    times = [{"latency_ms": 1, "reference_latency_ms": reference} for reference in (2, 8)]
    traces.write_text(
        trace("rms_norm_right", 4, "PASSED", performance=times[0])
        + trace("rms_norm_wrong", 4, "PASSED", performance=times[0])
        + trace("rms_norm_right", 5, "PASSED", performance=times[1])
        + trace("rms_norm_wrong", 5, "INCORRECT_NUMERICAL", correctness={"max_absolute_error": 3})
    )
    db.ingest(folder)
    sql = """SELECT r.model, correct, round(speedup, 6), final_kernel_id NOTNULL, reference_match
        FROM results r JOIN transcripts USING (transcript_id) ORDER BY 1"""
    assert db.query(sql).rows() == [
        ("model-a", True, 4.0, True, "log"),
        ("model-b", False, None, True, "log"),
    ]
    ((category, evidence),) = db.query("SELECT category, evidence FROM failures").rows()
    assert category == "wrong_values" and "rows=5" in evidence


TESTED = "test-count: 2\ntest.0.spec: size: 8\ntest.0.status: pass\ntest.1.spec: size: 9\n"
WRONG = "test.1.status: fail\ntest.1.error: mismatch found!\nERROR AT (8,): 1 2\ncheck: fail\n"


@pytest.mark.parametrize(
    ("rest", "ok"), [("test.1.status: pass\ncheck: pass\n", True), (WRONG, False), ("", None)]
)
def test_gpu_modes_output_is_the_verdict_of_the_submission_beside_it(db, problems, rest, ok):
    folder = problems / "gpu_mode" / "axpy"
    (folder / "solutions" / "wrong.py").rename(folder / "submission.py")
    shutil.rmtree(folder / "solutions")
    (folder / "out.txt").write_text(TESTED + rest)
    db.ingest(folder)
    ((problem, _, logged, kernel_id),) = db.query(ATTEMPTS).rows()
    assert (problem, logged) == ("axpy", ok) and kernel_id
    if ok is False:
        assert "workload size: 9: failed" in db.query("SELECT result FROM tool_calls").item()
        assert db.query("SELECT category FROM failures").item() == "wrong_values"


def test_an_archive_of_solutions_is_matched_with_its_problems_by_name(tmp_path):
    packed = shutil.make_archive(tmp_path / "s", "zip", SAMPLES / "sol_execbench")
    db = Database(tmp_path / "db.duckdb")
    db.ingest(packed, problems=SAMPLES)
    assert db.query("SELECT reference_match FROM transcripts").rows() == [("name",)] * 2
