"""Measure the habits of spelling and layout by which one collection differs from another."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pyarrow as pa

from data_prep.folds import LINE_BREAKS, SPACES, has_diacritic
from data_prep.stretches import Stretch, character_counts, in_threads, stretches

type Spelling = dict[str, float | None]

_FORMS = {
    "bytes": "{:,}",
    "v/u": "{:.3f}",
    "j/i": "{:.3f}",
    "æ œ": "{:.2%}",
    "accents": "{:.2%}",
    "capitals": "{:.2%}",
    "spaces/word": "{:.2f}",
    "words/line": "{:,.1f}",
}
_RARE = 0.005  # a letter with a smaller share of all letters stands only in quotations


def spelling_of(chunks: Iterable[pa.Array]) -> Spelling:
    """Return the figures of the audit's table of spelling, but for `bytes`, for some texts.

    A ratio of two letters is None if the text is in another alphabet.
    """
    counts, n_words, n_lines = Counter[str](), 0, 0
    for more, words, lines in in_threads(_counted, stretches(chunks)):
        counts.update(more)
        n_words, n_lines = n_words + words, n_lines + lines

    def total(is_counted: Callable[[str], bool]) -> int:
        return sum(count for character, count in counts.items() if is_counted(character))

    def ratio(consonant: str, vowel: str) -> float | None:
        return counts[consonant] / counts[vowel] if counts[vowel] > _RARE * n_letters else None

    n_letters = max(total(str.isalpha), 1)
    return {
        "v/u": ratio("v", "u"),
        "j/i": ratio("j", "i"),
        "æ œ": total("æœÆŒ".__contains__) / n_letters,
        "accents": total(has_diacritic) / n_letters,
        "capitals": total(str.istitle) / n_letters,
        "spaces/word": total((SPACES + LINE_BREAKS).__contains__) / max(n_words, 1),
        "words/line": n_words / max(n_lines, 1),
    }


def _counted(stretch: Stretch) -> tuple[Counter[str], int, int]:
    """Count a stretch's characters by kind, its words and its lines."""
    counts = character_counts(stretch.own_text())
    in_word = np.frombuffer(stretch.data, np.uint8, stretch.own_bytes) > ord(" ")
    return counts, int(np.count_nonzero(in_word[1:] > in_word[:-1]) + in_word[0]), counts["\n"] + 1


def spelling_table(spellings: Mapping[str, Spelling]) -> list[str]:
    """Lay out the spelling of each collection as the lines of a table."""
    rows = [["Spelling", *_FORMS]]
    for name, spelling in spellings.items():
        cells = ("-" if spelling[n] is None else f.format(spelling[n]) for n, f in _FORMS.items())
        rows.append([f"  {name}", *cells])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
