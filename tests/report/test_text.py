"""Text from logs reaches the page whole, stays text, and can be masked."""

import json
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.report import logs
from tests.report.site import files, parse, searchable, transcript_page, words, write
from traceminer.api import Database
from traceminer.core.text import printable
from traceminer.report import code, links
from traceminer.store.database import connect
from traceminer.support.masking import MASK

SOURCES = st.text("ab\n\N{LINE SEPARATOR}", max_size=30)


def test_code_and_reasoning_lose_no_character(report):
    shown = [pre.text() for pre in parse(transcript_page(report, "scale_1")).css("pre")]
    assert shown.count(logs.kernel()) == 1  # though two calls sent it
    assert {logs.REASONING, logs.kernel("factor"), logs.COMPILE_ERROR} <= set(shown)


def test_every_text_of_the_real_logs_is_on_its_transcripts_page(shared, tmp_path):
    folders = [shared / "logs" / name for name in ("pasted", "claude_code", "codex", "atif")]
    Database(tmp_path / "db").ingest(*folders, jobs=1)
    write(tmp_path / "db", tmp_path)
    sql = """SELECT transcript_id, list(text) FROM (
        SELECT transcript_id, text FROM messages UNION SELECT transcript_id, result FROM tool_calls
        UNION SELECT transcript_id, evidence FROM findings
        UNION SELECT transcript_id, unnest([code, restored_code, repaired_code])
            FROM kernel_versions JOIN kernels USING (kernel_id)) WHERE text <> '' GROUP BY ALL"""
    with connect(tmp_path / "db") as connection:
        logged = connection.execute(sql).fetchall()
    assert len(logged) > 10
    for transcript_id, texts in logged:
        shown = {pre.text() for pre in parse(tmp_path / links.transcript(transcript_id)).css("pre")}
        assert set(map(printable, texts)) <= shown


def test_no_file_holds_markup_from_a_log_or_a_terminal_escape(report):
    for name, content in files(report).items():
        assert not any(raw in content for raw in (b"<img src=x", b"\x1b", b"\x07")), name


@pytest.mark.parametrize("name", ["report", "audited_report"])
def test_every_link_leads_to_a_file_and_an_anchor_that_exist(name, request):
    report = request.getfixturevalue(name)
    pages = {path: parse(path) for path in report.rglob("*.html")}
    ids = {path: [node.id for node in page.css("[id]")] for path, page in pages.items()}
    for path, page in pages.items():
        assert len(ids[path]) == len(set(ids[path])), path
        for node in page.css("[href], [src]"):
            link = urlsplit(node.attrs.get("href") or node.attrs["src"])
            target = (path.parent / link.path).resolve() if link.path else path
            assert not link.scheme and target.is_relative_to(report) and target.is_file(), link
            assert not link.fragment or link.fragment in ids[target], (path, link)


@pytest.mark.parametrize("name", ["../up", "index", "Upper", "a b", "x" * 300, "line\n"])
def test_an_odd_category_name_gets_a_plain_file_name(name):
    assert links.slug(name).isalnum() and links.slug(name) != name


@given(SOURCES, st.sets(st.integers(-1, 12)))
def test_marking_lines_loses_nothing(source, lines):
    pieces = code.marked(source, {line: code.Mark("note", "bad") for line in lines})
    assert "".join(piece.text for piece in pieces) == source
    for piece in pieces:
        if piece.mark:
            assert piece.text.removesuffix("\n") == source.split("\n")[piece.number - 1]


@given(st.lists(st.tuples(st.integers(0, 40_000), st.sampled_from(["", "\n"])), max_size=6))
def test_a_long_text_is_cut_into_small_parts_that_join_back(lines):
    text = "".join("x" * length + end for length, end in lines)
    parts = list(code.parts(text))
    assert "".join(parts) == text
    assert all(len(part) <= code.PART_SIZE for part in parts)


def test_a_redacted_report_leaves_nothing_of_the_earlier_one(tmp_path, caplog):
    key, out = "sk-ant-api03-" + "Zq7" * 20, tmp_path / "out"
    for user in ("alice", "carol"):
        said = f"/home/{user}/.cache and {key}"
        failing = logs.step(
            "compile_kernel", logs.kernel("factor", said), logs.COMPILE_ERROR + said, said
        )
        logs.write_log(tmp_path / "logs", [failing], run=f"/home/{user}/runs", name=said)
    database = logs.ingest(tmp_path / "logs")
    logs.add_rerun(database, failing["code"], "correct", reason=said, command=said, notes=[said])

    def leaks():
        found = [data.lower() for data in (*files(out).values(), *searchable(out))]
        return {
            word for word in (b"alice", b"carol", b"zq7") if any(word in data for data in found)
        }

    write(database, out)
    assert len(leaks()) == 3
    write(database, out, redact=True, where="run <> '/home/alice/other'")
    assert leaks() == set()
    runs = [words(name) for name in parse(out / "comparison.html").css("#runs tbody th")]
    assert runs == [f"/home/{MASK}/runs", f"/home/{MASK}/runs (2)"]
    said = "Masked 1 likely secret and 2 user names. Masking goes by pattern and is best effort"
    assert said in words(parse(out / "index.html").css_first("footer")) and said in caplog.text


def test_an_image_is_named_where_it_stood_and_is_no_title(tmp_path):
    image = {"type": "image", "source": {"type": "base64", "data": "iVBORw0KGgo"}}
    messages = [
        ("user", [image, {"type": "text", "text": "Explain this plot."}]),
        (
            "assistant",
            [{"type": "tool_use", "id": "c", "name": "Read", "input": {"path": "a.png"}}],
        ),
        ("user", [{"type": "tool_result", "tool_use_id": "c", "content": [image]}]),
    ]
    (tmp_path / "logs").mkdir()
    log = [{"role": role, "content": content} for role, content in messages]
    (tmp_path / "logs" / "chat.json").write_text(json.dumps(log))
    out = write(logs.ingest(tmp_path / "logs"), tmp_path / "out").index.parent
    [page] = [parse(path) for path in (out / "transcripts").iterdir() if path.stem != "index"]
    assert words(page.css_first("h1")) == "Explain this plot."
    assert words(page.css("#call-0 pre")[-1]) == "[image]"
