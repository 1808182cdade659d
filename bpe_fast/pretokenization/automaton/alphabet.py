"""Sort all characters into *symbols*: classes of characters that a pattern cannot tell apart.

It would be slow to try each of a pattern's sets on a million code points. So the code points are
first divided into a few thousand *stretches*, inside which no set starts or ends, and `regex` then
tries each set on one character of each stretch.
"""

import re
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from bpe_fast.arrays import Bools, Int64s, UInt8s
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.automaton import syntax
from bpe_fast.pretokenization.automaton.syntax import Characters, Tree, UnsupportedPatternError

_MOST_SYMBOLS = 256
_MOST_PROPERTIES = 40  # each takes a pass over all code points

_PART_OF_SET = re.compile(
    rf"(?P<property>{syntax.PROPERTY}|{syntax.POSIX_CLASS})|(?P<code_point>{syntax.CODE_POINT})"
    r"|\\?(?P<literal>.)",
    re.ASCII | re.DOTALL,
)


class Alphabet(NamedTuple):
    """The symbols of a pattern.

    Attributes:
        symbol_of: The symbol of each code point.
        examples: One character for each symbol.
        symbols_in: The symbols that make up each of the pattern's sets.
    """

    symbol_of: UInt8s
    examples: list[str]
    symbols_in: dict[Characters, set[int]]


def alphabet_of(tree: Tree) -> Alphabet:
    r"""Return the symbols of a parsed pattern, or raise `UnsupportedPatternError` if too many.

    >>> alphabet_of(syntax.parse(r"[a-z]+|\d|x")).examples
    ['\x00', '0', 'a', 'x']
    """
    characters, sets = unicode.every_character(), sorted(set(syntax.all_sets(tree)))
    starts = _stretch_starts(sets)
    samples = "".join(characters[start] for start in starts.tolist())
    is_member = np.array([_is_member(each, samples) for each in sets])
    memberships = [column.tobytes() for column in np.packbits(is_member, axis=0).T]
    _, firsts, symbols = np.unique(memberships, return_index=True, return_inverse=True)
    if len(firsts) > _MOST_SYMBOLS:
        raise UnsupportedPatternError("the pattern tells too many kinds of characters apart")
    symbols_in = [set(np.flatnonzero(row).tolist()) for row in is_member[:, firsts]]
    return Alphabet(
        np.repeat(symbols.astype(np.uint8), np.diff(starts, append=len(characters))),
        [samples[first] for first in firsts],
        dict(zip(sets, symbols_in, strict=True)),
    )


def check_first_characters(pattern: regex.Pattern[str], tree: Tree) -> None:
    """Raise `UnsupportedPatternError` if `regex` may pass over a place where the pattern matches.

    To save time, `regex` first tries a character against the union of the sets with which a match
    can start. If one of them ignores case then the whole union does, which shrinks a negated set:
    `(?i:'s)|[^A-Z0-9]` finds nothing in "a". An automaton would find it.
    """
    if any(each.ignores_case for each in syntax.all_sets(tree)):
        cased = "".join(unicode.every_character()[place] for place in _cased())
        is_first = [_is_member(each, cased) for each in set(syntax.first_sets(tree))]
        for place in np.flatnonzero(np.any(is_first, axis=0)).tolist():
            if not pattern.match(cased[place], partial=True):
                raise UnsupportedPatternError(f"regex may miss matches at {cased[place]!r}")


def _stretch_starts(sets: Collection[Characters]) -> Int64s:
    """Return, in order, the code points that a set may treat differently from the one before."""
    insides = (each.source.removeprefix("[") for each in sets)  # [:digit:] alone is no POSIX class
    parts = [part for inside in insides for part in _PART_OF_SET.finditer(inside)]
    properties = {part[0] for part in parts if part["property"]}
    if len(properties) > _MOST_PROPERTIES:
        raise UnsupportedPatternError(f"the pattern has over {_MOST_PROPERTIES} properties")
    alone = list(range(0x20))  # what escapes such as \n stand for
    alone += [ord(part["literal"]) for part in parts if part["literal"]]
    alone += [int(part[0][2:], 16) for part in parts if part["code_point"]]
    alone += _cased() if any(each.ignores_case for each in sets) else []
    runs = [(place, place + 1) for place in alone]
    runs += [(start, stop) for start, stop, _ in unicode.replaced_runs()]
    runs += [run for each in properties for run in _runs_of(each)]
    edges = {edge for run in runs for edge in run} - {len(unicode.every_character())}
    return np.array(sorted(edges))


@cache
def _runs_of(unicode_property: str) -> list[tuple[int, int]]:
    """Return where each run of code points that have a property starts and stops."""
    runs = regex.finditer(f"[{unicode_property}]+", unicode.every_character())
    return [run.span() for run in runs]


def _cased() -> list[int]:
    """Return the code points on which ignoring case can have an effect."""
    return [place for run in _runs_of(r"\p{Cased}") for place in range(*run)]


def _is_member(characters: Characters, text: str) -> Bools:
    is_member = np.zeros(len(text), bool)
    for run in regex.finditer(f"{characters.pattern}+", text):
        is_member[run.start() : run.end()] = True
    return is_member
