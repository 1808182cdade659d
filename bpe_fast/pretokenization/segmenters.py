"""Cut words where a user says: by a function, or by a lexicon of words and their parts."""

import hashlib
import json
import threading
import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, chain, count, pairwise, repeat
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from bpe_fast.arrays import (
    Bools,
    Int64s,
    Json,
    Ragged,
    Strings,
    UInt32s,
    offsets_of,
    power_of_two,
    ranges,
)
from bpe_fast.errors import InputError
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.markers import small_letters
from bpe_fast.pretokenization.steps import Parts, Step

WordSplitter: TypeAlias = Callable[[str], Iterable[str]] | Mapping[str, Sequence[str]]
SegmentWhen = Literal["always", "training"]
Cuts: TypeAlias = tuple[int, ...]  # rising positions inside a word
CutRows: TypeAlias = Ragged[Int64s, Int64s]  # a row of such positions for each of some words

FUNCTION = "function"  # what a file has in place of one

_SPACE = ord(" ")
_PIECES_AT_ONCE = 1 << 12  # so that their arrays stay in the processor's cache
_GOLDEN_RATIO = 0x9E3779B1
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
        text, offsets = pieces
        firsts = range(0, len(offsets), _PIECES_AT_ONCE)
        runs = (Ragged(text, offsets[first : first + _PIECES_AT_ONCE + 1]) for first in firsts)
        places = np.concatenate(list(map(self._byte_places, runs)))
        following = offsets.searchsorted(places)
        groups = offsets_of(1 + np.bincount(following - 1, minlength=len(offsets) - 1))
        return Ragged(Ragged(text, np.insert(offsets, following, places)), groups)

    def _byte_places(self, pieces: Strings) -> Int64s:
        """Return the rising places in `pieces.values` before which a run of pieces is cut."""
        text, offsets = pieces
        ends = offsets[1:] - offsets[0]
        separated = np.insert(text[offsets[0] : offsets[-1]], ends, _SPACE)
        characters = unicode.code_points_of(str(separated.data, "utf-8", "surrogateescape"))
        in_word = _in_word(characters)
        firsts = np.flatnonzero(in_word & ~np.roll(in_word, 1))
        places = self.places_in(np.where(in_word, characters, _SPACE), firsts)
        if len(characters) < len(separated):
            places = unicode.byte_positions(characters)[places].astype(np.int64)
        return offsets[0] + places - (ends + np.arange(len(ends))).searchsorted(places)

    @abstractmethod
    def places_in(self, characters: UInt32s, firsts: Int64s) -> Int64s:
        """Return the rising places before which a text is cut, given where each word starts.

        The text's `characters` are only words and spaces.
        """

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

    def places_in(self, characters: UInt32s, firsts: Int64s) -> Int64s:
        words = unicode.text_of(characters).split()
        with self._lock:
            for word in words:
                if word not in self.known:
                    self.known[word] = cuts_between(_checked(word, self.function(word)))
        cuts = list(map(self.known.__getitem__, words))
        return np.repeat(firsts, _lengths(cuts)) + np.fromiter(chain.from_iterable(cuts), np.int64)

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


