"""Tables of results, read by their usual names or by a mapping."""

import csv
import gzip
import io
import json
import shlex

import polars as pl
import pytest

from tests.logs import REFERENCE, UNDEFINED, kernel, submission
from traceminer import TraceminerError
from traceminer.core.files import split_files
from traceminer.core.model import Transcript
from traceminer.diagnose import classify
from traceminer.readers import load_readers, read_file
from traceminer.readers.logfile import Notice
from traceminer.readers.tables import files
from traceminer.readers.tables.fields import read_fields

GOOD, BAD = kernel(note='é, "quoted"'), kernel("x * width")
ROWS = [
    {"problem_id": 7, "level": 1, "model": "m", "code": code, "correct": not error,
     "error": error, "runtime_ms": None if error else 1.5}
    for code, error in ((GOOD, None), (BAD, UNDEFINED), (BAD, UNDEFINED))
]  # fmt: skip


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_parquet(rows):
    pl.DataFrame(rows).write_parquet(data := io.BytesIO())
    return data.getvalue()


def read(tmp_path, content, name="t.jsonl", **fields):
    """The transcripts, and the causes of the skips."""
    content = jsonl(content) if isinstance(content, list) else content
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    items = list(read_file(tmp_path / name, load_readers(fields=read_fields(None, fields))))
    causes = [item.cause for item in items if not isinstance(item, Transcript | Notice)]
    return [item for item in items if isinstance(item, Transcript)], causes


def calls(transcript):
    return [(call.purpose, call.ok, call.code) for call in transcript.calls]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", jsonl(ROWS)),
        ("t.jsonl.gz", gzip.compress(jsonl(ROWS).encode())),
        ("t.json", json.dumps({"stats": {"correct": 1}, "results": ROWS}, indent=1)),
        ("t.json", json.dumps({f"row{n}": row for n, row in enumerate(ROWS)})),
        ("t.csv", as_csv(ROWS)),
        ("t[1].CSV", "\ufeff" + as_csv(ROWS).replace("problem_id", "Problem ID")),
        ("t.csv", as_csv(ROWS, delimiter=";").replace("1.5", "1,5").replace("True", "TRUE")),
        ("t.csv", "Results, week 3\n\n" + as_csv(ROWS).replace("1.5", "1500 us")),
        ("t.tsv", as_csv(ROWS, delimiter="\t", lineterminator="\n")),
        ("t.parquet", as_parquet(ROWS)),
        ("t.parquet.gz", gzip.compress(as_parquet(ROWS))),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_every_kind_of_file_gives_the_same(tmp_path, monkeypatch, name, content, streamed):
    if streamed:
        monkeypatch.setattr(files, "STREAMED_BYTES", 10)
    found, causes = read(tmp_path, content, name)
    assert causes == []
    assert [calls(t) for t in found] == [[("submit", r["correct"], r["code"])] for r in ROWS]
    assert {(t.level, t.problem, t.model) for t in found} == {(1, "7", "m")}
    assert found[0].calls[0].runtime_ms == 1.5 and "width" in found[1].calls[0].result
    assert len({t.identity for t in found}) == 3


@pytest.mark.parametrize(("name", "text"), [("t.csv", as_csv(ROWS)), ("t.jsonl", jsonl(ROWS))])
def test_a_cut_table_keeps_its_whole_rows_and_says_so(tmp_path, name, text):
    found, causes = read(tmp_path, text[:-40], name)
    assert len(found) == 2 and len(causes) == 1


def test_a_table_whose_rows_do_not_fit_its_header_is_refused(tmp_path):
    (cause,) = read(tmp_path, "task,code,correct\na;b;1\n", "t.csv")[1]
    assert cause == "no row fits the header: missing columns on line 2"


def test_a_row_of_units_or_totals_is_no_attempt(tmp_path):
    found, causes = read(tmp_path, "task,correct,runtime\n,,ms\na,1,2\nb,0,\nTotal,1,2\n", "t.csv")
    assert [t.outcome for t in found] == ["correct", "incorrect"] and len(causes) == 2


def test_a_field_that_is_empty_in_the_sample_is_read_later(tmp_path):
    found, _ = read(tmp_path, [ROWS[0]] * 1001 + [ROWS[1]])
    assert "width" in found[-1].calls[0].result


