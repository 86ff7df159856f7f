"""Answers are read tolerantly, checked against the log, kept, and usable elsewhere."""

import json
import re
import shutil

import pytest

from tests.commands import ROOT, contents, traceminer
from tests.report import logs
from tests.report.site import parse, transcript_page, words
from tests.scanners.server import answering, prompt
from traceminer import Database, TraceminerError
from traceminer.scanners.loading import built_in, load
from traceminer.scanners.questions import Question

FIRST = "problem = '1'"
REPLY = '{"answer": "Yes.", "explanation": "It says {so}.", "quotes": ["a"]}'


@pytest.mark.parametrize(
    "reply",
    [
        REPLY,
        f"Here it is:\n```json\n{REPLY}\n```\nAnything else?",
        f'<think>Perhaps {{"answer": "no"}}</think>{REPLY}',
        f'{{"result": {REPLY}}}',
        '{"Answer": true, "explanation": "It says {so}.", "quotes": "a", "more": 1}',
    ],
)
def test_a_reply_is_read_however_it_is_wrapped(reply):
    read = Question("q", "Did it?").read(reply)
    assert (read.answer, read.explanation, read.quotes) == ("yes", "It says {so}.", ["a"])


@pytest.mark.parametrize(
    ("kind", "given", "stored"),
    [
        ("yes-no", False, "no"), ("yes-no", "No, it did not", "no"), ("yes-no", "no idea", None),
        ("number", 3.0, "3"), ("number", "0.5", "0.5"), ("number", "many", None),
        ("number", "NaN", None), ("label", "Gave up.", "gave_up"), ("label", True, "True"),
        ("label", "other", None), ("group", "Wrong Axis", "wrong_axis"), ("text", None, None),
        ("text", 0, "0"),
    ],
)  # fmt: skip
def test_an_answer_of_the_wrong_kind_is_an_error(kind, given, stored):
    question = Question("q", "?", kind, ["gave_up", "True"] if kind == "label" else [])
    read = question.read(json.dumps({"answer": given}))
    assert read.answer == stored and (read.error is None) == (stored is not None)


def test_quotes_are_checked_against_the_log_and_linked_to_their_steps(scan, server):
    quotes = {
        "Three should be right.": (1, None),
        '..."factor" is undefined': (0, 0),
        "y[i] = x[i] * 3.0f;": (1, 1),
        "It was too hard": None,
        "compile_error / ": None,  # traceminer's own note, which the model was shown
        "Three should ... right": None,
        " ": None,
    }
    server.respond = lambda request: answering(quotes=list(quotes), explanation="\ud83d\0")
    [row] = scan(where=FIRST)
    assert "compile_error / " in prompt(server.requests[0])
    places = zip(row["quote_found"], row["quote_turns"], row["quote_calls"], strict=True)
    assert [(turn, call) if found else None for found, turn, call in places] == [*quotes.values()]
    assert (row["grounded"], row["turn_index"], row["llm"]) == (False, 1, "tiny")
    server.respond = lambda request: answering(quotes=[])
    assert scan(where=FIRST, force=True)[0]["grounded"] is False


def test_nothing_is_paid_for_twice(ingested, tmp_path, server):
    folder = shutil.copytree(ingested.with_suffix(""), tmp_path / "logs")
    db = Database(tmp_path / "new.duckdb")
    db.ingest(folder, jobs=1)

    def requests(question="Did it?", name="did", llm="tiny"):
        server.requests.clear()
        assert db.scan(question, name=name, llm=llm).height == 6
        assert db.query("FROM scans WHERE scanner = $name", name=name).height == 6
        return len(server.requests)

    before = contents(db)
    assert [requests(), requests(), requests(name="other")] == [6, 0, 0]
    assert [requests(llm="large"), requests("Or not?"), requests()] == [6, 6, 0]
    assert contents(db) == before

    (rules := tmp_path / "rules.toml").write_text(
        '[[rule]]\ncategory = "link_error"\npattern = "is undefined"\n'
    )
    db.reclassify(rules=rules, jobs=1)
    assert db.query("FROM failures WHERE category = 'link_error'").height == 1
    db.ingest(folder, tags={"again": "yes"}, jobs=1)
    assert db.query("FROM scans WHERE scanner = 'did'").height == 6 and requests() == 0


def test_a_log_that_has_grown_is_asked_about_again(tmp_path, server):
    [session] = (ROOT / "sample_traces/claude_code").iterdir()
    lines, db = session.read_text().splitlines(keepends=True), Database(tmp_path / "new.duckdb")
    for count, stale in ((4, []), (len(lines), [True])):
        (tmp_path / session.name).write_text("".join(lines[:count]))
        db.ingest(tmp_path / session.name, jobs=1)
        assert db.query("FROM scans")["stale"].to_list() == stale
        assert db.scan("Did it?", name="did", llm="tiny")["stale"].to_list() == [False]
    assert len(server.requests) == 2


def test_a_cut_answer_is_asked_again_only_in_a_larger_context(scan, server):
    cuts = [scan(where=FIRST, context=size)[0]["cut"] for size in (1000, 900, 9000, 99000)]
    assert cuts == [True, True, False, False] and len(server.requests) == 2


def test_failures_are_scanned_one_by_one(db, scan, server):
    assert [row["failure"] for row in scan(per="failure")] == ["call 0", "call 1"]
    joined = db.query("SELECT category FROM scans JOIN failures USING (call_id) ORDER BY 1")
    assert joined["category"].to_list() == ["compile_error", "wrong_values"]
    for where in (
        "category = 'wrong_values'",
        "tool = 'run_correctness'",
        "answer = 'yes' AND stage = 'output'",
        "SELECT call_id FROM tool_calls WHERE call_index = 1",
    ):
        assert [row["failure"] for row in scan(per="failure", where=where)] == ["call 1"]
    assert [row["failure"] for row in scan(scanner="explain")] == ["call 1"]
    shown = prompt(server.requests[-1])
    assert logs.kernel("3.0f") in shown and logs.MISMATCH in shown and "undefined" not in shown


