"""Compare vocabulary sizes at equal FLOPs, by interpolating between a study's budgets."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from experiments.reporting.best_vocabulary import Curve
from experiments.reporting.results import Results, Weights, grouped, series_of
from experiments.stored import Setting

_FEWEST_SIZES = 3  # which a parabola needs
_STEPS = 200  # of the search for amounts of compute


def equal_compute_curves(results: Results) -> list[Curve]:
    """Return each arm's loss against size at up to three amounts of compute.

    A size's loss is interpolated, linearly in log FLOPs, between the two budgets that enclose the
    amount. A size that has no such budgets is left out. Budgets in FLOPs need no interpolation, and
    so give no curves.
    """
    curves = []
    settings = [setting for setting in results.ranked if setting.budget_unit != "flops"]
    for (series, arm), own in grouped(settings, lambda s: (series_of(s), s.arm)).items():
        by_size = grouped(sorted(own), lambda setting: setting.vocab_size)
        budgets = {
            size: {results.mean(setting, "flops"): setting for setting in each}
            for size, each in by_size.items()
            if each[1:]
        }
        for flops in sorted(set(_amounts([(min(each), max(each)) for each in budgets.values()]))):
            points = {size: _interpolation(each, flops) for size, each in budgets.items()}
            curves.append(Curve(series, arm, {s: w for s, w in points.items() if w}, flops))
    return curves


def _interpolation(budgets: Mapping[float, Setting], flops: float) -> Weights:
    """Return the weights that give a size's loss at `flops`, from its settings by their FLOPs."""
    for less, more in pairwise(sorted(budgets)):
        if less <= flops <= more:
            share = math.log(flops / less) / math.log(more / less)
            return {budgets[less]: 1 - share, budgets[more]: share}
    return {}


def _amounts(ranges: list[tuple[float, float]]) -> Iterator[float]:
    """Yield a low, a middle and a high amount of compute, each inside as many `ranges` as can be.

    There are fewer, or none, if the ranges hardly overlap.
    """
    if len(ranges := [(low, high) for low, high in ranges if low < high]) < 2:
        return
    lows, highs = np.array(ranges).T
    amounts = np.array([float(f"{x:.1e}") for x in np.geomspace(lows.min(), highs.max(), _STEPS)])
    counts = ((lows <= amounts[:, None]) & (amounts[:, None] <= highs)).sum(1)
    usable = np.flatnonzero(counts >= np.clip(counts.max(), 2, _FEWEST_SIZES))
    for third, places in enumerate(filter(len, np.array_split(usable, 3))):
        fullest = places[counts[places] == counts[places].max()]
        yield float(amounts[fullest[third * (len(fullest) - 1) // 2]])
