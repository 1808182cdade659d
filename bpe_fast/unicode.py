"""Character classes frozen at one Unicode version, so that no upgrade changes a tokenizer's ids.

`regex` follows the newest Unicode. It is therefore run on a copy of the text in which every
character that it classes differently is replaced by a stand-in of the frozen category.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from bpe_fast.pretokenizers import WORD_SIGNS

VERSION = "16.0.0"  # the version that Hugging Face's tokenizers 0.23 splits by

# The characters that a built-in pattern may name. The long s is an `s` when case is ignored.
_NAMED = f"[\0-\xffſ’᾽᾿{WORD_SIGNS}]"


@cache
def _runs() -> list[tuple[str, int]]:
    lines = Path(__file__).with_name("unicode_categories.txt").read_text("ascii").splitlines()
    return [(run[:2], int(run[2:])) for line in lines if line[0] != "#" for run in line.split()]


@cache
def _categories() -> tuple[list[str], NDArray[Any]]:
    """The categories' names, and for each code point the index of its category."""
    names = sorted({name for name, _ in _runs()})
    indices = np.array([names.index(name) for name, _ in _runs()], np.uint8)
    return names, np.repeat(indices, [length for _, length in _runs()])


def category(character: str) -> str:
    """The frozen General_Category.

    >>> category("ῆ")
    'Ll'
    """
    names, indices = _categories()
    return str(names[indices[ord(character)]])


@cache
def _stand_ins() -> dict[str, str]:
    """For each category an old, plain member: one that no pattern names."""
    stand_ins = {"Cc": "\0", "Cn": "\uffff"}  # U+FFFF is never to be assigned
    start = 0
    for name, length in _runs():
        if not regex.match(_NAMED, chr(start)):
            stand_ins.setdefault(name, chr(start))
        start += length
    return stand_ins


@cache
def _freeze_character(character: str) -> str:
    name = category(character)
    return character if regex.match(rf"\p{{{name}}}", character) else _stand_ins()[name]


def freeze(text: str, characters: Iterable[str] | None = None) -> str:
    """A text of the same length on which `regex` sees the frozen categories. `characters` are the
    distinct ones in it, if they are known already."""
    characters = set(text) if characters is None else characters
    changes = {ord(c): _freeze_character(c) for c in characters if _freeze_character(c) != c}
    return text.translate(changes) if changes else text


@cache
def is_letter() -> NDArray[Any]:
    """[code point]"""
    names, indices = _categories()
    return np.array([name[0] == "L" for name in names])[indices]


@cache
def is_space() -> NDArray[Any]:
    """[code point below 65,536]"""
    table = np.zeros(1 << 16, bool)
    table[list(map(ord, regex.findall(r"\s", "".join(map(chr, range(1 << 16))))))] = True
    return table


def representatives() -> tuple[str, NDArray[Any]]:
    """A few characters, and for each code point the index of the one that patterns treat alike.

    Those that a pattern names stand for themselves. Any other matters by its category alone.
    """
    names, indices = _categories()
    named = list(map(ord, regex.findall(_NAMED, "".join(map(chr, range(0x20000))))))
    indices = indices.astype(np.uint16)
    indices[named] = len(names) + np.arange(len(named))
    return "".join([*(_stand_ins()[name] for name in names), *map(chr, named)]), indices
