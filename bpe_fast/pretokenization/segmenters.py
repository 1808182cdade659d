"""Cut words where a user says: by a function, or by a lexicon of words and their parts."""

import hashlib
import json
import threading
import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, chain, compress, pairwise
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from bpe_fast.arrays import Bools, Json, Ragged, Strings, UInt32s, offsets_of
from bpe_fast.errors import InputError
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.markers import small_letters
from bpe_fast.pretokenization.steps import Parts, Step

WordSplitter: TypeAlias = Callable[[str], Iterable[str]] | Mapping[str, Sequence[str]]
SegmentWhen = Literal["always", "training"]
Cuts: TypeAlias = tuple[int, ...]  # rising positions inside a word

FUNCTION = "function"  # what a file has in place of one

_SPACE = ord(" ")
_DIACRITICS = range(0x300, 0x370)
NOT_GIVEN = (
    "this tokenizer cuts words by a function, which its file cannot hold: "
    "load it with Tokenizer.load(path, segmenter=that_function)"
)
_SAME_LETTERS = {"v": "u", "j": "i", "ſ": "s", "ς": "σ"}


def not_given(word: str) -> Iterable[str]:
    """Stand in for the function of a tokenizer that was loaded without it."""
    raise InputError(f"cannot cut {word!r}: {NOT_GIVEN}")


@dataclass(frozen=True)
class Segmenter(Step):
    """A refining step that cuts each word of a piece into parts.

    A word is a letter with all the letters and combining marks that follow it.
    """

    when: SegmentWhen

    @staticmethod
    def of(splitter: "WordSplitter | Segmenter", when: SegmentWhen) -> "Segmenter":
        """Return the step for these options of `bpe_fast.train`, or raise `InputError`."""
        if when not in get_args(SegmentWhen):
            raise InputError(f"segment_when must be one of {get_args(SegmentWhen)}, not {when!r}")
        if isinstance(splitter, Segmenter):
            return splitter
        if isinstance(splitter, Mapping):
            return Lexicon(when, splitter)
        if callable(splitter):
            return Function(when, splitter)
        raise InputError(
            "a segmenter must be a function or a mapping from words to their parts, "
            f"not a {type(splitter).__name__}"
        )

    def apply(self, pieces: Strings) -> Parts:
        text, offsets = pieces.values[: pieces.offsets[-1]], pieces.offsets
        separated = np.insert(text, offsets[1:], _SPACE)
        characters = unicode.code_points_of(str(separated.data, "utf-8", "surrogateescape"))
        in_word = _in_word(characters)
        words = unicode.text_of(np.where(in_word, characters, _SPACE)).split()
        cuts = self.cuts_in(words)
        n_cuts = np.fromiter(map(len, cuts), np.int64, len(cuts))
        firsts = np.flatnonzero(in_word & ~np.roll(in_word, 1))
        chosen = np.repeat(firsts, n_cuts) + np.fromiter(chain.from_iterable(cuts), np.int64)

        places = unicode.byte_positions(characters)[chosen].astype(np.int64)
        owners = (offsets + np.arange(len(offsets))).searchsorted(places) - 1
        n_parts = 1 + np.bincount(owners, minlength=len(offsets) - 1)
        parts = Ragged(pieces.values, np.insert(offsets, owners + 1, places - owners))
        return Ragged(parts, offsets_of(n_parts))

    @abstractmethod
    def cuts_in(self, words: list[str]) -> list[Cuts]:
        """Return, for each word, the characters before which it is cut."""

    @property
    def is_missing(self) -> bool:
        """Whether this step only stands in for a function that a file could not hold."""
        return self == Function(self.when, not_given)

    def record(self) -> Json:
        """Return what a tokenizer's file keeps of this step, besides its `options`."""
        return {}

    def add_to_file(self, components: list[Json]) -> list[Json]:
        return [*components, {"type": "BpeFastSegmenter"}]


@dataclass(frozen=True)
class Function(Segmenter):
    """Cuts words by a function, which it calls once for each word, and in one thread at a time.

    Attributes:
        function: Gives the parts of a word.
        is_recorded: Whether a tokenizer's file keeps the answers so far. A study asks for that, so
            that its files can encode its corpus without the function.
        known: The answers so far.
    """

    function: Callable[[str], Iterable[str]] = field(hash=False)
    is_recorded: bool = field(default=False, compare=False)
    known: dict[str, Cuts] = field(default_factory=dict, compare=False, repr=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, compare=False, repr=False)

    @classmethod
    def from_record(cls, when: SegmentWhen, record: list[str]) -> "Function":
        """Return the step for a file, which knows only the words in its `known_cuts`."""
        known = {"".join(parts): cuts_between(parts) for parts in map(str.split, record)}
        return cls(when, not_given, bool(known), known)

    def leaving_new_words_whole(self) -> "Function":
        """Return a step that cuts only the words that this one knows already."""
        return Function(self.when, lambda word: [word], known=dict(self.known))

    def cuts_in(self, words: list[str]) -> list[Cuts]:
        with self._lock:
            for word in words:
                if word not in self.known:
                    self.known[word] = cuts_between(_checked(word, self.function(word)))
        return list(map(self.known.__getitem__, words))

    def options(self) -> Iterable[tuple[str, Any]]:
        return [("segmenter", FUNCTION), ("segment_when", self.when)]

    def record(self) -> Json:
        if not self.is_recorded:
            return {}
        answers = sorted(self.known.copy().items())
        return {"known_cuts": [" ".join(parts_at(word, cuts)) for word, cuts in answers]}

    def __reduce__(self) -> tuple[Any, ...]:
        known = self.known.copy() if self.is_recorded else {}
        return type(self), (self.when, self.function, self.is_recorded, known)


