"""Means over cases, with 95% confidence intervals.

Repeats of one case are correlated, so they are averaged first, and the sample size is the number of cases.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist, fmean

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A mean over `case_count` cases, and the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float
    case_count: int


def estimate_rate(case_rates: Collection[float]) -> Estimate | None:
    """Return the mean of values in [0, 1] with its Wilson interval, or None if there are none.

    No such values have a larger variance than binary ones with the same mean, so the interval is conservative.
    """
    if not (count := len(case_rates)):
        return None
    mean = fmean(case_rates)
    center = (count * mean + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(mean, min(max(center - margin, 0.0), mean), max(min(center + margin, 1.0), mean), count)


def estimate_difference(case_differences: Collection[float]) -> Estimate | None:
    """Return the mean of paired differences in [-1, 1] with its Agresti-Min interval, or None if there are none."""
    if not (count := len(case_differences)):
        return None
    # The adjustment adds half an observation to each of the four paired outcomes.
    adjusted_count = count + 2
    center = sum(case_differences) / adjusted_count
    variance = (sum(difference**2 for difference in case_differences) + 1) / adjusted_count - center**2
    margin = _Z * sqrt(variance / adjusted_count)
    return Estimate(fmean(case_differences), max(center - margin, -1.0), min(center + margin, 1.0), count)
