"""Totals for the real logs, against counts that share no code with the readers."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.readers.logs import read
from traceminer.readers import discover, load_readers
from traceminer.readers.registry import BUILT_IN

ROOT = Path(__file__).parents[2]


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def count_pages(path):
    text = path.read_text("utf-8")
    headers = re.findall(r"tools · (?:<[^>]*>)?tokens in=([\d,]+) · out=([\d,]+)", text)
    tokens = [sum(int(pair[side].replace(",", "")) for pair in headers) for side in (0, 1)]
    return text.count("call → "), *tokens


def count_claude(path):
    said = [record["message"] for record in records(path) if record["type"] == "assistant"]
    calls = {b["id"] for message in said for b in message["content"] if b["type"] == "tool_use"}
    usages = {message["id"]: message["usage"] for message in said}.values()
    read = sum(v for usage in usages for k, v in usage.items() if k.endswith("input_tokens"))
    return len(calls), read, sum(usage["output_tokens"] for usage in usages)


def count_codex(path):
    events = records(path)
    payloads = [event["payload"] for event in events if event["type"] == "response_item"]
    calls = sum(payload["type"].endswith("_call") for payload in payloads)
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    calls += sum(item["type"] in ("command_execution", "file_change") for item in items)
    infos = filter(None, (event.get("payload", {}).get("info") for event in events))
    usages = [i["last_token_usage"] for i in infos] + [e["usage"] for e in events if "usage" in e]
    return calls, *(
        sum(usage[key] for usage in usages) for key in ("input_tokens", "output_tokens")
    )


def count_atif(path):
    steps = [s for s in json.loads(path.read_bytes())["steps"] if "metrics" in s]
    calls = sum(len(s.get("tool_calls", ())) or s["message"].count('"keystrokes"') for s in steps)
    return calls, *(
        sum(s["metrics"][k] for s in steps) for k in ("prompt_tokens", "completion_tokens")
    )


def count_inspect(path):
    with zipfile.ZipFile(path) as archive:
        (usage,) = json.loads(archive.read("header.json"))["stats"]["model_usage"].values()
    return 0, usage["input_tokens"], usage["output_tokens"]


def count_key(key):
    return lambda path: (path.read_bytes().count(key), 0, 0)


COUNTERS = {
    "pasted": count_pages,
    "popcorn_html": count_pages,
    "popcorn_html_older": count_pages,
    "claude_code": count_claude,
    "codex": count_codex,
    "atif": count_atif,
    "inspect": count_inspect,
    "kernelbench_runs": count_key(b'"correctness":'),
    "custom": count_key(b'"eval":'),
}


def read_all(folder):
    readers = load_readers([ROOT / "examples/custom_reader.py"])
    results = [read(path, readers=readers) for path in discover([folder])]
    assert [skip for _, skips in results for skip in skips if skip.kind != "unrelated"] == []
    return [transcript for transcripts, _ in results for transcript in transcripts]


def totals(transcripts):
    turns = [turn for transcript in transcripts for turn in transcript.turns]
    calls = sum(len(transcript.calls) for transcript in transcripts)
    return [
        calls,
        sum(t.input_tokens or 0 for t in turns),
        sum(t.output_tokens or 0 for t in turns),
    ]


@pytest.mark.parametrize("name", COUNTERS)
def test_calls_and_tokens_match_an_independent_count(shared, name):
    folder = shared / "logs" / name
    counts = [COUNTERS[name](path) for path in folder.rglob("*") if path.is_file()]
    transcripts = read_all(folder)
    assert totals(transcripts) == [sum(column) for column in zip(*counts, strict=True)]
    assert len({transcript.identity for transcript in transcripts}) == len(transcripts)


def test_the_example_reader_finds_every_reference(shared):
    transcripts = read_all(shared / "logs/custom")
    assert len(transcripts) == 55
    assert all("def get_init_inputs" in transcript.reference for transcript in transcripts)


def test_the_corpus_totals_match(shared, tmp_path):
    command = [sys.executable, shared / "make_corpus.py", tmp_path, "40"]
    expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    transcripts = read_all(tmp_path)
    calls, _, written = totals(transcripts)
    failed = sum(c.ok is False and bool(c.purpose) for t in transcripts for c in t.calls)
    found = {"transcripts": len(transcripts), "tool_calls": calls, "failed_calls": failed}
    assert {**found, "output_tokens": written, "bytes": expected["bytes"]} == expected


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_format_is_documented(name):
    assert f"`{name}`" in (ROOT / "docs/reference/formats.md").read_text("utf-8")
