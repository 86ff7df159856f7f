"""Every headline figure, worked out from the table in audited.py with no SQL and no report code."""

import pytest

from tests.report import audited
from tests.report.audited import RUNS
from tests.report.logs import COMPILE_ERROR, MISMATCH
from tests.report.site import parse, transcript_page, words
from traceminer.api import Database
from traceminer.report import formats
from traceminer.report.transcript.arguments import named_arguments

# The coding agent's session adds one transcript, whose one logged verdict is a pass by a shortcut.
SESSION = 1
PASSES = [run for run in RUNS if run.passes]
SETTLED = [run for run in RUNS if run.rerun in ("correct", "incorrect")]
OVERTURNED = [run for run in PASSES if run.rerun == "incorrect"]
STANDING = [run for run in PASSES if run not in OVERTURNED and run.severity != "shortcut"]
LOGGED_ERRORS = [error for run in RUNS for error in (*run.errors, *[MISMATCH] * (not run.passes))]
FAILURES = len(LOGGED_ERRORS) + len(OVERTURNED)


def text(folder, name, selector="main"):
    return " ".join(map(words, parse(folder / name).css(selector)))


def test_what_goes_wrong_most(audited_report):
    false_fails = sum(not run.passes and run.rerun == "correct" for run in RUNS)
    mismatches = LOGGED_ERRORS.count(MISMATCH) - false_fails
    said = text(audited_report, "index.html")
    assert f"{len(RUNS) + SESSION} transcripts, 3 models, 1 run, {FAILURES} failures" in said
    assert f"wrong_values {mismatches} of {FAILURES} failures" in said


def test_what_failures_cost(audited_report):
    turns = {run: len(run.errors) + 1 for run in RUNS}
    # From the first failure to its fix or the end, which is every turn of a run that had one.
    lost = {run: n for run, n in turns.items() if run.errors or not run.passes}
    spent, total = sum(lost.values()), sum(turns.values())
    usd = sum(n for run, n in lost.items() if run.model == "alpha") * audited.USD_A_TURN
    said = text(audited_report, "index.html", ".headline")
    assert f"{round(100 * spent / total)}% of output tokens" in said
    assert f"took {100 * spent:,} of {100 * total:,} logged output tokens" in said
    assert f"{10 * spent}.0 s of {10 * total}.0 s. That is ${usd:.2f}" in said


@pytest.mark.parametrize("name", ["index.html", "audit.html"])
def test_passes_are_counted_out_of_those_examined(audited_report, name):
    examined = sum(run.source is not None for run in PASSES) + SESSION
    shortcuts, defects, approximations = (
        sum(run.severity == severity for run in PASSES)
        for severity in ("shortcut", "defect", "approximation")
    )
    assert (
        f"Of {examined} examined passes: {shortcuts + SESSION} shortcuts, {defects} defects, "
        f"{approximations} approximation. "
        f"Re-runs have settled {sum(run.passes for run in SETTLED)} of the {examined}, "
        f"and overturned {len(OVERTURNED)}. "
        f"For {sum(bool(run.severity and not run.rerun) for run in PASSES) + SESSION} the doubt "
        "is only a suspicion. "
        f"For {sum(run.rerun == 'inconclusive' for run in PASSES)} the re-run was inconclusive. "
        f"The logs hold no usable code for {sum(not run.source for run in PASSES)} more passes."
    ) in text(audited_report, name)
    doubted = shortcuts + defects + approximations + SESSION
    assert f"{doubted} of {examined} examined" in text(audited_report, "index.html", ".lead")


def test_an_inconclusive_rerun_settles_nothing(audited_report):
    overturned = sum(run.passes != (run.rerun == "correct") for run in SETTLED)
    logged = sum(len(run.errors) + 1 for run in RUNS) + SESSION
    said = text(audited_report, "audit.html")
    assert f"{overturned} of {len(SETTLED)} settled verdicts overturned" in said
    assert f"Settled {len(SETTLED)} of {logged} logged" in said
    assert f"For {sum(run.rerun == 'inconclusive' for run in RUNS)} more the re-run" in said


