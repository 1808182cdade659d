"""What merges start from: bytes, characters or whole words."""

from collections import Counter
from collections.abc import Sequence

from bpe_fast.reference.pieces import to_bytes, to_str


def characters_of(piece: bytes) -> list[bytes]:
    return [to_bytes(character) for character in to_str(piece)]


def choose_units(pieces: list[bytes], unit: str, max_words: int | None) -> list[bytes]:
    """The base tokens from 256 on.

    >>> choose_units([b"et", b",", b" tu", b" tu"], "word", None)
    [b' tu', b'et']
    """
    if unit == "char":
        return sorted({c for piece in pieces for c in characters_of(piece) if len(c) > 1})
    if unit == "word":
        counts = Counter(piece for piece in pieces if len(piece) > 1)
        return sorted(counts, key=lambda piece: -counts[piece])[:max_words]
    return []


def base_tokens(pieces: list[bytes], unit: str, units: Sequence[bytes]) -> list[list[int]]:
    """The pieces of one text as base tokens. With words, merges run along the whole text.

    >>> base_tokens([b"et", b" tu"], "word", [b" tu"])
    [[101, 116, 256]]
    """
    if unit == "byte":
        return [list(piece) for piece in pieces]
    token_of = {content: [256 + place] for place, content in enumerate(units)}
    rows = [pieces] if unit == "word" else map(characters_of, pieces)
    return [[token for part in row for token in token_of.get(part, part)] for row in rows]
