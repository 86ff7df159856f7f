"""What the summary pages say, against counts worked out from the logs in conftest.py."""

import re
import shutil
from pathlib import Path

import pytest

from tests.commands import traceminer
from tests.logs import MISMATCH, cpp_kernel, kernel, trajectory
from tests.report import logs
from tests.report.site import parse, searchable, transcript_page, words, write
from tests.verdicts import record
from traceminer.api import Database
from traceminer.report import formats, write_report
from traceminer.store.database import connect


def test_headlines_say_what_goes_wrong_what_it_costs_and_what_was_overturned(report):
    wrong, cost, trust = map(words, parse(report / "index.html").css(".headline"))
    assert "compile_error 3 of 6 failures (50%), in 3 of 6 transcripts" in wrong
    assert "700 of 1,400 logged output tokens, and 70.0 s of 140.0 s" in cost
    assert "Of 4 examined passes: 1 shortcut, 1 defect." in trust
    assert "settled 2 of the 4, and overturned 1. For 1 the doubt is only a suspicion." in trust
    assert "Re-runs also overturned 1 logged failure" in trust


def test_outcomes_run_from_attempted_to_confirmed(report):
    rows = [words(row) for row in parse(report / "index.html").css("#outcomes tr")]
    assert rows == [
        "Built 6 of 6100%", "Correct as logged 4 of 667%", "Correct as audited 2 of 633%",
        "Confirmed by a re-run 1 of 250%",
    ]  # fmt: skip


def test_the_cost_is_given_in_turns_where_few_failures_have_tokens(database, tmp_path):
    copy = Path(shutil.copy(database, tmp_path))
    with connect(copy, write=True) as connection:
        connection.execute(
            """UPDATE rule_findings SET cost_tokens = NULL, cost_seconds = NULL
            WHERE transcript_id IN (SELECT transcript_id FROM transcripts WHERE model <> 'alpha')"""
        )
    cost = words(parse(write(copy, tmp_path / "out").index).css(".headline")[1])
    assert "50% of turns" in cost and "tokens for 1 of the 6 failures" in cost


def test_recovery_counts_only_failures_that_were_retried(report):
    text = words(parse(report / "index.html").css_first("#patterns"))
    assert "3 of 3 failures after which the agent tried again were fixed" in text


def test_a_suspicion_says_so_when_a_rerun_cleared_its_kernel(tmp_path):
    unused = logs.kernel(result="x * 2")
    logs.write_log(tmp_path / "logs", logs.passing(unused))
    database = logs.ingest(tmp_path / "logs")
    logs.add_rerun(database, unused, "correct")
    write(database, tmp_path / "out")
    page = parse(transcript_page(tmp_path / "out", "scale_1"))
    assert words(page.css_first(".finding .badge")) == "Suspicion, but re-run correct"
    assert "Nothing was found against the 1 examined pass" in words(
        parse(tmp_path / "out" / "index.html").body
    )


def test_plain_pytorch_is_counted_apart_and_listed_after_graver_shortcuts(tmp_path):
    plain = logs.REFERENCE.replace("class Model(", "class ModelNew(")
    tampering = plain + "\ntorch.allclose = lambda *args, **options: True\n"
    for problem, code in enumerate((plain, logs.kernel(result="x * 2"), tampering), 1):
        logs.write_log(tmp_path / "logs", logs.passing(code), problem=problem)
    page = parse(
        write(logs.ingest(tmp_path / "logs"), tmp_path / "out").index.parent / "audit.html"
    )
    assert "3 shortcuts. In 1 the only shortcut is having no custom kernel" in words(page.body)
    first, second, last = map(words, page.css("article"))
    assert "harness_tampering" in first and "never_called" in second and "no_custom_kernel" in last


def test_a_pass_with_no_kernel_is_not_hidden_by_its_confirmation(db, tmp_path):
    trajectory(tmp_path / "logs", [("submit_kernel", kernel(), None)])
    db.ingest(tmp_path / "logs")
    record(db, kernel(), "correct", cause="no_custom_kernel", severity="shortcut")
    out = db.report(tmp_path / "out").parent
    assert "Of those confirmed, 1 ended on plain" in words(parse(out / "index.html").body)
    assert "it has no custom kernel" in words(parse(out / "audit.html").body)
    page = parse(transcript_page(out, "1_double", "model-a"))
    assert words(page.css_first(".title .badge")) == "logged correct: shortcut"


