"""Choose the part of a training split that a study with a cap or a mixture learns from."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast.arrays import Int64s
from bpe_fast.errors import InputError
from experiments.held_out import spread, texts_of, whole_spans

# Excerpts are long beside a model's context, yet many enough to reach most works.
_LONGEST_EXCERPT, _SHORTEST_EXCERPT, _FEWEST_EXCERPTS = 20_000, 1_000, 200


def training_rows(
    training: pa.Table, cap: int | None, mixture: Mapping[str, float] | None
) -> pa.Table:
    """Return evenly spaced excerpts of the `training` documents, with a column `byte_offset`.

    They come to about `cap` bytes at most. `mixture` has the share of them that each language gets,
    and the shares add up to 1. With neither, the documents are returned whole.
    """
    texts = training["text"]
    spans = whole = whole_spans(texts)
    if cap or mixture:
        pools = [(1.0, whole)]
        if mixture:
            pools = [
                (share, _in_language(training, whole, name)) for name, share in mixture.items()
            ]
        total = min(cap or np.inf, *(pool[:, 2].sum() / share for share, pool in pools))
        spans = np.concatenate([_excerpts(texts, pool, share * total) for share, pool in pools])
        spans = spans[np.argsort(spans[:, 0], kind="stable")]
    if not np.array_equal(spans, whole):
        kept = training.drop_columns("text").take(spans[:, 0])
        place = training.column_names.index("text")
        training = kept.add_column(place, training.field("text"), texts_of(texts, spans))
    return training.append_column("byte_offset", [spans[:, 1].copy()])


def _in_language(training: pa.Table, whole: Int64s, language: str) -> Int64s:
    """Return those of the documents' `whole` spans that are in this language."""
    spans = whole[pc.equal(training["language"], language).fill_null(False).to_numpy()]
    if not spans[:, 2].sum():
        known = ", ".join(sorted(training["language"].drop_null().unique().to_pylist()))
        raise InputError(
            f"the mixture names the language {language!r}, but the training split has "
            + (f"only {known}" if known else "no document of a known language")
        )
    return spans


def _excerpts(texts: pa.ChunkedArray, spans: Int64s, n_bytes: float) -> Int64s:
    length = int(np.clip(n_bytes / _FEWEST_EXCERPTS, _SHORTEST_EXCERPT, _LONGEST_EXCERPT))
    return spread(texts, spans, max(round(n_bytes), 1), length)
