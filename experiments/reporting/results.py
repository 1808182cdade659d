"""Load a study's stored results, and compare its settings with one another."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.arrays import Float64s
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from experiments.metrics import Descriptions
from experiments.reporting.intervals import Interval, paired_interval
from experiments.stored import Setting, read_domains, read_results


class Results:
    """A study's stored results, grouped by setting: model, arm and vocabulary size.

    Attributes:
        header: What is stored about the study as a whole, such as its corpus and budget.
        columns: The column names of results.parquet.
        own_metrics: The heading and format of each of the study's own metrics, by its name.
        runs: For each setting, the rows of its finished runs, one for each seed.
        ranked: The settings whose tokenizers are lossless. Only these have bits per byte.
        failures: The rows of the runs that failed, learning-rate trials included.
        parts: A table of each run's held-out `bits` and `n_bytes`, summed by `split`, `group`,
            `author`, and the words' training `frequency` and whether they have an `enclitic`.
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
        self.runs: dict[Setting, list[dict[str, Any]]] = {}
        for row in rows:
            if not row["error"]:
                self.runs.setdefault(Setting.of(row), []).append(row)
        self.ranked = [setting for setting, runs in self.runs.items() if runs[0]["lossless"]]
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
        self._sums = cache(self._sum_parts)

    def mean(self, setting: Setting, column: str) -> Any:
        """Return a column's mean over a setting's seeds, or None if any seed lacks a value.

        If the values are strings or are all equal, the first is returned as it is.
        """
        values = [run[column] for run in self.runs[setting]]
        if None in values:
            return None
        return values[0] if len(set(values)) == 1 or isinstance(values[0], str) else fmean(values)

    def distinct(self, field: str) -> list[Any]:
        """Return the distinct values of "model", "arm" or "vocab_size" among lossless settings.

        They come in the order in which they first appear in the results.
        """
        return list(dict.fromkeys(getattr(setting, field) for setting in self.ranked))

    def among(self, **fields: Any) -> list[Setting]:
        """Return the lossless settings that have these field values, such as `model="tiny"`."""
        return [s for s in self.ranked if all(getattr(s, k) == v for k, v in fields.items())]

    def best(self, **fields: Any) -> Setting:
        """Return the lossless setting with the lowest mean bits per byte on the validation split.

        Keywords, such as `model="tiny"`, limit the choice to the settings with those field values.
        It raises `ValueError` if there is none.
        """
        return min(self.among(**fields), key=lambda setting: self.mean(setting, "validation_bpb"))

    def reference(self, setting: Setting) -> Setting:
        """Return the setting with which this one is compared.

        A model's first lossless arm is its reference arm, and every other arm is compared with that
        at the same vocabulary size. The reference arm's own sizes, and any size that it lacks, are
        compared with its best size, which is thus its own reference.
        """
        arm = self.among(model=setting.model)[0].arm
        same_size = setting._replace(arm=arm)
        if setting.arm != arm and same_size in self.ranked:
            return same_size
        return self.best(model=setting.model, arm=arm)

    def label(self, setting: Setting) -> str:
        """Return a short name for a setting, made of only the fields that vary in this study."""
        names = {**setting._asdict(), "vocab_size": f"{setting.vocab_size:,}"}
        varied = [field for field in names if len({getattr(s, field) for s in self.runs}) > 1]
        return " ".join(names[field] for field in varied or ["arm", "vocab_size"])

    def difference(self, setting: Setting, other: Setting, **part: Any) -> Interval | None:
        """Return the test bits per byte of `setting` minus those of `other`, with a 95% interval.

        One keyword, such as `author="Homer"`, may name a column of `parts` and a value, so that
        only the text with that value counts. With `domain="NAME"`, that other corpus counts
        instead. The result is None if no seed has a loss on that text in both settings.
        """
        return self.contrast({setting: 1, other: -1}, "test", **part)

    def contrast(
        self, weights: Mapping[Setting, float], split: str, **part: Any
    ) -> Interval | None:
        """Return a weighted sum of settings' bits per byte on a split, with its 95% interval.

        `weights` gives each setting's factor, so `{a: 1, b: -1}` is a minus b. One keyword, such as
        `author="Homer"`, may name a column of `parts` and a value, so that only the text with that
        value counts. Only the seeds that all the settings have are used, and the result is None if
        there are none.
        """
        ((column, value),) = part.items() or [("split", split)]  # which is all of the split
        sums = self._sums(split, column)
        by_seed: dict[int, list[Float64s]] = defaultdict(list)
        for setting, weight in weights.items():
            for run in self.runs[setting]:
                if (run["run"], value) in sums:
                    bits, n_bytes = sums[run["run"], value]
                    by_seed[run["seed"]].append(weight * bits)
        paired = [sum(terms) for terms in by_seed.values() if len(terms) == len(weights)]
        return paired_interval(np.array(paired), n_bytes) if paired else None

    def level(self, setting: Setting, **part: Any) -> float | None:
        """Return a setting's bits per byte on the test split, as the mean over its seeds.

        One keyword, such as `author="Homer"`, may name a column of `parts` and a value, so that
        only the text with that value counts. The result is None if there is no loss on such text.
        """
        interval = self.contrast({setting: 1}, "test", **part)
        return interval.estimate if interval else None

    def shares(self, column: str) -> dict[Any, float]:
        """Return, for each value of a column of `parts`, its share of the test bytes.

        For "author", say, it maps each author to a share. The largest comes first, and null values
        are left out.
        """
        sizes = {value: n.sum() for (_, value), (_, n) in self._sums("test", column).items()}
        total = self.header["held_out"]["test"]["bytes"]
        ordered = sorted(sizes.items(), key=lambda item: -item[1])
        return {value: size / total for value, size in ordered if value is not None and size}

    def _sum_parts(self, split: str, column: str) -> dict[tuple[str, Any], Float64s]:
        """Sum a split's loss for each run and each value of a column of `parts`, such as "author".

        The keys are (run's name, value). Each sum is a (2, groups) array: the bits of every
        held-out group, and then its bytes. The column "domain" gives the sums on other corpora.
        """
        if not self.ranked:
            return {}
        if column == "domain":
            parts = pa.concat_tables(
                sums.append_column(column, pa.repeat(name, len(sums)))
                for name, sums in self.domains.items()
            )
        else:
            parts = self.parts.filter(pc.field("split") == split)
        groups = parts["group"].combine_chunks().dictionary_encode()
        parts = parts.append_column("place", groups.indices)
        names = ["place", "bits", "n_bytes"]
        lists = parts.group_by(["run", column], False).aggregate([(n, "list") for n in names])
        return {
            (row["run"], row[column]): np.array(
                [
                    np.bincount(row["place_list"], row[f"{name}_list"], len(groups.dictionary))
                    for name in names[1:]
                ]
            )
            for row in lists.to_pylist()
        }
