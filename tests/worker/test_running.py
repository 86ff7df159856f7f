import json
import select
import subprocess
import sys
import uuid
from dataclasses import asdict
from pathlib import Path

import pytest

from tests.worker.sources import CORRECT, DOUBLE, EXTENSION, kernel, outcome, problem
from tests.worker.test_containment import DAEMON, eventually, running
from traceminer.core.exceptions import TraceminerError
from traceminer.worker import machine
from traceminer.worker.batch import run_batch
from traceminer.worker.job import Job, Result, Settings
from traceminer.worker.runner import Runner

REPLAY = Settings(protocol="replay", trials=1)
CUDA = 'SOURCE = "__global__ void twice(float* x) {}"\n'


@pytest.mark.parametrize(
    ("code", "expected", "line"),
    [
        (kernel("x", "undefined_name"), ("compile_error", "load_error"), 8),
        (kernel("x", top="from torch.nothing import x\n"), ("compile_error", "load_error"), 4),
        (kernel("x.nothing()"), ("runtime_error", "runtime_exception"), 10),
        (kernel("x.double() @ x.mT"), ("runtime_error", "dtype_mismatch"), 10),
        ("# ModelNew comes later\n", ("compile_error", "missing_model_class"), None),
    ],
)
def test_an_exception_is_classed_and_placed(check, code, expected, line):
    result = check(code, DOUBLE)
    assert (outcome(result), result.line) == (expected, line)
    assert result.built is (expected[0] == "runtime_error")
    assert "traceminer" not in (result.output or "")


def test_a_compile_error_gives_the_first_diagnostic(check):
    top = "from torch.utils.cpp_extension import load_inline\n"
    top += "load_inline('broken', 'int f() { return missing; }', no_implicit_headers=True)\n"
    result = check(kernel("x * 2", top=top), DOUBLE)
    assert outcome(result) == ("compile_error", "compile_error")
    assert result.reason.startswith("main.cpp:") and "missing" in result.reason
    assert (result.built, result.build_path) == (False, "stock")
    caught = "try:\n    " + top.replace("\n", "\n    ") + "\nexcept RuntimeError:\n    pass\n"
    assert outcome(check(kernel("x * 2", top=caught), DOUBLE)) == ("invalid", "kernel_not_used")


def test_the_time_out_does_not_count_the_build(check):
    slow = '#include <regex>\\nbool f() { return std::regex_match(\\"' + uuid.uuid4().hex
    slow += '\\", std::regex(\\"a+\\")); }'
    top = "from torch.utils.cpp_extension import load_inline\n"
    top += f'load_inline("slow", "{slow}", no_implicit_headers=True, is_python_module=False)\n'
    result = check(kernel("x * 2", top=top), DOUBLE, protocol="replay", timeout=2, stock_build=True)
    assert outcome(result) == CORRECT
    assert not result.details["builds"][0]["cached"]


def test_another_entry_may_be_a_class_or_a_function(check):
    assert (
        outcome(check(kernel("x + x").replace("ModelNew", "Fast"), DOUBLE, entry="Fast")) == CORRECT
    )
    assert outcome(check("def run(x):\n    return x + x\n", DOUBLE, entry="run")) == CORRECT


def test_tensors_larger_than_the_window_cross_whole(check):
    reference = problem("x + 1", inputs="torch.arange(20_000_001.0)")
    assert outcome(check(kernel("1 + x"), reference, protocol="replay", trials=1)) == CORRECT


def test_a_missing_gpu_is_inconclusive(runner):
    result = runner.check(Job(kernel("x * 2"), DOUBLE), "cuda:99")
    assert (result.verdict, result.cause, result.built) == ("inconclusive", "no_gpu", True)
    result = runner.check(Job(kernel("x * 2", top=CUDA), DOUBLE), "cpu")
    assert (result.verdict, result.cause) == ("inconclusive", "no_gpu")
    with pytest.raises(TraceminerError, match="cuda:N"):
        runner.check(Job(kernel("x"), DOUBLE), "gpu")


def test_without_torch_only_the_syntax_is_judged(monkeypatch):
    monkeypatch.setattr(machine, "torch_versions", lambda: None)
    with Runner() as runner:
        assert runner.check(Job("class ModelNew(:", DOUBLE), "cpu").verdict == "compile_error"
        result = runner.check(Job(kernel("x"), DOUBLE), "cpu")
        assert result.verdict == "inconclusive" and "pip install" in result.reason
        with pytest.raises(TraceminerError, match="pip install"):
            runner.environment("cpu")


def test_the_caller_imports_neither_torch_nor_a_database():
    script = "import sys, traceminer.worker.batch, traceminer.worker.doctor\n"
    script += "assert not {'torch', 'duckdb', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])


def test_jobs_and_results_survive_json(runner):
    job = Job(kernel("x * torch.nan"), DOUBLE, Settings(python_path=("a",)), other_readings=("(",))
    assert Job.from_dict(json.loads(json.dumps(asdict(job)))) == job
    result = runner.check(job, "cpu")
    assert Result(**json.loads(json.dumps(asdict(result), allow_nan=False))) == result
    assert result.environment == runner.environment("cpu")


