"""Logs of real agents, against what their grader saw on disk, and logs that were once misread."""

import json
import shutil
from pathlib import Path

import pytest

from tests.commands import traceminer
from tests.readers import logs
from tests.readers.logs import read, read_one, substance
from tests.readers.test_every_format import SAVED_AS
from traceminer import Database
from traceminer.readers import discover

RECORDED, FAULTS = (Path(__file__).parent / name for name in ("recorded", "faults"))
CHECKS = json.loads((FAULTS / "checks.json").read_text())
RESPONSES_AND_COST = {
    "claude_background": (17, 0.05814),
    "claude_edits": (17, 0.05814),
    "codex_code_mode": (12, None),
    "codex_fork": (9, None),
    "codex_patches": (10, None),
    "gemini_cli": (7, None),
    "inspect": (5, None),
    "mini_text": (7, 0.021),
    "mini_tools": (7, 0.021),
    "opencode": (9, 0.0144),
    "openhands": (9, 0.027),
}


def read_folder(folder):
    results = [read(path) for path in sorted(discover([folder]))]
    assert [skip for _, skips in results for skip in skips if skip.kind != "unrelated"] == []
    return [transcript for transcripts, _ in results for transcript in transcripts]


def on_disk(name):
    runs = map(json.loads, (RECORDED / name / "on_disk.jsonl").read_text().splitlines())
    return [(run["ok"], run["code"]) for run in runs]


def judged(*transcripts):
    return [(c.ok, c.code) for transcript in transcripts for c in transcript.calls if c.purpose]


def tokens(*transcripts):
    turns = [turn for transcript in transcripts for turn in transcript.turns]
    names = ("input_tokens", "cached_input_tokens", "output_tokens")
    return [sum(getattr(turn, name) or 0 for turn in turns) for name in names]


@pytest.mark.parametrize("name", RESPONSES_AND_COST)
def test_every_verdict_and_file_is_the_one_on_disk(name):
    transcripts, expected = read_folder(RECORDED / name / "logs"), on_disk(name)
    if name == "openhands":
        expected[0] = None, expected[0][1]  # the log never shows how this slow run ended
    if name == "inspect":
        expected.pop()  # the final score repeats that of the last attempt
    assert judged(*transcripts) == expected
    responses, cost = RESPONSES_AND_COST[name]
    assert sum(len(transcript.turns) for transcript in transcripts) == responses
    assert tokens(*transcripts) == [1000 * responses, 400 * responses, 100 * responses]
    assert transcripts[0].cost_usd == (cost and pytest.approx(cost))


@pytest.mark.parametrize("name", [path.parent.name for path in RECORDED.glob("*/stream.jsonl")])
def test_a_stream_agrees_with_its_session_and_gives_way_to_it(name):
    (session,) = read_folder(RECORDED / name / "logs")
    stream = read_one(RECORDED / name / "stream.jsonl")
    for (ok, code), (true_ok, true_code) in zip(judged(stream), on_disk(name), strict=True):
        assert ok is true_ok or (ok is None and name == "claude_background")  # output was moved
        assert code in (true_code, None)
    assert (tokens(stream), stream.identity) == (tokens(session), session.identity)
    assert stream.fidelity < session.fidelity


def test_a_preview_whose_saved_output_is_missing_is_no_verdict(tmp_path):
    (session,) = (RECORDED / "claude_background/logs").glob("*.jsonl")
    verdicts = [ok for ok, _ in judged(read_one(tmp_path / "a", session.read_text()))]
    assert verdicts == [None, False, None, False, False]


def test_a_script_is_followed_where_codex_logs_no_events(tmp_path):
    (rollout,) = (RECORDED / "codex_code_mode").rglob("rollout-*")
    lines = [line for line in rollout.read_text().splitlines(True) if "item_completed" not in line]
    calls = [call for call in read_one(tmp_path / "a", "".join(lines)).calls if call.purpose]
    assert (calls[0].ok, calls[0].code) == (None, on_disk("codex_code_mode")[0][1])
    assert [call.ok for call in calls[1:]] == [False, True, True]


