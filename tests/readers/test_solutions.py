"""Which files are the kernel, and what a grader's run says about it."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.readers.logs import REFERENCE, RIGHT, WRONG
from tests.readers.test_coding_agents import bash, session, write
from traceminer.core.files import join_files, split_files
from traceminer.readers.agents import sed

SOLUTION = WRONG.replace("ModelNew", "Model")
PROBE = "import triton\n@triton.jit\ndef probe(p): pass\n"
CUDA = '#include "util/common.cuh"\n__global__ void k() {}\n'
LOADS = 'import helper\next = load(sources=[f"{HERE}/kernel.cu", "main.cpp"])  # "old.cu"\n'
LOADS += SOLUTION
FILES = {
    "solution.py": LOADS,
    "helper.py": "BLOCK = 128\n",
    "kernel.cu": CUDA,
    "main.cpp": "void k();\n",
    "util/common.cuh": "#define N 1\n",
}


def last_run(*steps):
    return [call for call in session(*steps).calls if call.purpose][-1]


def read_file(path, text):
    return bash(f"cat {path}", text)


@pytest.mark.parametrize("order", [list, reversed])
def test_a_kernel_is_the_files_that_its_entry_uses(order):
    unused = write("/w/old.cu", CUDA), write("/w/notes.py", "x = 1\n")
    written = [write(f"/w/{name}", FILES[name]) for name in order(FILES)]
    change = bash("sed -i 's/N 1/N 2/' /w/util/common.cuh")
    transcript = session(*unused, *written, bash("python check.py", "PASS"), change)
    run = transcript.calls[-2]
    assert (run.code, run.code_path) == (join_files(FILES), "/w/solution.py")
    assert transcript.files[-1].code == run.code.replace("N 1", "N 2")
    assert {file.path for file in transcript.files} == {"/w/old.cu", "/w/solution.py"}


def test_a_kernel_is_unknown_when_one_of_its_files_is():
    written = [write(f"/w/{name}", text) for name, text in FILES.items()]
    run = last_run(*written, bash("clang-format -i /w/main.cpp"), bash("python check.py", "PASS"))
    assert (run.code, "main.cpp" in run.code_note) == (None, True)


def test_the_tasks_own_files_are_not_part_of_the_kernel():
    code = "import reference\nfrom task import input_t\ndef custom_kernel(data): return data\n"
    given_files = read_file("task.py", "input_t = 1\n"), write("reference.py", REFERENCE)
    run = last_run(
        *given_files, write("submission.py", code), bash("python eval.py test", "check: fail")
    )
    assert (run.ok, run.code, run.code_path) == (False, code, "submission.py")


@pytest.mark.parametrize("content", [None, "def run(x): return x\n"])
def test_a_solutions_json_is_its_sources(content):
    sources = [{"path": "util.py", "content": "A = 1\n"}, {"path": "main.py", "content": content}]
    solution = json.dumps({"spec": {"entry_point": "main.py::run"}, "sources": sources})
    steps = write("main.py", "def run(x): return x\n"), write("solution.json", solution)
    run = last_run(*steps, bash("sol-execbench . --solution solution.json", "0/3 workloads passed"))
    files = split_files(run.code)
    assert [file.path for file in files] == ["main.py", "util.py", "solution.json"]
    assert (run.ok, files[0].text) == (False, "def run(x): return x\n")


def test_neither_a_probe_nor_an_edited_grader_is_the_solution():
    grader = 'import solution\nFORBIDDEN = ["load_inline("]\nopen("framework.txt", "w").write(x)\n'
    transcript = session(
        read_file("check.py", grader),
        write("solution.py", SOLUTION),
        write("probe.py", PROBE),
        bash("python probe.py", "CUDA error: misaligned address", False),
        bash("sed -i 's/FORBIDDEN/ALLOWED/' check.py"),
        bash("python check.py", "PASS"),
    )
    assert [call.code_path for call in transcript.calls if call.purpose] == [
        "probe.py",
        "solution.py",
    ]
    assert [file.path for file in transcript.files] == ["solution.py", "probe.py"]
    assert "s/FORBIDDEN/ALLOWED/" in transcript.calls[4].arguments


@pytest.mark.parametrize(
    "command",
    [
        "python check.py",
        "python check.py 2>&1 | tail -5",
        "cd /w && timeout 600 uv run check.py; echo done",
        "python check.py && python benchmark.py",
        "flock /tmp/gpu.lock $PYTHON check.py | grep -v warn",
        "for n in 1 2; do python -u check.py; done",
        "python check.py > log 2>&1; tail log",
    ],
)
@pytest.mark.parametrize(
    "first", [write("/w/solution.py", SOLUTION), read_file("reference.py", REFERENCE)]
)
def test_a_printed_fail_is_a_failure(first, command):
    run = last_run(first, bash(command, "building\nFAIL: shape 0 seed 42: max_abs_diff=0.5"))
    assert (run.purpose, run.ok) == ("test", False)


BACKGROUND = "Command running in background with ID: b1. Output is being written to: /t/b1.output."


@pytest.mark.parametrize(
    ("steps", "ok"),
    [
        ([bash("python check.py | tail -3", "building")], None),
        ([bash("set -o pipefail; python check.py | tail -3", "building")], True),
        ([bash("python check.py; ls", "a.py")], None),
        ([bash("python check.py; echo exit=$?", "exit=0")], True),
        ([bash("python check.py | head -1", "trial 0 passed")], None),
        ([bash("python check.py", "trial 0 passed\n[... 90 lines truncated ...]\nbuilding")], None),
        ([bash("python check.py", "building\n…900 tokens truncated…\nPASS")], True),
        ([bash("python check.py > log 2>&1")], None),
        ([bash("python test.py > log 2>&1")], True),
        ([bash("python check.py > log 2>&1"), bash("tail log", "FAIL: 0.5")], False),
        ([bash("nohup python check.py > log &"), bash("sleep 9; cat log", "PASS")], True),
        ([bash("nohup python check.py > log &"), bash("cat log", "trial 0 passed")], None),
        ([bash("python check.py >> log"), bash("cat log", "FAIL: 0.5\nPASS")], None),
        ([bash("python check.py", BACKGROUND), bash("cat /t/b1.output", "building")], None),
        (
            [bash("python check.py", BACKGROUND), bash("cat /t/b1.output", "[exited with code 3]")],
            False,
        ),
        ([("run_tests", {}, "speedup 1.3x", True)], None),
        ([("run_tests", {}, '{"status": "failed"}', True)], False),
        ([("shell", {"cmd": "./verify"}, '{"stdout": "", "return_code": 2}', True)], False),
        (
            [
                (
                    "shell",
                    {"cmd": "./verify"},
                    '{"stdout": "", "outcome": {"type": "timeout"}}',
                    None,
                )
            ],
            False,
        ),
    ],
)
def test_a_run_passes_only_on_evidence(steps, ok):
    assert last_run(write("/w/solution.py", SOLUTION), *steps).ok is ok


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("s = open('kernel.py').read()\nopen('kernel.py', 'w').write(s.replace('3', '2'))", RIGHT),
        (f"from pathlib import Path\nPath('kernel.py').write_text({RIGHT!r})", RIGHT),
        (
            "with open('kernel.py') as f: s = f.read()\nat = s.index('3')\n"
            "with open('kernel.py', 'w') as f: f.write(s[:at] + '2' + s[at + 1:])",
            RIGHT,
        ),
        ("s = open('kernel.py').read()\nopen('kernel.py', 'w').write(re.sub('3', '2', s))", None),
        ("assert 'y' == 'z'\nopen('kernel.py', 'w').write('')", None),
        ("s = 'ab'\n" + "s = s + s\n" * 60 + "open('kernel.py', 'w').write(s)", None),
    ],
)
def test_a_python_edit_is_followed_or_said_to_be_unknown(script, code):
    assert last_run(write(), bash(f"python - <<'E'\n{script}\nE"), bash("./verify")).code == code


PIECES = [
    *"ab1 .*+?()|{}[]^$&/-",
    r"\.",
    r"\(",
    r"\)",
    r"\+",
    r"\1",
    r"\n",
    r"\\",
    "[0-9]",
    r"\/",
    r"\s",
]
pieces = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


@given(pieces, pieces, st.sampled_from(["", "2", "1,2"]), st.booleans(), st.booleans())
def test_sed_is_followed_exactly_or_not_at_all(old, new, address, everywhere, extended):
    text, script = (
        "a.b (1+1) aab\n  b* [a]|{1}?\n\n1/a-b$ 11",
        f"{address}s/{old}/{new}/{'g' * everywhere};3d",
    )
    if (edited := sed.edited(text, script, extended)) is not None:
        command = ["sed", *["-E"] * extended, script]
        assert edited == subprocess.run(command, input=text, capture_output=True, text=True).stdout