@dataclass(frozen=True, init=False)
class Lexicon(Segmenter):
    """Cuts the words that a mapping lists, however they are spelled, and leaves others whole.

    A word that is listed as it stands is cut as its entry says. Any other is cut where all the
    entries agree that differ from it only by what `folded` ignores.

    Attributes:
        entries: The parts of each word.
    """

    entries: dict[str, list[str]] = field(hash=False, repr=False)
    _exact: dict[str, Cuts] = field(compare=False, repr=False)
    _agreed: dict[str, Cuts] = field(compare=False, repr=False)  # by folded word, and its positions

    def __init__(self, when: SegmentWhen, mapping: Mapping[str, Sequence[str]]) -> None:
        entries = {word: _checked(word, parts) for word, parts in mapping.items()}
        exact = {word: cuts_between(parts) for word, parts in entries.items() if " " not in word}
        agreed: dict[str, Cuts] = {}
        for (word, cuts), key in zip(exact.items(), folded(list(exact)), strict=True):
            if len(key) < len(word):
                cuts = _without_diacritics(word, cuts)
            agreed[key] = tuple(c for c in agreed[key] if c in cuts) if key in agreed else cuts
        vars(self).update(when=when, entries=entries, _exact=exact, _agreed=agreed)

    @cached_property
    def digest(self) -> str:
        """A hash of the entries, whatever their order."""
        return hashlib.sha256(json.dumps(self.entries, sort_keys=True).encode()).hexdigest()

    def cuts_in(self, words: list[str]) -> list[Cuts]:
        keys = folded(words)
        found: list[Cuts] = [()] * len(words)
        for i in compress(range(len(words)), map(self._agreed.__contains__, keys)):
            word, agreed = words[i], self._agreed[keys[i]]
            if len(keys[i]) < len(word):
                agreed = tuple(map(_kept_positions(word).__getitem__, agreed))
            found[i] = self._exact.get(word, agreed)
        return found

    def options(self) -> Iterable[tuple[str, Any]]:
        return [("segmenter", self.entries), ("segment_when", self.when)]


def cuts_between(parts: list[str]) -> Cuts:
    """Return the positions at which some parts meet in their word. None of them may be empty."""
    return tuple(accumulate(map(len, parts[:-1])))


def parts_at(word: str, cuts: Iterable[int]) -> list[str]:
    """Return the parts of a word that is cut at these rising positions."""
    return [word[start:stop] for start, stop in pairwise([0, *cuts, len(word)])]


def folded(words: list[str]) -> list[str]:
    """Return each word in small letters, without diacritics, and with u for v and i for j.

    No word may have a space in it.

    >>> folded(["Jūstitiaque", "Ὁδός", "vi\\u0304s"])
    ['iustitiaque', 'οδοσ', 'uis']
    """
    characters = unicode.code_points_of(" ".join(words))
    kept = characters[(characters < _DIACRITICS.start) | (characters >= _DIACRITICS.stop)]
    return unicode.text_of(_plain_letters()[kept]).split(" ") if words else []


@cache
def _plain_letters() -> UInt32s:
    """Return the code point to which `folded` takes each one. It follows Unicode 3.2 for good."""
    table = np.arange(len(unicode.is_letter()), dtype=np.uint32)
    for code_point in np.flatnonzero(unicode.is_letter()[:0x2000]).tolist():
        base, *marks = list(unicodedata.ucd_3_2_0.normalize("NFD", chr(code_point)))
        if all(ord(mark) in _DIACRITICS for mark in marks):
            small = small_letters().get(base, base)
            table[code_point] = ord(_SAME_LETTERS.get(small, small))
    return table


def _kept_positions(word: str) -> list[int]:
    """Return where in a word each character of its folded form stands."""
    return [i for i, character in enumerate(word) if ord(character) not in _DIACRITICS]


def _without_diacritics(word: str, cuts: Cuts) -> Cuts:
    """Return a word's cuts as positions in its folded form. One before a diacritic is lost."""
    return tuple(i for i, position in enumerate(_kept_positions(word)) if i and position in cuts)


def _in_word(characters: UInt32s) -> Bools:
    """Return whether each character is a letter, or a combining mark that follows one."""
    is_letter, is_mark = unicode.is_letter()[characters], unicode.is_mark()[characters]
    if not is_mark.any():
        return is_letter
    return is_letter[np.maximum.accumulate(np.where(is_mark, 0, np.arange(len(characters))))]


def _checked(word: str, parts: Iterable[str]) -> list[str]:
    """Return the parts that are not empty, or raise `InputError` unless they spell the word."""
    listed: Any = parts
    if type(parts) is not list and isinstance(parts, Iterable) and not isinstance(parts, str):
        listed = list(parts)
    try:
        if isinstance(listed, list) and "".join(listed) == word:
            return list(filter(None, listed))
    except TypeError:
        pass
    raise InputError(
        f"the segmenter gives {listed!r} for {word!r}, "
        "but must give a list of strings that together spell the word"
    )
