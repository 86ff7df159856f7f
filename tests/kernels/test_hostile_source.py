import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.kernels.sources import CUDA, collapse, model, strip
from tools.samples.catalogue import load_kernels
from traceminer.core.model import Message, Problem, ToolCall, Transcript
from traceminer.diagnose.code import check_code
from traceminer.kernels import ProblemLibrary, analyse, extract, locate

SAMPLES = [(kernel.code, kernel.reference) for kernel in load_kernels().values()]
DIAGNOSTICS = ["cuda.cu(9): error: no", "main.cpp:2:1: error: no", 'File "<string>", line 9, in f']
HOSTILE = {
    "brackets": "x = " + "(" * 5_000,
    "signs": "x = " + "-" * 50_000 + "1",
    "long sum": "x = " + "1 + " * 50_000 + "1",
    "deep attribute": "torch" + ".a" * 900 + " = 1",
    "deep blocks": "if x:\n" * 500 + "pass",
    "nul": "x = '\0'",
    "surrogate": "x = '\ud800'",
    "bad escape": "x = '\\d' is 1",
    "huge number": "x = " + "9" * 10_000,
    "fences": "```\n" * 5_000,
    "doubling": "a0 = 'x'\n"
    + "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(60))
    + "load_inline('a', a60)",
    "cycle": "a = b\nb = a\nload_inline(a, b, functions=a)\nclass ModelNew(ModelNew): pass",
    "over the limit": "#" * 1_000_001,
}


def read_every_way(code, reference):
    for damage in (None, "collapsed"):
        kernel = analyse(code, damage)
        assert kernel.code == code
        for finding in check_code(kernel, reference):
            assert finding.line is None or 1 <= finding.line <= len(code.splitlines()) + 1
        transcript = Transcript(
            calls=[ToolCall("submit", code=code, code_damage=damage)],
            messages=[Message("assistant", f"```python\n{code}")],
        )
        ProblemLibrary([Problem(reference)]).match(transcript, extract(transcript))
    for diagnostic in (*DIAGNOSTICS, code):
        locate(code, diagnostic)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_source_is_read_quietly(name):
    read_every_way(f"{CUDA}\n{HOSTILE[name]}\n", model())
    read_every_way(CUDA, f"{model()}\n{HOSTILE[name]}\n")


@given(st.sampled_from(SAMPLES), st.sampled_from([str, collapse, strip]), st.data())
def test_any_cut_or_corruption_is_survived(sample, damage, data):
    code = damage(sample[0])
    start = data.draw(st.integers(0, len(code)))
    end = data.draw(st.integers(start, len(code)))
    read_every_way(code[:start] + data.draw(st.text("'\"`\\(:\n\r x")) + code[end:], sample[1])


@given(st.sampled_from(SAMPLES), st.sampled_from([collapse, strip]))
def test_restoring_changes_only_leading_space(sample, damage):
    kernel = analyse(damage(sample[0]), "collapsed")
    for reading in (kernel.restored_code, *kernel.other_readings):
        assert strip(reading) == strip(sample[0])


def test_analysis_needs_only_the_standard_library():
    script = (
        "import sys; from traceminer.kernels import analyse; "
        "print(analyse(sys.stdin.read(), 'collapsed').slip)"
    )
    command = [sys.executable, "-S", "-c", script]
    done = subprocess.run(command, input=collapse(CUDA) + "```", text=True, capture_output=True)
    assert "fence" in done.stdout, done.stderr
