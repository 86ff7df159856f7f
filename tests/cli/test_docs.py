"""The manual: its commands run, its links lead somewhere, and its generated parts are current.

On the pages in `RUN`, a block that starts with `# NAME.py` or `# NAME.toml` is saved as that file,
each `sh` block is run, and a `text` block is part of what the block before it printed.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from tests.commands import ROOT, environment
from tools.reference_pages import pages
from traceminer import Database
from traceminer.cli import app

DOCS = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    ROOT / "sample_traces/README.md",
    *sorted(DOCS.rglob("*.md")),
    *sorted((ROOT / "traceminer").rglob("*.md")),
]
RUN = sorted(set(DOCS.glob("*.md")) - {DOCS / "design.md", DOCS / "measurements.md"})
BLOCK = re.compile(r"(<!-- Not run.*\n)?```(\w*)\n((?s:.*?))```")
COMMANDS = get_command(app).commands


def name(page):
    return str(page.relative_to(ROOT))


def links(page):
    """Each local link's file and anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_generated_pages_are_current():
    for page, text in pages().items():
        assert page.read_text() == text, "run `make docs`"
    assert "\n\n\n\n" not in (DOCS / "reference/schema.md").read_text(), "a table has no comment"
    for command in COMMANDS.values():
        assert command.help
        assert all(parameter.help for parameter in command.params)


def test_every_link_leads_somewhere_and_every_page_is_linked():
    for page in PAGES:
        for file, anchor in links(page):
            assert file.exists(), f"{name(page)}: {file}"
            assert not anchor or anchor in anchors(file), f"{name(page)}: {file}#{anchor}"
    linked = {file for page in (PAGES[0], DOCS / "design.md") for file, _ in links(page)}
    assert set(PAGES[2:]) - linked == set()


def test_pages_that_the_source_names_exist():
    folders = ("traceminer", "tools", "benchmarks", "examples", "queries", "reports", ".ci")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    named = {
        (name(file), page.decode())
        for file in [ROOT / "Makefile", *files, *PAGES]
        if file.suffix != ".pyc"
        for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())
    }
    assert named
    assert [(file, page) for file, page in named if not (ROOT / page).is_file()] == []


def test_every_command_shown_has_such_options():
    shown = [
        shlex.split(line, comments=True)
        for page in PAGES
        for line in re.findall(r"(?:^|`)traceminer ([a-z-]+ [^`\n]*)", page.read_text(), re.M)
        if line.split()[0] in COMMANDS
    ]
    assert shown
    for command, *words in shown:
        known = {flag for parameter in COMMANDS[command].params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= known, (command, words)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The database of the walk-through's first step, which the other pages start from."""
    db = Database(tmp_path_factory.mktemp("samples") / "traceminer.duckdb")
    db.ingest(ROOT / "sample_traces", problems=ROOT / "sample_traces/problems")
    return db.path


@pytest.mark.parametrize("page", RUN, ids=name)
def test_the_commands_of_a_page_run(page, tmp_path, request):
    (tmp_path / "sample_traces").symlink_to(ROOT / "sample_traces")
    if "(walkthrough.md" in page.read_text():
        shutil.copy(request.getfixturevalue("samples"), tmp_path)
    env = environment(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    printed = None
    for not_run, language, text in BLOCK.findall(page.read_text()):
        if file := re.match(r"# (\w+\.(py|toml))\n", text):
            (tmp_path / file[1]).write_text(text)
        elif language == "sh" and not not_run:
            done = subprocess.run(
                ["bash", "-ec", text], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, text + done.stdout + done.stderr
            printed = " ".join(done.stdout.split())
        elif language == "text":
            assert " ".join(text.split()) in printed
    assert printed is not None


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    page = (DOCS / "reference/python.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.S)
    (tmp_path / "sample_traces").symlink_to(ROOT / "sample_traces")
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert "class ModelNew" in capsys.readouterr().out
    assert (tmp_path / "fixes.jsonl").stat().st_size
    assert (tmp_path / "example-report/index.html").is_file()
