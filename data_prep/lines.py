"""Lay out the running text of marked-up documents as lines."""

import re

# Characters that XML forbids, and which are therefore free to carry the layout.
LINE_END = "\x01"
NO_BREAK = "\x02"  # a word goes on across the white space around it

_NO_BREAK = re.compile(f"{NO_BREAK}[\\s{LINE_END}]*")
_HYPHENATION = re.compile(
    f"[-\xad\u2010](?<=([^\\W\\d_]).)[ \t]*([\n{LINE_END}][\\s{LINE_END}]*)"
    f"([^\\W\\d_][^\\s{LINE_END}-]*)"
)


def to_lines(running_text: str) -> str:
    """Rejoin hyphenated words, end a line at each LINE_END, and make other white space a space."""
    *broken, last = _NO_BREAK.split(running_text)
    text = "".join([*(part.rstrip().rstrip("-") for part in broken), last])
    text = _HYPHENATION.sub(_rejoin, text).replace("\xad", "")
    lines = (" ".join(line.split()) for line in text.split(LINE_END))
    return "\n".join(filter(None, lines))


def _rejoin(hyphenation: re.Match[str]) -> str:
    last_letter, gap, rest = hyphenation.groups()
    if rest[0].isupper() and not last_letter.isupper():
        return hyphenation[0]  # a compound or a dash
    return rest + LINE_END * (LINE_END in gap)
