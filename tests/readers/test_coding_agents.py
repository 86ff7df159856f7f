"""Kernel files rebuilt from edits, and tied to the commands that ran them."""

import difflib
import json
import shlex

import pytest

from tests.readers import logs
from tests.readers.logs import RIGHT, WRONG
from traceminer.readers import TranscriptBuilder

TRACEBACK = "Traceback (most recent call last):\nAssertionError"
CHECK = "from kernel import ModelNew\nassert torch.allclose(ModelNew()(x), y)\n"


def write(path="/w/kernel.py", content=WRONG):
    return "Write", {"file_path": path, "content": content}, "File created", True


def edit(old="* 3", new="* 2", ok=True):
    return "Edit", {"file_path": "/w/kernel.py", "old_string": old, "new_string": new}, "", ok


def bash(command, output="", ok=True):
    return "Bash", {"command": command}, output, ok


def session(*steps):
    builder = TranscriptBuilder()
    for tool, arguments, output, ok in steps:
        builder.start_turn()
        builder.call(tool, arguments)
        builder.result(None, output, ok)
    return builder.finish()


def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch"


UPDATE = "*** Update File: kernel.py\n@@ class ModelNew(torch.nn.Module):\n def forward(self, x):\n"
UPDATE = UPDATE.replace("\n def", "\n     def") + "-        return x * 3\n+        return x * 2"
DIFF = "".join(
    difflib.unified_diff(
        WRONG.splitlines(True), RIGHT.splitlines(True), "a/kernel.py", "b/kernel.py"
    )
)
EDITS = [{"old_string": "3", "new_string": "4"}, {"old_string": "4", "new_string": "2"}]
REPLACE = {"command": "str_replace", "path": "/w/kernel.py", "old_str": "3", "new_str": "2"}


@pytest.mark.parametrize(
    "change",
    [
        write(content=RIGHT),
        edit(),
        ("MultiEdit", {"file_path": "/w/kernel.py", "edits": EDITS}, "", True),
        ("str_replace_editor", REPLACE, "edited", None),
        ("apply_patch", patch(UPDATE), "Success", True),
        ("exec", f"const p = {json.dumps(patch(UPDATE))}; await tools.apply_patch(p)", "", None),
        ("exec", f"await tools.apply_patch(`{patch(UPDATE)}`)", "", None),
        bash(f"apply_patch <<'E'\n{patch(UPDATE)}\nE"),
        bash(f"git apply <<'E'\n{DIFF}E"),
        bash(f"cat > fix.diff <<'E'\n{DIFF}E\ngit apply fix.diff"),
        bash(f"patch -p1 <<'E'\n{DIFF}E", "patching file kernel.py"),
        bash(f"printf '%s' {shlex.quote(RIGHT)} > kernel.py"),
        ("shell", {"command": ["apply_patch", patch(UPDATE)]}, "", True),
        bash(f"cat > kernel.py << 'EOF'\n{RIGHT}EOF"),
        bash(f"echo 'import torch' > kernel.py; cat >> kernel.py <<'E'\n{RIGHT[13:]}E"),
        bash(f"cd /w && cat <<EOF > kernel.py\n{RIGHT}EOF\necho done"),
        bash(f"cat <<'E' | tee /w/kernel.py >/dev/null\n{RIGHT}E"),
        bash("bash -lc " + shlex.quote(f"cat > new.txt <<'E'\n{RIGHT}E\nmv new.txt kernel.py")),
    ],
)
def test_each_version_is_tied_to_the_command_that_ran_it(change):
    run = "python test_kernel.py"
    transcript = session(write(), bash(run, TRACEBACK, False), change, bash(run, "PASSED"))
    judged = [verdict for verdict in logs.verdicts(transcript) if verdict[0]]
    assert judged == [("test", False, WRONG), ("test", True, RIGHT)]
    assert [(file.code, file.turn_index) for file in transcript.files] == [(WRONG, 0), (RIGHT, 2)]


def test_an_edit_that_failed_changes_nothing():
    calls = session(write(), edit(ok=False), bash("./verify")).calls
    assert (calls[1].purpose, calls[1].ok, calls[2].code) == (None, False, WRONG)


