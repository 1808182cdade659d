"""Rank tokenizers on held-out text, before any GPT is trained."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import bpe_fast
import data_prep
from bpe_fast import Tokenizer, metrics
from bpe_fast.kernels.jit import Array
from bpe_fast.storage import StrPath
from experiments import treebank
from experiments.arms import AnyTokenizer, Arm, arms_of, is_lossless_on
from experiments.summary import Columns, as_text

_COLUMNS: Columns = {
    "arm": ("arm", "{}"),
    "vocab_size": ("vocabulary", "{:,}"),
    "bigram_bpb": ("bigram bits/byte", "{:.4f}"),
    "bytes_per_token": ("bytes/token", "{:.2f}"),
    "tokens_per_word": ("tokens/word", "{:.2f}"),
    "vocabulary_used": ("used", "{:.1%}"),
    "partial_tokens": ("partial", "{:.2%}"),
    "renyi_efficiency": ("Rényi", "{:.3f}"),
    "piece_precision": ("piece precision", "{:.1%}"),
    "piece_recall": ("piece recall", "{:.1%}"),
    "token_precision": ("token precision", "{:.1%}"),
    "token_recall": ("token recall", "{:.1%}"),
}


def compare(
    corpus: StrPath,
    arms: Sequence[str | Arm],
    *,
    vocab_size: int = 8192,
    conllu: StrPath | None = None,
    enclitics: Sequence[str] = (),
    progress: bool = False,
) -> pa.Table:
    """A row for each arm, measured on the validation split, best first by a bigram model's bits per
    byte. A lossy tokenizer has none, and comes last.

    Args:
        corpus: A corpus file. Its training split trains the tokenizers and the bigram models.
        arms: Names, files or Hub names, as for `sweep`.
        vocab_size: For the arms that are trained here.
        conllu: A treebank, against whose multi-word tokens the cuts inside words are scored.
        enclitics: Score only the multi-word tokens that end in these.
        progress: Show progress bars on a terminal.
    """
    chosen = arms_of(arms)
    if any(arm.dropout for arm in chosen):
        raise ValueError("dropout changes only how a GPT is trained: sweep it instead")
    documents = data_prep.open_corpus(corpus)
    training, held_out = (data_prep.split_of(documents, s)["text"] for s in ("train", "validation"))
    words = treebank.read_words(conllu, enclitics) if conllu else None
    rows = []
    for arm in chosen:
        (tokenizer,) = arm.tokenizers(training, [vocab_size], progress)
        row = {"arm": arm.name, **_measure(tokenizer, training, held_out)}
        rows.append(row | (_score_cuts(tokenizer, words) if words else {}))
    return pa.Table.from_pylist(sorted(rows, key=lambda row: row["bigram_bpb"] or math.inf))


def comparison_text(comparison: pa.Table) -> str:
    columns = {name: form for name, form in _COLUMNS.items() if name in comparison.column_names}
    return as_text(comparison, columns)


def _ids(tokenizer: AnyTokenizer, texts: pa.ChunkedArray) -> Array:
    return np.concatenate([part.ids for part in tokenizer.encode_stream(texts)])


def _measure(
    tokenizer: AnyTokenizer, training: pa.ChunkedArray, held_out: pa.ChunkedArray
) -> dict[str, Any]:
    ids, size, texts = _ids(tokenizer, held_out), tokenizer.vocab_size, held_out.to_pylist()
    counts, n_bytes = metrics.token_counts(ids, size), pc.sum(pc.binary_length(held_out)).as_py()
    is_lossless = is_lossless_on(tokenizer, texts)
    bits = is_lossless and metrics.bigram_nats(_ids(tokenizer, training), ids, size) / math.log(2)
    partial_tokens = [t for t in np.flatnonzero(counts).tolist() if _is_partial(tokenizer, t)]
    return {
        "vocab_size": size,
        "lossless": is_lossless,
        "bigram_bpb": bits / n_bytes if is_lossless else None,
        "bytes_per_token": n_bytes / len(ids),
        "tokens_per_word": len(ids) / sum(len(text.split()) for text in texts),
        "vocabulary_used": float((counts > 0).mean()),
        "partial_tokens": float(counts[partial_tokens].sum() / len(ids)),
        "renyi_efficiency": metrics.renyi_efficiency(counts),
    }


def _is_partial(tokenizer: AnyTokenizer, token: int) -> bool:
    """Whether it holds part of a character."""
    if isinstance(tokenizer, Tokenizer):
        return tokenizer.token_text(token, errors="ignore") != tokenizer.token_text(token)
    return "\ufffd" in tokenizer.decode([token])


def _score_cuts(tokenizer: AnyTokenizer, words: list[treebank.Word]) -> dict[str, float | None]:
    scores: dict[str, float | None] = {}
    for name, cuts_of in (("piece", _piece_cuts), ("token", _token_cuts)):
        found: tuple[float | None, float | None] = (None, None)
        if isinstance(tokenizer, Tokenizer) and tokenizer.is_lossless:
            found = treebank.precision_and_recall(words, partial(cuts_of, tokenizer))
        scores[f"{name}_precision"], scores[f"{name}_recall"] = found
    return scores


def _piece_cuts(tokenizer: Tokenizer, text: str) -> Iterable[int]:
    named = tokenizer.options.by_name()
    pieces = bpe_fast.pretokenize(
        text, named["pretokenizer"], named["pattern"], suffixes=named["suffixes"]
    )
    return accumulate(map(len, pieces))


def _token_cuts(tokenizer: Tokenizer, text: str) -> Iterable[int]:
    return tokenizer.offsets(tokenizer.encode(text))[:, 0].tolist()
