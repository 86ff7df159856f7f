"""A KernelBench run gives the counts that KernelBench's own scripts give."""

import json

import pytest

from tests.logs import kernel
from traceminer.readers import load_readers, read_file

STOCK = "dataset_name: ScalingIntelligence/KernelBench\ndataset_src: local\nlevel: 1\n"


def evaluation(correct):
    metadata = {"hardware": "H100", "correctness_issue": None if correct else "Output mismatch"}
    return {"compiled": True, "correctness": correct, "runtime": 2.0, "metadata": metadata}


def run_folder(folder, config, results=None, kernels=()):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "generation_config.yaml").write_text(config)
    if results:
        (folder / "eval_results.json").write_text(json.dumps(results))
    for problem in kernels:
        (folder / f"level_1_problem_{problem}_sample_0_kernel.py").write_text(kernel(note=problem))
    return folder


def test_kernel_files_count_once_before_and_after_their_evaluation(db, tmp_path):
    folder = run_folder(tmp_path / "run", "model_name: m\nbackend: triton\n", kernels=(1, 2))
    sql = "SELECT run, model, level, problem, outcome FROM transcripts ORDER BY problem"
    assert db.ingest(folder).skipped == []
    assert db.query(sql).rows() == [("run", "m", 1, "1", None), ("run", "m", 1, "2", None)]
    assert db.query("fast_p").is_empty()
    (folder / "eval_results.json").write_text(json.dumps({"1": [evaluation(True)]}))
    assert db.ingest(folder).skipped == []
    assert db.query(sql)["outcome"].to_list() == ["correct", None]


@pytest.mark.parametrize(
    ("config", "problems"),
    [(STOCK + "subset: [null, null]", 100), (STOCK + "subset: [1, 10]", 10), ("level: 1", 4)],
)
def test_a_problem_that_was_never_evaluated_fails(db, tmp_path, config, problems):
    results = {"1": [evaluation(True)] * 2, "2": [evaluation(False)] * 2, "3": []}
    db.ingest(run_folder(tmp_path / "run", config, results, kernels=(4,)))
    for name, given in ("fast_p", {"p": 0}), ("pass_at_k", {}):
        assert db.query(name, **given)[name].item() == 1 / problems
        assert db.query(name, unevaluated=False, **given)[name].item() == 0.5


def test_a_baseline_file_gives_the_reference_times(db, tmp_path):
    def baseline(folder, mean):
        times = {"level1": {"1_Double.py": {"mean": mean, "hardware": folder}}}
        (file := tmp_path / "in" / folder / "baseline_time_torch.json").parent.mkdir()
        file.write_text(json.dumps(times))
        return file

    run_folder(tmp_path / "in" / "run", "level: 1", {"1": [evaluation(True)]})
    other_gpu = baseline("A100", 1.0)
    db.ingest(tmp_path / "in")
    assert db.query("fast_p")["fast_p"].item() is None
    baseline("H100", 6.0)
    assert db.ingest(tmp_path / "in").skipped == []
    assert db.query("SELECT speedup FROM results").item() == 3
    assert db.query("fast_p")["fast_p"].item() == 1
    db.ingest(other_gpu)
    assert db.query("SELECT speedup FROM results").item() == 0.5


@pytest.mark.parametrize(
    ("config", "entry", "tolerance"),
    [
        ("level: 1", evaluation(True), 1e-2),
        (STOCK, [evaluation(True)], 1e-2),
        (STOCK + "precision: fp32", [evaluation(True)], 1e-4),
        (STOCK + "precision: bf16", [evaluation(True)], 1e-2),
        (STOCK, [evaluation(True) | {"ref_runtime": 1}], None),
        ("level: 1", [evaluation(True)], None),
    ],
)
def test_the_tolerance_is_that_of_the_harnesss_version(tmp_path, config, entry, tolerance):
    folder = run_folder(tmp_path / "run", config, {"1": entry})
    (transcript,) = read_file(folder / "eval_results.json", load_readers())
    assert transcript.tolerance == tolerance