@pytest.mark.parametrize(
    "change",
    [
        bash("sed -i 'y/3/2/' kernel.py"),
        bash("perl -pi -e 's/3/2/' /w/kernel.py"),
        bash("git checkout -- ."),
        bash(f"git apply -R <<'E'\n{DIFF}E"),
        bash(f"git apply <<'E'\n{DIFF}E", "error: corrupt patch at line 9", False),
        bash(f"patch -p1 <<'E'\n{DIFF.replace('* 3', '* 9')}E"),
        bash("python gen.py > kernel.py"),
        bash("cp /elsewhere/best.py kernel.py"),
        bash(f"cat > kernel.py <<EOF\n{RIGHT}N = $SIZE\nEOF"),
        bash("python - <<'E'\nopen('kernel.py', 'w').write(new)\nE"),
        edit(old="not there"),
        ("exec", "await tools.apply_patch(`*** Begin Patch\n${body}`)", "", None),
        ("apply_patch", patch(UPDATE.replace("* 3", "* 9")), "", True),
        ("file_change", {"changes": [{"path": "/w/kernel.py", "kind": "update"}]}, "", True),
    ],
)
def test_a_change_that_the_log_does_not_spell_out_is_said_so(change):
    _, changed, run = session(write(), change, bash("./verify", TRACEBACK, False)).calls
    assert (changed.purpose, run.purpose, run.ok, run.code) == (None, "test", False, None)
    assert "kernel.py" in run.code_note


def test_a_file_printed_later_tells_what_was_run():
    steps = write(), bash("sed -i y/3/2/ kernel.py"), bash("./verify"), bash("cat kernel.py", RIGHT)
    run = session(*steps).calls[2]
    assert (run.code, run.code_note) == (RIGHT, None)


def test_a_file_that_was_read_can_be_edited():
    listing = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(WRONG.splitlines(), 1))
    read = "Read", {"file_path": "/w/kernel.py"}, listing, True
    transcript = session(read, edit(), bash("./verify"))
    assert (transcript.calls[-1].code, [file.code for file in transcript.files]) == (RIGHT, [RIGHT])


@pytest.mark.parametrize(
    ("command", "output", "flag", "purpose", "ok"),
    [
        ("grep -n shared kernel.py", "", False, None, False),
        ("ls build/", "ls: cannot access 'build/'", False, None, False),
        ("cat test.log", TRACEBACK, True, None, True),
        ("pip install triton", TRACEBACK, False, None, False),
        ("python -c 'import torch; print(torch.x)'", TRACEBACK, False, None, False),
        ("python plot.py", TRACEBACK, False, None, False),
        ("python test.py --help", "usage", True, None, True),
        ("cd nowhere && python test.py", "bash: cd: nowhere: No such file", False, None, False),
        ("python test.py | grep speedup", "", False, None, False),
        ("python test.py | grep speedup", "Exit code 1", False, None, False),
        ("python test.py && ls out", "Exit code: 2\nls: cannot access 'out'", False, None, False),
        ("ls out && python test.py", "Exit code 2\nls: cannot access 'out'", False, None, False),
        ("python test.py", "Exit code 1", False, "test", False),
        ("python test.py; echo exit code $?", "built\nexit code 1", True, "test", False),
        ("docker run -v ./w:/w image python test.py", TRACEBACK, False, "test", False),
        ("docker cp ./test.py box", "no such container", False, None, False),
        ("modal run eval.py::main --src kernel.py", TRACEBACK, False, "test", False),
        ("python test.py", "The user doesn't want to proceed", False, None, False),
        ("python -m py_compile kernel.py", "", True, None, True),
        ("python -m py_compile kernel.py", "SyntaxError: bad", False, "compile", False),
        ("python kernel.py", "", True, "compile", True),
        ("python -c 'import kernel'", TRACEBACK, False, "compile", False),
        ("python bench.py", "1.2 ms", True, "compile", True),
        ("python bench.py", TRACEBACK, False, "test", False),
        (f"python -c '{CHECK}'", "", True, "test", True),
        ("CUDA_VISIBLE_DEVICES=0 timeout 60 uv run python test.py", "", True, "test", True),
        ("python scripts/run_and_check.py src=kernel.py", "correctness=False", True, "test", False),
        ("python -m pytest -q", "3 passed, 0 failed", True, "test", True),
        ("pytest -q 2>&1 | tail -3", "1 failed, 2 passed", True, "test", False),
        ("python test.py 2>&1 | tail", TRACEBACK, True, "test", False),
        ("python test.py || true", "Correctness: FAIL", True, "test", False),
        ("./verify | tail", "\x1b[31mFAILED\x1b[0m", True, "test", False),
        ("./verify", "14/16 workloads passed", True, "test", False),
        ("cat test.py; ./verify", "  print('FAILED')\n16/16 passed", True, "test", True),
        ("python test.py | head -2", "Building", True, "test", None),
        ("python test.py > log 2>&1 &", "", True, "test", None),
        ("python test.py", "Command running in background with ID: b1", True, "test", None),
        ("python test.py", "Command timed out after 2m", False, "test", False),
    ],
)
def test_what_a_command_says_about_the_kernel(command, output, flag, purpose, ok):
    call = session(write(), bash(command, output, flag)).calls[-1]
    assert (call.purpose, call.ok, call.code) == (purpose, ok, WRONG if purpose else None)


