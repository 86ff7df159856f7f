from tools.samples.catalogue import TRACES, load_kernels, load_results
from tools.samples.write import logs
from traceminer.kernels import load_problems


def test_the_sample_logs_are_what_the_recorded_results_give():
    written = logs()
    on_disk = {
        path.relative_to(TRACES).as_posix(): path.read_text("utf-8")
        for path in TRACES.glob("*/**/*.*")
        if path.relative_to(TRACES).parts[0] != "problems" and path.suffix != ".pyc"
    }
    assert on_disk == written
    assert len(written) >= 12


def test_every_sample_kernel_has_a_result_for_its_present_source():
    assert load_results().keys() == load_kernels().keys()


def test_the_sample_problems_are_those_that_the_kernels_solve():
    problems = load_problems(TRACES / "problems")
    assert {p.name for p in problems if p.level is None} == {"rms_norm_h256", "axpy", "bias_relu"}
    found = {f"level{p.level}/{p.number}_{p.name}" for p in problems if p.level}
    assert found == {kernel.problem for kernel in load_kernels().values()}