def test_turns_are_attempts_and_the_rows_own_kernel_is_the_submission(tmp_path):
    def turn(code, ok):
        return {"extracted_code": code, "eval": {"compiled": True, "correctness": ok}}

    row = {"turns": [turn(GOOD, True), turn(BAD, False)], "final_code": GOOD, "prompt": REFERENCE}
    document = {"meta": {"model": "m"}, "levels": {"2": {"5": row}}}
    (found,), _ = read(tmp_path, json.dumps(document), "t.json")
    assert calls(found) == [("submit", True, GOOD), ("test", False, BAD)]
    assert (found.level, found.problem, found.model, found.outcome) == (2, "5", "m", "correct")
    assert found.reference == REFERENCE


def test_a_rollouts_last_code_block_gets_its_reward(tmp_path):
    def rollout(reward):
        said = [("user", "Go."), ("assistant", BAD), ("user", "Again.")]
        said.append(("assistant", f"Here:\n```python\n{GOOD}```\nDone."))
        return {"messages": [{"role": r, "content": c} for r, c in said], "reward": reward}

    found, _ = read(tmp_path, [rollout(1), rollout(0)])
    assert [calls(t) for t in found] == [[("submit", ok, GOOD)] for ok in (True, False)]
    shaped = [rollout(1), rollout(0.3)]
    assert [t.outcome for t in read(tmp_path, shaped)[0]] == [None, None]
    found, _ = read(tmp_path, shaped, correct="reward > 0.5")
    assert [(t.outcome, t.tags["reward"]) for t in found] == [
        ("correct", "1"),
        ("incorrect", "0.3"),
    ]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"code": GOOD, "correct": True, "passed": False}, [("submit", True, GOOD)]),
        ({"code": GOOD, "status": "success"}, [("submit", True, GOOD)]),
        ({"code": GOOD, "was_verified": "yes"}, [("submit", True, GOOD)]),
        (
            {"a_src": BAD + "@triton.jit", "b_src": GOOD, "a": {"ok": 0}, "b": {"ok": 1}},
            [("test", False, BAD + "@triton.jit"), ("submit", True, GOOD)],
        ),
    ],
)
def test_a_table_in_doubt_is_refused_with_a_mapping_that_works(tmp_path, row, expected):
    rows = [{"task_id": "p", **row}] * 2
    found, (cause,) = read(tmp_path, rows)
    assert not found and "Its fields: task_id" in cause
    fields = dict(pair.split("=", 1) for pair in shlex.split(cause.split("`")[1])[1::2])
    assert [calls(t) for t in read(tmp_path, rows, **fields)[0]] == [expected] * 2


def test_a_mapping_reaches_nested_fields_and_files(tmp_path):
    (tmp_path / "k1.py").write_text(GOOD)
    step = {"out": json.dumps({"state": "fine", "took_us": 500})}
    rows = [{"job": {"of": "level3/4_Net.py"}, "go": [step | {"id": i}]} for i in ("k1", "../k1")]
    mapping = tmp_path / "m.toml"
    mapping.write_text("""problem = "job.of"\nmodel = "'m'"\nkernel_file = "{id}.py"
        correct = "go[].out.state == fine"\nruntime_ms = "out.took_us"\ntags.first = "go.0.id"
    """)
    (first, second), (cause,) = read(tmp_path, rows, **read_fields(mapping))
    assert calls(first) == [("submit", True, GOOD)] and first.calls[0].runtime_ms == 0.5
    assert (first.level, first.problem, first.problem_name, first.model) == (3, "4", "Net", "m")
    assert first.tags == {"first": "k1"}
    assert second.calls[0].code is None and "inside the table's folder" in cause


def test_a_slip_in_a_mapping_is_named(tmp_path):
    found, (cause,) = read(tmp_path, ROWS, kernel="cod")
    assert not found and "kernel=cod." in cause
    _, (cause,) = read(tmp_path, [{"a": "x = 1", "b": 1}], kernel="a", correct="c")
    assert "correct=c. Its fields: a, b" in cause
    with pytest.raises(TraceminerError, match="Did you mean kernel"):
        read_fields(None, {"kernl": "code"})