@pytest.mark.parametrize("key", ["cmd", '"cmd"'])
def test_a_command_inside_javascript_is_seen(key):
    script = f"text((await tools.exec_command({{{key}: './verify', workdir: '/w'}})).output)"
    call = session(write(), ("exec", script, TRACEBACK, None)).calls[-1]
    assert (call.purpose, call.ok, call.code) == ("test", False, WRONG)


def test_tests_of_other_code_are_not_about_kernels():
    steps = write("/w/app.py", "print(1)\n"), bash("pytest", "1 failed", False), bash("make test")
    transcript = session(*steps)
    assert ([call.purpose for call in transcript.calls], transcript.files) == ([None] * 3, [])


def test_among_several_kernels_none_is_guessed():
    both = write(), write("/w/other.py", RIGHT), write("/w/check.py", CHECK)
    runs = bash("python check.py"), bash("./verify other.py"), bash("./verify", TRACEBACK, False)
    by_import, by_name, unnamed = session(*both, *runs).calls[3:]
    assert (by_import.code, by_name.code, unnamed.code) == (WRONG, RIGHT, None)
    assert "kernel.py, other.py" in unnamed.code_note


def test_a_long_command_gets_the_verdict_that_a_poll_fetched():
    start = "exec_command", {"cmd": "./verify"}, "Process running with session ID 7\n", None
    poll = "write_stdin", {"session_id": 7}, "Process exited with code 1\nOutput:\nbad", False
    _, run, polled = session(write(), start, poll).calls
    assert (run.purpose, run.ok, run.result[-3:], polled.purpose) == ("test", False, "bad", None)


@pytest.mark.parametrize(
    ("tool", "purpose"),
    [
        ("compile_kernel", "compile"),
        ("static_check", "compile"),
        ("profile_kernel", "compile"),
        ("run_correctness", "test"),
        ("mcp__bench__evaluateKernel", "test"),
        ("submit_kernel", "submit"),
    ],
)
def test_a_harness_tool_is_known_by_its_name(tool, purpose):
    call = session((tool, {"kernel_code": WRONG, "n": 1}, '{"correct": false}', True)).calls[0]
    assert (call.purpose, call.ok, call.code, call.arguments) == (purpose, False, WRONG, '{"n":1}')


def test_a_failed_build_counts_though_the_log_never_shows_the_file():
    (run,) = session(bash("python relu.py", "Error building extension 'relu'", False)).calls
    assert (run.purpose, run.ok, run.code) == ("test", False, None)
    assert "relu.py" in run.code_note


@pytest.mark.parametrize("result", ["CUDA out of memory.", "Evaluation timed out after 60 s"])
def test_a_result_with_no_error_flag_can_still_be_a_failure(result):
    assert session(("submit_kernel", {"kernel_code": WRONG}, result, None)).calls[0].ok is False


