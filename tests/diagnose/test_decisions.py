"""Advice, comparisons by cause, prices and exported pairs, through the database."""

import json

import pytest

from tests.commands import traceminer
from tests.diagnose.transcripts import kernel
from tests.logs import MISMATCH, UNDEFINED, trajectory
from tests.logs import kernel as plain_torch
from tests.report.logs import add_rerun
from traceminer import Database, TraceminerError

NO_HEADER = 'cuda.cu(7): error: identifier "FLT_MAX" is undefined'
UNPARSED = "Syntax error in custom generated code or ModelNew not found"
BROKEN = "Reference model failed: RuntimeError: bad shape"


def submit(version, error=None):
    return "submit_kernel", kernel(version), error


def check(version, error=None):
    return "run_correctness", kernel(version), error


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    before = [[submit(n, NO_HEADER)] for n in range(8)]
    before += [
        [check(10), ("submit_kernel", kernel(10) + "```", UNPARSED)],
        [submit(11, BROKEN)],
        [submit(12)],
        [submit(13)],
    ]
    after = [[submit(n + 20)] for n in range(7)]
    after += [
        [check(30, MISMATCH), check(30, MISMATCH), submit(31)],  # proved below
        [check(32, MISMATCH), submit(33)],  # overturned below
        [check(34, MISMATCH), ("submit_kernel", plain_torch(), None)],
        [("compile_kernel", kernel(35), UNDEFINED), submit(36, MISMATCH)],
        [check(37, MISMATCH), submit(38)],
    ]
    for run, logs in {"before": before, "after": after}.items():
        for problem, calls in enumerate(logs):
            trajectory(folder / "logs", calls, run=run, problem=problem, model=f"{run}-1.5")
    database = Database(folder / "t.duckdb")
    database.ingest(folder / "logs", jobs=1)
    for version, verdict in {30: "incorrect", 31: "correct", 33: "incorrect"}.items():
        category = None if verdict == "correct" else "wrong_values"
        add_rerun(database.path, kernel(version), verdict, category=category, reason="Off by 2.")
    return database


def test_advice_ranks_the_prompt_the_harness_and_the_problems(mined):
    header, fence, broken = mined.advise(run="before")
    assert (header.kind, header.failures, header.passes_at_most) == ("prompt", 8, 8)
    assert (header.output_tokens, header.usd) == (800, None)
    assert "<cfloat>" in header.action
    assert "FLT_MAX" in header.example
    assert (fence.kind, fence.passes_at_most, fence.passes_proved) == ("harness", 1, 1)
    assert (broken.kind, broken.problem, broken.passes_at_most) == ("problem", "L1/9", 0)


def test_advice_covers_each_failure_once(mined):
    failures = mined.query("FROM failures")
    assert sum(advice.failures for advice in mined.advise()) == len(failures)
    assert failures["explanation"].null_count() == 0
    with pytest.raises(TraceminerError, match="No transcript"):
        mined.advise(run="typo")


def test_advise_calls_its_figures_upper_bounds(mined):
    printed = traceminer("advise", "--db", mined.path).stdout
    assert "upper bound" in printed
    assert "at most 8 more passes" in printed


def test_compare_shows_the_cause_that_fell_and_doubts_passes(mined):
    found = mined.compare("before", "after")
    fell = found.causes[0]
    assert (fell.cause, fell.rate_a, fell.rate_b) == ("missing_include", 8 / 12, 0)
    assert fell.interval[1] < 0
    assert (found.b.rate, found.b.audited_rate) == (11 / 12, 9 / 12)
    assert (found.b.suspected, found.b.overturned, len(found.warnings)) == (1, 1, 1)
    assert mined.compare("before", "after", audited=True).b.rate == 9 / 12


def test_compare_never_pairs_two_problems_that_share_a_number(db, logs):
    for run, name in {"one": "1_relu.py", "two": "1_matmul.py"}.items():
        trajectory(logs, [submit(1)], run=run, reference=None, problem_name=name)
    db.ingest(logs, jobs=1)
    with pytest.raises(TraceminerError, match="no common problem"):
        db.compare("one", "two")


