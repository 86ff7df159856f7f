"""A program written against a release keeps working: names are added, and never removed."""

import json
from pathlib import Path

import pytest

from tools.record_interface import interface

RELEASED = json.loads((Path(__file__).parent / "released_interface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return interface()


@pytest.mark.parametrize("part", ["commands", "tables", "queries", "categories"])
def test_no_name_flag_column_or_parameter_is_gone(today, part):
    assert RELEASED[part]
    for name, members in RELEASED[part].items():
        assert set(members) <= set(today[part][name]), name


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_released_call_still_fits(today, name):
    old, new = RELEASED["python"][name], today["python"][name]
    old_places, new_places = ([p[0] for p in ps if "POSITIONAL" in p[1]] for ps in (old, new))
    assert new_places[: len(old_places)] == old_places
    assert {p[0] for p in old} <= {p[0] for p in new}
    required_then, required_now = (
        {p[0] for p in ps if not p[2] and not p[1].startswith("VAR_")} for ps in (old, new)
    )
    assert required_now <= required_then
