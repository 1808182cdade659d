"""Cut words where a user says: by a function, or by a lexicon of words and their parts."""

import hashlib
import json
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from bpe_fast.arrays import (
    Bools,
    Int64s,
    Json,
    Ragged,
    Strings,
    UInt32s,
    offsets_of,
)
from bpe_fast.errors import InputError
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.folding import DIACRITICS
from bpe_fast.pretokenization.steps import Parts, Step
from bpe_fast.pretokenization.word_arrays import CutRows, only, words_at

if TYPE_CHECKING:
    from bpe_fast.pretokenization.cut_index import CutIndex

type WordSplitter = Callable[[str], Iterable[str]] | Mapping[str, Sequence[str]]
SegmentWhen = Literal["always", "training"]
type Cuts = tuple[int, ...]  # rising positions inside a word

FUNCTION = "function"  # what a file has in place of one

_SPACE = ord(" ")
_PIECES_AT_ONCE = 1 << 12  # so that their arrays stay in the processor's cache
NOT_GIVEN = (
    "this tokenizer cuts words by a function, which its file cannot hold: "
    "load it with Tokenizer.load(path, segmenter=that_function)"
)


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
        only_words = (characters - _SPACE) * in_word + _SPACE  # `where` is slower, as it branches
        places = self.places_in(only_words, firsts)
        wide = np.flatnonzero(characters >= 0x80)
        further_bytes = unicode.byte_positions(characters[wide]) - np.arange(len(wide) + 1)
        places += further_bytes[wide.searchsorted(places)]
        return offsets[0] + places - (ends + np.arange(len(ends))).searchsorted(places)

    @abstractmethod
    def places_in(self, characters: UInt32s, firsts: Int64s) -> Int64s:
        """Return the rising places before which a text is cut, given where each word starts.

        The text's `characters` are only words and spaces, and the last is a space.
        """

    def cuts_in(self, words: list[str]) -> list[Cuts]:
        """Return, for each word, the characters before which it is cut. None may have a space."""
        starts = offsets_of(_lengths(words) + 1)
        places = self.places_in(unicode.code_points_of(" ".join([*words, ""])), starts[:-1])
        rows = places.searchsorted(starts)
        cuts = (places - np.repeat(starts[:-1], np.diff(rows))).tolist()
        return [tuple(cuts[start:stop]) for start, stop in pairwise(rows.tolist())]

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
        words = words_at(characters, firsts)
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
        self._cuts, self._lengths = _cuts_of_entries(self._words, list(mapping.values()))

    @cached_property
    def _index(self) -> "CutIndex":
        from bpe_fast.pretokenization.cut_index import CutIndex  # which loads numba

        return CutIndex(self._words, self._lengths, self._cuts)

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
        return self._index.places_in(characters, firsts)

    def options(self) -> Iterable[tuple[str, Any]]:
        return [("segmenter", self.entries), ("segment_when", self.when)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and self.options() == other.options()

    def __hash__(self) -> int:
        return hash((self.when, len(self._words)))


def _cuts_of_entries(words: list[str], listed: list[Sequence[str]]) -> tuple[CutRows, Int64s]:
    """Return each word's cuts and length, given its parts, or raise as `_checked` does."""
    if set(map(type, listed)) <= {list, tuple}:
        parts, firsts = list(chain.from_iterable(listed)), offsets_of(_lengths(listed))
        with suppress(TypeError):
            starts = offsets_of(_lengths(parts))
            word_starts = offsets_of(_lengths(words))
            if "".join(parts) == "".join(words) and np.array_equal(starts[firsts], word_starts):
                in_word = starts[:-1] - np.repeat(word_starts[:-1], np.diff(firsts))
                is_cut = (in_word > 0) & (np.diff(starts) > 0)
                return only(Ragged(in_word, firsts), is_cut), np.diff(word_starts)
    return _cuts_of_entries(words, list(map(_checked, words, listed)))


def _lengths(rows: Sequence[Sized]) -> Int64s:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def cuts_between(parts: list[str]) -> Cuts:
    """Return the positions at which some parts meet in their word. None of them may be empty."""
    return tuple(accumulate(map(len, parts[:-1])))


def parts_at(word: str, cuts: Iterable[int]) -> list[str]:
    """Return the parts of a word that is cut at these rising positions."""
    return [word[start:stop] for start, stop in pairwise([0, *cuts, len(word)])]


def _in_word(characters: UInt32s) -> Bools:
    """Return whether each character is a letter, or a combining mark that follows one."""
    in_word = unicode.is_letter().take(characters)
    others = np.flatnonzero(~in_word & (characters >= DIACRITICS.start))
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