def test_a_model_that_names_groups_is_shown_the_earlier_ones(scan, server):
    server.respond = lambda request: answering("Wrong factor")
    scan(answer="group", where=FIRST)
    assert {row["answer"] for row in scan(answer="group")} == {"wrong_factor"}
    told = ['["wrong_factor"]' in prompt(request) for request in server.requests]
    assert told == [False] + [True] * 5


def test_the_documented_scanners_run(scan, tmp_path, server):
    docs = (ROOT / "docs/reference/scanning.md").read_text()
    for language, suffix in (("python", "py"), ("toml", "toml")):
        source = re.search(f"```{language}\n(.*?)```", docs, re.S)[1]
        (tmp_path / f"mine.{suffix}").write_text(source)
    rows = scan(scanner=tmp_path / "mine.py")
    assert [row["number"] for row in rows] == [2, 0, 0, 0, 0, 0] and not server.requests
    assert rows[0]["grounded"] and rows[0]["llm"] is None
    server.respond = lambda request: answering("gave_up")
    assert [row["answer"] for row in scan(scanner=tmp_path / "mine.toml")] == ["gave_up"]
    assert [load(name).name for name in built_in()] == [
        "explain", "final_claim", "groups", "shortcuts"
    ]  # fmt: skip


def test_a_function_that_raises_costs_only_its_row(scan, tmp_path):
    source = "def scan(view):\n    return 1 / ('problem: 2' not in view.passages[0].text) > 0\n"
    (tmp_path / "mine.py").write_text(source)
    rows = scan(scanner=tmp_path / "mine.py")
    assert [row["answer"] for row in rows] == ["yes", None, "yes", "yes", "yes", "yes"]
    assert rows[1]["error"].startswith("ZeroDivisionError")


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("a.toml", 'question = "?"\nbase_url = "http://127.0.0.1/v1"', "and not base_url"),
        ("a.toml", 'question = "?"\nlabels = ["one"]', "two or more labels"),
        ("a.toml", 'question = "?"\nper = "turn"', "not 'turn'"),
        ("a.toml", "question = ", "not valid"),
        ("a.py", "import nowhere", "ModuleNotFoundError"),
        ("a.py", "", r"define scan\(view\)"),
        ("a", "", "There is no scanner"),
    ],
)
def test_a_bad_scanner_is_refused_with_its_cause(scan, tmp_path, file, text, cause):
    (tmp_path / file).write_text(text)
    with pytest.raises(TraceminerError, match=cause):
        scan(scanner=tmp_path / file)


def test_answers_are_scored_shown_exported_selected_and_removed(db, scan, server, tmp_path):
    server.respond = lambda request: answering(bool(re.search("problem: [123]", prompt(request))))
    rows = scan()
    labels = ["Yes", "no", "no", "true", "no", ""]
    lines = [f"{row['transcript_id']},{label}" for row, label in zip(rows, labels, strict=True)]
    (tmp_path / "labels.csv").write_text("\n".join(["transcript_id,answer", *lines]))
    score = db.score(tmp_path / "labels.csv", scanner="did")
    assert [(row.category, row.precision, row.recall) for row in score.rows] == [
        ("no", 1 / 2, 1 / 3),
        ("yes", 1 / 3, 1 / 2),
    ]
    (tmp_path / "labels.csv").write_text("Path;Answer\r\nlog_0_trajectory.json;yes\r\n")
    said = traceminer("score", tmp_path / "labels.csv", "--scanner", "did", "--db", db.path)
    assert "1 of 1 labels agree with did" in said.stdout
    shown = traceminer("show", rows[0]["transcript_id"], "--db", db.path).stdout
    assert "? did: yes (opinion of tiny)" in shown
    db.export_tables(tmp_path / "tables")
    assert db.query(f"FROM '{tmp_path}/tables/scans.parquet'").height == 6
    assert db.remove(where="scanner = 'did' AND answer = 'yes' AND grounded") == 3
    assert db.query("FROM scans")["answer"].to_list() == ["no"] * 3
    db.remove(where="answer = 'no'", verifications=True)
    assert db.query("FROM scan_answers")["answer"].to_list() == ["yes"] * 3


def test_the_report_shows_an_answer_beside_the_step_that_it_cites(db, scan, server, tmp_path):
    key = "sk-" + "Ab1" * 9
    plain = parse(db.report(tmp_path / "plain")).css_first("main").html
    quotes = [logs.MISMATCH, "Three should be right.", logs.MARKUP + key]
    server.respond = lambda request: answering(logs.MARKUP, quotes, key)
    scan(name=logs.MARKUP)
    out = db.report(tmp_path / "out").parent
    assert parse(out / "index.html").css_first("main").html == plain
    page = parse(transcript_page(out, "scale_1"))
    beside = [words(note) for note in page.css(".turn .opinion")]
    assert len(beside) == len(page.css("#turn-1 .opinion")) == 2
    assert all("Opinion of tiny" in note and "quote not found" in note for note in beside)
    assert [link.attrs["href"] for link in page.css("blockquote a")] == ["#call-1", "#turn-1"]
    assert not page.css("main img") and not parse(out / "scans.html").css("main img")

    db.report(out, where=FIRST, redact=True)
    [link] = parse(out / "scans.html").css(".answers a")
    file, anchor = link.attrs["href"].split("#")
    assert "Not in the transcript" in words(parse(out / file).css_first(f"#{anchor}"))
    assert not any(key in path.read_text() for path in out.rglob("*.html"))
