"""The pre-tokenizers. Each is defined by a pattern, which the reference runs as it stands, the
scanner turns into a table, and a saved tokenizer carries."""

from typing import NamedTuple


class Pretokenizer(NamedTuple):
    """A pattern that matches all of any text, and the sets of characters that it tells apart."""

    pattern: str
    character_sets: tuple[str, ...]


_NUMBERS_SIGNS_SPACES = r" ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_BASIC_SETS = (r"\p{L}", r"\p{N}", r"\s", " ")

PRETOKENIZERS = {
    "none": Pretokenizer(r"[\s\S]+", ()),
    "gpt2": Pretokenizer(
        r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|" + _NUMBERS_SIGNS_SPACES,
        (*_BASIC_SETS, "'", "[stmd]", "[rv]", "e", "l"),
    ),
    "words": Pretokenizer(
        r" ?\p{L}[\p{L}\p{M}]*|" + _NUMBERS_SIGNS_SPACES,
        (*_BASIC_SETS, r"\p{M}"),
    ),
}


def lookup(name: str) -> Pretokenizer:
    """The pre-tokenizer of that name."""
    if name not in PRETOKENIZERS:
        raise ValueError(f"unknown pre-tokenizer {name!r}: choose from {', '.join(PRETOKENIZERS)}")
    return PRETOKENIZERS[name]
