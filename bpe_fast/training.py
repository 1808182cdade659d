"""Train a tokenizer: count the distinct pieces, then merge."""

import warnings
from collections.abc import Sequence

from bpe_fast import special_tokens as specials
from bpe_fast.counting import count_pieces
from bpe_fast.merging import merges_from
from bpe_fast.texts import Texts
from bpe_fast.tokenizer import Tokenizer
from bpe_fast.vocabulary import merges_for


def train(
    texts: Texts,
    vocab_size: int,
    *,
    pretokenizer: str = "words",
    special_tokens: Sequence[str] = (),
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
        special_tokens: They get the last ids. Training cuts the text at them.
        threads: By default one for each core, up to 16. The result never depends on it.
        progress: Show progress bars on a terminal.

    >>> train("aaabdaaabac", vocab_size=259).merges.tolist()
    [[97, 97], [256, 97], [257, 98]]
    """
    special_tokens = specials.check(special_tokens)
    n_merges = merges_for(vocab_size, len(special_tokens))
    pieces = count_pieces(texts, pretokenizer, special_tokens, threads, progress)
    merges = merges_from(pieces, n_merges, progress)
    tokenizer = Tokenizer(merges, pretokenizer=pretokenizer, special_tokens=special_tokens)
    if len(merges) < n_merges:
        warnings.warn(
            f"no pair is left to merge: the vocabulary has {tokenizer.vocab_size} tokens, not "
            f"{vocab_size}",
            stacklevel=2,
        )
    return tokenizer
