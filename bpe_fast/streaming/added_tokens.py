"""Find added tokens, which stand for themselves in a text and are never cut or merged."""

import sys
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np
import regex

from bpe_fast.arrays import Int64s, Ragged, Strings, UInt8s, ragged_of, read_only
from bpe_fast.kernels.text.added_tokens import (
    LSTRIP,
    PASSED_OVER,
    RSTRIP,
    SINGLE_WORD,
    SPACE,
    WORD,
    Progress,
    TokenList,
    cut_at_tokens,
)
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.patterns import HF_WORD
from bpe_fast.pretokenization.spans import joined

# NumPy rules out so many prefixes, by so many bytes of each, sooner than the kernel does.
_FEW_PREFIXES, _PREFIX_BYTES = 6, 4
_BYTES_A_TOKEN = 16  # where tokens stand closer than this, a window is searched in several goes


class AddedToken(NamedTuple):
    """An entry of a tokenizer.json's `added_tokens`. By default it is a plain special token.

    Attributes:
        content: Its text.
        single_word: Whether it counts only where no letter, digit or underscore adjoins it.
        lstrip: Whether the white space before it is dropped.
        rstrip: Whether the white space after it is dropped.
        normalized: Whether it is looked for after the text is normalized, and so after the others.
        special: Whether it counts only where the caller allows special tokens.
    """

    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = True

    @property
    def strips(self) -> bool:
        return self.lstrip or self.rstrip


class Split(NamedTuple):
    """The plain text of a batch, without its added tokens.

    Attributes:
        parts: The stretches of text between added tokens and the ends of texts.
        terminators: For each part, the index of the added token that follows it, or NO_SPECIAL
            where a text ends.
    """

    parts: Strings
    terminators: Int64s


class Search:
    """One pass over text, for some added tokens. Threads may share it.

    Attributes:
        prefixes: A few byte strings, one of which every token that counts starts with.
    """

    def __init__(self, tokens: Mapping[bytes, tuple[int, AddedToken]], allow_special: bool) -> None:
        """`tokens` maps the bytes to look for to their terminator and their token.

        Unless `allow_special` is true, a special token stays in the text, and hides any token that
        starts inside it.
        """
        self._tokens, self._allow_special = dict(sorted(tokens.items())), allow_special
        counted = [name for name, (_, t) in self._tokens.items() if allow_special or not t.special]
        self.prefixes = [_shared_start(*g) for _, g in groupby(counted, lambda name: name[:2])]
        # Tokens that stay in the text must be found too, since they hide others.
        self._can_rule_out = len(self.prefixes) <= _FEW_PREFIXES and len(counted) == len(tokens)

    def cut(self, whole: Split, window: int) -> Iterator[Split]:
        """Cut the parts further at these tokens, and yield the result in order.

        Of tokens that overlap, the leftmost wins, and then the longest. Only about `window` bytes
        are copied at a time. Every `Split` but the last ends at a token.
        """
        (text, offsets), terminators = whole
        done = Progress()
        while self.prefixes and done.position < len(text):
            until = min(done.position + window, len(text))
            if not self._may_be_in(text[done.position : until + _PREFIX_BYTES]):
                done = done._replace(position=until)
                continue
            n_parts = offsets.searchsorted(until) - done.first_open
            rows = np.empty((n_parts + 1 + (until - done.position) // _BYTES_A_TOKEN, 3), np.int64)
            n_rows, done = cut_at_tokens(
                self._list, read_only(text), offsets, terminators, done, until, rows
            )
            for group in _in_groups(rows[:n_rows], window):
                yield Split(joined(text, group[:, :2]), group[:, 2].copy())
        rest = Ragged(text[done.plain :], np.maximum(offsets[done.first_open :] - done.plain, 0))
        yield Split(rest, terminators[done.first_open :])

    def _may_be_in(self, text: UInt8s) -> bool:
        return not self._can_rule_out or any(_occurs(prefix, text) for prefix in self.prefixes)

    @cached_property
    def _list(self) -> TokenList:
        terminators, tokens = zip(*self._tokens.values(), strict=True)
        flags = np.array(list(map(self._flags, tokens)), np.uint8)
        first_pairs = np.zeros((256, 256), np.uint8)
        for name in self._tokens:
            first_pairs[tuple(name[:2])] = 1  # for a token of one byte, this is a whole row
        needs_kinds = (flags & (LSTRIP | RSTRIP | SINGLE_WORD)).any()
        kinds = _kinds() if needs_kinds else np.zeros(0, np.uint8)
        text, offsets = ragged_of(list(self._tokens))
        return TokenList(text, offsets, flags, np.array(terminators, np.int64), first_pairs, kinds)

    def _flags(self, token: AddedToken) -> int:
        if token.special and not self._allow_special:
            return PASSED_OVER
        return LSTRIP * token.lstrip | RSTRIP * token.rstrip | SINGLE_WORD * token.single_word


def _shared_start(*names: bytes) -> bytes:
    shared = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    return bytes(column[0] for column in shared)


def _occurs(prefix: bytes, text: UInt8s) -> bool:
    """Return whether the first few bytes of `prefix` occur in the text."""
    is_start = text == prefix[0]
    if len(prefix) > 1 and prefix[:1].isspace():  # spaces are too many to list
        is_start[:-1] &= text[1:] == prefix[1]
    places = np.flatnonzero(is_start)
    for offset, byte in enumerate(prefix[1:_PREFIX_BYTES], 1):
        places = places[text.take(places + offset, mode="clip") == byte]
    return len(places) > 0


def _in_groups(rows: Int64s, window: int) -> list[Int64s]:
    """Group the rows of `cut_at_tokens` so that a long stretch with no token is not copied."""
    if not len(rows):
        return []
    gaps = np.flatnonzero(rows[1:, 0] != rows[:-1, 1])
    is_long = len(gaps) and rows[gaps[0], 1] - rows[0, 0] > window
    return np.split(rows, [gaps[0] + 1]) if is_long else [rows]


@cache
def _kinds() -> UInt8s:
    """Return for each code point whether it is white space, part of a word, or neither."""
    kinds = np.zeros(sys.maxunicode + 1, np.uint8)
    kinds[np.flatnonzero(unicode.is_space())] = SPACE
    for match in regex.finditer(f"[{HF_WORD}]+", unicode.every_character()):
        kinds[match.start() : match.end()] = WORD
    return kinds
