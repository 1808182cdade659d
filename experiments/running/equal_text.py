"""Cut training windows so that the models of all tokenizers see the same stretches of text.

Windows start on a grid of byte positions, and score as many tokens as cover the preset's context on
average. With one seed, all runs on a corpus therefore read the same passages in the same order.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import data_prep
import gpt
from bpe_fast.arrays import Float64s, Ids, Int64s, id_dtype
from bpe_fast.options import EOS
from bpe_fast.streaming.encoding import collected
from experiments.running.plan import Run, Size
from experiments.running.scoring import source_bytes, text_lengths
from experiments.running.tokens import StudyArrays
from gpt.windows import SHIFTS

_LengthsOf = Callable[[Ids], Int64s | Float64s]

_CHUNK = 1 << 22  # tokens whose byte positions are held at once
_MEASURED_WINDOWS = 1 << 14
_MOST_DROPOUT_EPOCHS = 8  # encodings held in memory, which later epochs take in turn


def training_windows(run: Run, arrays: StudyArrays) -> tuple[Size, gpt.Windows]:
    """Return a run's size (its steps and context length) and the windows that it trains on.

    If the preset counts its context in tokens and not in bytes, the windows simply tile the tokens.
    """
    encodings, n_bytes = [arrays.split("train")[0]], source_bytes(arrays, "train")
    size = run.size(n_bytes / len(encodings[0]))  # roughly, until the windows are known
    if run.arm.dropout:
        n_tokens = size.recipe.steps * size.recipe.batch_size * size.mean_length
        encodings = _with_dropout(run, arrays, math.ceil(n_tokens / len(encodings[0])))
        size = run.size(n_bytes * len(encodings) / sum(map(len, encodings)))
    lengths = text_lengths(arrays)
    if run.preset.context_unit == "tokens":
        return size, gpt.Windows.covering(_joined(encodings), size.context, lengths)
    exact = partial(_lengths_in_text, arrays) if "boundary" in arrays.tokenizer.markers else None
    windows = windows_by_bytes(encodings, lengths, n_bytes, run.preset.context, exact)
    size = run.size(_bytes_per_token(windows, lengths, math.ceil(size.mean_length)))
    return size, replace(windows, mean_length=size.mean_length)


def _lengths_in_text(arrays: StudyArrays, ids: Ids) -> Int64s:
    """Return the bytes of text that each of a stretch of ids covers. `[EOS]` covers none."""
    return arrays.tokenizer.byte_lengths(ids) * (ids != arrays.tokenizer.special_tokens[EOS])


def _bytes_per_token(windows: gpt.Windows, lengths: Int64s | Float64s, n_tokens: int) -> float:
    """Return the mean bytes per token among the first `n_tokens` targets of the windows.

    `lengths` gives the bytes that each id covers. The result is above the mean of the whole text,
    since more windows start where tokens are long.
    """
    starts = windows.starts[:, 0].ravel()
    starts = starts[:: len(starts) // _MEASURED_WINDOWS + 1]
    places = np.minimum(starts[:, None] + np.arange(1, n_tokens + 1), len(windows.tokens) - 1)
    return float(lengths[windows.tokens[places]].mean())


def windows_by_bytes(
    encodings: Sequence[Ids],
    lengths: Int64s | Float64s,
    n_bytes: int,
    window_bytes: int,
    exact: _LengthsOf | None = None,
) -> gpt.Windows:
    """Return training windows that start about every `window_bytes` bytes of the text.

    Each of `encodings` holds the ids of the same text, which is `n_bytes` long, and the epochs take
    them in turn. `lengths` gives the bytes that each id covers. The grid of starts is laid `SHIFTS`
    times, each shifted by a further fraction of a window. If a token's length depends on the one
    before it, `exact` gives the lengths along a stretch of ids.
    """
    n_windows = max(n_bytes // window_bytes, 1)
    grid = np.arange(n_windows * SHIFTS) * window_bytes // SHIFTS
    firsts = np.cumsum([0, *map(len, encodings)])[:-1, None]
    starts = firsts + [_tokens_before(tokens, exact or lengths.take, grid) for tokens in encodings]
    tilings = starts.reshape(-1, n_windows, SHIFTS).swapaxes(1, 2)
    return gpt.Windows(_joined(encodings), tilings, lengths)


def _joined(encodings: Sequence[Ids]) -> Ids:
    return np.concatenate(encodings) if encodings[1:] else encodings[0]  # a lone one stays on disk


def _with_dropout(run: Run, arrays: StudyArrays, epochs: int) -> list[Ids]:
    """Encode the training split with BPE-dropout once for each epoch, but at most eight times.

    Each array of the result has the ids of the whole split, with `[EOS]` before each document.
    """
    tokenizer, texts = arrays.tokenizer, data_prep.split_of(run.source.documents(), "train")["text"]
    eos, encodings = tokenizer.special_tokens[EOS], []
    for epoch in range(min(epochs, _MOST_DROPOUT_EPOCHS)):
        stream = tokenizer.encode_stream(
            texts, dropout=run.arm.dropout, seed=run.seed << 32 | epoch
        )
        ids, offsets = collected(stream, id_dtype(tokenizer.vocab_size))
        encodings.append(np.insert(ids, offsets[:-1], eos))
    return encodings


def _tokens_before(tokens: Ids, lengths_of: _LengthsOf, positions: Int64s) -> Int64s:
    """Return, for each byte position, the index of the first token that ends at or after it.

    `tokens` are the ids of a text, and `lengths_of` gives the bytes that ids cover. `positions`
    must be in rising order. One that is past the end of the text gets the last token.
    """
    indices = np.full(len(positions), len(tokens) - 1)
    found = offset = 0
    for first in range(0, len(tokens), _CHUNK):
        lead = min(first, 1)  # the token before, on which a length may depend
        ends = offset + np.cumsum(lengths_of(tokens[first - lead : first + _CHUNK])[lead:])
        reached = int(np.searchsorted(positions, ends[-1], side="right"))
        indices[found:reached] = first + np.searchsorted(
            np.maximum.accumulate(ends), positions[found:reached]
        )
        found, offset = reached, ends[-1]
    return indices
