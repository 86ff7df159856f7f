import pytest

from traceminer.core.exceptions import TraceminerError
from traceminer.diagnose.scoring import read_labels, score_failures

HEAD = "path,level,problem,sample,call_index,category\n"


def labels(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    return read_labels(tmp_path / "labels.csv")


def row(path, problem, category):
    keys = ("path", "level", "problem", "sample", "call_index", "category")
    return dict(zip(keys, (path, 1, problem, None, 0, category), strict=True))


def test_precision_and_recall(tmp_path):
    text = "a/r.json,1,1,,0,timeout\na/r.json,1,2,,0,timeout\na/r.json,1,3,,0,wrong_shape\n"
    rows = [
        row("/x/a/r.json", "1", "timeout"),
        row("/x/a/r.json", "2", "wrong_shape"),
        row("C:\\x\\a\\r.json", "3", "wrong_shape"),
        row("/x/ba/r.json", "1", "link_error"),
    ]
    score = score_failures(labels(tmp_path, HEAD + text), rows)
    assert (score.scored, score.agreed, score.not_found) == (3, 2, [])
    assert [(r.category, r.precision, r.recall) for r in score.rows] == [
        ("timeout", 1, 0.5),
        ("wrong_shape", 0.5, 1),
    ]


def test_label_that_names_no_failure_or_several_is_not_scored(tmp_path):
    read = labels(tmp_path, HEAD + "r.json,,,,0,timeout\ngone.json,,,,0,timeout\n")
    score = score_failures(read, [row("r.json", "1", "timeout"), row("r.json", "2", "timeout")])
    assert (score.agreement, score.not_found) == (None, read)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,category\n", "no column named call_index"),
        (HEAD, "no labels"),
        (HEAD + "a,one,1,,0,timeout\n", "line 2: level"),
        (HEAD + "a,1\n", "needs a path and a category"),
        (HEAD + "a,1,1,,0,timeout\n" * 2, "2 times"),
    ],
)
def test_bad_label_file(tmp_path, text, message):
    with pytest.raises(TraceminerError, match=message):
        labels(tmp_path, text)
