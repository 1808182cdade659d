"""Give each language of a corpus its own figures in a comparison of tokenizers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast.arrays import Bools, Int64s
from bpe_fast.errors import InputError
from bpe_fast.metrics import BigramModel, UnigramModel
from data_prep.languages import UNKNOWN
from experiments.metrics import (
    Descriptions,
    EncodedCorpus,
    Metrics,
    described,
    headings,
    measure_tokenizer,
)
from experiments.reporting.tables import SETTING_COLUMNS, Table


@dataclass(frozen=True)
class _OneLanguage(EncodedCorpus):
    """An encoded corpus with all the training text of `whole`, and part of its validation text."""

    whole: EncodedCorpus

    @cached_property
    def count_models(self) -> dict[str, UnigramModel | BigramModel]:
        return self.whole.count_models


@dataclass(frozen=True)
class Languages:
    """The languages of a corpus that has several. For any other corpus there are none.

    Attributes:
        members: For each language, which of the validation texts are in it.
    """

    members: dict[str, Bools]

    @classmethod
    def of(cls, corpus: pa.Table, of_texts: pa.ChunkedArray) -> "Languages":
        """Find the languages of a corpus, given the language or null of each validation text."""
        names = sorted(corpus["language"].cast(pa.string()).fill_null(UNKNOWN).unique().to_pylist())
        labels = of_texts.cast(pa.string()).fill_null(UNKNOWN)
        return cls({name: pc.equal(labels, name).to_numpy() for name in names if len(names) > 1})

    def sizes(self, texts: pa.ChunkedArray) -> dict[str, int]:
        """Return how many bytes of the validation `texts` each language has."""
        n_bytes = pc.binary_length(texts).to_numpy()
        return {name: int(n_bytes[is_in].sum()) for name, is_in in self.members.items()}

    def measured(self, corpus: EncodedCorpus, offsets: Int64s, own: Metrics) -> dict[str, Any]:
        """Return the value of each metric on each language's validation text, as METRIC_LANGUAGE.

        `offsets` says where each validation text starts among the ids, and `own` has a user's
        metrics. A value is None where there is none to compute.
        """
        names, row = ["lossless", *headings("tokenizer", described(own))], dict[str, Any]()
        for language, is_in in self.members.items():
            if is_in.any():
                values = _measured_on(corpus, is_in, offsets, own)
                row |= {f"{name}_{language}": values.get(name) for name in names}
        return row


def _measured_on(
    corpus: EncodedCorpus, is_in: Bools, offsets: Int64s, own: Metrics
) -> dict[str, Any]:
    texts = corpus.texts["validation"].filter(is_in)
    ids = corpus.ids["validation"][np.repeat(is_in, np.diff(offsets))]
    if not len(ids):
        return {"lossless": False}
    part = _OneLanguage(
        corpus.tokenizer,
        {**corpus.texts, "validation": texts},
        {**corpus.ids, "validation": ids},
        corpus,
    )
    values = measure_tokenizer(part)
    for metric in own:
        with suppress(InputError):  # it has worked on the whole, but may suit only one language
            values |= measure_tokenizer(part, [metric])
    return values


def language_tables(
    rows: Sequence[Mapping[str, Any]], sizes: Mapping[str, int], own: Descriptions
) -> Iterator[Table]:
    """Yield a table for each language of a comparison's `rows`, with its best arm first.

    `sizes` has each language's bytes of validation text. If one has them all, there is no table.
    """
    metrics = {name: form for name, form in headings("tokenizer", own).items() if name in rows[0]}
    columns = {name: SETTING_COLUMNS[name] for name in ("arm", "vocab_size")} | metrics
    for language, n_bytes in sizes.items():
        if 0 < n_bytes < sum(sizes.values()):
            its_rows = [
                {**row, **{name: row[f"{name}_{language}"] for name in ["lossless", *metrics]}}
                for row in rows
            ]
            its_rows.sort(key=lambda row: row["bigram_validation_bpb"] or math.inf)
            yield Table(f"Language {language} ({n_bytes:,} bytes):", columns, its_rows)
