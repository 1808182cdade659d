"""Byte-pair encoding, written to be read. The fast path must give exactly these results.

Start with `plain`, which is the whole algorithm on bytes. This file builds the options of
`bpe_fast.train` on it, with `pieces` to cut the text and `dropout` for BPE-dropout. `unigram`
has the other algorithms, Unigram and MinGram.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from bpe_fast.errors import InputError
from bpe_fast.options import Options
from bpe_fast.pretokenization.patterns import choose
from bpe_fast.reference import plain
from bpe_fast.reference.dropout import apply_with_dropout, draws_for
from bpe_fast.reference.pieces import (
    Text,
    base_tokens,
    choose_units,
    cut,
    refine,
    scan,
    split_at_special_tokens,
    to_bytes,
)
from bpe_fast.reference.plain import BYTES, Pair

__all__ = ["decode", "decode_bytes", "encode", "pretokenize", "train", "train_with_units"]


def train(texts: Text | Iterable[Text], vocab_size: int, **options: Any) -> list[Pair]:
    """Learn merges by the naive algorithm.

    Args:
        texts: One text, or an iterable of texts.
        vocab_size: The number of ids, counting the bytes, the merges and the special tokens.
        **options: Those of `bpe_fast.train`.

    Returns:
        The merges, each as the two tokens that it joins. With byte units, merge i makes 256 + i.

    Example:
        >>> train("aaabdaaabac", vocab_size=259)
        [(97, 97), (256, 97), (257, 98)]
    """
    return train_with_units(texts, vocab_size, **options)[0]


def train_with_units(
    texts: Text | Iterable[Text], vocab_size: int, special_tokens: Sequence[str] = (), **named: Any
) -> tuple[list[Pair], list[bytes]]:
    """Learn merges as `train` does, and also return the characters or words that are units.

    Args:
        texts: One text, or an iterable of texts.
        vocab_size: The number of ids, counting the bytes, units, merges and special tokens.
        special_tokens: The text is cut at these, and they are skipped.
        **named: The other options of `bpe_fast.train`.

    Returns:
        The merges and the units. The units have the numbers from 256 on, and the merges follow.

    Example:
        >>> train_with_units("et tu et tu", 259, unit="word", max_words=2)
        ([(257, 256)], [b' tu', b'et'])
    """
    options = _bpe_options(named)
    documents = [texts] if isinstance(texts, str | bytes) else texts
    parts = [p for text in documents for p in split_at_special_tokens(text, special_tokens)[::2]]
    pieces = [piece for text in parts for piece in cut(text, options.first_pretokenizer)]
    units = choose_units(pieces, options.unit, vocab_size)
    n_bytes = 256
    if not options.unit.is_lossless:  # its only bytes are the ASCII characters that were seen
        n_bytes = len({byte for piece in pieces for byte in piece if byte < 0x80})
    merges: list[Pair] = []
    for size, pretokenizer in options.stages(vocab_size):
        token_of = _tokens_made(merges, units)
        rows = [
            plain.apply_merges(row, token_of)
            for text in parts
            for row in base_tokens(cut(text, pretokenizer), options.unit, units)
        ]
        while n_bytes + len(units) + len(merges) + len(special_tokens) < size and (
            pair := _best(plain.count_pairs(rows), merges, units, options)
        ):
            rows = [plain.replace_pair(row, pair, 256 + len(units) + len(merges)) for row in rows]
            merges.append(pair)
    return merges, units


def _best(
    counts: Counter[Pair], merges: list[Pair], units: list[bytes], options: Options
) -> Pair | None:
    """Return the most frequent pair that the options allow, or None if there is none.

    `counts` has the pairs in the order of their first occurrence, and `options.ties` chooses among
    equals. `merges` so far and `units`, the base tokens beyond the bytes, give the tokens' lengths.
    """
    tokens = plain.token_bytes(merges, [*BYTES, *units])
    allowed = {
        pair: count
        for pair, count in counts.items()
        if count >= options.min_frequency
        and len(tokens[pair[0]]) + len(tokens[pair[1]]) <= (options.max_token_length or inf)
        and not any(options.unit.n_merging_bytes <= token < 256 for token in pair)
    }
    most = max(allowed.values(), default=0)
    tied = [pair for pair, count in allowed.items() if count == most]
    if options.ties == "first":
        return next(iter(tied), None)
    rank = dict(enumerate(options.unit.byte_ranks))
    return min(tied, key=lambda pair: [rank.get(token, token) for token in pair], default=None)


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
    """Turn a text into ids by replaying the merges.

    Args:
        text: A string, or raw bytes.
        merges: What `train` returned.
        units: The characters or words that `train_with_units` returned.
        special_tokens: They have the ids that follow the merges.
        allow_special: Whether a special token in the text gets its id, or is plain text.
        dropout: The probability with which each possible merge is passed over.
        seed: Decides the draws of dropout.
        **named: The options with which the merges were trained.

    Returns:
        The ids.

    Example:
        >>> encode("aaabac", [(97, 97), (256, 97), (257, 98)])
        [258, 97, 99]
    """
    options, token_of = _bpe_options(named), _tokens_made(merges, units)
    first_special = 256 + len(units) + len(merges)
    pretokenizer = options.pretokenizer_at(first_special + len(special_tokens))
    ids, position = [], 0
    parts = split_at_special_tokens(text, special_tokens if allow_special else ())
    for place, part in enumerate(parts):
        if place % 2:
            ids.append(first_special + special_tokens.index(part.decode()))
        elif not dropout:
            for row in base_tokens(cut(part, pretokenizer), options.unit, units):
                ids += plain.apply_merges(row, token_of)
        else:
            for piece in scan(part, pretokenizer.pattern):
                rows = base_tokens(refine(piece, pretokenizer), options.unit, units)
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
    """Turn ids back into the bytes that were encoded.

    Args:
        ids: The ids.
        merges: What `train` returned.
        units: The characters or words that `train_with_units` returned.
        special_tokens: They have the ids that follow the merges.
        markers: The markers with which the text was encoded.

    Returns:
        The bytes.

    Example:
        >>> decode_bytes([256, 98], [(97, 97)])
        b'aab'
    """
    tokens = [*plain.token_bytes(merges, [*BYTES, *units]), *map(to_bytes, special_tokens)]
    joined = b"".join(tokens[token] for token in ids)
    for step in reversed(choose(markers=markers).steps):
        joined = step.restore(joined)
    return joined


def decode(ids: Iterable[int], merges: Sequence[Pair], **options: Any) -> str:
    """Turn ids back into text.

    Args:
        ids: The ids.
        merges: What `train` returned.
        **options: Those of `decode_bytes`.

    Returns:
        The text, with U+FFFD for bytes that form no character.

    Example:
        >>> decode([256, 98], [(97, 97)])
        'aab'
    """
    return decode_bytes(ids, merges, **options).decode("utf-8", "replace")


def pretokenize(
    text: Text,
    pretokenizer: str = "words",
    pattern: str | None = None,
    *,
    suffixes: Sequence[str] | None = None,
) -> list[bytes]:
    """Cut a text into pieces by running the pre-tokenizer's regular expression.

    Args:
        text: A string, or raw bytes.
        pretokenizer: The name of a built-in pre-tokenizer.
        pattern: A `regex` pattern to cut by instead.
        suffixes: The suffixes that "latin-suffix" cuts off.

    Returns:
        The pieces, as bytes.

    Example:
        >>> pretokenize("arma virumque, cano")
        [b'arma', b' virumque', b',', b' cano']
    """
    return cut(text, choose(pretokenizer, pattern, suffixes))


def _bpe_options(named: dict[str, Any]) -> Options:
    if (options := Options.named(**named)).algorithm != "bpe":
        raise InputError(f"the naive {options.algorithm} is in bpe_fast.reference.unigram")
    return options


def _tokens_made(merges: Sequence[Pair], units: Sequence[bytes]) -> dict[Pair, int]:
    return {pair: token for token, pair in enumerate(merges, 256 + len(units))}