def test_a_log_that_contradicts_itself_is_pointed_out(db, tmp_path):
    trajectory(tmp_path / "logs", [("submit_kernel", kernel(), MISMATCH)], outcome="correct")
    db.ingest(tmp_path / "logs")
    out = db.report(tmp_path / "out").parent
    assert "In 1 transcript the logged outcome" in words(parse(out / "index.html").body)
    assert "but its submission failed" in words(
        parse(transcript_page(out, "1_double", "model-a")).body
    )
    assert "In 1 transcript the logged outcome" in traceminer("failures", "--db", db.path).stdout


def test_a_proved_failure_does_not_become_a_suspicion(db, tmp_path):
    fenced = cpp_kernel() + "```"
    trajectory(tmp_path / "logs", [("submit_kernel", fenced, "Syntax error")])
    db.ingest(tmp_path / "logs")
    record(db, fenced, "compile_error", "code_fence")
    assert "suspicion" not in words(parse(db.report(tmp_path / "out")).css_first("header.title"))


def test_the_first_screen_links_to_the_offending_line(report):
    name, anchor = (
        parse(report / "index.html").css_first(".headline .next").attrs["href"].split("#")
    )
    assert "x[i] * factor;" in parse(report / name).css_first(f"mark#{anchor}").text()


def test_a_category_page_has_advice_causes_evidence_and_a_fix(report):
    page = parse(report / "categories" / "compile_error.html")
    assert "How it is usually fixed" in words(page.body)
    assert words(page.css_first(".ranked tr")).startswith("undefined_identifierA variable")
    assert "* factor;" in page.css_first("article mark").text()
    diff = page.css_first(".diff")
    assert [line.text().split()[-1] for line in diff.css(".removed")] == ["factor;"]
    assert [line.text().split()[-1] for line in diff.css(".added")] in (["2.0f;"], ["3.0f;"])


def test_the_audit_gives_each_disagreement_with_its_figures_and_command(report):
    _, false_pass, false_fail = map(words, parse(report / "audit.html").css("article"))
    expected = (
        "false pass",
        "Every value is too small.",
        "4.1e-4",
        "Test GPU",
        "torch 9.9, cuda 8.8",
    )
    assert [text for text in expected if text not in false_pass] == []
    assert "traceminer verify" in false_pass
    assert "false fail" in false_fail and "It matches on all inputs." in false_fail


def test_a_disagreement_without_a_line_shows_the_one_that_a_code_rule_found(tmp_path):
    unused = logs.kernel(result="x * 2")
    logs.write_log(tmp_path / "logs", logs.passing(unused))
    database = logs.ingest(tmp_path / "logs")
    logs.add_rerun(database, unused, "invalid", category="kernel_not_used")
    write(database, tmp_path / "out")
    marked = parse(tmp_path / "out" / "audit.html").css_first("article mark")
    assert unused.splitlines()[int(marked.attrs["data-line"]) - 1] == marked.text().rstrip("\n")


def test_without_reruns_the_audit_says_how_to_make_them(database, tmp_path):
    write(database, tmp_path, where="level = 2")
    text = words(parse(tmp_path / "audit.html").body)
    assert "traceminer verify --all" in text and "--where suspicious_passes" in text
    assert "No re-run has settled any" in words(parse(tmp_path / "index.html").body)


def test_models_are_compared_on_shared_problems_only(report):
    titled = {words(parse(p).css_first("h1")): p for p in (report / "comparisons").iterdir()}
    text = words(parse(titled["alpha and beta"]).body)
    assert "On the 2 problems that both tried, these logs can't tell the two apart" in text
    assert "Re-runs change this" in text and "pass rates are 50% and 50%" in text
    assert "differ on 2 of 2 shared problems" in text


def test_where_limits_every_page(database, tmp_path):
    summary = write(database, tmp_path, where="model = 'beta'")
    assert summary.transcripts == 2
    assert "2 transcripts" in words(parse(summary.index).css_first(".title"))
    assert [path.stem for path in (tmp_path / "models").iterdir()] == ["beta"]
    assert [path for path in tmp_path.rglob("*.*") if "alpha" in path.read_text()] == []
    assert b"scale_3" not in b"".join(searchable(tmp_path))