@pytest.mark.parametrize(
    ("output", "ok"),
    [
        ("Trial 1/2 passed\nTrial 2/2 passed", True),
        ("1/2 trials passed", False),
        ("MaxError: 3e-8\nPASS", True),
        ("KeyError: 3 is unknown", False),
        ("MISMATCHES: 0\nFAILED tests: 0\n0/5 failed", True),
        ("MISMATCH: 0.25", False),
        ("FAILED: 0/5 trials", False),
        ("2/5 failed", False),
        ("CUDA error: no error", True),
    ],
)
def test_a_count_of_no_failures_is_not_a_failure(output, ok):
    assert session(write(), bash("python test.py", output)).calls[-1].ok is ok


PRINTS = "from kernel import ModelNew\nprint((ModelNew()(x) - y).abs().max())\n"


@pytest.mark.parametrize(
    ("command", "output", "purpose", "ok"),
    [
        ("python bench.py", "Extension built successfully\n1.2 ms", "compile", True),
        ("python bench.py", "compiled: True\n1.2 ms", "compile", True),
        ("python bench.py", "correct: True\n1.2 ms", "test", True),
        (f"python -c '{PRINTS}'", "tensor(3.5)", "compile", True),
        (f"python -c '{PRINTS}'", "tensor(3.5)\nFalse", "test", False),
        (f"python -c '{PRINTS}'", "tensor(0.)\nTrue", "test", True),
        ("python test.py", "max diff 3.5 allclose False", "test", False),
        ("python test.py", "allclose(atol=1e-4): False", "test", False),
        ("python test.py", "All close: False", "test", False),
        ("python test.py", "Outputs do not match!", "test", False),
        ("python test.py", "Test not passed", "test", False),
        ("python test.py 2>&1 | tail -2", "    assert same\nAssertionError", "test", False),
        ("./verify | tail -1", "triton.runtime.errors.OutOfResources: shared", "test", False),
        ("pytest | tail -1", "=== 1 error in 0.31s ===", "test", False),
        ("cat test.py; python test.py | head -1", "print('PASSED')\nBuilding", "test", None),
        ("python test.py | head -1", "Loaded successfully", "test", None),
        ("./verify", "Command was moved to the background (ID: b7).", "test", None),
        ("./verify", "Command was manually backgrounded by user with ID: b7.", "test", None),
    ],
)
def test_a_clean_exit_is_not_always_a_pass(command, output, purpose, ok):
    call = session(write(), bash(command, output)).calls[-1]
    assert (call.purpose, call.ok) == (purpose, ok)


@pytest.mark.parametrize("result", ["Kernel submitted successfully.", "Submission received", WRONG])
def test_a_receipt_is_no_verdict(result):
    transcript = session(("submit_kernel", {"kernel_code": WRONG}, result, True))
    assert (transcript.calls[0].ok, transcript.outcome) == (None, None)


@pytest.mark.parametrize("answer", ["All tests passed.", "Mended the test that FAILED."])
def test_an_answer_that_the_tool_repeats_is_no_verdict(answer):
    submit = session(write(), ("submit", {"answer": answer}, answer, None)).calls[-1]
    assert (submit.purpose, submit.ok, submit.code) == ("submit", None, WRONG)


def test_a_tool_that_only_saves_a_kernel_does_not_build_it():
    save = "write_kernel", {"kernel_code": WRONG}, "Saved.", True
    transcript = session(save, ("run_correctness", {}, "FAILED", True))
    assert logs.verdicts(transcript) == [(None, True, None), ("test", False, WRONG)]
    builds_too = session((*save[:2], "Saved. Compilation failed.\n" + TRACEBACK, True))
    assert logs.verdicts(builds_too) == [("compile", False, WRONG)]


def test_a_test_that_saves_its_results_is_still_a_test():
    script = f"{CHECK}# checks kernel.py\nsys.stdout.write('done')\n"
    script += "out = 'result.json'\nopen(out, 'w').write(text)\nPath('a.log').write_text(text)\n"
    run = session(write(), write("/w/check.py", script), bash("python check.py", TRACEBACK, False))
    assert logs.verdicts(run)[-1] == ("test", False, WRONG)


