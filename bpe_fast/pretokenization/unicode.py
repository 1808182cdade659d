"""Character classes frozen at one Unicode version, so that no upgrade changes a tokenizer's ids.

`regex` follows the newest Unicode. It is therefore run on a copy of the text in which every
character that it classes differently is replaced by a stand-in of the frozen category.
"""

import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import regex

from bpe_fast.arrays import Bools, UInt8s, UInt32s

VERSION = "16.0.0"  # the version that Hugging Face's tokenizers 0.23 splits by

# A stand-in must matter by its category alone, so it is none of these, which patterns often name.
_NAMED = "[\0-\xffſ’᾽᾿]"


@cache
def _runs() -> list[tuple[str, int]]:
    lines = Path(__file__).with_name("unicode_categories.txt").read_text("ascii").splitlines()
    return [(run[:2], int(run[2:])) for line in lines if line[0] != "#" for run in line.split()]


@cache
def _categories() -> tuple[list[str], UInt8s]:
    """Return the categories' names, and for each code point the index of its category."""
    names = sorted({name for name, _ in _runs()})
    indices = np.array([names.index(name) for name, _ in _runs()], np.uint8)
    return names, np.repeat(indices, [length for _, length in _runs()])


def category(character: str) -> str:
    """Return a character's General_Category in the frozen version of Unicode.

    >>> category("ῆ")
    'Ll'
    """
    names, indices = _categories()
    return str(names[indices[ord(character)]])


@cache
def _stand_ins() -> dict[str, str]:
    """Return each category's stand-in: an old member that every Unicode version classes alike."""
    stand_ins = {"Cc": "\0", "Cn": "\uffff"}  # U+FFFF is never to be assigned
    start = 0
    for name, length in _runs():
        if name not in stand_ins and not regex.match(_NAMED, chr(start)):
            stand_ins[name] = chr(start)
        start += length
    return stand_ins


@cache
def _freeze_character(character: str) -> str:
    name = category(character)
    return character if regex.match(rf"\p{{{name}}}", character) else _stand_ins()[name]


def freeze(text: str, characters: Iterable[str] | None = None) -> str:
    """Return a text of the same length on which `regex` sees the frozen categories.

    `characters` are the text's distinct characters, if the caller knows them already.
    """
    characters = set(text) if characters is None else characters
    changes = {ord(c): _freeze_character(c) for c in characters if _freeze_character(c) != c}
    return text.translate(changes) if changes else text


@cache
def is_letter() -> Bools:
    """Return a table, indexed by code point, of whether each character is a letter."""
    return _is_of_class("L")


@cache
def is_mark() -> Bools:
    """Return a table, indexed by code point, of whether each character is a combining mark."""
    return _is_of_class("M")


def _is_of_class(initial: str) -> Bools:
    names, indices = _categories()
    return np.array([name[0] == initial for name in names])[indices]


@cache
def is_space() -> Bools:
    """Return a table, indexed by code point, of whether each character is white space."""
    table = np.zeros(sys.maxunicode + 1, bool)
    table[list(map(ord, regex.findall(r"\s", "".join(map(chr, range(1 << 16))))))] = True
    return table


@cache
def replaced_runs() -> list[tuple[int, int, str]]:
    """Return the start, stop and stand-in of each run of code points that `freeze` replaces."""
    unfrozen, start, runs = text_of(_code_points()), 0, []
    strays_from = {name: regex.compile(rf"\P{{{name}}}+") for name in _stand_ins()}
    for name, length in _runs():
        strays = strays_from[name].finditer(unfrozen, start, start + length)
        runs += [(*run.span(), _stand_ins()[name]) for run in strays]
        start += length
    return runs


@cache
def every_character() -> str:
    """Return a string whose character i is the code point i, or its stand-in if it needs one."""
    code_points = _code_points()
    for start, stop, stand_in in replaced_runs():
        code_points[start:stop] = ord(stand_in)
    return text_of(code_points)


def _code_points() -> UInt32s:
    return np.arange(sys.maxunicode + 1, dtype="<u4")


def text_of(code_points: UInt32s) -> str:
    """Return the string that has these code points."""
    return str(code_points.data, "utf-32-le", "surrogatepass")


def code_points_of(text: str) -> UInt32s:
    """Return a string's code points, those of any surrogates included."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def byte_positions(code_points: UInt32s) -> UInt32s:
    """Return where each character starts in UTF-8, and where the last ends."""
    widths = np.ones(len(code_points) + 1, np.uint8)
    widths[0] = 0
    for limit in (0x80, 0x800, 0x10000):
        widths[1:] += code_points >= limit
    widths[1:][code_points >> 8 == 0xDC] = 1  # each stands for a byte that is not UTF-8
    return np.cumsum(widths, dtype=np.uint32)
