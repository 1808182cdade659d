"""Estimate the best vocabulary size by fitting a parabola to validation loss against log size."""

from typing import NamedTuple

import numpy as np

from experiments.reporting.results import Results, Weights, grouped
from experiments.stored import Condition

_GRID_POINTS = 121


class Curve(NamedTuple):
    """The loss of one arm against its vocabulary size, with all else equal.

    Attributes:
        condition: What the sizes have in common.
        arm: The arm's name.
        points: For each size, from the smallest, the weights of the settings that give its loss.
        flops: The compute at which the losses are interpolated, or None if they are those of runs.
    """

    condition: Condition
    arm: str
    points: dict[int, Weights]
    flops: float | None = None

    def loss(self, results: Results, size: int, split: str) -> float:
        """Return the bits per byte of one of the sizes on a split."""
        weights = self.points[size].items()
        return sum(weight * results.mean(setting, f"{split}_bpb") for setting, weight in weights)

    def lowest(self, results: Results) -> int:
        """Return the size with the lowest loss on the validation split."""
        return min(self.points, key=lambda size: self.loss(results, size, "validation"))

    def weights(self, factors: dict[int, float]) -> Weights:
        """Return the weights of the settings in a sum of sizes' losses, each times its factor."""
        return {
            setting: factor * weight
            for size, factor in factors.items()
            for setting, weight in self.points[size].items()
        }


class Fit(NamedTuple):
    """An estimate of the vocabulary size with the lowest loss, and its 95% interval.

    Attributes:
        best: The size at the parabola's minimum, or None if the fitted sizes enclose no minimum.
        low: The interval's lower bound, or None if the fitted sizes do not give one.
        high: The interval's upper bound, or None likewise.
    """

    best: int | None
    low: int | None
    high: int | None


def curves_of(results: Results, fewest_sizes: int = 3) -> list[Curve]:
    """Return a curve for each condition and arm that was run with enough sizes."""
    lines = grouped(results.ranked, lambda setting: (setting.condition, setting.arm))
    return [
        Curve(condition, arm, {s.vocab_size: {s: 1} for s in sorted(settings)})
        for (condition, arm), settings in lines.items()
        if len(settings) >= fewest_sizes
    ]


def fit_best_vocabulary(results: Results, curve: Curve) -> Fit:
    """Estimate the vocabulary size at which a curve has the lowest validation loss.

    The parabola goes through the best size that was run and its two neighbours. The interval holds
    the sizes at which the parabola's slope cannot be told from zero (Fieller's method). It covers
    the variation among seeds and held-out groups, but not the choice of a parabola.

    Every field of the result is None if the best size that was run is the smallest or the largest.
    """
    sizes = list(curve.points)
    middle = sizes.index(curve.lowest(results))
    # The curve is steep on one side and flat on the other, so a wider fit would lean.
    sizes = sizes[max(middle - 1, 0) : middle + 2]
    if len(sizes) < 3:
        return Fit(None, None, None)
    logs = np.log2(sizes)
    squared, linear, _ = np.linalg.inv(np.vander(logs, 3))  # each weighs the sizes' losses
    grid = np.linspace(logs[0], logs[-1], _GRID_POINTS)
    factors = (dict(zip(sizes, 2 * x * squared + linear, strict=True)) for x in grid)
    slopes = [results.contrast(curve.weights(each), "validation") for each in factors]
    known = [slope for slope in slopes if slope]
    if not known or not known[0].estimate < 0 < known[-1].estimate:
        return Fit(None, None, None)
    best = np.interp(0, [slope.estimate for slope in known], grid)
    resolved = grid[[slope.is_resolved for slope in known]]
    below, above = resolved[resolved < best][-1:], resolved[resolved > best][:1]
    return Fit(round(2**best), *(round(2 ** x[0]) if len(x) else None for x in (below, above)))