def test_a_run_after_a_patch_may_fail_to_find_something():
    script = f"apply_patch <<'E'\n{patch(UPDATE)}\nE\npython test.py"
    failed = bash(script, "RuntimeError: Failed to find C compiler.", False)
    assert logs.verdicts(session(write(), failed))[-1] == ("test", False, RIGHT)


FIRST_LINE = {"path": "/w/kernel.py", "start_line": 1, "end_line": 1}


@pytest.mark.parametrize(
    "step",
    [
        ("apply_patch", patch(UPDATE), "patch rejected by user", None),
        ("shell", {"cmd": f"cat > kernel.py <<'E'\n{RIGHT}E"}, "command rejected by user", None),
        (*write(content=RIGHT)[:2], "<tool_use_error>Read it first</tool_use_error>", None),
        ("read_file", FIRST_LINE, "     1\timport torch", True),
        ("Task", {"prompt": "Review kernel.py"}, "It multiplies by 3.", True),
        bash("git checkout -b faster"),
        bash("cp ../notes/*.md ."),
    ],
)
def test_what_leaves_a_kernel_as_it_was(step):
    assert session(write(), step, bash("./verify")).calls[-1].code == WRONG


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (("str_replace_editor", {**REPLACE, "file_text": ""}, "edited", None), RIGHT),
        (("append_file", {"path": "kernel.py", "content": "#\n"}, "", True), WRONG + "#\n"),
        (
            ("write_file", {"path": "kernel.py", "content": "#\n", "mode": "append"}, "", True),
            WRONG + "#\n",
        ),
        (
            ("replace", {**edit("x", "y")[1], "expected_replacements": 2}, "", True),
            WRONG.replace("x", "y"),
        ),
        (edit("x", "y"), None),
        (bash("git -C /w checkout ."), None),
        (bash("git switch main"), None),
        (bash("cp ../best/*.py ."), None),
        (bash("python test.py || cp good.txt kernel.py", "PASSED"), None),
        (("Task", {"prompt": "Mend kernel.py"}, "I fixed the factor.", True), None),
    ],
)
def test_a_run_is_never_tied_to_an_outdated_kernel(change, code):
    steps = write(), bash(f"cat > good.txt <<'E'\n{RIGHT}E"), change, bash("./verify kernel.py")
    assert session(*steps).calls[-1].code == code


@pytest.mark.parametrize("backup", ["best/kernel.py", "/tmp/kernel.py"])
def test_a_backup_of_the_same_name_is_another_file(backup):
    saved, spoiled = bash(f"cp kernel.py {backup}"), write("kernel.py")
    steps = write("kernel.py", RIGHT), saved, spoiled, bash(f"cp {backup} kernel.py")
    assert session(*steps, bash("./verify kernel.py")).calls[-1].code == RIGHT


def test_files_of_one_name_in_two_folders_stay_apart():
    steps = write("v1/kernel.py"), write("kernel.py", RIGHT), bash("./verify v1/kernel.py")
    assert session(*steps).calls[-1].code == WRONG


def test_a_shell_may_start_each_command_in_the_same_folder():
    saved = bash(f"cd w && cat > kernel.py <<'E'\n{WRONG}E")
    assert session(saved, bash("cd w && ./verify kernel.py")).calls[-1].code == WRONG


@pytest.mark.parametrize(
    "shown",
    [
        f"{RIGHT}[The command completed with exit code 0.]",
        f"{RIGHT}\n[stdout]\n{RIGHT}",
        f"STDOUT:\n{RIGHT}STDERR:\n",
        json.dumps({"stdout": RIGHT}),
    ],
)
def test_a_harnesses_own_words_are_not_part_of_a_printed_file(shown):
    steps = write(), bash("sed -i y/3/2/ kernel.py"), bash("./verify"), bash("cat kernel.py", shown)
    assert session(*steps).calls[2].code is None
