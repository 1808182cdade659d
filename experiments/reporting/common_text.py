"""Find the test text that studies of different versions of one corpus have in common.

Folding changes a text's bytes but not its number of words, so words are the measure. Each study
leaves out the passages that stand in its own training split, and may take its own excerpts, so the
words that were scored can still differ.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Float64s
from bpe_fast.errors import InputError
from experiments.reporting.results import Results
from experiments.stored import Setting

_TOLERANCE = 0.02  # by which a group's words may differ, if all of it was scored
_LEAST_SHARE = 0.5  # of each study's words that must be in the common groups


class CommonText(NamedTuple):
    """The test groups on which some studies are compared.

    Attributes:
        groups: Their names.
        n_words: For each, the fewest words that any of the studies scored.
        n_left_out: How many other groups some of the studies scored.
        is_same: Whether the studies scored the same passages, and not each its own excerpts.
    """

    groups: list[str]
    n_words: Float64s
    n_left_out: int
    is_same: bool

    def bits(self, results: Results, setting: Setting) -> dict[int, Float64s]:
        """Return, for each seed, a setting's bits on each group, scaled to the common words."""
        sums = results.sums("test", "n_words")
        place_of = {group: place for place, group in enumerate(sums.groups)}
        places = [place_of[group] for group in self.groups]
        runs = {row["seed"]: row["run"] for row in results.runs[setting]}
        return {
            seed: sums.bits[run][places] * (self.n_words / sums.sizes[run][places])
            for seed, run in runs.items()
        }


def common_text(studies: Mapping[str, Results]) -> CommonText:
    """Return what the named studies' test texts share, or raise `InputError` if that is little."""
    counts = [_words_by_group(name, results) for name, results in studies.items()]
    groups = list(dict.fromkeys(group for each in counts for group in each))
    words = np.array([[each.get(group, 0) for group in groups] for each in counts])
    fewest, most = words.min(0), words.max(0)
    has_excerpts = any(results.header["has_excerpts"] for results in studies.values())
    is_same = not has_excerpts or bool((fewest == most).all())
    is_kept = (fewest > 0) & (fewest >= (1 - _TOLERANCE) * most if is_same else True)
    # Excerpts are spread evenly, so however many there are, a group has about the same share.
    shares = words / words.sum(1, keepdims=True).clip(min=1)
    if shares.min(0)[is_kept].sum() < _LEAST_SHARE or not _have_one_split(studies):
        raise InputError(
            f"{' and '.join(studies)} were not tested on the same works: compare only studies of "
            "corpora that were built from the same files with the same split, and that differ in "
            "--fold or in normalisation"
        )
    kept = [group for group, keep in zip(groups, is_kept, strict=True) if keep]
    return CommonText(kept, fewest[is_kept], len(groups) - len(kept), is_same)


def _words_by_group(name: str, results: Results) -> dict[str, float]:
    if not results.ranked:
        raise InputError(f"no run of {name} has a loss in bits, so there is nothing to compare")
    if "n_words" not in results.parts.column_names:
        raise InputError(f"{name} was stored without counts of words: run that study again")
    sums = results.sums("test", "n_words")
    return dict(zip(sums.groups, next(iter(sums.sizes.values())), strict=True))


def _have_one_split(studies: Mapping[str, Results]) -> bool:
    """Return whether no group is in one study's test split and in another's validation split."""
    test, validation = (
        [set(results.sums(split).groups) for results in studies.values()]
        for split in ("test", "validation")
    )
    return not any(
        (own - own_validation) & other
        for own, own_validation in zip(test, validation, strict=True)
        for other in validation
    )
