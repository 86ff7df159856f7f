import pytest

from traceminer.readers.agents import shell


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("python - <<'E' 2>&1 | tail\nx\nE", [("python", "x\n", None), ("tail", None, None)]),
        ("cat <<E > a; python a\nx\nE", [("cat", "x\n", "a"), ("python", None, None)]),
        ("cat > a <<A; cat > b <<B\n1\nA\n2\nB\n", [("cat", "1\n", "a"), ("cat", "2\n", "b")]),
        ("cat > a <<'EOF'\nEOF is a word\nEOF", [("cat", "EOF is a word\n", "a")]),
    ],
)
def test_a_here_document_belongs_to_its_own_command(script, commands):
    assert [(c.program, c.stdin, c.output) for c in shell.parse(script)] == commands
