"""Survey a corpus' text for the audit: its scripts, impossible spellings and repeated lines."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast.arrays import Int64s
from data_prep.stretches import Stretch, character_counts, in_threads, stretches

_SHORTEST_LINE = 16  # characters; shorter lines, such as numbers, repeat in any text
_LINES_LISTED = 10
_LONGEST_QUOTED = 200  # characters

_SMALL = "ά-ώἀ-ἇἐ-ἕἠ-ἧἰ-ἷὀ-ὅὐ-ὗὠ-ὧὰ-ᾇᾐ-ᾗᾠ-ᾧᾰ-ᾷῂ-ῇῐ-ῗῠ-ῧῲ-ῷ"
_IMPOSSIBLE_GREEK = {
    "a final sigma inside a word": f"ς[{_SMALL}]",
    "a stray Beta Code sign": rf"[{_SMALL}](?:[\\/=|]|[()][{_SMALL}])|[βγδζθλμπτφ]\)",
    "a breathing for an elision mark": f"(?:δἰ|[{_SMALL}][βγδζθκλμνξπρστφχψ][ἀἐἠἰὀὐὠ])[^{_SMALL}ʼ]",
}
_BROKEN_WORD = {"a hyphen and a space inside a word": rf"[a-z{_SMALL}]- [a-z{_SMALL}]"}


class Survey(NamedTuple):
    """What a survey found in the text.

    Attributes:
        letters: The number of letters in each script.
        impossible_spellings: The number of spellings that no word can have, by kind.
        repeated_lines: The most often repeated lines, with how often each occurs.
    """

    letters: Counter[str]
    impossible_spellings: Counter[str]
    repeated_lines: dict[str, int]


def survey(chunks: Callable[[], Iterable[pa.Array]]) -> Survey:
    """Count the texts' letters by script, their impossible spellings and their repeated lines.

    An impossible spelling is one that no word has, such as a final sigma inside a word. `chunks` is
    called twice, and must give the texts as Arrow arrays each time.
    """
    letters, spellings, line_hashes = Counter[str](), Counter[str](), []
    for more_letters, more_spellings, hashes in in_threads(_survey_one, stretches(chunks())):
        letters += more_letters
        spellings += more_spellings
        line_hashes.append(hashes)
    return Survey(letters, spellings, _commonest_lines(stretches(chunks()), line_hashes))


def _survey_one(stretch: Stretch) -> tuple[Counter[str], Counter[str], Int64s]:
    """Return a stretch's counts of letters by script and of misspellings by kind, and line hashes.

    There is a hash for each line of at least 16 characters, in order.
    """
    text = stretch.own_text()
    letters = Counter[str]()
    for character, count in character_counts(text).items():
        if script := _script_of(character):
            letters[script] += count
    patterns = _BROKEN_WORD | (_IMPOSSIBLE_GREEK if letters["Greek"] else {})
    scalar = pa.scalar(stretch.data[: stretch.own_bytes]).cast(pa.string())
    spellings = {kind: pc.count_substring_regex(scalar, p).as_py() for kind, p in patterns.items()}
    return letters, Counter(spellings), np.fromiter(map(hash, _lines(text)), np.int64)


@cache
def _script_of(character: str) -> str | None:
    if unicodedata.category(character) not in ("Lu", "Ll", "Lt", "Lo"):
        return None
    return unicodedata.name(character, "unnamed").split()[0].replace("CJK", "HAN").capitalize()


def _lines(text: str) -> list[str]:
    lines = map(str.strip, text.split("\n"))
    return [line for line in lines if len(line) >= _SHORTEST_LINE]


def _commonest_lines(again: Iterable[Stretch], line_hashes: list[Int64s]) -> dict[str, int]:
    """Return the ten most often repeated lines with their counts. In a tie, the earlier line wins.

    `line_hashes` has an array for each stretch, with the hashes of its lines from `_survey_one`.
    `again` gives the same stretches once more, so that the text of those few lines can be read.
    """
    ordered = np.concatenate(line_hashes)
    ordered.sort()
    repeated, counts = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)
    room = Counter(np.sort(counts)[-_LINES_LISTED:].tolist())  # how many are wanted of each count
    found: dict[str, int] = {}
    for stretch, hashes in zip(again, line_hashes, strict=True):
        if not room.total():
            break
        places = repeated.searchsorted(hashes).clip(max=len(repeated) - 1)
        own = np.where(repeated[places] == hashes, counts[places], 0)
        wanted = np.flatnonzero(np.isin(own, list(+room)))
        lines = _lines(stretch.own_text()) if len(wanted) else []
        for number, count in zip(wanted.tolist(), own[wanted].tolist(), strict=True):
            if room[count] and lines[number] not in found:
                room[count] -= 1
                found[lines[number]] = count + 1
    return {line[:_LONGEST_QUOTED]: n for line, n in Counter(found).most_common()}