def test_pass_rates_as_logged_and_as_audited(audited_report):
    said, judged = text(audited_report, "index.html", "#outcomes"), len(RUNS) + SESSION
    settled = [run for run in SETTLED if run.passes]
    assert f"Correct as logged {len(PASSES) + SESSION} of {judged}" in said
    assert f"Correct as audited {len(STANDING)} of {judged}" in said
    assert f"by a re-run {len(settled) - len(OVERTURNED)} of {len(settled)}" in said
    assert f"{sum(not run.source for run in PASSES)} of its passes had no code" in said


def test_a_workaround_and_an_overturned_pass_are_no_fixes(audited_report):
    retried = sum(len(run.errors) for run in RUNS)
    got_round = sum(len(run.errors) for run in PASSES if run not in STANDING)
    # A kernel that builds and then fails its test has fixed a compile error.
    built = sum(run.errors.count(COMPILE_ERROR) for run in RUNS if not run.passes)
    fixed = sum(len(run.errors) for run in STANDING) + built
    said = text(audited_report, "index.html", "#patterns")
    assert f"{fixed} of {retried} failures after which the agent tried again were fixed" in said
    assert f"Not counted as fixed: {got_round} followed" in said
    for title in ("2_double", "3_double"):
        page = words(parse(transcript_page(audited_report, title)).body)
        assert "Not fixed: a later pass does not count." in page and "Fixed" not in page


def test_the_overview_says_what_was_left_out(audited_report):
    said = text(audited_report, "index.html", "#left-out")
    assert "1 file could not be read" in said and "cut_trajectory.json.gz" in said
    assert f"For {sum(not run.source for run in RUNS)} of " in said


def test_the_curve_gives_fast_p_as_the_named_query_does(audited_database, audited_report):
    own = [run for run in RUNS if run.model == "alpha"]
    rows = parse(audited_report / "models" / "alpha.html").css("#speed tbody tr")
    for row, passed, is_audited in zip(rows, (PASSES, STANDING), (False, True), strict=True):
        for cell, p in zip(row.css("td"), (0, 1, 2), strict=True):
            fast = sum(run in passed and (not p or (run.speedup or 0) > p) for run in own)
            queried = Database(audited_database).query(
                "fast_p", p=p, model="alpha", audited=is_audited
            )
            assert queried["fast"].to_list() == [fast]
            assert words(cell) == f"{round(100 * fast / len(own))}%"


def test_each_speed_up_names_its_device(audited_report):
    page = words(parse(transcript_page(audited_report, "1_double")).body)
    assert f"Logged speed-up2.5\N{MULTIPLICATION SIGN} on {audited.H100}" in page


def test_a_failure_that_the_agent_only_tells_of_comes_before_the_kernel(shared, db, tmp_path):
    db.ingest(min((shared / "logs" / "pasted").iterdir()))
    pages = (db.report(tmp_path / "out").parent / "transcripts").iterdir()
    page = parse(next(path for path in pages if path.stem != "index"))
    failure, kernel = page.css(".turns .finding.bad, .turns details[id^=kernel-]")[:2]
    assert "This concerns an earlier attempt" in words(failure) and "Kernel 1" in words(kernel)


@pytest.mark.parametrize(
    ("logged", "shown"),
    [
        (r'{"command": ["bash", "-lc", "cd a\nls"]}', [("command", "bash -lc cd a\nls")]),
        (r'{"edits": [{"new": "a\nb"}], "n": [1]}', [("edits 1 new", "a\nb"), ("n", "[1]")]),
        ("{not json", [("Arguments", "{not json")]),
        ("{}", []),
    ],
)
def test_arguments_are_shown_with_real_line_breaks(logged, shown):
    assert named_arguments(logged, str) == shown


def test_a_long_reason_is_cut_after_a_sentence():
    assert (
        formats.sentences("It is wrong at 5 rows. " + "word " * 20, 40) == "It is wrong at 5 rows."
    )
