"""Compute 95% intervals for a difference in loss, paired over seeds and groups.

A group is a set of held-out documents that belong together, such as one work. Other seeds would
give another difference, and so would other groups. The two margins are added in squares, each with
its own Student's t, which errs on the wide side when there are few seeds or few groups.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bpe_fast.arrays import Float64s

SIGNIFICANCE = 0.05
_LEAST_LOG_P, _HALVINGS = -36.0, 26  # which find a p-value to six digits


class Spread(NamedTuple):
    """The variance that one source of chance gives an estimate, with its degrees of freedom."""

    variance: float
    freedom: float


@dataclass(frozen=True)
class Interval:
    """An estimate of a loss or of a difference in loss, with its 95% confidence interval.

    Attributes:
        estimate: The mean over the seeds.
        seeds: How much other seeds would change it, or None if there is only one.
        groups: How much other groups would change it, or None likewise.
        by_group: The estimate on each group alone.
        is_one_text: Whether all the losses in it are those of the same passages.
    """

    estimate: float
    seeds: Spread | None
    groups: Spread | None
    by_group: Float64s
    is_one_text: bool = True

    @cached_property
    def margin(self) -> float | None:
        """Half the interval's width, or None with one seed or one group, which show no spread."""
        return self._margin_at(SIGNIFICANCE) if self.seeds and self.groups else None

    @property
    def is_resolved(self) -> bool:
        """Whether there is an interval and it excludes zero."""
        return self.margin is not None and abs(self.estimate) > self.margin

    @property
    def on_this_text(self) -> "Interval":
        """The interval for just the text that was scored, in which only the seeds vary."""
        return replace(self, groups=Spread(0, 1) if self.is_one_text else None)

    @property
    def p_value(self) -> float | None:
        """The least significance level at which the interval would exclude zero."""
        if self.margin is None:
            return None
        low, high = _LEAST_LOG_P, 0.0
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            excludes_zero = abs(self.estimate) > self._margin_at(math.exp(middle))
            low, high = (low, middle) if excludes_zero else (middle, high)
        return math.exp(high)

    def _margin_at(self, level: float) -> float:
        spreads = filter(None, (self.seeds, self.groups))
        return math.sqrt(sum(stdtrit(s.freedom, level / 2) ** 2 * s.variance for s in spreads))


def paired_interval(differences: Float64s, sizes: Float64s, is_one_text: bool = True) -> Interval:
    """Return the mean difference in bits for a unit of text, with its 95% interval.

    `differences` has the shape (seeds, groups), and holds the difference in total bits on each
    held-out group. `sizes` holds each group's bytes, or its words. Empty groups are ignored.
    """
    differences, sizes = differences[:, sizes > 0], sizes[sizes > 0].astype(np.float64)
    (n_seeds, n_groups), total = differences.shape, sizes.sum()
    by_seed, by_group = differences.sum(1) / total, differences.mean(0)
    seeds = Spread(by_seed.var(ddof=1) / n_seeds, n_seeds - 1) if n_seeds > 1 else None
    groups = None
    if n_groups > 1:
        without_each = (by_group.sum() - by_group) / (total - sizes)  # the jackknife
        effective_groups = total**2 / (sizes**2).sum()  # fewer, if a few hold most of the text
        groups = Spread((n_groups - 1) * without_each.var(), max(effective_groups - 1, 1))
    return Interval(float(by_seed.mean()), seeds, groups, by_group / sizes, is_one_text)


def holm(p_values: Sequence[float | None], n_unseen: int = 0) -> list[float | None]:
    """Adjust a family of p-values by Holm's method, passing over any that is None.

    The family has `n_unseen` more comparisons, which might have been made in place of these.

    >>> holm([0.01, None, 0.04, 0.03])
    [0.03, None, 0.06, 0.06]
    """
    ordered = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted, highest = list(p_values), 0.0
    for n_smaller, (p, place) in enumerate(ordered):
        adjusted[place] = highest = min(max(highest, p * (len(ordered) + n_unseen - n_smaller)), 1)
    return adjusted
