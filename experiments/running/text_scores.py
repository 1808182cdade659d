"""Score any strings with the model of a finished run."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import gpt
from bpe_fast import metrics
from bpe_fast.arrays import Float32s, Ids, Int64s
from bpe_fast.errors import InputError
from bpe_fast.options import EOS
from bpe_fast.storage import StrPath
from experiments.reporting.tables import Columns, Table
from experiments.running.loading import (
    RunSegmenter,
    asking_for_the_segmenter,
    load_run,
    normalized,
    window_of,
)
from experiments.tokenization.interface import StudyTokenizer, is_lossless_on, token_starts_in
from gpt.device import DeviceName

_COLUMNS: Columns = {
    "row": ("row", "{}"),
    "bits": ("bits", "{:.3f}"),
    "n_bytes": ("bytes", "{:,}"),
    "n_tokens": ("tokens", "{:,}"),
    "token": ("id", "{}"),
    "token_text": ("token", "{!r}"),
    "text": ("text", "{!r}"),
}


def score(
    run: StrPath,
    texts: str | Iterable[str] | pa.Array | pa.ChunkedArray,
    *,
    per_token: bool = False,
    segmenter: RunSegmenter = None,
    device: DeviceName = None,
) -> pa.Table:
    """Return how many bits a trained model needs for each text. Fewer bits mean a likelier text.

    Each text is normalised as the run's corpus was, and is read on its own, after `[EOS]`, as the
    start of a document. No `[EOS]` is scored at its end. A long text is read in overlapping windows
    of the length that the study used.

    Args:
        run: A folder in a study's `runs/`.
        texts: The strings to score, or a single one.
        per_token: Whether to give a row for each token, and not for each text.
        segmenter: If the run's arm cuts words by a function, that function. It is needed only for
            words that the study's corpus lacks. A dictionary may give one for each arm by name.
        device: Where to run the model, such as "cpu" or "cuda". By default it is a GPU, if there is
            one.

    Returns:
        An Arrow table with the columns `text` (as normalised), `bits`, `n_bytes`, `n_tokens` and
        `lossless`. The last is false if the tokens do not spell the whole text, so that the bits
        pay for only a part of it. With `per_token`, the columns are `row` (the text's index),
        `token` (the id), `token_text`, `byte_offset` (null unless lossless) and `bits`.

    Example:
        >>> import data_prep, experiments
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> name = experiments.sweep("corpus.arrow", "study", study)["run"][0]
        >>> score(f"study/runs/{name}", ["ὁ λόγος", "ὁ νόμος"])["n_bytes"].to_pylist()
        [14, 14]
    """
    strings = normalized(run, _strings(texts))
    (model, tokenizer), window = load_run(run, segmenter=segmenter, device=device), window_of(run)
    with asking_for_the_segmenter(run):
        ids, eos = list(map(tokenizer.encode, strings)), tokenizer.special_tokens[EOS]
    bits = [metrics.bits(nats.astype(np.float64)) for nats in _losses(model, ids, eos, window)]
    if per_token:
        starts = [_starts(tokenizer, *pair) for pair in zip(strings, ids, strict=True)]
        by_text = pa.array(ids, pa.list_(pa.int64()))
        tokens = by_text.flatten()
        return pa.table(
            {
                "row": pc.list_parent_indices(by_text),
                "token": tokens,
                "token_text": pa.array(map(tokenizer.token_text, tokens.to_pylist()), pa.string()),
                "byte_offset": pa.array(starts, pa.list_(pa.int64())).flatten(),
                "bits": pa.array(bits, pa.list_(pa.float64())).flatten(),
            }
        )
    return pa.table(
        {
            "text": pa.array(strings, pa.large_string()),
            "bits": pa.array(map(np.sum, bits), pa.float64()),
            "n_bytes": pa.array((len(text.encode()) for text in strings), pa.int64()),
            "n_tokens": pa.array(map(len, ids), pa.int64()),
            "lossless": pa.array((is_lossless_on(tokenizer, [t]) for t in strings), pa.bool_()),
        }
    )


def scores_text(scores: pa.Table) -> str:
    """Return a table that `score` made as text for a terminal."""
    columns = {name: form for name, form in _COLUMNS.items() if name in scores.column_names}
    lines = [Table("", columns, scores.select(list(columns)).to_pylist()).text()]
    is_whole = scores["lossless"] if "text" in columns else scores["byte_offset"].is_valid()
    if not all(is_whole.to_pylist()):
        lines.append(
            "This tokenizer drops or changes some of the text, which thus costs too little."
        )
    return "\n".join(lines)


def _strings(texts: str | Iterable[str] | pa.Array | pa.ChunkedArray) -> list[str]:
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = texts.to_pylist()
    strings = [texts] if isinstance(texts, str) else list(texts)
    for row, text in enumerate(strings):
        if not isinstance(text, str):
            raise TypeError(f"texts[{row}] must be a string, not {type(text).__name__}")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"text {row} is not valid Unicode: {error}") from None
    return strings


def _losses(model: gpt.GPT, texts: list[Ids], eos: int, window: int) -> list[Float32s]:
    """Return the nats of each text's ids after `[EOS]`. Texts of one length are read together."""
    rows_by_length = defaultdict(list)
    for row, ids in enumerate(texts):
        rows_by_length[len(ids)].append(row)
    losses: dict[int, Float32s] = {}
    for rows in rows_by_length.values():
        tokens = np.insert([texts[row] for row in rows], 0, eos, axis=1)
        losses.update(zip(rows, gpt.token_losses(model, tokens, window), strict=True))
    return [losses[row] for row in range(len(texts))]


def _starts(tokenizer: StudyTokenizer, text: str, ids: Ids) -> Int64s | list[None]:
    """Return the byte of `text` at which each of its `ids` starts, if they spell all of it."""
    if not len(ids) or not is_lossless_on(tokenizer, [text]):
        return [None] * len(ids)
    return token_starts_in(tokenizer, text)