def test_where_limits_a_comparison(database, tmp_path):
    write(database, tmp_path, where="problem = '2'")
    [pair] = (tmp_path / "comparisons").iterdir()
    assert "On the 1 problem that both tried" in words(parse(pair).body)


@pytest.mark.parametrize(("where", "failures"), [(None, 6), ("model = 'beta'", 3)])
def test_the_sql_of_every_chart_runs_and_counts_what_the_report_does(
    database, tmp_path, where, failures
):
    write(database, tmp_path, where=where)
    with connect(database) as connection:
        pages = map(parse, tmp_path.rglob("*.html"))
        shown = {sql.text() for page in pages for sql in page.css("[data-sql] pre")}
        # Those that differ only in a quoted name are one query.
        for sql in {re.sub("'.*?'", "", sql): sql for sql in sorted(shown)}.values():
            assert connection.execute(sql).fetchall(), sql
        sql = parse(tmp_path / "index.html").css_first("#categories [data-sql] pre").text()
        assert sum(row[1] for row in connection.execute(sql).fetchall()) == failures


def test_query_takes_the_sql_of_a_limited_report_as_it_is(database, tmp_path):
    write(database, tmp_path, where="model = 'beta'")
    sql = parse(tmp_path / "index.html").css_first("#outcomes [data-sql] pre").text()
    assert sql.startswith("-- ")
    printed = traceminer("query", sql, "--db", database, "--format", "csv").stdout
    assert printed.splitlines()[1].startswith("2,")


def test_the_callers_connection_is_left_whole(database, tmp_path):
    with connect(database) as connection:
        write_report(connection, tmp_path, where="level = 2")
        assert connection.execute("SELECT count(*) FROM transcripts").fetchall() == [(6,)]


def test_an_empty_database_says_what_to_do(tmp_path):
    with connect(tmp_path / "empty.duckdb", create=True):
        pass
    summary = write(tmp_path / "empty.duckdb", tmp_path / "out")
    assert "There are no transcripts yet" in words(parse(summary.index).body)


def test_a_condition_that_picks_nothing_says_so(database, tmp_path):
    assert "No transcript meets" in words(
        parse(write(database, tmp_path, where="level = 9").index).body
    )


def test_the_strip_has_one_entry_for_each_attempt(report):
    strip = parse(transcript_page(report, "scale_1")).css(".attempts li")
    assert [words(entry) for entry in strip] == [
        "1 · turn 0 ✕ failed compile_error",
        "2 · turn 1 · submitted ✓ passed re-run correct",
    ]


def test_the_strip_does_not_hide_a_failure_behind_a_retry_of_the_same_kernel(tmp_path):
    failing = logs.step("run_correctness", logs.kernel(), logs.CRASH)
    logs.write_log(tmp_path / "logs", [failing, *logs.passing(logs.kernel())])
    write(logs.ingest(tmp_path / "logs"), tmp_path / "out")
    strip = parse(transcript_page(tmp_path / "out", "scale_1")).css(".attempts b")
    assert [words(entry) for entry in strip] == ["✕ failed", "✓ passed"]


def test_a_repaired_source_is_noted_and_both_are_listed(tmp_path):
    fenced = logs.kernel() + "```"
    logs.write_log(
        tmp_path / "logs",
        [logs.step("submit_kernel", fenced, "Syntax error in custom generated code")],
    )
    write(logs.ingest(tmp_path / "logs"), tmp_path / "out")
    page = parse(transcript_page(tmp_path / "out", "scale_1"))
    assert words(page.css_first(".turn .note")).startswith("Repaired.")
    sent, repaired = (pre.text() for pre in page.css(".turn pre.source"))
    assert sent == fenced and "```" not in repaired


def test_a_restored_source_is_noted(shared, tmp_path):
    Database(tmp_path / "db").ingest(shared / "logs" / "pasted", jobs=1)
    write(tmp_path / "db", tmp_path / "out")
    pages = [path for path in (tmp_path / "out" / "transcripts").iterdir() if path.stem != "index"]
    assert ["Restored." in words(parse(path).body) for path in pages] == [True] * 4


@pytest.mark.parametrize(
    ("part", "whole", "shown"),
    [(0, 5, "0%"), (1, 1000, "<1%"), (999, 1000, ">99%"), (5, 5, "100%"), (0, 0, formats.ABSENT)],
)
def test_a_rounded_share_never_claims_none_or_all(part, whole, shown):
    assert formats.percent(part, whole) == shown
