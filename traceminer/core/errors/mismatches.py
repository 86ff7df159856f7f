"""Say how an output differs from the reference's, from the figures that a comparison printed."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

SMALL_DIFFERENCE = 1e-3  # TF32 in the reference alone can cause this much
_HUGE_DIFFERENCE = 1e15

_NUMBER = r"(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf)\b"
_NUMBERS = (
    rf"[ _](?:abs(?:olute)?[ _])?(?:diff|err)\w*\W{{1,6}}({_NUMBER}(?:['\", ]{{1,4}}{_NUMBER})*)"
)
_LARGEST = re.compile(rf"(?i)\b(?:max(?:imum)?|greatest){_NUMBERS}")
_MEAN = re.compile(rf"(?i)\b(?:avg|average|mean){_NUMBERS}")
_TOLERANCE = re.compile(rf"(?i)\b(?:atol|tolerance)[\"']? ?[=:] ?({_NUMBER})")
_TRIALS = re.compile(r"\((\d{1,6}) / (\d{1,6})\)(?: trials|$)", re.MULTILINE)
_WORKLOADS = re.compile(r"FAILED on (\d{1,6}) of (\d{1,6}) workloads")
_ELEMENTS = re.compile(r"Mismatched elements: (\d{1,15}) / ([1-9]\d{0,14})")
_SHAPE = r":? (?:shape )?(?:torch\.Size\()?[\[(]((?:\d{1,15}(?:, ?|(?=[\])]))){0,12})[\])]"
_EXPECTED_SHAPE = re.compile(rf"(?i)\b(?:expected|reference){_SHAPE}")
_ACTUAL_SHAPE = re.compile(rf"(?i)\b(?:got|actual){_SHAPE}")


@dataclass(frozen=True, slots=True)
class Difference:
    """The largest error that a comparison reported, and the line that reported it."""

    largest: float
    line: str


def largest_difference(lines: Sequence[str]) -> Difference | None:
    found = _reported(_LARGEST, lines)
    return max(found, key=lambda d: math.inf if math.isnan(d.largest) else d.largest, default=None)


def _reported(pattern: re.Pattern[str], lines: Sequence[str]) -> list[Difference]:
    """Every number that `pattern` captures, each with its line."""
    return [
        Difference(float(number), line)
        for line in lines
        if (match := pattern.search(line))
        for number in re.findall(_NUMBER, match[1].lower())
    ]


def failed_workloads(lines: Sequence[str]) -> tuple[int, int] | None:
    """How many workloads failed, and of how many, if the problem has several."""
    found = _WORKLOADS.search(lines[0]) if lines else None
    return (int(found[1]), int(found[2])) if found and int(found[2]) > 1 else None


def explain_values(
    lines: Sequence[str], largest: float | None, tolerance: float | None
) -> tuple[str | None, str]:
    """The cause of a mismatch, as far as its figures show one, and a sentence that explains it."""
    text = "\n".join(lines)
    if stated := _TOLERANCE.search(text):
        tolerance = float(stated[1])
    error = "" if largest is None else f" (largest error {largest:.3g})"
    if largest and (largest < SMALL_DIFFERENCE or largest <= 2 * (tolerance or 0)):
        return "small_difference", (
            f"The output is off by at most {largest:.2g}, which rounding or TF32 in the reference "
            "can cause as well as a bug, so only a re-run can say whose fault it is."
        )
    if largest and largest > _HUGE_DIFFERENCE:
        return "huge_difference", (
            f"The output is off by up to {largest:.2g}, which points to memory that was never "
            "written or to an overflow."
        )
    if (trials := _TRIALS.search(text)) and 0 < int(trials[1]) < int(trials[2]):
        return "some_trials_pass", (
            f"The output matches in {trials[1]} of {trials[2]} trials{error}, so the fault depends "
            "on the input values or on timing."
        )
    failed, workloads = failed_workloads(lines) or (0, 0)
    if failed < workloads:
        return "some_workloads_pass", (
            f"{failed} of {workloads} workloads do not pass{error}, so the fault depends on their "
            "sizes or values, or on timing."
        )
    if elements := _ELEMENTS.search(text):
        wrong, total = int(elements[1]), int(elements[2])
        cause = "localized_difference" if wrong < total / 10 else "widespread_difference"
        return cause, f"{wrong:,} of the output's {total:,} elements are wrong{error}."
    if not largest:
        said = f"passed none of {workloads} workloads" if workloads else "its output is wrong"
        return None, f"The kernel ran and {said}, but the log does not say by how much."
    means = [found.largest for found in _reported(_MEAN, lines)]  # one for each trial
    if any(means) and all(mean <= largest for mean in means):
        return _by_spread(largest, min(means), max(means))
    return None, f"The kernel ran, and its output is off by up to {largest:.3g}."


def _by_spread(largest: float, lowest_mean: float, mean: float) -> tuple[str | None, str]:
    """The cause and explanation of a mismatch, from how the mean error compares to the largest."""
    means = f"{mean:.3g}" if lowest_mean > 0.9 * mean else f"{lowest_mean:.3g} to {mean:.3g}"
    figures = f"largest error {largest:.3g}, mean {means}"
    if lowest_mean > 0.98 * largest:
        return "uniform_difference", (
            f"Nearly every output value is off by about {mean:.3g}, as when a term, a scale or a "
            "divisor is missing or wrong."
        )
    # Normally distributed errors in a billion elements peak at about 8 times their mean.
    if largest <= 20 * mean:
        return "widespread_difference", (
            f"The error is spread over the output ({figures}), and the figures do not show why."
        )
    if largest >= 100 * mean:
        return "localized_difference", (
            f"The error is concentrated in a small part of the output ({figures}), as when a "
            "border, a tail or a few outliers are mishandled."
        )
    return None, f"The kernel ran, and its output is wrong ({figures})."


def explain_shape(text: str) -> tuple[str, str] | None:
    """The cause of a wrong shape and a sentence that explains it, if both shapes are printed."""
    shapes = [found[1] for side in (_EXPECTED_SHAPE, _ACTUAL_SHAPE) if (found := side.search(text))]
    if len(shapes) < 2:
        return None
    expected, got = ([int(size) for size in re.findall(r"\d+", shape)] for shape in shapes)
    said = f"The output has shape {got} where the reference has {expected}"
    if len(got) != len(expected):
        if math.prod(got) == math.prod(expected):
            return "not_reshaped", f"{said}: the size is right, but a view or `keepdim` is missed."
        which = "missing" if len(got) < len(expected) else "left unreduced"
        return "wrong_rank", f"{said}: an axis is {which}."
    axes = [str(axis) for axis, size in enumerate(got) if size != expected[axis]]
    if not axes:
        return None
    if sorted(got) == sorted(expected):
        return "swapped_axes", f"{said}: its axes are in another order."
    which = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(axes)}"
    return "wrong_size", f"{said}: the size is computed wrongly for {which}."