class Lexicon(Segmenter):
    """Cuts the words that a mapping lists, however they are spelled, and leaves others whole.

    A word that is listed as it stands is cut as its entry says. Any other is cut where all the
    entries agree that differ from it only by what `folded` ignores.
    """

    def __init__(self, when: SegmentWhen, mapping: Mapping[str, Sequence[str]]) -> None:
        super().__init__(when)
        self._words = list(mapping)
        self._cuts = _cuts_of_entries(self._words, list(mapping.values()))
        plain, starts, folded_cuts = _folded_entries(self._words, self._cuts)
        keys = unicode.text_of(plain).split(" ")[:-1]
        self._may_be_listed = np.zeros(power_of_two(16 * len(keys) + 1), bool)
        self._may_be_listed[self._slots(plain, starts)] = True
        # Of the entries that fold alike, the first stands for all, with the cuts that they share.
        self._by_key: dict[str, int] = {}
        groups = np.fromiter(map(self._by_key.setdefault, keys, count()), np.int64, len(keys))
        self._agreed = _shared(folded_cuts, groups)
        has_more = np.diff(self._cuts.offsets) > np.diff(self._agreed.offsets)[groups]
        self._with_more_cuts = {self._words[i]: i for i in np.flatnonzero(has_more).tolist()}
        self._is_disputed = np.bincount(groups[has_more], minlength=len(keys)) > 0

    @cached_property
    def entries(self) -> dict[str, list[str]]:
        """The parts of each word."""
        cuts, spans = self._cuts.values.tolist(), pairwise(self._cuts.offsets.tolist())
        rows = zip(self._words, spans, strict=True)
        return {word: parts_at(word, cuts[a:b]) if word else [] for word, (a, b) in rows}

    @cached_property
    def digest(self) -> str:
        """A hash of the entries, whatever their order."""
        return hashlib.sha256(json.dumps(self.entries, sort_keys=True).encode()).hexdigest()

    def places_in(self, characters: UInt32s, firsts: Int64s) -> Int64s:
        plain, kept = _folded_characters(characters)
        starts = kept.searchsorted(firsts) if len(kept) < len(characters) else firsts
        is_likely = self._may_be_listed[self._slots(plain, starts)]
        entries = _numbers_in(self._by_key, _chosen_words(plain, starts, is_likely))
        listed, entries = np.flatnonzero(is_likely)[entries >= 0], entries[entries >= 0]
        agreed = kept[_placed(self._agreed, entries, starts[listed])]
        if not len(disputed := listed[self._is_disputed[entries]]):
            return agreed
        is_disputed = np.bincount(disputed, minlength=len(firsts)) > 0
        own = _numbers_in(self._with_more_cuts, _chosen_words(characters, firsts, is_disputed))
        return np.union1d(agreed, _placed(self._cuts, own[own >= 0], firsts[disputed][own >= 0]))

    def _slots(self, characters: UInt32s, firsts: Int64s) -> UInt32s:
        """Hash the words of a text into `_may_be_listed`, which spares most of them a look-up.

        A word's hash is a sum over its pairs of neighbours, to which spaces add nothing.
        """
        pairs = (characters - _SPACE) * (np.roll(characters, -1) * _GOLDEN_RATIO + 1)
        sums = np.add.reduceat((pairs ^ pairs >> 15) * _GOLDEN_RATIO, firsts, dtype=np.uint32)
        return (sums ^ sums >> 15) & len(self._may_be_listed) - 1

    def options(self) -> Iterable[tuple[str, Any]]:
        return [("segmenter", self.entries), ("segment_when", self.when)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and self.options() == other.options()

    def __hash__(self) -> int:
        return hash((self.when, len(self._words)))


def _cuts_of_entries(words: list[str], listed: list[Sequence[str]]) -> CutRows:
    """Return the cuts of each word, given its parts, or raise `InputError` as `_checked` does."""
    if set(map(type, listed)) <= {list, tuple}:
        parts, firsts = list(chain.from_iterable(listed)), offsets_of(_lengths(listed))
        with suppress(TypeError):
            starts = offsets_of(_lengths(parts))
            word_starts = offsets_of(_lengths(words))
            if "".join(parts) == "".join(words) and np.array_equal(starts[firsts], word_starts):
                in_word = starts[:-1] - np.repeat(word_starts[:-1], np.diff(firsts))
                return _only(Ragged(in_word, firsts), (in_word > 0) & (np.diff(starts) > 0))
    return _cuts_of_entries(words, list(map(_checked, words, listed)))


def _folded_entries(words: list[str], cuts: CutRows) -> tuple[UInt32s, Int64s, CutRows]:
    """Return the folded words with a space after each, where they start, and their cuts.

    A cut before a diacritic is lost.
    """
    starts = offsets_of(_lengths(words) + 1)
    characters = unicode.code_points_of(" ".join([*words, ""]))
    characters = np.where(characters == _SPACE, 0, characters)  # such an entry matches no word
    characters[starts[1:] - 1] = _SPACE
    plain, kept = _folded_characters(characters)
    n_cuts, new_starts = np.diff(cuts.offsets), kept.searchsorted(starts[:-1])
    old_places = np.repeat(starts[:-1], n_cuts) + cuts.values
    places = kept.searchsorted(old_places)
    moved = places - np.repeat(new_starts, n_cuts)
    is_left = (kept[places] == old_places) & (moved > 0)
    return plain, new_starts, _only(Ragged(moved, cuts.offsets), is_left)


def _chosen_words(characters: UInt32s, firsts: Int64s, is_chosen: Bools) -> list[str]:
    """Return some of the words of a text that has only words and spaces."""
    lengths = np.diff(firsts, append=len(characters))
    return unicode.text_of(characters[ranges(firsts[is_chosen], lengths[is_chosen])]).split()


def _shared(cuts: CutRows, groups: Int64s) -> CutRows:
    """Return a row g with the cuts that all the rows have whose entry in `groups` is g."""
    width, sizes = cuts.values.max(initial=0) + 1, np.bincount(groups, minlength=len(groups))
    pairs = np.repeat(groups, np.diff(cuts.offsets)) * width + cuts.values
    distinct, counts = np.unique(pairs, return_counts=True)
    owners, positions = np.divmod(distinct[counts == sizes[distinct // width]], width)
    return Ragged(positions, offsets_of(np.bincount(owners, minlength=len(groups))))


def _only(cuts: CutRows, is_kept: Bools) -> CutRows:
    return Ragged(cuts.values[is_kept], offsets_of(is_kept)[cuts.offsets])


def _placed(cuts: CutRows, rows: Int64s, starts: Int64s) -> Int64s:
    """Return the cuts of some rows as places in a text, where their words have these starts."""
    n_cuts = cuts.offsets[rows + 1] - cuts.offsets[rows]
    return cuts.values[ranges(cuts.offsets[rows], n_cuts)] + np.repeat(starts, n_cuts)


def _numbers_in(numbers: dict[str, int], words: list[str]) -> Int64s:
    """Return the number of each word, or -1 if it has none."""
    return np.fromiter(map(numbers.get, words, repeat(-1)), np.int64, len(words))


def _lengths(rows: Sequence[Sized]) -> Int64s:
    return np.fromiter(map(len, rows), np.int64, len(rows))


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
    plain, _ = _folded_characters(unicode.code_points_of(" ".join(words)))
    return unicode.text_of(plain).split(" ") if words else []


def _folded_characters(characters: UInt32s) -> tuple[UInt32s, Int64s]:
    """Return a text's characters as `folded` makes them, and the place that each of those had."""
    is_kept = (characters < _DIACRITICS.start) | (characters >= _DIACRITICS.stop)
    if is_kept.all():
        return _plain_letters().take(characters), np.arange(len(characters))
    return _plain_letters().take(characters[is_kept]), np.flatnonzero(is_kept)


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


def _in_word(characters: UInt32s) -> Bools:
    """Return whether each character is a letter, or a combining mark that follows one."""
    in_word = unicode.is_letter().take(characters)
    others = np.flatnonzero(~in_word & (characters >= _DIACRITICS.start))
    marks = others[unicode.is_mark()[characters[others]]]
    starts_run = np.diff(marks, prepend=-2) > 1
    in_word[marks] = in_word[np.maximum.accumulate(marks * starts_run) - 1]  # a space ends the text
    return in_word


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