def test_a_request_that_went_through_is_no_pass(tmp_path):
    said = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": GOOD}]
    (found,), _ = read(tmp_path, [{"messages": said, "status": "success"}])
    assert (found.format, found.outcome) == ("messages", None)


def test_a_test_report_is_not_taken_for_attempts(tmp_path):
    report = {"checks": [{"name": name, "passed": True} for name in "ab"]}
    found, (cause,) = read(tmp_path, json.dumps(report), "t.json")
    assert not found and "may be tests" in cause


def test_a_list_of_files_is_one_kernel(tmp_path):
    sources = [{"path": "a.py", "content": GOOD}, {"path": "b.cu", "content": "// b"}]
    row = {"task": "p", "correct": True, "answer": {"sources": sources}}
    (found,), _ = read(tmp_path, [row], kernel="answer")
    assert [file.path for file in split_files(found.calls[0].code)] == ["a.py", "b.cu"]


def test_a_data_set_of_problems_is_no_table_of_results(tmp_path):
    rows = [{"code": REFERENCE, "level": 1, "name": "p", "problem_id": n} for n in range(3)]
    assert read(tmp_path, rows)[0] == []


def test_backups_summaries_and_exports_are_not_more_samples(db, tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "summary.csv").write_text("problem_id,correct\n1,true\n2,false\n")
    assert db.ingest(folder).transcripts == 2
    submission(folder, True)
    (folder / "a.jsonl").write_text(jsonl(ROWS))
    (folder / "a.jsonl.bak").write_text(jsonl(ROWS[:2]))
    (folder / "a copy.jsonl").write_text(jsonl(ROWS))
    assert db.ingest(folder).transcripts == 4
    db.export_tables(folder / "tables")
    assert db.ingest(folder).transcripts == 4
    assert not [skip for skip in db.ingest(folder).skipped if skip.kind == "file"]


def test_turns_that_are_fields_take_the_error_beside_their_verdict(tmp_path):
    def row(ran, error):
        before, after = {"call_ok": ran, "exe_ok": False, "error": error}, {"exe_ok": True}
        return {"task_id": "a", "before": before, "after": after, "old": BAD, "new": GOOD}

    rows = [row(False, UNDEFINED), row(True, "/t/a.py:2: UserWarning: No module named 'numpy'")]
    found, _ = read(tmp_path, rows, kernel="old,new", correct="before.exe_ok,after.exe_ok")
    failures = [classify(transcript.calls[0].result) for transcript in found]
    assert [failure.category for failure in failures] == ["compile_error", "wrong_values"]


@pytest.mark.parametrize(
    "details",
    [
        {"error": "INCORRECT_NUMERICAL", "detail": {"max_absolute_error": 3.5}},
        {"per_workload": [{"status": "INCORRECT_NUMERICAL", "detail": "max_abs_error=3.5"}]},
    ],
)
def test_the_size_of_a_mismatch_is_kept(tmp_path, details):
    (found,), _ = read(tmp_path, [{"problem_id": 1, "code": BAD, "correct": False, **details}])
    assert "off by up to 3.5" in classify(found.calls[0].result).explanation


@pytest.mark.parametrize(("verdict", "hinted"), [({"score": 1.5}, True), ({"correct": 1}, False)])
def test_kernels_with_no_verdict_get_a_hint_of_how_to_map_one(tmp_path, verdict, hinted):
    (file := tmp_path / "t.jsonl").write_text(jsonl([{"problem_id": 7, "code": GOOD, **verdict}]))
    notices = [item.cause for item in read_file(file, load_readers()) if isinstance(item, Notice)]
    assert any("--field 'correct=" in notice for notice in notices) == hinted


@pytest.mark.parametrize(
    ("separator", "tokens"), [(", ", "1000"), (";", "1.000"), (";", "1 000"), (",", "1000.0")]
)
def test_padded_cells_and_grouped_digits_keep_their_numbers(tmp_path, separator, tokens):
    rows = [("problem_id", "correct", "runtime_ms", "output_tokens"), ("1", "True", "2", tokens)]
    rows += [(problem, "False", "", tokens) for problem in "234"]
    found, _ = read(tmp_path, "".join(separator.join(row) + "\n" for row in rows), "t.csv")
    assert (found[0].calls[0].runtime_ms, found[0].turns[0].output_tokens) == (2, 1000)
