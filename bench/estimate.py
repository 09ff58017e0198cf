"""Figures from noisy runs, each with its uncertainty."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from statistics import mean, median

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """With an interval that holds the true value at CONFIDENCE; endless for under 6 readings."""

    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    def text(self, layout: str, unit: str = "") -> str:
        margin = format(self.margin, layout) if math.isfinite(self.margin) else "?"
        return f"{self.value:{layout}}{unit} ± {margin}"

    def verdict(self, limit: float) -> str:
        if not math.isfinite(self.margin):
            return f"{'met' if self.value <= limit else 'missed'}, in too few rounds to be sure"
        if self.value <= limit:
            return "met" if self.high <= limit else "met, within the noise"
        return "MISSED" if self.low > limit else "missed, within the noise"


@cache
def outer_count(readings: int) -> int:
    """How many sums of ranks are too low for Wilcoxon's signed-rank test to put down to chance."""
    chances = [1.0]  # by sum
    for rank in range(1, readings + 1):
        padding = [0.0] * rank
        chances = [(a + b) / 2 for a, b in zip(chances + padding, padding + chances, strict=True)]
    count, tail = 0, chances[0]
    while tail <= (1 - CONFIDENCE) / 2:
        count += 1
        tail += chances[count]
    return count


def centre(readings: Iterable[float]) -> Estimate:
    """The Hodges-Lehmann estimate: the median of the means of all pairs. It is nearly as precise
    as the mean, and a quarter of the readings may be outliers."""
    values = list(readings)
    means = sorted((a + b) / 2 for a, b in combinations_with_replacement(values, 2))
    outer = outer_count(len(values))
    low, high = (means[outer - 1], means[-outer]) if outer else (-math.inf, math.inf)
    return Estimate(median(means), low, high)


def ratio(pairs: Iterable[tuple[float, float]]) -> Estimate:
    """Of the first of each pair to the second."""
    logarithm = centre(math.log(a / b) for a, b in pairs)
    return Estimate(*map(math.exp, (logarithm.value, logarithm.low, logarithm.high)))


def geometric_mean(ratios: Sequence[Estimate]) -> Estimate:
    """Of independent estimates, whose errors partly cancel."""
    value = math.exp(mean(math.log(each.value) for each in ratios))
    margin = value * math.hypot(*(each.margin / each.value for each in ratios)) / len(ratios)
    return Estimate(value, value - margin, value + margin)


def quotient(dividend: Estimate, divisor: Estimate) -> Estimate:
    """Of independent estimates. The divisor must be well above its margin."""
    value = dividend.value / divisor.value
    margin = math.hypot(dividend.margin, value * divisor.margin) / divisor.value
    return Estimate(value, value - margin, value + margin)
