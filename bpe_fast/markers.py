"""Reversible markers, with which `λόγος`, ` λόγος` and `Λόγος` share the token ` λόγος`.

They are bytes that UTF-8 never uses, in a piece of their own before the word. With "space", every
word starts with a space as its boundary marker, and NO_SPACE says that the text had none. With
"capital", CAPITAL says that the word's first letter was one. In raw bytes, those three values are
escaped.
"""

import re
import unicodedata
from functools import cache

KINDS = ("space", "capital")
ESCAPE, NO_SPACE, CAPITAL = 0xFD, 0xFE, 0xFF
ESCAPE_SHIFT = 0x70  # takes those three to continuation bytes

_MARKED = re.compile(
    rb"\xfd([\x8d-\x8f])|\xfe |\xff(?:\xfe |( ?))([\0-\x7f]|[\xc2-\xef][\x80-\xbf]{1,2})"
)


@cache
def small_letters() -> dict[str, str]:
    """For each capital, its small letter. These are Unicode 3.2's, so that they never change, where
    both are equally long and each leads back to the other."""
    old = unicodedata.ucd_3_2_0
    capitals = [c for c in map(chr, range(0x2000)) if old.category(c) in ("Lu", "Lt")]
    return {
        capital: small
        for capital in capitals
        if len(small := capital.lower()) == 1
        and old.category(small) == "Ll"
        and small.title() == capital
        and len(small.encode()) == len(capital.encode())
    }


@cache
def _capitals() -> dict[bytes, bytes]:
    return {small.encode(): capital.encode() for capital, small in small_letters().items()}


def restore(marked: bytes) -> bytes:
    """Undo the markers. Any that are out of place, as a model may put them, stay as they are."""

    def undo(match: re.Match[bytes]) -> bytes:
        escaped, space, letter = match.groups(b"")
        if escaped:
            return bytes([escaped[0] + ESCAPE_SHIFT])
        size = 1 + (letter >= b"\xc0") + (letter >= b"\xe0")  # stray bytes may follow it
        return space + _capitals().get(letter[:size], letter[:size]) + letter[size:]

    return _MARKED.sub(undo, marked)


def readable(token: bytes) -> bytes:
    """With ⇧ for CAPITAL and ⌫ for NO_SPACE."""
    return token.replace(bytes([CAPITAL]), "⇧".encode()).replace(bytes([NO_SPACE]), "⌫".encode())
