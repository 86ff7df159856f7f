import pytest

from tests.kernels.sources import collapse, model
from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import ToolCall, Transcript
from traceminer.kernels import ProblemLibrary, extract, load_problems

LINEAR = "self.fc = nn.Linear(4, 4)"
FILES = {
    "level1/1_ReLU_.py": model(parameters="", forward="return x.relu()"),
    "level1/2_Dense.py": model(LINEAR),
    "level1/3_Norm.py": model("self.ln = nn.LayerNorm(width)"),
    "level2/small/1_Block.py": model(LINEAR, parameters="depth"),
    "level2/large/1_Block.py": model(LINEAR, parameters="depth", given="99"),
    "gather.py": model("self.proj = nn.Linear(8, 8)", parameters=""),
    "level1/helpers.py": "raise SystemExit",
}


@pytest.fixture
def folder(tmp_path):
    for name, code in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"raise SystemExit\n{code}")
    return tmp_path


def match(folder, kernel=None, damage=None, **logged):
    transcript = Transcript(calls=[ToolCall("submit", code=kernel, code_damage=damage)], **logged)
    return ProblemLibrary(load_problems(folder)).match(transcript, extract(transcript))


def test_the_layout_gives_level_variant_number_and_name(folder):
    (folder / "level1" / "loop").symlink_to(folder)
    (folder / "binary.py").write_bytes(b"\xff\xfe\x00")
    assert {(p.level, p.variant, p.number, p.name) for p in load_problems(folder)} == {
        (1, None, "1", "ReLU_"),
        (1, None, "2", "Dense"),
        (1, None, "3", "Norm"),
        (2, "small", "1", "Block"),
        (2, "large", "1", "Block"),
        (None, None, None, "gather"),
    }
    assert [(p.level, p.variant) for p in load_problems(folder / "level2/small")] == [(2, "small")]


def test_a_folder_without_problems_is_refused(tmp_path):
    with pytest.raises(TraceminerError, match="does not exist"):
        load_problems(tmp_path / "absent")
    with pytest.raises(TraceminerError, match="No problem in"):
        load_problems(tmp_path)


@pytest.mark.parametrize(
    ("logged", "how", "file"),
    [
        ({"level": 1, "problem": "2"}, "level_and_problem", "2_Dense.py"),
        ({"level": 1, "problem": "1", "problem_name": "1_ReLU.py"}, "level_and_problem", "U_.py"),
        ({"level": 2, "problem": "1", "variant": "large"}, "level_and_problem", "large/1_Block.py"),
        ({"level": 1, "problem": "2", "problem_name": "2_Norm.py"}, "name", "3_Norm.py"),
        ({"problem": "gather"}, "name", "gather.py"),
    ],
)
def test_matching_by_what_the_log_names(folder, logged, how, file):
    found = match(folder, **logged)
    assert found.how == how
    assert found.problem.path.endswith(file)


def test_the_logs_own_reference_comes_first(folder):
    found = match(folder, reference=model(), level=1, problem="2")
    assert (found.how, found.problem.code) == ("log", model())


@pytest.mark.parametrize("logged", [{"problem_name": "2_Softmax.py"}, {"problem": "77"}])
def test_a_file_that_contradicts_the_log_is_never_used(folder, logged):
    kernel = model(LINEAR, name="ModelNew")
    found = match(folder, kernel, **{"level": 1, "problem": "2"} | logged)
    assert found.problem is None
    assert found.note


def test_matching_by_signature_and_layers(folder):
    kernel = model("self.norm = nn.LayerNorm(width)", name="ModelNew")
    found = match(folder, collapse(kernel) + "```", "collapsed")
    assert (found.how, found.problem.name) == ("signature", "Norm")
    kernel = model("self.proj = nn.Linear(8, 8)", parameters="", name="ModelNew")
    assert match(folder, kernel).problem.name == "gather"


def test_an_empty_constructor_is_no_evidence(folder):
    assert match(folder, model(parameters="", name="ModelNew")).problem is None


def test_several_that_fit_are_named(folder):
    kernel = model(LINEAR, parameters="depth", name="ModelNew")
    for found in (match(folder, kernel), match(folder, level=2, problem="1")):
        assert found.problem is None
        assert "level2/large/1_Block.py, level2/small/1_Block.py" in found.note
