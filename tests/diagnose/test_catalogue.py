from pathlib import Path

from traceminer.core.errors import rules
from traceminer.core.errors.causes import CAUSES
from traceminer.core.taxonomy import CATEGORIES, STAGES
from traceminer.diagnose.flags import FLAGS

DOCS = Path(__file__).parents[2] / "docs/reference"


def test_every_rule_gives_a_known_category_and_a_described_cause():
    tables = [*rules.BY_KIND.values(), rules.VERDICTS, rules.PROVIDER, [rules.SILENT_BUILD]]
    for rule in {rule for table in tables for rule in table}:
        assert CATEGORIES[rule.category].stage in STAGES
        assert rule.cause is None or rule.cause in CAUSES[rule.category]
        assert not rule.search("")


def test_every_flag_is_documented():
    page = (DOCS / "rules.md").read_text()
    assert [flag for flag in FLAGS if f"`{flag}`" not in page] == []
