"""Intervals and tests for rates."""

import math
import statistics
from collections.abc import Sequence

_Z95 = statistics.NormalDist().inv_cdf(0.975)


def wilson(successes: float, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a rate."""
    if not trials:
        return 0.0, 1.0
    rate, shrink = successes / trials, _Z95**2 / trials
    centre = (rate + shrink / 2) / (1 + shrink)
    half = _Z95 * math.sqrt(rate * (1 - rate) / trials + shrink / (4 * trials)) / (1 + shrink)
    return max(0.0, centre - half), min(1.0, centre + half)


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of paired differences, each between -1 and 1.

    Bonett and Price's adjustment adds one pair each way, which keeps the interval honest
    when there are few pairs or none differ.
    """
    padded = [*differences, 1.0, -1.0]
    centre = statistics.fmean(padded)
    half = _Z95 * math.sqrt(statistics.pvariance(padded) / len(padded))
    return max(-1.0, centre - half), min(1.0, centre + half)


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value for wins and losses being equally likely."""
    pairs = wins + losses
    tail = sum(math.comb(pairs, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << pairs))
