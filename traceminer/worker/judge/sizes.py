"""Judge a kernel at every size of its problem, and make one result of them all."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

from traceminer.core.problems import Size
from traceminer.worker.job import Result

_MOST_NAMED = 6


def over_sizes(sizes: Sequence[Size], judge: Callable[[int, list[Result]], Result]) -> Result:
    """Call `judge` with each size's number and the earlier results, and combine the results."""
    results: list[Result] = []
    for number in range(len(sizes)):
        results.append(judge(number, results))
        # A trick is one at any size, and a hang would cost the whole time-out again.
        tricks = results[-1].verdict == "invalid" and not _unused(results[-1])
        if tricks or results[-1].verdict == "timeout" or _never_built(results):
            break
    return results[0] if len(sizes) == 1 else _combined(_labels(sizes), results)


def has_failed(results: Sequence[Result]) -> bool:
    """Whether any size failed. An inconclusive result or an unused kernel is no failure here."""
    return any(r.verdict not in ("correct", "inconclusive") and not _unused(r) for r in results)


def has_used_kernel(results: Sequence[Result]) -> bool:
    return any(r.verdict == "correct" and r.cause != "no_custom_kernel" for r in results)


def _unused(result: Result) -> bool:
    """Whether the kernel went unused at this size, which is a fault only if no size uses it."""
    return result.category == "kernel_not_used"


def _never_built(results: Sequence[Result]) -> bool:
    return len(results) == 1 and results[0].built is False


def _labels(sizes: Sequence[Size]) -> list[str]:
    """A label for each size, made of the values that differ among the sizes."""
    names = {
        name: {repr(size.values.get(name)) for size in sizes} for s in sizes for name in s.values
    }
    shown = [{k: v for k, v in size.values.items() if len(names[k]) > 1} for size in sizes]
    return [Size(values).label or f"case {number}" for number, values in enumerate(shown, 1)]


def _combined(labels: list[str], results: list[Result]) -> Result:
    """One result for all sizes. The first failure decides, and `sizes` lists each outcome."""
    by_label = list(zip(labels, results, strict=False))
    right = [label for label, r in by_label if r.verdict == "correct" or _unused(r)]
    wrong = [(label, r) for label, r in by_label if has_failed([r])]
    unused = [] if has_used_kernel(results) else [r for r in results if _unused(r)]
    correct = [r for r in results if r.verdict == "correct"]
    if wrong:
        label, first = wrong[0]
        where = f"right at {_listed(right)}, and " if right else ""
        where += f"fails at {_listed([label for label, _ in wrong])}"
        result = replace(
            first, reason=f"It {'is ' * bool(right)}{where}. At {label}: {first.reason}"
        )
        if first.verdict == "compile_error" and right:
            result.verdict, result.built = "runtime_error", True
    elif unused or not correct:
        result = replace((unused or results)[0])
    else:
        result = _all_correct(correct, len(right), len(labels))
    result.notes = list(dict.fromkeys(note for r in results for note in r.notes))
    if has_used_kernel(results):
        result.notes = [note for note in result.notes if "PyTorch's" not in note]
    for label, other in by_label:
        if other.verdict == "inconclusive" and result.verdict != "inconclusive":
            result.notes.append(f"Not checked at {label}. {other.reason}")
    if len(results) < len(labels):
        result.notes.append(f"Not tried after that: {_listed(labels[len(results) :])}.")
    result.sizes = [
        {"size": label, "verdict": "correct" if _unused(r) and not unused else r.verdict}
        | {key: getattr(r, key) for key in ("max_error", "runtime_ms", "ref_runtime_ms", "speedup")}
        for label, r in by_label
    ]
    return result


def _all_correct(correct: list[Result], right: int, listed: int) -> Result:
    """Merge the passing results. Times are geometric means, which these benchmarks rank by."""
    result = replace(
        next((r for r in correct if r.cause is None), correct[0]), runtime_spread_ms=None
    )
    result.details = {key: value for r in reversed(correct) for key, value in r.details.items()}
    result.harness_gap = next(filter(None, (r.harness_gap for r in correct)), None)
    result.max_error = max(r.max_error or 0 for r in correct)
    for key in ("runtime_ms", "ref_runtime_ms", "speedup"):
        values = [value for r in correct if (value := getattr(r, key))]
        setattr(result, key, statistics.geometric_mean(values) if values else None)
    how_many = f"all {listed}" if right == listed else f"{right} of the {listed}"
    result.reason = f"It is right at {how_many} sizes; the largest error is {result.max_error:.2g}."
    return result


def _listed(labels: list[str]) -> str:
    """The distinct labels as "a, b and c", with a count in place of those beyond the first few."""
    distinct = list(dict.fromkeys(labels))
    shown = [f"({label})" if "," in label else label for label in distinct[:_MOST_NAMED]]
    shown += [f"{len(distinct) - _MOST_NAMED} more"] * (len(distinct) > _MOST_NAMED)
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)
