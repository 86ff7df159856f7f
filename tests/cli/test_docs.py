import re

import pytest
from typer.main import get_command

from tests.commands import ROOT
from tools.reference_pages import pages
from traceminer import Database
from traceminer.cli import app
from traceminer.core.taxonomy import CATEGORIES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_commands_tables_and_queries_are_documented():
    for page, text in pages().items():
        assert page.read_text() == text, "run `make docs`"
    assert "\n\n\n\n" not in (ROOT / "docs/schema.md").read_text(), "a table has no comment"
    for command in get_command(app).commands.values():
        assert command.help
        assert all(parameter.help for parameter in command.params)


def test_categories_and_methods_are_documented():
    categories = (ROOT / "docs/categories.md").read_text()
    assert [name for name in CATEGORIES if name not in categories] == []
    api = (ROOT / "docs/python.md").read_text()
    assert [name for name in vars(Database) if name[0] != "_" and f"`{name}`" not in api] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_leads_here(page):
    for target in re.findall(r"\]\((?!https?:|#)([\w./-]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    (tmp_path / "sample_traces").symlink_to(ROOT / "sample_traces")
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert "class ModelNew" in capsys.readouterr().out
    assert (tmp_path / "fixes.jsonl").stat().st_size
    assert (tmp_path / "example-report/index.html").is_file()
