"""Walking folders, archives, limits, and users' own readers."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest
import zstandard

from tests.readers import logs
from tests.readers.logs import LOGS, read, read_one, substance, write
from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Skip
from traceminer.readers import discover, load_readers
from traceminer.readers.files import jsontext, limits

LOG = LOGS["claude_code"].encode()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members, links=(), mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return packed.getvalue()


def test_the_walk_finds_each_file_once_whatever_is_in_the_way(tmp_path):
    wanted = [write(tmp_path / name, "x") for name in ("b/1", "b/2", "c")]
    for name in (".git/x", "env/pyvenv.cfg", "out/.traceminer-report", "out/x", "t.duckdb"):
        write(tmp_path / name, "x")
    for name, target in (("a", "c"), ("b/up", ".."), ("loop", "loop")):
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe")
    found = list(discover([tmp_path, tmp_path / "c", tmp_path / "absent"]))
    assert [item for item in found if not isinstance(item, Skip)] == wanted
    skipped = {os.path.basename(item.path) for item in found if isinstance(item, Skip)}
    assert skipped == {"pipe", "loop", "absent", "env"}


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9,
        logs.WRONG,
        "call = attempt.call\nresult = judge (ok)\n",
        'import os\nchat = [\n{"role": "user", "content": "hi"},\n]\n',
        '{"name": "a package"}',
        '{"input": [{"role": "user", "content": "A question in a data set"}]}',
        "<html><body><div class='card'>index</div></body></html>",
        zipped({"weights/data.pkl": b"\x80\x02"}),
    ],
)
def test_what_is_no_log_is_skipped_quietly(tmp_path, content):
    transcripts, skips = read(tmp_path / "a", content)
    assert (transcripts, [skip.kind for skip in skips]) == ([], ["unrelated"])


def test_kernels_in_an_unknown_format_are_not_skipped_quietly(tmp_path):
    _, (skip,) = read(tmp_path / "a.json", logs.indented({"tries": [logs.WRONG]}))
    assert (skip.kind, "--reader" in skip.cause) == ("file", True)


def test_a_checkpoint_is_judged_by_its_head(tmp_path):
    with (tmp_path / "weights.bin").open("wb") as file:
        file.truncate(5 << 30)
    assert [skip.kind for skip in read(tmp_path / "weights.bin")[1]] == ["unrelated"]


@pytest.mark.parametrize(
    "pack",
    [
        bz2.compress,
        lzma.compress,
        zstandard.compress,
        lambda log: gzip.compress(gzip.compress(log)),
        lambda log: zipped({"d/x": log}),
        lambda log: tarred({"d/x": log}),
        lambda log: tarred({"d/x.gz": gzip.compress(log)}, mode="w:gz"),
        lambda log: zstandard.compress(tarred({"in.zip": zipped({"d/x": log})})),
    ],
)
@pytest.mark.parametrize("name", ["claude_code", "messages-list"])
def test_a_packed_log_is_the_same_log(tmp_path, pack, name):
    plain = read_one(tmp_path / "a", LOGS[name])
    packed = read_one(tmp_path / "b", pack(LOGS[name].encode()))
    assert (substance([packed]), packed.identity) == (substance([plain]), plain.identity)


def test_members_find_their_siblings_inside_the_archive_only(tmp_path):
    outside = write(tmp_path / "outside.py", logs.WRONG)
    results = b'{"1": {"compiled": true, "correctness": true}, "2": {"compiled": false}}'
    members = {"../run/e.json": results, "../run/k.py": logs.RIGHT.encode()}
    names = [f"../run/level_1_problem_{n}_sample_0_kernel.py" for n in (1, 2)]
    links = zip(names, ("k.py", str(outside)), strict=True)
    transcripts, _ = read(tmp_path / "in/a.tar", tarred(members, links))
    assert [transcript.calls[0].code for transcript in transcripts] == [logs.RIGHT, None]
    assert transcripts[0].path.endswith("a.tar!../run/e.json")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "in", "outside.py"]


def test_cut_compression_keeps_what_came_before(tmp_path):
    noise = os.urandom(200_000).hex().encode()
    for packed in (gzip.compress(LOG + noise), tarred({"a": LOG, "b": noise}, mode="w:gz")):
        (transcript,), skips = read(tmp_path / "a", packed[:-50_000])
        assert len(transcript.calls) == 2
        assert any("cut or damaged" in skip.cause for skip in skips)
    assert [skip.kind for skip in read(tmp_path / "a", zipped({"a": LOG})[:-30])[1]] == ["file"]


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        lambda log: zipped({"x": log}),
        lambda log: tarred({"x": log}, mode="w:gz"),
    ],
)
def test_a_log_past_the_size_limit_is_refused_without_being_held(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 16 * limits.MIB)
    path = write(tmp_path / "a", pack(LOG + b"\n" * (20 * limits.MIB)))
    tracemalloc.start()
    transcripts, skips = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (transcripts, skips[0].kind) == ([], "file")
    assert "limit" in skips[0].cause
    assert peak < 8 * limits.MIB


def test_an_archive_that_expands_too_far_is_refused_as_one(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 2)
    _, skips = read(tmp_path / "a", zipped({str(n): b"." * 200_000 for n in range(50)}))
    assert len(skips) == 2
    assert (skips[-1].path, "times its size" in skips[-1].cause) == (str(tmp_path / "a"), True)


@pytest.mark.parametrize(
    "content",
    [
        "[" * 100_000,
        LOGS["popcorn_json"].replace("3.04", "[" * 5000 + "]" * 5000),
        LOGS["popcorn_html"].replace("<body>", "<body>" + "<div>" * 5000),
        zipped({"a": zipped({"b": zipped({"c": zipped({"d": zipped({"e": LOG})})})})}),
    ],
    ids=["brackets", "json", "html", "archives"],
)
def test_deep_nesting_is_refused_by_name(tmp_path, content):
    transcripts, (skip,) = read(tmp_path / "a.json", content)
    assert (transcripts, skip.kind, "nested deeper" in skip.cause) == ([], "file", True)


READER = """
from traceminer.readers import Message, Transcript, Turn

