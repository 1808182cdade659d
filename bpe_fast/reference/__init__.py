"""Byte-pair encoding, written to be read. The fast path must give exactly these results.

Training starts from the 256 bytes and repeats one step: count the adjacent pairs of tokens, and
replace the most frequent pair with a new token. Encoding replays those merges on new text.
`merging.py` is that algorithm, `pieces.py` cuts the text for it, and this file applies the options.

>>> merges = train("aaabdaaabac", vocab_size=259)
>>> merges
[(97, 97), (256, 97), (257, 98)]
>>> encode("aaabac", merges)
[258, 97, 99]
>>> decode([258, 97, 99], merges)
'aaabac'
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from math import inf
from typing import Any

from bpe_fast import markers as marking
from bpe_fast.byte_spelling import HUGGING_FACE_IDS
from bpe_fast.options import Options
from bpe_fast.pretokenizers import Pretokenizer
from bpe_fast.reference.merging import Pair, apply_merges, apply_with_dropout, draws_for, learn
from bpe_fast.reference.pieces import (
    Text,
    cut,
    pretokenize,
    refine,
    scan,
    split_at_special_tokens,
    to_bytes,
)
from bpe_fast.reference.units import base_tokens, choose_units

__all__ = ["decode", "decode_bytes", "encode", "pretokenize", "train", "train_with_units"]


def train(texts: Text | Iterable[Text], vocab_size: int, **options: Any) -> list[Pair]:
    """Learn the merges, with the options of `bpe_fast.train`. Merge i makes token 256 + i."""
    return train_with_units(texts, vocab_size, **options)[0]


def train_with_units(
    texts: Text | Iterable[Text], vocab_size: int, special_tokens: Sequence[str] = (), **named: Any
) -> tuple[list[Pair], list[bytes]]:
    """The merges, and the characters or words that come between the bytes and them."""
    options = Options.named(**named)
    documents = [texts] if isinstance(texts, str | bytes) else texts
    plain = [p for text in documents for p in split_at_special_tokens(text, special_tokens)[::2]]
    pieces = [p for text in plain for p in cut(text, options.pretokenizer, options.markers)]
    units = choose_units(pieces, options.unit, options.n_words(vocab_size))
    n_bytes = 256
    if options.pretokenizer.is_lossy:  # its only bytes are the ASCII characters that were seen
        n_bytes = len({byte for piece in pieces for byte in piece if byte < 0x80})
    merges: list[Pair] = []

    def learn_up_to(size: int, pretokenizer: Pretokenizer) -> None:
        token_of = _tokens_made(merges, units)
        cut_texts = (cut(text, pretokenizer, options.markers) for text in plain)
        rows = (row for text in cut_texts for row in base_tokens(text, options.unit, units))
        tokens = [apply_merges(row, token_of) for row in rows]
        n_more = size - len(special_tokens) - n_bytes - len(units) - len(merges)
        more = learn(
            tokens, 256 + len(units) + len(merges), lambda c: _best(c, merges, units, options)
        )
        for pair in islice(more, max(n_more, 0)):
            merges.append(pair)

    learn_up_to(min(vocab_size, options.superword_from or vocab_size), options.pretokenizer)
    if vocab_size > (options.superword_from or inf):
        learn_up_to(vocab_size, options.cutter(vocab_size))
    return merges, units


def _best(
    counts: Counter[Pair], merges: list[Pair], units: list[bytes], options: Options
) -> Pair | None:
    """The most frequent pair that the options allow. A tie goes to the first to occur, or to
    Hugging Face's lowest ids."""
    tokens = _token_bytes(merges, units)
    allowed = {
        pair: count
        for pair, count in counts.items()
        if count >= options.min_frequency
        and len(tokens[pair[0]]) + len(tokens[pair[1]]) <= (options.max_token_length or inf)
        and not (options.unit == "char" and any(0x80 <= token < 256 for token in pair))
    }
    most = max(allowed.values(), default=0)
    tied = [pair for pair, count in allowed.items() if count == most]
    if options.ties == "first":
        return next(iter(tied), None)
    place = dict(enumerate(HUGGING_FACE_IDS)) if options.unit == "byte" else {}
    return min(tied, key=lambda pair: [place.get(token, token) for token in pair], default=None)


def encode(
    text: Text,
    merges: Sequence[Pair],
    *,
    units: Sequence[bytes] = (),
    special_tokens: Sequence[str] = (),
    allow_special: bool = False,
    dropout: float = 0,
    seed: int = 0,
    **named: Any,
) -> list[int]:
    """Turn text into ids. Special tokens are plain text unless `allow_special` is set."""
    options, token_of = Options.named(**named), _tokens_made(merges, units)
    first_special = 256 + len(units) + len(merges)
    pretokenizer = options.cutter(first_special + len(special_tokens))
    ids, position = [], 0
    for place, part in enumerate(
        split_at_special_tokens(text, special_tokens if allow_special else ())
    ):
        if place % 2:
            ids.append(first_special + special_tokens.index(part.decode()))
        elif not dropout:
            for row in base_tokens(cut(part, pretokenizer, options.markers), options.unit, units):
                ids += apply_merges(row, token_of)
        else:
            for piece in scan(part, pretokenizer.pattern):
                rows = base_tokens(
                    refine(piece, pretokenizer, options.markers), options.unit, units
                )
                for origin, row in enumerate(rows, 4 * position):
                    ids += apply_with_dropout(row, token_of, dropout, draws_for(seed, origin))
                position += len(piece)
    return ids


def decode_bytes(
    ids: Iterable[int],
    merges: Sequence[Pair],
    *,
    units: Sequence[bytes] = (),
    special_tokens: Sequence[str] = (),
    markers: Sequence[str] = (),
) -> bytes:
    """Join the bytes that the ids stand for."""
    vocabulary = [*_token_bytes(merges, units), *map(to_bytes, special_tokens)]
    joined = b"".join(vocabulary[token] for token in ids)
    return marking.restore(joined) if markers else joined


def decode(ids: Iterable[int], merges: Sequence[Pair], **options: Any) -> str:
    """Turn ids into text. Bytes that form no character become U+FFFD."""
    return decode_bytes(ids, merges, **options).decode("utf-8", "replace")


def _tokens_made(merges: Sequence[Pair], units: Sequence[bytes]) -> dict[Pair, int]:
    return {pair: token for token, pair in enumerate(merges, 256 + len(units))}


def _token_bytes(merges: Sequence[Pair], units: Sequence[bytes]) -> list[bytes]:
    tokens = [*(bytes([byte]) for byte in range(256)), *units]
    for left, right in merges:
        tokens.append(tokens[left] + tokens[right])
    return tokens
