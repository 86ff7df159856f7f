"""Which fixes answer their error, without other rewriting."""

import pytest

from traceminer.analysis.focus import is_focused

FAILED = "".join(f"value_{n} = load({n})\n" for n in range(1, 61))
HELPER = "def shifted(x):\n" + "".join(f"    x += {n}\n" for n in range(8))


def changed(*numbers, to="load(-{})"):
    code = FAILED
    for number in numbers:
        code = code.replace(f"load({number})", to.format(number))
    return code


@pytest.mark.parametrize(
    ("fixed", "diagnostic", "line", "focused"),
    [
        (changed(*range(10, 16)), "bad value", 12, True),
        (changed(*range(10, 16)), "bad value", 40, False),
        (changed(*range(10, 30)), "bad value", 12, False),
        (changed(12, 20, 30, 40), "bad value", 12, True),
        (changed(12, 20, 30, 40, 50), "bad value", 12, False),
        (changed(10, 20, 30, 40, to="read({})"), "'load' is undefined", None, True),
        (changed(10, 20, 30, 40, to="read({})"), "'value_1' is undefined", None, False),
        (HELPER + changed(12, to="shifted({})"), "bad value", 12, True),
        (HELPER + changed(12), "bad value", 12, False),
        (changed(12).replace("\n", "  # why\n").replace(" = ", "="), "bad value", 12, True),
        (changed(*range(5, 60, 10)), "Output mismatch", None, True),
        (changed(*range(5, 60, 8)), "Output mismatch", None, False),
    ],
    ids=lambda value: "" if len(str(value)) > 30 else None,
)
def test_a_focused_fix_changes_little_that_the_error_is_not_about(fixed, diagnostic, line, focused):
    assert is_focused(FAILED, fixed, diagnostic, line, in_build=False) is focused


@pytest.mark.parametrize("in_build", [True, False])
def test_headers_bear_only_on_a_build(in_build):
    fixed = "".join(f"#include <header{n}.h>\n" for n in range(8)) + FAILED
    assert is_focused(FAILED, fixed, "bad value", 30, in_build) is in_build