def matches(log):
    return log.head.startswith("mine")

def read(log):
    turn = Turn("3", llm_seconds=float("inf"), output_tokens=7.0)
    said = [Message("user", "a\\0\\ud800")]
    yield Transcript([turn], said, problem=4, outcome="Compile failed", started_at="soon")
    yield Transcript()
    raise KeyError("turns")
"""


def test_a_users_reader_is_sanitised_and_contained(tmp_path):
    readers = load_readers([write(tmp_path / "mine.py", READER)])
    (first, second), (skip,) = read(tmp_path / "a", "mine", readers)
    turn = first.turns[0]
    assert (turn.index, turn.llm_seconds, repr(turn.output_tokens)) == (3, None, "7")
    assert (first.format, first.problem, first.outcome) == ("mine", "4", "compile_fail")
    assert (first.messages[0].text, first.started_at) == ("a\ufffd", None)
    assert first.key != second.key
    assert (skip.kind, skip.cause) == ("file", "KeyError: 'turns' (mine.py, line 12)")


@pytest.mark.parametrize(
    ("source", "cause"),
    [(None, "No such file"), ("def (", "SyntaxError"), ("x = 1", "must define")],
)
def test_a_bad_reader_file_is_named_with_its_cause(tmp_path, source, cause):
    if source:
        write(tmp_path / "bad.py", source)
    with pytest.raises(TraceminerError, match=rf"bad\.py.*{cause}"):
        load_readers([tmp_path / "bad.py"])


def test_an_installed_reader_is_found_by_its_entry_point(tmp_path, monkeypatch):
    write(tmp_path / "plugged_reader.py", READER)
    write(tmp_path / "plug-1.dist-info/METADATA", "Name: plug\nVersion: 1\n")
    write(
        tmp_path / "plug-1.dist-info/entry_points.txt",
        "[traceminer.readers]\nplug = plugged_reader",
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert read(tmp_path / "a", "mine", load_readers())[0][0].format == "plug"


def test_the_reader_in_the_manual_works(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/add-a-format.md").read_text("utf-8")
    source = manual.split("```python\n")[1].split("```")[0]
    attempt = {"response": "Here.", "code": logs.WRONG, "eval": {"compiled": False}}
    log = logs.indented({"model": "m", "task_prompt": logs.PROMPT, "attempts": [attempt]})
    (transcript,), _ = read(tmp_path / "a", log, load_readers([write(tmp_path / "r.py", source)]))
    assert (transcript.outcome, transcript.reference) == ("compile_fail", logs.REFERENCE)
    assert logs.verdicts(transcript) == [("submit", False, logs.WRONG)]


def test_a_run_of_blank_lines_is_passed_in_one_step(monkeypatch):
    parsed, loads = [], jsontext.orjson.loads
    monkeypatch.setattr(jsontext.orjson, "loads", lambda line: parsed.append(line) or loads(line))
    data = b'{"a": 1}\n' + b"\n \r\n" * 50_000 + b'  {"a": 2}'
    assert list(jsontext.records(data, pytest.fail)) == [(1, {"a": 1}), (100_002, {"a": 2})]
    assert len(parsed) == 2


@pytest.mark.parametrize(("limit", "line"), [("MAX_LINES", "{}"), ("MAX_BROKEN_LINES", "x")])
def test_a_log_of_too_many_lines_is_refused(monkeypatch, limit, line):
    monkeypatch.setattr(limits, limit, 100, raising=False)
    with pytest.raises(limits.PastLimit, match="limit of 100 lines"):
        list(jsontext.records(b"{}\n" + f"{line}\n".encode() * 101, lambda *_: None))