def test_a_workaround_is_in_no_recovery_rate(mined):
    rates = mined.query("recovery_rate", run="after", category="wrong_values").row(0, named=True)
    assert (rates["fixed"], rates["workarounds"]) == (3, 2)
    assert mined.query(
        "SELECT 1 FROM workarounds JOIN failures USING (finding_id) WHERE fixed"
    ).is_empty()


def exported(database, folder, **options):
    database.export_fixes(folder / "out.jsonl", **options)
    return [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]


def test_each_real_fix_is_exported_once(mined, tmp_path):
    pairs = {pair["failed_code"]: pair for pair in exported(mined, tmp_path, unfiltered=True)}
    assert {code: (pair["fix_correct"], pair["objection"]) for code, pair in pairs.items()} == {
        kernel(30): (True, None),
        kernel(35): (False, "still_wrong"),
        kernel(37): (True, None),
    }
    assert len(exported(mined, tmp_path)) == 2
    assert exported(mined, tmp_path, unfiltered=True, max_changed=1) == []
    assert (pairs[kernel(30)]["changed_lines"], pairs[kernel(30)]["turns_to_fix"]) == (2, 2)
    assert [pair["fixed_code"] for pair in exported(mined, tmp_path, proved=True)] == [kernel(31)]


def test_a_pair_not_worth_training_on_is_written_only_with_its_objection(db, logs, tmp_path):
    def grown(lines):
        return "submit_kernel", kernel(1) + "".join(f"SIZE_{n} = {n}\n" for n in range(lines)), None

    given_up = "run_correctness", plain_torch("x * 3"), MISMATCH
    runs = [
        [check(0, MISMATCH), grown(40)],
        [check(0, MISMATCH), grown(15)],
        [check(0, "RUNTIME_ERROR"), submit(2)],
        [check(0, MISMATCH), given_up, ("submit_kernel", plain_torch(), None)],
    ]
    for problem, calls in enumerate(runs):
        trajectory(logs, calls, problem=problem)
    db.ingest(logs, jobs=1)
    assert exported(db, tmp_path) == []
    traceminer("export", "fixes", "--unfiltered", "--db", db.path, cwd=tmp_path)
    pairs = map(json.loads, (tmp_path / "fixes.jsonl").read_text().splitlines())
    objections = {pair["problem"]: pair["objection"] for pair in pairs}
    assert objections == {
        "0": "rewrite",
        "1": "unfocused",
        "2": "no_diagnostic",
        "3": "plain_pytorch",
    }
    assert len(exported(db, tmp_path, layout="chat", unfiltered=True)) == 3


def test_trl_layouts_train_only_on_kernels_not_known_to_be_wrong(mined, tmp_path):
    assert len(exported(mined, tmp_path, layout="chat")) == 2
    ((request, answer),) = (
        r["messages"] for r in exported(mined, tmp_path, layout="chat", proved=True)
    )
    assert (request["role"], answer["role"]) == ("user", "assistant")
    assert all(part in request["content"] for part in ("class Model(", kernel(30), "mismatch"))
    assert answer["content"] == f"```python\n{kernel(31)}```"
    (record,) = exported(mined, tmp_path, layout="preference", proved=True)
    assert record["chosen"] == [answer]
    assert kernel(30) in record["rejected"][0]["content"]
    assert kernel(30) not in record["prompt"][0]["content"]


def test_prices_give_money_only_to_their_models(mined, tmp_path):
    (file := tmp_path / "prices.toml").write_text('\ufeff["after-1.5"]\r\ninput = 2\r\noutput = 10')
    assert mined.set_prices(file) == 1
    sql = "cost_by_category"
    assert mined.query(sql, run="after", category="compile_error")["usd"][0] == 0.0045
    assert mined.query(sql, run="before")["usd"].null_count() == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[gpt-5.5]\ninput = 1\noutput = 2", "in quotes"),
        ("[m]\ninput = 1", "output must be"),
        ("[m]\ninput = -1\noutput = nan", "must be a number"),
        ("", "holds no prices"),
        ("model,input", "not valid TOML"),
    ],
)
def test_a_bad_price_file_names_its_mistake(mined, tmp_path, text, message):
    (file := tmp_path / "prices.toml").write_text(text)
    with pytest.raises(TraceminerError, match=message):
        mined.set_prices(file)
