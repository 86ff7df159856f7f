from pathlib import Path

import pytest

from traceminer.core.model import Transcript
from traceminer.diagnose import RuleSet, diagnose
from traceminer.diagnose.scoring import read_labels, score_failures
from traceminer.kernels import extract
from traceminer.readers import discover, load_readers, read_file

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def diagnosed(shared):
    readers = load_readers([ROOT / "examples" / "custom_reader.py"])
    paths = [path for path in discover([shared / "logs"]) if isinstance(path, Path)]
    read = [item for path in paths for item in read_file(path, readers)]
    return [
        (item, diagnose(item, extract(item), item.reference, RuleSet.parse(None)))
        for item in read
        if isinstance(item, Transcript)
    ]


@pytest.fixture(scope="module")
def rows(diagnosed):
    return [
        {"path": t.path, "level": t.level, "problem": t.problem, "sample": t.sample}
        | {"call_index": finding.call_index, "category": finding.category}
        for t, diagnosis in diagnosed
        for finding in diagnosis.findings
        if finding.is_failure
    ]


def test_under_two_percent_are_unclassified(rows):
    assert len(rows) > 400
    assert sum(row["category"] == "unclassified" for row in rows) < 0.02 * len(rows)


def test_rules_agree_with_the_labels(rows):
    score = score_failures(read_labels(ROOT / "labels" / "real_failures.csv"), rows)
    assert score.not_found == []
    assert score.agreement >= 0.97


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("000", [("wrong_layernorm_axis", "reasoning", False)]),
        ("001", []),
        ("002", []),
        ("003", [("code_fence", "code", True)]),
    ],
)
def test_pasted_logs(diagnosed, name, expected):
    (found,) = [d.findings for t, d in diagnosed if Path(t.path).name.startswith(f"{name}_")]
    assert [(f.category, f.basis, bool(f.kernel_id)) for f in found if f.is_failure] == expected
