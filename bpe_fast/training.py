"""Train a tokenizer: count the distinct pieces, then merge."""

import warnings
from collections.abc import Sequence

from bpe_fast import pretokenizers
from bpe_fast.blocks import Job
from bpe_fast.counting import count_pieces
from bpe_fast.merging import merges_from
from bpe_fast.options import Options, Ties
from bpe_fast.texts import Texts
from bpe_fast.tokenizer import Tokenizer
from bpe_fast.vocabulary import Vocabulary


def train(
    texts: Texts,
    vocab_size: int,
    *,
    pretokenizer: str = "words",
    pattern: str | None = None,
    special_tokens: Sequence[str] = (),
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
        vocab_size: The 256 bytes, the merges and the special tokens together. If the text runs
            out of pairs first, there is a warning and the tokenizer is smaller.
        pretokenizer: How text is cut into the pieces that no token crosses.
        pattern: A `regex` pattern to cut by instead. Text between its matches makes pieces too.
        special_tokens: They get the last ids. Training cuts the text at them.
        ties: Among the most frequent pairs, "first" takes the one that occurs first in the text,
            and "huggingface" the one that `tokenizers`' BpeTrainer takes.
        min_frequency: Merge no pair that occurs less often.
        max_token_length: Make no token of more bytes.
        threads: By default one for each core, up to 16. The result never depends on it.
        progress: Show progress bars on a terminal.

    >>> train("aaabdaaabac", vocab_size=259).merges.tolist()
    [[97, 97], [256, 97], [257, 98]]
    """
    chosen = pretokenizers.choose(pretokenizer, pattern)
    options = Options(chosen, ties, min_frequency, max_token_length)
    return _grow(Vocabulary([], special_tokens), options, texts, vocab_size, threads, progress)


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
    return _grow(tokenizer.vocabulary, tokenizer.options, texts, vocab_size, threads, progress)


def _grow(
    start: Vocabulary,
    options: Options,
    texts: Texts,
    vocab_size: int,
    threads: int | None,
    progress: bool,
) -> Tokenizer:
    n_merges = start.merges_for(vocab_size)
    pieces = count_pieces(texts, Job(options.pretokenizer, start.special_tokens, threads, progress))
    start.require_bytes(pieces.data[: pieces.offsets[-1]])
    vocabulary = start.with_merges(merges_from(pieces, n_merges, start.merges, options, progress))
    if vocabulary.size < vocab_size:
        warnings.warn(
            f"no pair is left to merge: the vocabulary has {vocabulary.size} tokens, "
            f"not {vocab_size}",
            stacklevel=3,
        )
    return Tokenizer(vocabulary, options)