def test_a_command_that_the_log_never_sees_end_is_a_call_with_no_verdict(tmp_path):
    (rollout,) = (RECORDED / "codex_code_mode").rglob("rollout-*")
    start = rollout.read_text().partition("tools.write_stdin")[0].rpartition("\n")[0]
    assert judged(read_one(tmp_path / "a", start))[-1] == (None, on_disk("codex_code_mode")[3][1])


@pytest.mark.parametrize(
    "place", ["sessions/2026/12/24/{}", "archived_sessions/{}", "{fork}/old.log"]
)
def test_a_fork_finds_its_parent_wherever_that_is_kept(tmp_path, place):
    shutil.copytree(RECORDED / "codex_fork/logs", tmp_path, dirs_exist_ok=True)
    parent, fork = sorted(tmp_path.rglob("rollout-*"))
    moved = logs.write(tmp_path / place.format(parent.name, fork=fork.parent), parent.read_text())
    parent.unlink()
    assert judged(read_one(fork)) == on_disk("codex_fork")[2:]
    moved.unlink()
    (alone,), (skip,) = read(fork)
    assert (judged(alone), "history_base" in skip.cause) == ([(True, None)], True)


def test_opencode_reads_the_same_from_its_storage_folder(tmp_path):
    export = json.loads((RECORDED / "opencode/logs/export.json").read_text())
    pieces = {"session/project": [export["info"]]}
    pieces[f"message/{export['info']['id']}"] = [message["info"] for message in export["messages"]]
    pieces |= {f"part/{m['info']['id']}": m["parts"] for m in export["messages"]}
    for folder, records in pieces.items():
        for record in records:
            logs.write(tmp_path / folder / f"{record['id']}.json", logs.indented(record))
    assert substance(read_folder(tmp_path)) == substance(read_folder(RECORDED / "opencode/logs"))


@pytest.mark.parametrize("how", SAVED_AS)
@pytest.mark.parametrize("name", ["mini_tools", "gemini_cli", "opencode", "openhands"])
def test_how_a_log_was_saved_changes_nothing(tmp_path, name, how):
    files = sorted(
        (RECORDED / name / "logs").rglob("event-*" if name == "openhands" else "*.json*")
    )
    text = "".join(file.read_text() for file in files)
    (saved,), _ = read(tmp_path / "a", SAVED_AS[how](text))
    assert judged(saved) == judged(*read_folder(RECORDED / name / "logs"))


@pytest.mark.parametrize("name", CHECKS)
def test_a_log_that_was_misread_gives_the_right_value(db, name):
    db.ingest(*(path for path in (FAULTS / name).iterdir() if path.is_dir()))
    values = {path.stem: path.read_text() for path in (FAULTS / name).glob("*.py")}
    assert db.query(CHECKS[name], **values).rows() == [(True,)]


def test_an_export_as_atif_reads_back_the_same(db, tmp_path):
    db.ingest(*RECORDED.glob("*/logs"), FAULTS / "kernelbench-cut-backup/run")
    traceminer("export", "atif", "--out", tmp_path / "atif", "--db", db.path)
    again = Database(tmp_path / "again.duckdb")
    again.ingest(tmp_path / "atif")
    for sql in (
        "SELECT run, model, problem, outcome, cost_usd, reference_id FROM transcripts",
        "SELECT * EXCLUDE (transcript_id) FROM turns",
        "SELECT * EXCLUDE (transcript_id, call_id, arguments) FROM tool_calls",
        "SELECT turn_index, kernel_id, category, fixed FROM failures",
    ):
        before = db.query(f"{sql} ORDER BY ALL").rows()
        assert before and again.query(f"{sql} ORDER BY ALL").rows() == before
    for file in (tmp_path / "atif").iterdir():
        steps = json.loads(file.read_text())["steps"]
        assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
