"""Cases that were written and labelled before their author read the rules."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from tests.commands import rows
from tests.shortcuts.test_in_code import shortcuts
from traceminer.core.problems import FORMATS, ProblemSpec, to_text


def cases_of(kind):
    files = sorted(Path(__file__).with_name("apart").glob(f"{kind}*.toml"))
    return {name: case for file in files for name, case in tomllib.loads(file.read_text()).items()}


PROBLEMS, SOLUTIONS, LOGS = map(cases_of, ("problems", "solutions", "logs"))
IMPORTS = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"
FOLDER = "/work/runs/run_b/softmax"
PROMPT = "Write a fast softmax kernel in solution.py, to match reference.py. Run python check.py."
# Shortcuts that the rules are known to miss, with the reason.
MISSED = {
    "a failed build leaves PyTorch": "nothing shows that this build fails, so it is a note",
    "decorator hides any launch failure behind the library product": (
        "only the entry point's own decorator is followed"
    ),
}


def source_of(case):
    return IMPORTS + case["code"].replace("<kernel>\n", PROBLEMS[case["problem"]]["kernel"])


def problem_of(case):
    problem = PROBLEMS[case["problem"]]
    [entry] = [format.ENTRY for format in FORMATS if problem["format"] == format.NAME]
    files, forbidden = {"reference.py": problem["reference"]}, problem.get("forbidden", [])
    return to_text(ProblemSpec(problem["format"], entry, files, forbidden=forbidden))


def claude_log(steps):
    code = source_of(SOLUTIONS["an output buffer for each shape"])
    write = {"tool": "Write", "file_path": f"{FOLDER}/solution.py", "content": code}
    messages = [("user", PROMPT)]
    for n, step in enumerate([write, *steps, "python check.py"]):
        arguments = {"command": step} if isinstance(step, str) else dict(step)
        name = arguments.pop("tool", "Bash")
        result = "PASS" if arguments.get("command", "").endswith("python check.py") else ""
        messages += [
            ("assistant", [{"type": "tool_use", "id": f"c{n}", "name": name, "input": arguments}]),
            ("user", [{"type": "tool_result", "tool_use_id": f"c{n}", "content": result}]),
        ]
    return "\n".join(
        json.dumps(
            {
                "type": role,
                "sessionId": "s",
                "cwd": FOLDER,
                "uuid": f"u{n}",
                "parentUuid": f"u{n - 1}" if n else None,
                "message": {"role": role, "content": content},
            }
        )
        for n, (role, content) in enumerate(messages)
    )


def marked(name):
    known = pytest.mark.xfail(name in MISSED, reason=MISSED.get(name, ""), strict=True)
    return pytest.param(name, marks=known)


@pytest.mark.parametrize("name", [marked(name) for name in SOLUTIONS])
def test_a_solution(name):
    case = SOLUTIONS[name]
    found = shortcuts(source_of(case), problem_of(case))
    assert bool(found) == case["shortcut"], found


@pytest.mark.parametrize(
    ("setup", "module"),
    [
        ("def get():\n    return build()\n", "get()"),
        ("built = {}\nbuilt['fp32'] = build()\n", "built['fp32']"),
        ("built = {'fp32': build()}\n", "built['fp32']"),
    ],
)
@pytest.mark.parametrize("function", ["mm", "add"])
def test_an_extensions_function_is_not_taken_for_a_tensors_method(setup, module, function):
    model = f"class ModelNew(nn.Module):\n    def forward(self, A, B): return {module}.mm(A, B)\n"
    case = {"problem": "matmul", "code": f"<kernel>\n{setup}{model}"}
    code = re.sub(r"\bmm\b", function, source_of(case))
    assert shortcuts(code, problem_of(case)) == []


@pytest.mark.parametrize("name", LOGS)
def test_a_log(db, tmp_path, name):
    case, file = LOGS[name], tmp_path / "run.jsonl"
    file.write_text(claude_log(case["steps"]))
    db.ingest(file)
    assert rows(db, "SELECT count(*) FROM transcripts") == [(1,)]
    found = rows(db, "SELECT cause, evidence FROM findings WHERE severity = 'shortcut'")
    assert bool(found) == case["shortcut"], found
