"""Lay out the running text of marked-up documents as lines."""

import re

from data_prep.marks import LINE_END, NO_BREAK, VERSE_END

_SPACES = re.compile("  +")
_NO_BREAK = re.compile(f"{NO_BREAK}[\\s{LINE_END}{VERSE_END}]*")
_AFTER_HYPHEN = (
    f"(?<=([^\\W\\d_]).)[ \t]*([\n{VERSE_END}][\\s{VERSE_END}]*)"
    f"([^\\W\\d_][^\\s{LINE_END}{VERSE_END}\xad-]*)"
)
# One pattern for each hyphen, since `re` is far quicker at finding a literal than a set.
_HYPHENATIONS = [re.compile(hyphen + _AFTER_HYPHEN) for hyphen in "-\xad\u2010"]


def to_lines(running_text: str) -> str:
    """End a line at each LINE_END, and make other white space a space."""
    lines = [
        line.strip() for line in _SPACES.sub(" ", running_text.replace("\n", " ")).split(LINE_END)
    ]
    # Other kinds of space are rare, and count as unprintable.
    return "\n".join(
        [line if line.isprintable() else " ".join(line.split()) for line in lines if line]
    )


def rejoin_words(running_text: str) -> str:
    """Mend the words that a printed line's end broke."""
    *broken, last = _NO_BREAK.split(running_text)
    text = "".join([*(part.rstrip().rstrip("-") for part in broken), last])
    for hyphenation in _HYPHENATIONS:
        text = hyphenation.sub(_rejoin, text)
    return text.replace("\xad", "").replace(VERSE_END, LINE_END)


def _rejoin(hyphenation: re.Match[str]) -> str:
    last_letter, gap, rest = hyphenation.groups()
    if rest[0].isupper() and not last_letter.isupper():
        return hyphenation[0]  # a compound or a dash
    return rest + VERSE_END * (VERSE_END in gap)
