"""Score a GPT on held-out text, token by token."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import gpt
from bpe_fast import metrics
from bpe_fast.arrays import Bools, Float64s, Ids, Int64s, Ragged, offsets_of
from bpe_fast.options import EOS
from experiments.held_out import CONTEXT
from experiments.running.tokens import StudyArrays
from experiments.tokenization.interface import StudyTokenizer, token_starts
from gpt.evaluation import window_losses
from gpt.windows import cut_windows

_CURVE_WINDOWS = 64
_CHUNK = 1 << 22  # tokens whose lengths are held at once


def source_bytes(arrays: StudyArrays, split: str) -> int:
    """Return the UTF-8 length of a split's text."""
    return int(arrays.split(split)[1]["n_bytes"].to_numpy().sum())


def text_lengths(arrays: StudyArrays) -> Int64s | Float64s:
    """Return, for each id, the bytes of the source text that it covers. `[EOS]` covers none.

    Where a tokenizer may drop or add bytes, the lengths are scaled to add up to the training text.
    Where a token covers a space only in some places, as with boundary markers, it has its mean.
    """
    tokenizer, training = arrays.tokenizer, arrays.split("train")[0]
    lengths = tokenizer.token_lengths.copy()
    lengths[tokenizer.special_tokens[EOS]] = 0
    if "boundary" in tokenizer.markers:
        return lengths + _mean_spaces(tokenizer, training)
    if tokenizer.is_lossless:
        return lengths
    counts = metrics.token_counts(training, len(lengths))
    return lengths * source_bytes(arrays, "train") / (counts @ lengths)


def _mean_spaces(tokenizer: StudyTokenizer, ids: Ids) -> Float64s:
    """Return, for each id, the share of its occurrences in `ids` that follow a dropped space."""
    spaces = np.zeros(tokenizer.vocab_size)
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK + 1]  # its first id is the last of the chunk before
        extra = tokenizer.byte_lengths(chunk) - tokenizer.token_lengths[chunk]
        spaces += np.bincount(chunk, extra, len(spaces))
    return spaces / metrics.token_counts(ids, len(spaces)).clip(min=1)


class Reading(NamedTuple):
    """The tokens that a model reads to be scored on a split.

    Attributes:
        tokens: The split's text and its context. `[EOS]` stands only where the text does not go on.
        rows: For each token, its row in the arrays' `documents`.
        is_scored: For each token, whether it is neither context nor `[EOS]`.
    """

    tokens: Ids
    rows: Int64s
    is_scored: Bools


def reading_of(arrays: StudyArrays, split: str) -> Reading:
    """Return the tokens that a model reads to be scored on a held-out split, and which are scored.

    They include the split's context: the text just before each scored span, which is only read.
    """
    documents = arrays.documents
    in_split, is_context = (pc.equal(documents["split"], s).to_numpy() for s in (split, CONTEXT))
    chosen = np.flatnonzero(in_split | is_context & np.roll(in_split, -1))
    starts, stops, n_bytes = (documents[n].to_numpy()[chosen] for n in ("start", "stop", "n_bytes"))
    offsets = _byte_offsets(documents)[chosen]
    ids = documents["id"].take(chosen).to_numpy()
    goes_on = (offsets > 0) & (np.roll(offsets + n_bytes, 1) == offsets) & (np.roll(ids, 1) == ids)
    goes_on[0] = False
    lengths = stops - starts + ~goes_on
    owners = np.repeat(np.arange(len(chosen)), lengths)
    places = np.arange(len(owners)) + (stops - np.cumsum(lengths))[owners]
    is_scored = in_split[chosen][owners] & (places >= starts[owners])
    return Reading(arrays.tokens[places], chosen[owners], is_scored)


def _byte_offsets(documents: pa.Table) -> Int64s:
    """Return the byte at which each row starts in its document.

    Only a study's arrays have rows that are parts of documents. In any others, all start at 0.
    """
    has_parts = "byte_offset" in documents.column_names
    return documents["byte_offset"].to_numpy() if has_parts else np.zeros(len(documents), np.int64)


def held_out_losses(
    model: gpt.GPT,
    arrays: StudyArrays,
    split: str,
    window: int | None = None,
    on_progress: Callable[[float], object] = lambda share: None,
    is_lossless: bool = True,
) -> pa.Table:
    """Score a model on a split, and return a table with a row for each scored token.

    The columns are `split`, `document` (its id), `row` (in `arrays.documents`), `byte_offset` (in
    the document, and null unless `is_lossless`), `token` and `loss` (in nats). `window` is the
    length of the windows in tokens, by default the model's context. `on_progress` is called after
    each batch with that batch's share of the work.
    """
    (tokens, rows, is_scored), documents = reading_of(arrays, split), arrays.documents
    losses = gpt.token_losses(model, tokens, window, on_progress)[is_scored[1:]]
    tokens, rows = tokens[is_scored], rows[is_scored]
    distinct, owners, n_tokens = np.unique(rows, return_inverse=True, return_counts=True)
    offsets = pa.nulls(len(rows), pa.int64())
    if is_lossless:
        n_bytes = documents["n_bytes"].to_numpy()[distinct]
        starts = token_starts(arrays.tokenizer, Ragged(tokens, offsets_of(n_tokens)), n_bytes)
        offsets = starts + _byte_offsets(documents)[rows]
    names = documents["id"].take(distinct).combine_chunks().dictionary_encode()
    return pa.table(
        {
            "split": pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), [split]),
            "document": names.take(owners),
            "row": rows.astype(np.int32),
            "byte_offset": offsets,
            "token": tokens,
            "loss": losses,
        }
    )


def validation_sample(
    model: gpt.GPT, arrays: StudyArrays, window: int
) -> tuple[Callable[[], float], float]:
    """Prepare the quick estimate of validation loss that is logged during training.

    It uses up to 64 fixed windows of `window` tokens, spread over the validation split. Return a
    function that gives the model's present mean loss on them, in nats a token, and the tokens per
    byte of those windows.
    """
    tokens, _, is_scored = reading_of(arrays, "validation")
    length = min(window, len(tokens) - 1)
    starts = np.unique(np.linspace(0, len(tokens) - length - 1, _CURVE_WINDOWS).astype(np.int64))
    targets = cut_windows(tokens, starts, length + 1)[:, 1:]
    counts = cut_windows(is_scored, starts, length + 1)[:, 1:] == 1

    def loss() -> float:
        return float(window_losses(model, tokens, starts, counts).mean())

    return loss, counts.sum() / text_lengths(arrays)[targets[counts]].sum()