def test_prepare_builds_what_a_constructor_loads(runner):
    job = Job(kernel("self.ext.twice(x, 0)", EXTENSION + "self.ext = ext"), DOUBLE, REPLAY)
    (key,) = runner.prepare(job, "cpu")
    result = runner.check(job, "cpu")
    assert outcome(result) == CORRECT
    assert [(build["key"], build["cached"]) for build in result.details["builds"]] == [(key, True)]
    assert runner.prepare(Job("class ModelNew(:"), "cpu") == []


def test_a_batch_gives_every_job_its_own_verdict(runner):
    codes = [kernel("x * 2"), kernel("__import__('os').abort()"), "(", kernel("x")]
    results = dict(run_batch(runner, [Job(code, DOUBLE, REPLAY) for code in codes], ["cpu"], 2))
    verdicts = [results[index].verdict for index in range(4)]
    assert verdicts == ["correct", "runtime_error", "compile_error", "incorrect"]


def test_closing_a_batch_ends_its_children(runner):
    marker = uuid.uuid4().hex
    hanging = kernel("__import__('time').sleep(300)", top=DAEMON.format(marker))
    batch = run_batch(runner, [Job("("), Job(hanging, DOUBLE)], ["cpu"], 2)
    assert next(batch)[0] == 0
    assert eventually(lambda: running(marker))
    batch.close()
    assert eventually(lambda: not running(marker))


GATED = """import sys
from traceminer.worker.gate import Gate, open_lock_file
gate = Gate(open_lock_file(sys.argv[1]))
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


@pytest.fixture
def checks_on_one_gpu():
    """Each is a process that runs a line on its gate, and says whether it got through in time."""
    gpu, processes = uuid.uuid4().hex, []

    def start():
        command = [sys.executable, "-c", GATED, gpu]
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=Path(__file__).parents[2],
        )
        processes.append(process)

        def gets_through(line=None, patience=60):
            if line:
                process.stdin.write(f"{line}\n".encode())
            return bool(
                select.select([process.stdout], [], [], patience)[0] and process.stdout.readline()
            )

        assert gets_through("pass")
        return gets_through

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_checks_are_admitted_by_their_memory(checks_on_one_gpu):
    first, second, third = (checks_on_one_gpu() for _ in range(3))
    assert first("gate.admit(0.5)") and second("gate.admit(0.4)")
    assert not third("gate.admit(0.3)", patience=0.3)
    assert first("gate.admit(0.2)") and third()


def test_a_timing_waits_for_the_others_steps_and_they_for_it(checks_on_one_gpu):
    timing, other = checks_on_one_gpu(), checks_on_one_gpu()
    assert timing("gate.admit(0.1)") and other("gate.admit(0.1)")
    assert not timing("alone = gate.alone(lambda: False); alone.__enter__()", patience=0.5)
    assert other("gate.pause()") and timing()
    assert not other("gate.step()", patience=0.3)
    assert timing("alone.__exit__(None, None, None)") and other()


def test_timings_that_wait_for_a_long_step_do_not_stop_the_other_checks(checks_on_one_gpu):
    sanitizer, other, *timers = (checks_on_one_gpu() for _ in range(5))
    assert sanitizer("gate.admit(0.1)")
    for timer in timers:
        assert not timer("with gate.alone(lambda: False): pass", patience=0.1)
    assert other("gate.admit(0.1)") and other("gate.step(); gate.pause()")


def test_robustness_is_noted_and_changes_no_verdict(check):
    code = kernel("(x * 2).nan_to_num().reshape(6, 10, -1)")
    result = check(code, DOUBLE, robustness=True)
    assert outcome(result) == CORRECT
    assert result.details["robustness"] == {
        "a batch of 1": "wrong",
        "a batch of 5": "wrong",
        "a last dim of 11": "right",
        "a NaN in the input": "wrong",
        "an infinity in the input": "wrong",
    }


def test_timing_does_not_wait_for_a_step_that_leaves_the_gpu_quiet(checks_on_one_gpu):
    loading, timer = checks_on_one_gpu(), checks_on_one_gpu()
    assert loading("gate.admit(0.1)")
    assert timer("held = gate.alone(lambda: True); assert held.__enter__() is False")
    assert not loading("gate.step()", patience=0.3)
    assert timer("held.__exit__(None, None, None)")
    assert loading()


def test_a_small_check_passes_the_queue_but_not_one_that_must_be_alone(checks_on_one_gpu):
    large, waiting, small = (checks_on_one_gpu() for _ in range(3))
    assert large("gate.admit(1)")
    assert not waiting("gate.admit(1, only=True)", patience=0.3)
    assert not small("gate.admit(0)", patience=0.3)
    assert large("gate.leave()") and waiting()
    assert waiting("gate.leave()") and small()
    assert large("gate.admit(0.9)") and not waiting("gate.admit(0.9)", patience=0.3)
    assert small("gate.leave(); gate.admit(0)")
