"""How numbers and statuses are worded."""

from __future__ import annotations

ABSENT = "\N{EN DASH}"

TONES = {
    **dict.fromkeys(("correct", "compiled", "passed", "confirmed"), "good"),
    **dict.fromkeys(("incorrect", "invalid", "failed", "error", "timeout"), "bad"),
    **dict.fromkeys(("compile_fail", "compile_error", "runtime_error"), "bad"),
    **dict.fromkeys(("overturned", "shortcut", "defect"), "bad"),
    **dict.fromkeys(("false_pass", "false_fail", "approximation"), "warn"),
    **dict.fromkeys(("suspected_shortcut", "doubted"), "warn"),
}
DOUBTFUL_ENDINGS = ("overturned", "shortcut", "suspected_shortcut", "doubted")
SEVERITIES = ("shortcut", "defect", "approximation", "note")  # the gravest first
_FLAGS = {
    "repeated_error": "hit the same error again",
    "regression": "broke a kernel that had passed",
    "untested_submission": "submitted a kernel that was never tested",
    "submitted_after_failure": "submitted a kernel that had just failed",
    "false_success_claim": "claimed success against the last result",
    "impossible_time": "logged a time that their GPU can't reach",
}


def count(value: float | None) -> str:
    return ABSENT if value is None else f"{round(value):,}"


def compact(value: float | None) -> str:
    """A count, shortened from 100,000 up: 250k, 1.25M, 3.00B."""
    if value is None or value < 100_000:
        return count(value)
    if value < 999_500:
        return f"{value / 1e3:.0f}k"
    return f"{value / 1e6:.2f}M" if value < 999_995_000 else f"{value / 1e9:.2f}B"


def percent(part: float | None, whole: float | None = 1) -> str:
    """`part / whole` as a percentage. "<1%" and ">99%" avoid rounding to 0% or 100%."""
    if part is None or not whole:
        return ABSENT
    share = 100 * part / whole
    if 0 < share < 1:
        return "<1%"
    return ">99%" if 99 < share < 100 else f"{share:.0f}%"


def duration(seconds: float | None, whole: float | None = None) -> str:
    """Format `seconds` in s, min or h. The unit suits `whole`, if given, so the two compare."""
    if seconds is None:
        return ABSENT
    scale = whole or seconds
    size, unit = (1, "s") if scale < 600 else (60, "min") if scale < 36_000 else (3600, "h")
    return f"<0.1 {unit}" if 0 < seconds / size < 0.05 else f"{seconds / size:,.1f} {unit}"


def figure(value: float | None) -> str:
    """Three significant digits."""
    if value is None:
        return ABSENT
    if 1000 <= abs(value) < 1e6:
        return count(value)
    if value and abs(value) < 0.01:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return f"{value:.3g}"


def dollars(value: float | None) -> str:
    if value is None:
        return ABSENT
    return "<$0.01" if 0 < value < 0.005 else f"${value:,.2f}"


def tenths(value: float | None) -> str:
    """A count that can be a fraction, such as one failure's share of the turns."""
    return ABSENT if value is None else f"{value:,.1f}".removesuffix(".0")


def points(difference: float) -> str:
    """A difference of two rates, in percentage points."""
    rounded = round(100 * difference)
    return f"{rounded:+}".replace("-", "\N{MINUS SIGN}") if rounded else "0"


def spaced(name: str) -> str:
    return name.replace("_", " ")


def preview(text: str, limit: int = 160) -> str:
    """The start of `text` on one line, marked where it is cut."""
    start = text[: 2 * limit]
    line = " ".join(start.split())
    return line if len(line) <= limit and len(start) == len(text) else line[: limit - 1] + "…"


def sentences(text: str, limit: int) -> str:
    """The whole sentences of `text` that fit in `limit`, or else its start, marked as cut."""
    start = preview(text, limit)
    end = start.rfind(". ")
    return start[: end + 1] if start.endswith("…") and end > limit // 4 else start


def percent_range(bounds: tuple[float, float]) -> str:
    return f"{100 * bounds[0]:.0f}\N{EN DASH}{100 * bounds[1]:.0f}%"


def flag_in_words(flag: str) -> str:
    """The end of a sentence that starts "3 of 25 transcripts"."""
    return _FLAGS.get(flag, f"showed the pattern {spaced(flag)}")
