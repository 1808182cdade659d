"""Byte-pair encoding, written to be read. The fast path must give exactly these results.

Training starts from the 256 bytes and repeats one step: count the adjacent pairs of tokens, and
replace the most frequent pair with a new token. Encoding replays those merges on new text.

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
from itertools import pairwise
from math import inf

import regex

from bpe_fast import pretokenizers, unicode
from bpe_fast.byte_spelling import HUGGING_FACE_IDS

Pair = tuple[int, int]
Text = str | bytes


def pretokenize(text: Text, pretokenizer: str = "words", pattern: str | None = None) -> list[bytes]:
    """Cut a text into the pieces that no token may cross: the matches, and what lies between them.

    >>> pretokenize("arma virumque, cano")
    [b'arma', b' virumque', b',', b' cano']
    """
    characters = _to_bytes(text).decode("utf-8", "surrogateescape")
    pattern = pretokenizers.choose(pretokenizer, pattern).pattern
    matches = regex.finditer(pattern, unicode.freeze(characters))
    cuts = sorted({0, len(characters), *(cut for match in matches for cut in match.span())})
    return [characters[a:b].encode("utf-8", "surrogateescape") for a, b in pairwise(cuts)]


def split_at_special_tokens(text: Text, special_tokens: Sequence[str]) -> list[bytes]:
    """Plain text at the even places, special tokens at the odd. The longest token wins.

    >>> split_at_special_tokens("vale[EOS]salve", ["[EOS]"])
    [b'vale', b'[EOS]', b'salve']
    """
    if not special_tokens:
        return [_to_bytes(text)]
    longest_first = sorted(map(_to_bytes, special_tokens), key=len, reverse=True)
    return regex.split(b"(%s)" % b"|".join(map(regex.escape, longest_first)), _to_bytes(text))


def count_pairs(pieces: Iterable[list[int]]) -> Counter[Pair]:
    """How many adjacent positions hold each pair, in the order in which the pairs first occur.

    >>> count_pairs([[1, 1, 1], [1, 2]])
    Counter({(1, 1): 2, (1, 2): 1})
    """
    return Counter(pair for piece in pieces for pair in pairwise(piece))


def replace_pair(piece: list[int], pair: Pair, new_token: int) -> list[int]:
    """Replace every occurrence of a pair, from left to right.

    >>> replace_pair([1, 1, 1, 2], (1, 1), 9)
    [9, 1, 2]
    """
    result: list[int] = []
    for token in piece:
        if token == pair[1] and result and result[-1] == pair[0]:
            result[-1] = new_token
        else:
            result.append(token)
    return result


def best_pair(counts: dict[Pair, int], ties: str) -> Pair:
    """The most frequent pair. A tie goes to the first to occur, or to Hugging Face's lowest ids.

    >>> counts = {(98, 99): 2, (97, 98): 2, (97, 97): 1}
    >>> best_pair(counts, "first"), best_pair(counts, "huggingface")
    ((98, 99), (97, 98))
    """
    most = max(counts.values())
    tied = [pair for pair, count in counts.items() if count == most]
    if ties == "first":
        return tied[0]
    return min(tied, key=lambda pair: [HUGGING_FACE_IDS[t] if t < 256 else t for t in pair])


def train(
    texts: Text | Iterable[Text],
    vocab_size: int,
    *,
    pretokenizer: str = "words",
    pattern: str | None = None,
    special_tokens: Sequence[str] = (),
    ties: str = "first",
    min_frequency: int = 1,
    max_token_length: int | None = None,
) -> list[Pair]:
    """Learn the merges. Merge i makes token 256 + i; the special tokens follow the last merge."""
    documents = [texts] if isinstance(texts, str | bytes) else texts
    pieces = [
        list(piece)
        for document in documents
        for plain_text in split_at_special_tokens(document, special_tokens)[::2]
        for piece in pretokenize(plain_text, pretokenizer, pattern)
    ]
    merges, lengths = [], [1] * 256
    for new_token in range(256, vocab_size - len(special_tokens)):
        counts = {
            (left, right): count
            for (left, right), count in count_pairs(pieces).items()
            if count >= min_frequency
            and lengths[left] + lengths[right] <= (max_token_length or inf)
        }
        if not counts:
            break
        left, right = best = best_pair(counts, ties)
        pieces = [replace_pair(piece, best, new_token) for piece in pieces]
        merges.append(best)
        lengths.append(lengths[left] + lengths[right])
    return merges


def encode_piece(piece: bytes, token_of: dict[Pair, int]) -> list[int]:
    """Apply the earliest merge that fits, until none does.

    >>> encode_piece(b"abc", {(98, 99): 256, (97, 98): 257})
    [97, 256]
    """
    tokens = list(piece)
    while mergeable := [pair for pair in pairwise(tokens) if pair in token_of]:
        earliest = min(mergeable, key=lambda pair: token_of[pair])
        tokens = replace_pair(tokens, earliest, token_of[earliest])
    return tokens


def encode(
    text: Text,
    merges: Sequence[Pair],
    *,
    pretokenizer: str = "words",
    pattern: str | None = None,
    special_tokens: Sequence[str] = (),
    allow_special: bool = False,
) -> list[int]:
    """Turn text into ids. Special tokens are plain text unless `allow_special` is set."""
    token_of = {pair: 256 + rank for rank, pair in enumerate(merges)}
    parts = split_at_special_tokens(text, special_tokens if allow_special else ())
    ids = []
    for place, part in enumerate(parts):
        if place % 2:
            ids.append(256 + len(merges) + special_tokens.index(part.decode()))
        else:
            for piece in pretokenize(part, pretokenizer, pattern):
                ids += encode_piece(piece, token_of)
    return ids


def decode_bytes(
    ids: Iterable[int], merges: Sequence[Pair], *, special_tokens: Sequence[str] = ()
) -> bytes:
    """Join the bytes that the ids stand for."""
    vocabulary = [bytes([byte]) for byte in range(256)]
    for left, right in merges:
        vocabulary.append(vocabulary[left] + vocabulary[right])
    vocabulary += map(_to_bytes, special_tokens)
    return b"".join(vocabulary[token] for token in ids)


def decode(
    ids: Iterable[int], merges: Sequence[Pair], *, special_tokens: Sequence[str] = ()
) -> str:
    """Turn ids into text. Bytes that form no character become U+FFFD."""
    return decode_bytes(ids, merges, special_tokens=special_tokens).decode("utf-8", "replace")


def _to_bytes(text: Text) -> bytes:
    return text.encode() if isinstance(text, str) else text
