"""Load a study's stored results, and compare its settings with one another."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.arrays import Float64s
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from experiments.metrics import Descriptions
from experiments.reporting.intervals import Interval, paired_interval
from experiments.reporting.names import Names
from experiments.stored import Condition, Setting, read_domains, read_results

Weights = Mapping[Setting, float]  # the factor of each setting's loss in a sum


class Sums(NamedTuple):
    """The loss on some held-out text, by group.

    Attributes:
        groups: The names of the groups.
        sizes: How much of the text each group has, by the name of each run that has a loss on it.
            The runs differ if the text is chosen by its frequency in their own training text.
        bits: The bits of each group, likewise.
    """

    groups: list[str]
    sizes: dict[str, Float64s]
    bits: dict[str, Float64s]


class Results:
    """A study's stored results, grouped by setting.

    Attributes:
        header: What is stored about the study as a whole, such as its corpus and budget.
        columns: The column names of results.parquet.
        own_metrics: The heading and format of each of the study's own metrics, by its name.
        runs: For each setting, the rows of its finished runs, one for each seed.
        ranked: The settings whose tokenizers are lossless. Only these have bits per byte.
        conditions: The ranked settings of each condition, in the order of model, cap and budget.
        names: Names the settings and conditions in full.
        short_names: Names them briefly enough for a figure.
        failures: The rows of the runs that failed, learning-rate trials included.
        parts: A table of each run's held-out `bits` and `n_bytes`, summed by kind of document and
            kind of word.
        curves: The training logs of all runs.
        marks: The test bits per byte of each ranked run, by its name. They tell a run from one that
            was trained again under the same name.
        domains: By name, the scores on each other corpus on which all ranked runs were scored.
        stale_domains: The names of the other corpora on which some of them were not.
    """

    def __init__(self, study: StrPath) -> None:
        table = read_results(study)
        self.header, rows = storage.header_of(table), table.to_pylist()
        self.columns: list[str] = table.column_names
        self.own_metrics: Descriptions = self.header.get("metrics", {})
        trials = read_results(study, "trials").to_pylist()
        self.failures = list({row["run"]: row for row in trials + rows if row["error"]}.values())
        self.runs = grouped(_by_condition([row for row in rows if not row["error"]]), Setting.of)
        self.ranked = [setting for setting, runs in self.runs.items() if runs[0]["lossless"]]
        self.conditions = grouped(self.ranked, lambda setting: setting.condition)
        self.names, self.short_names = Names(self.runs), Names(self.runs, short=True)
        self.parts, self.curves = read_results(study, "parts"), read_results(study, "curves")
        if any(storage.header_of(other) != self.header for other in (self.parts, self.curves)):
            raise InputError(f"{study} was stopped while its tables were written: run it again")
        self.marks: dict[str, float] = {
            run["run"]: run["test_bpb"] for setting in self.ranked for run in self.runs[setting]
        }
        stored = read_domains(study)
        self.domains = {
            name: sums
            for name, sums in stored.items()
            if self.marks and self.marks.items() <= storage.header_of(sums)["runs"].items()
        }
        self.stale_domains = [name for name in stored if name not in self.domains]
        self.sums, self.best = cache(self._sums), cache(self._best)

    @property
    def folds(self) -> list[str]:
        """The distinctions that were taken out of the corpus' text, such as "case"."""
        return list(self.header["corpus"]["settings"].get("fold") or [])

    def mean(self, setting: Setting, column: str) -> Any:
        """Return a column's mean over a setting's seeds, or None if any seed lacks a value.

        If the values are strings or are all equal, the first is returned as it is.
        """
        values = [run[column] for run in self.runs[setting]]
        if None in values:
            return None
        return values[0] if len(set(values)) == 1 or isinstance(values[0], str) else fmean(values)

    def among(self, **fields: Any) -> list[Setting]:
        """Return the lossless settings that have these values, such as `arm="words"`."""
        return [s for s in self.ranked if all(getattr(s, k) == v for k, v in fields.items())]

    def _best(self, **fields: Any) -> Setting:
        """Return the lossless setting with the lowest mean bits per byte on the validation split.

        Keywords, such as `condition=...`, limit the choice to the settings with those values. It
        raises `ValueError` if there is none.
        """
        return min(self.among(**fields), key=self._validation_loss)

    def _validation_loss(self, setting: Setting) -> float:
        return self.mean(setting, "validation_bpb")

    def reference(self, setting: Setting) -> Setting:
        """Return the setting of the same condition with which this one is compared.

        The first lossless arm is the reference arm, and every other arm is compared with that at
        the same vocabulary size. The reference arm's own sizes, and any size that it lacks, are
        compared with its best size, which is thus its own reference.
        """
        return min(self.possible_references(setting), key=self._validation_loss)

    def possible_references(self, setting: Setting) -> list[Setting]:
        """Return the settings among which the validation split chooses this one's `reference`."""
        peers = self.conditions[setting.condition]
        same_size = setting._replace(arm=peers[0].arm)
        if same_size != setting and same_size in peers:
            return [same_size]
        return [peer for peer in peers if peer.arm == same_size.arm]

    @cached_property
    def compared(self) -> dict[Setting, Setting]:
        """The `reference` of each ranked setting that is not its own."""
        return {s: other for s in self.ranked if (other := self.reference(s)) != s}

    @cached_property
    def ranks(self) -> dict[Setting, int]:
        """Each setting's place in the queue for a table or a figure that cannot show them all.

        Every arm's best size comes first, then every arm's second best, and so on. The reference
        arm leads each round, and lossy settings are last.
        """
        keys = dict.fromkeys(self.runs, (math.inf, True, 0.0))
        for condition, peers in self.conditions.items():
            least = self._validation_loss(self.best(condition=condition))
            for arm, own in grouped(peers, lambda setting: setting.arm).items():
                for place, setting in enumerate(sorted(own, key=self._validation_loss)):
                    excess = self._validation_loss(setting) - least
                    keys[setting] = place, arm != peers[0].arm, excess
        return {setting: n for n, setting in enumerate(sorted(keys, key=keys.__getitem__))}

    def difference(self, setting: Setting, other: Setting, **part: Any) -> Interval | None:
        """Return the test bits per byte of `setting` minus those of `other`, with a 95% interval.

        A keyword may limit the text, as in `contrast`.
        """
        return self.contrast({setting: 1, other: -1}, "test", **part)

    def level(self, setting: Setting, **part: Any) -> float | None:
        """Return a setting's bits per byte on the test split, as the mean over its seeds.

        A keyword may limit the text, as in `contrast`.
        """
        interval = self.contrast({setting: 1}, "test", **part)
        return interval.estimate if interval else None

    def contrast(self, weights: Weights, split: str, **part: Any) -> Interval | None:
        """Return a weighted sum of settings' bits per byte on a split, with its 95% interval.

        `weights` gives each setting's factor, so `{a: 1, b: -1}` is a minus b. One keyword, such as
        `author="Homer"`, may name a column of `parts` and a value, so that only the text with that
        value counts. With `domain="NAME"`, that other corpus counts instead. Only the seeds that
        all the settings have on that text are used, and the result is None if there are none.
        The settings must have the same cap on their training text.
        """
        sums = self.sums(split, **part)
        by_seed: dict[int, list[Float64s]] = defaultdict(list)
        for setting, weight in weights.items():
            for run in self.runs[setting]:
                if run["run"] in sums.bits:
                    by_seed[run["seed"]].append(weight * sums.bits[run["run"]])
                    sizes = sums.sizes[run["run"]]
        paired = [sum(terms) for terms in by_seed.values() if len(terms) == len(weights)]
        return paired_interval(np.array(paired), sizes) if paired else None

    def share(self, setting: Setting, **part: Any) -> float | None:
        """Return the share of the test bytes that a part has for a setting, or None if it has none.

        One keyword names the part, as in `contrast`.
        """
        sizes = self.sums("test", **part).sizes.get(self.runs[setting][0]["run"])
        return None if sizes is None else sizes.sum() / self.header["held_out"]["test"]["bytes"]

    def values(self, column: str) -> list[Any]:
        """Return the values that a column of `parts` has on the test split, such as its authors.

        The one with the most text comes first, and null is left out. There are none if the study
        was stored without that column.
        """
        if column not in self.parts.column_names:
            return []
        parts = self.parts.filter((pc.field("split") == "test") & pc.field(column).is_valid())
        sizes = parts.group_by(column, False).aggregate([("n_bytes", "sum")])
        ordered = sizes.filter(pc.field("n_bytes_sum") > 0).sort_by([("n_bytes_sum", "descending")])
        return ordered[column].to_pylist()

    def _sums(self, split: str, size: str = "n_bytes", **part: Any) -> Sums:
        """Sum by group each run's loss on a split, or on a part of it as in `contrast`.

        `size` is the column that measures the text.
        """
        if "domain" in part:
            rows = self.domains[part["domain"]]
        else:
            rows = self.parts.filter(pc.equal(self.parts["split"], split))
            for column, value in part.items():
                rows = rows.filter(pc.equal(rows[column], value))
        runs, groups = (
            rows[name].combine_chunks().dictionary_encode("encode") for name in ("run", "group")
        )
        bits, sizes = np.zeros((2, len(runs.dictionary), len(groups.dictionary)))
        places = runs.indices.to_numpy(), groups.indices.to_numpy()
        np.add.at(bits, places, rows["bits"].to_numpy())
        np.add.at(sizes, places, rows[size].to_numpy().astype(np.float64))
        by_run = (
            dict(zip(runs.dictionary.to_pylist(), sums, strict=True)) for sums in (sizes, bits)
        )
        return Sums(groups.dictionary.to_pylist(), *by_run)


def grouped[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items that have each key, with the keys in the order in which they first occur."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def series_of(setting: Setting) -> Condition:
    """Return a setting's condition without the amount of its budget."""
    return setting.condition._replace(budget=None)


def _by_condition(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sort rows of results by their models, as the study lists them, and then by cap and budget."""
    models = list(dict.fromkeys(row["model"] for row in rows))
    return sorted(
        rows,
        key=lambda row: (
            models.index(row["model"]),
            row["train_bytes"] or math.inf,
            row["budget_unit"] or "",
            row["budget"] or 0,
        ),
    )


def condition_of(row: Mapping[str, Any]) -> Condition:
    """Return the condition of a row of a table."""
    return Condition(*(row[name] for name in Condition._fields))
