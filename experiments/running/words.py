"""Share out held-out loss among words, so that arms with different tokens compare word by word."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import bpe_fast
import data_prep
from bpe_fast import metrics
from bpe_fast.arrays import Float64s, Int64s, offsets_of
from bpe_fast.arrow import as_arrow
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from bpe_fast.streaming.counting import TrainingText
from data_prep.corpus import collections_of
from data_prep.languages import LATIN
from experiments.held_out import HELD_OUT
from experiments.metrics import WORD_CHARACTER, word_counts
from experiments.stored import DOCUMENT_KEYS, FREQUENCIES, PART_KEYS


class HeldOutWords:
    """The words of the held-out text, each labelled by its frequency and any enclitic.

    A word is a piece of the `words` pre-tokenizer, so it includes the space before it. Positions
    are in bytes, with the scored texts laid end to end.
    """

    def __init__(self, documents: pa.Table, assume_latin: bool) -> None:
        """Cut the held-out rows of `Source.documents` into words, and label each word.

        Enclitics are found by the Latin rule in Latin documents, and by the Greek rule in all
        others. With `assume_latin`, a document of no stated language counts as Latin.
        """
        training = data_prep.split_of(documents, "train")
        self._rows = np.flatnonzero(pc.is_in(documents["split"], pa.array(HELD_OUT)).to_numpy())
        held_out = documents.take(self._rows)
        self._byte_offsets = held_out["byte_offset"].to_numpy()
        self._text_offsets = offsets_of(pc.binary_length(held_out["text"]).to_numpy())
        texts = held_out["text"].to_pylist()
        rules = [
            "latin" if language == LATIN or (assume_latin and not language) else "greek"
            for language in held_out["language"].to_pylist()
        ]
        words, parts = _pieces(texts, ["words"] * len(texts)), _pieces(texts, rules)
        self._word_offsets, part_offsets = (
            offsets_of(pc.binary_length(each).to_numpy()) for each in (words, parts)
        )
        by_document = held_out.append_column("collection", collections_of(held_out))
        by_document = by_document.select(DOCUMENT_KEYS)
        owners = np.searchsorted(self._text_offsets, self._word_offsets[:-1], side="right") - 1
        counts = _training_counts(training["text"], words)
        self._words = (
            by_document.take(owners)
            .append_column("frequency", _frequencies(words, counts))
            .append_column("enclitic", [np.diff(part_offsets.searchsorted(self._word_offsets)) > 1])
            .append_column("n_words", [_words_begun(words, owners)])
        )
        self._documents = (
            by_document.append_column("frequency", pa.nulls(len(texts), pa.string()))
            .append_column("enclitic", pa.nulls(len(texts), pa.bool_()))
            .append_column("n_words", word_counts(held_out["text"]))
        )

    def parts(self, losses: pa.Table) -> pa.Table:
        """Sum a run's held-out loss by the `DOCUMENT_KEYS`, `frequency` and `enclitic`.

        `frequency` is a bin of a word's count in the training text, and `enclitic` is whether the
        word has one. `losses` is the run's losses.parquet, with a row for each token. The result
        has those columns, `bits`, `n_bytes` and `n_words`.

        A token's loss is spread evenly over its bytes. If the tokens have no byte offsets, the sums
        are over whole documents, and `frequency` and `enclitic` are null.
        """
        units, offsets = self._words, self._word_offsets
        if losses["byte_offset"].null_count:
            units, offsets = self._documents, self._text_offsets
        owners = self._rows.searchsorted(losses["row"].to_numpy())
        in_row = pc.subtract(losses["byte_offset"], self._byte_offsets[owners]).fill_null(0)
        starts = self._text_offsets[owners] + in_row.to_numpy()
        bits = metrics.bits(losses["loss"].to_numpy().astype(np.float64))
        units = units.append_column("bits", [np.diff(_bits_before(offsets, starts, bits))])
        sums = units.append_column("n_bytes", [np.diff(offsets)]).group_by(PART_KEYS, False)
        names = ["bits", "n_bytes", "n_words"]
        totals = sums.aggregate([(name, "sum") for name in names])
        return totals.rename_columns({f"{name}_sum": name for name in names})


def _words_begun(pieces: pa.Array, owners: Int64s) -> Int64s:
    """Count the words between white space, as `word_counts` has them, that begin in each piece.

    `owners` has the number of each piece's document.
    """
    starts_in_word, ends_in_word = (
        pc.match_substring_regex(pieces, pattern).to_numpy(zero_copy_only=False)
        for pattern in (f"^{WORD_CHARACTER}", f"{WORD_CHARACTER}$")
    )
    goes_on = np.append(False, starts_in_word[1:] & ends_in_word[:-1] & (np.diff(owners) == 0))
    return word_counts(pieces).to_numpy() - goes_on


def _bits_before(places: Int64s, token_starts: Int64s, bits: Float64s) -> Float64s:
    """Return the total loss, in bits, of the text before each byte position in `places`.

    `token_starts` has the byte at which each token starts, and `bits` has its loss. The last place
    must be the end of the text. The total rises linearly across a token, and a token of no bytes
    counts with the next.
    """
    known, firsts = np.unique(np.append(token_starts, places[-1]), return_index=True)
    return np.interp(places, known, np.append(0, np.cumsum(bits))[firsts])


def _pieces(texts: Sequence[str], pretokenizers: Iterable[str]) -> pa.Array:
    cut = map(bpe_fast.pretokenize, texts, pretokenizers)
    return pa.array([piece for pieces in cut for piece in pieces], pa.large_string())


def _plain(words: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_ltrim_whitespace(words))


def _training_counts(training: pa.ChunkedArray, words: pa.Array) -> Float64s:
    """Return how often each word occurs in the training text, ignoring case and leading space."""
    pieces, counts = TrainingText(training).pieces(PRETOKENIZERS["words"])
    known = _plain(as_arrow(pieces, pa.large_string())).dictionary_encode()
    totals = np.append(np.bincount(known.indices.to_numpy(), counts), 0)
    return totals[pc.index_in(_plain(words), known.dictionary).fill_null(-1).to_numpy()]


def _frequencies(words: pa.Array, counts: Float64s) -> pa.Array:
    """Return the label of each word's frequency bin, given its count in the training text.

    The labels are "0", "1–9", "10–99" and so on to "10,000+", and "no word" for a piece that has no
    letter.
    """
    digits = np.digitize(counts, 10 ** np.arange(len(FREQUENCIES) - 2))
    has_letter = pc.match_substring_regex(words, r"\pL").to_numpy(zero_copy_only=False)
    return pa.array(FREQUENCIES).take(np.where(has_letter, digits, len(FREQUENCIES) - 1))
