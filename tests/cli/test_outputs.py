"""No output may replace a database, a log or a problem, and each may replace its own last one."""

import json
import os
import shutil

import pytest
from typer.testing import CliRunner

from tests.logs import MISMATCH, REFERENCE, claude_session, kernel, trajectory
from traceminer import Database, TraceminerError
from traceminer.cli import app
from traceminer.core.model import content_id

# Each command, with the name of a file that it writes inside a folder.
COMMANDS = {
    "export fixes --out": "",
    "export kernels --out": f"{content_id(kernel())}.py",
    "export tables --out": "turns.parquet",
    "query fixes --format json --out": "",
    "query fixes --format parquet --out": "",
    "query --schema --out": "",
    "verify --all --device cpu --bundle": "",
    "report --out": "index.html",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    calls = [("run_correctness", kernel("x"), MISMATCH), ("submit_kernel", kernel(), None)]
    trajectory(home, calls).rename(home / "log.json")
    (home / "problems").mkdir()
    for problem in ("problems/1_double.py", "other_problem.py"):
        (home / problem).write_text(REFERENCE)
    Database(home / "mine.db").ingest(home / "log.json", problems=home / "problems")
    shutil.copy(home / "mine.db", home / "other.db")
    claude_session(home / "never_ingested.jsonl", "session", [1])
    return home


def run(home, command, out):
    arguments = [*command.split(), str(out), "--db", str(home / "mine.db")]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_replaces_an_input(home, tmp_path, command):
    names = ["mine.db", "other.db", "log.json", "problems/1_double.py"]
    for index, name in enumerate([*names, "never_ingested.jsonl", "other_problem.py"]):
        before, outs = (home / name).read_bytes(), [home / name]
        for link in (os.symlink, os.link) if name in names else (os.symlink,):
            outs.append(tmp_path / f"{link.__name__}{index}")
            (outs[-1] / COMMANDS[command]).parent.mkdir(exist_ok=True)
            link(home / name, outs[-1] / COMMANDS[command])
        for out in outs:
            with pytest.raises(TraceminerError, match=r"won't write over|would replace it"):
                run(home, command, out)
        assert (home / name).read_bytes() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_takes_the_place_of_a_databases_side_files(home, command):
    for name in ("mine.db.wal", "other.db.wal", "mine.db.pending/a.jsonl", "mine.db.verdicts"):
        with pytest.raises(TraceminerError, match="part of a database"):
            run(home, command, home / name)
        assert not (home / name).exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_replaces_the_last_one(home, tmp_path, command):
    run(home, command, out := tmp_path / "out")
    with (file := out / COMMANDS[command]).open("ab") as stream:
        stream.write(b"\n# stale\n")
    run(home, command, out)
    assert not file.read_bytes().endswith(b"# stale\n")


def test_the_json_files_of_a_problem_are_not_replaced(home, tmp_path):
    tensor = {"shape": ["n"], "dtype": "float32"}
    definition = {
        "name": "double",
        "axes": {"n": {"type": "var"}},
        "inputs": {"x": tensor},
        "outputs": {"y": tensor},
        "reference": "def run(x):\n    return 2 * x\n",
    }
    workload = {"uuid": "a", "axes": {"n": 4}, "inputs": {"x": {"type": "random"}}}
    (tmp_path / "definition.json").write_text(json.dumps(definition))
    (tmp_path / "workload.jsonl").write_text(json.dumps(workload))
    for name in ("definition.json", "workload.jsonl"):
        with pytest.raises(TraceminerError, match="a problem"):
            run(home, "export fixes --out", tmp_path / name)
