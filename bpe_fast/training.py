"""Train a tokenizer: count the distinct pieces, then merge."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bpe_fast import pretokenizers
from bpe_fast.blocks import BLOCK_BYTES, Job
from bpe_fast.counting import PieceCounts, count_pieces, refined
from bpe_fast.kernels.first_pairs import Sequences
from bpe_fast.kernels.jit import Array
from bpe_fast.merge_tables import merge_tables
from bpe_fast.merging import merges_from
from bpe_fast.options import UNKNOWN, MaxWords, Options, Ties, Unit
from bpe_fast.parallel import map_in_order
from bpe_fast.piece_encoder import encode_all
from bpe_fast.pretokenizers import PRETOKENIZERS, Pretokenizer
from bpe_fast.refining import steps_of
from bpe_fast.texts import Batch, Texts, as_arrow, held
from bpe_fast.tokenizer import Tokenizer
from bpe_fast.units import base_vocabulary
from bpe_fast.vocabulary import MAX_SIZE, Vocabulary


def train(
    texts: Texts,
    vocab_size: int,
    *,
    pretokenizer: str = "words",
    pattern: str | None = None,
    suffixes: Sequence[str] | None = None,
    special_tokens: Sequence[str] = (),
    unit: Unit = "byte",
    max_words: MaxWords = "half",
    superword_from: int | None = None,
    markers: Sequence[str] = (),
    ties: Ties = "first",
    min_frequency: int = 1,
    max_token_length: int | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Tokenizer:
    """Learn exactly the merges that `bpe_fast.reference.train` does.

    Args:
        texts: One str or bytes (text, never a path), an iterable of them, or an Arrow array or
            column. It is read once. No token crosses from one text to the next.
        vocab_size: The base tokens, the merges and the special tokens together. If the text runs
            out of pairs first, there is a warning and the tokenizer is smaller.
        pretokenizer: How text is cut into the pieces that no token crosses.
        pattern: A `regex` pattern to cut by instead. Text between its matches makes pieces too.
        suffixes: Those that "latin-suffix" cuts off, in place of its own six.
        special_tokens: They get the last ids. Training cuts the text at them.
        unit: What merges start from: bytes, characters, or whole pieces, which they then join.
            What is not among the characters or words falls back to its bytes.
        max_words: How many of the most frequent pieces are units: half the vocabulary, a number, or
            None for all.
        superword_from: The vocabulary size from which merges may cross the spaces between words.
        markers: "space" and "capital" let a word share its tokens with its other forms.
        ties: Among the most frequent pairs, "first" takes the one that occurs first in the text,
            and "huggingface" the one that `tokenizers`' BpeTrainer takes.
        min_frequency: Merge no pair that occurs less often.
        max_token_length: Make no token of more bytes.
        threads: By default one for each core, up to 16. The result never depends on it.
        progress: Show progress bars on a terminal.

    >>> train("aaabdaaabac", vocab_size=259).merges.tolist()
    [[97, 97], [256, 97], [257, 98]]
    """
    chosen = pretokenizers.choose(pretokenizer, pattern, suffixes)
    options = Options(
        chosen, ties, min_frequency, max_token_length, unit, max_words, superword_from, markers
    )
    start = Vocabulary([], special_tokens)
    if chosen.is_lossy and UNKNOWN not in start.special_tokens:
        raise ValueError(f"{pretokenizer!r} needs the special token {UNKNOWN!r}")
    start.merges_for(MAX_SIZE if chosen.is_lossy else vocab_size)  # checked before the long work
    training = _Training(texts, options, start.special_tokens, threads, progress)
    if unit != "byte":
        start = base_vocabulary(training.pieces(chosen), options, start.special_tokens, vocab_size)
    return training.grow(start, vocab_size)


def train_further(
    tokenizer: Tokenizer,
    texts: Texts,
    vocab_size: int,
    *,
    threads: int | None = None,
    progress: bool = False,
) -> Tokenizer:
    """A tokenizer with the merges and options of this one, and more merges learned from `texts`.
    On the text that it was trained on, the result is that of training to `vocab_size` at once."""
    if vocab_size < tokenizer.vocab_size:
        raise ValueError(f"the tokenizer has {tokenizer.vocab_size} tokens already: truncate it")
    start = tokenizer.vocabulary
    training = _Training(texts, tokenizer.options, start.special_tokens, threads, progress)
    return training.grow(start, vocab_size)


class _Training:
    """One text and one set of options."""

    def __init__(
        self,
        texts: Texts,
        options: Options,
        specials: Sequence[str],
        threads: int | None,
        progress: bool,
    ) -> None:
        is_read_twice = options.unit == "word" or options.superword_from
        self._texts = held(texts) if is_read_twice else texts
        self._options, self._job = options, Job(options.pretokenizer, specials, threads, progress)
        self._pieces: dict[Pretokenizer, PieceCounts] = {}

    def pieces(self, cutter: Pretokenizer) -> PieceCounts:
        if cutter not in self._pieces:
            counted = count_pieces(self._texts, self._job._replace(pretokenizer=cutter))
            self._pieces[cutter] = refined(counted, steps_of(cutter, self._options.markers))
        return self._pieces[cutter]

    def grow(self, vocabulary: Vocabulary, vocab_size: int) -> Tokenizer:
        options = self._options
        if options.superword_from and vocabulary.size <= options.superword_from < vocab_size:
            vocabulary = self._merged(vocabulary, options.superword_from, options.pretokenizer)
            options = replace(options, superword_from=vocabulary.size)  # less, if pairs ran out
        vocabulary = self._merged(vocabulary, vocab_size, options.cutter(vocab_size))
        if vocabulary.size < vocab_size:
            warnings.warn(
                f"no pair is left to merge: the vocabulary has {vocabulary.size} tokens, "
                f"not {vocab_size}",
                stacklevel=3,
            )
        return Tokenizer(vocabulary, options)

    def _merged(self, start: Vocabulary, vocab_size: int, cutter: Pretokenizer) -> Vocabulary:
        n_new = start.merges_for(vocab_size) - len(start.merges)
        plain = start.with_own_numbering(start.merges)
        if start.unit == "word":
            sequences, sizes = self._texts_in_tokens(plain)
        else:
            data, offsets, _ = pieces = self.pieces(cutter)
            start.require_bytes(data[: offsets[-1]])
            is_bytes = start.first_special == 256
            sequences = Sequences(*pieces) if is_bytes else self._in_tokens(plain, pieces)
            sizes = np.diff(offsets)
        new = merges_from(sequences, sizes, start, n_new, self._options, self._job.progress)
        return start.with_merges(np.concatenate([start.merges, new]))

    def _in_tokens(self, vocabulary: Vocabulary, pieces: PieceCounts) -> Sequences:
        merges, offsets = merge_tables(vocabulary), pieces.offsets

        def encode(span: tuple[int, int]) -> tuple[Array, Array]:
            cuts = offsets[span[0] : span[1] + 1]
            return encode_all(
                merges, pieces.data[cuts[0] :], (cuts - cuts[0]).astype(np.uint32), np.uint32
            )

        firsts = np.searchsorted(offsets, np.arange(0, offsets[-1], BLOCK_BYTES))
        spans = pairwise([*firsts, len(pieces.counts)] if len(firsts) else [0, 0])
        tokens, bounds = zip(*map_in_order(lambda: encode, spans, self._job.threads), strict=True)
        lengths = np.concatenate([[0], *map(np.diff, bounds)])
        return Sequences(np.concatenate(tokens), np.cumsum(lengths), pieces.counts)

    def _texts_in_tokens(self, vocabulary: Vocabulary) -> tuple[Sequences, Array]:
        """With word units, merges run along whole texts, up to their special tokens."""
        whole = count_pieces(self._texts, self._job._replace(pretokenizer=PRETOKENIZERS["none"]))
        texts = as_arrow(Batch(whole.data[: whole.offsets[-1]], whole.offsets))
        encoded = Tokenizer(vocabulary, self._options).encode_batch(
            texts, threads=self._job.threads
        )
        tokens, bounds = encoded.values.to_numpy().astype(np.uint32), np.array(encoded.offsets)
        return Sequences(tokens, bounds, whole.counts), np.diff(whole.offsets)
