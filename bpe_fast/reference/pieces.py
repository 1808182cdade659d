"""Before any merging: cut text into the pieces that no token may cross."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from bpe_fast import pretokenizers, unicode
from bpe_fast.markers import CAPITAL, ESCAPE, ESCAPE_SHIFT, NO_SPACE, small_letters
from bpe_fast.pretokenizers import Pretokenizer

Text = str | bytes


def to_bytes(text: Text) -> bytes:
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text


def to_str(text: Text) -> str:
    """A byte that is not UTF-8 becomes a surrogate, which is no letter."""
    return to_bytes(text).decode("utf-8", "surrogateescape")


def split_at_special_tokens(text: Text, special_tokens: Sequence[str]) -> list[bytes]:
    """Plain text at the even places, special tokens at the odd. The longest token wins.

    >>> split_at_special_tokens("vale[EOS]salve", ["[EOS]"])
    [b'vale', b'[EOS]', b'salve']
    """
    if not special_tokens:
        return [to_bytes(text)]
    longest_first = sorted(map(to_bytes, special_tokens), key=len, reverse=True)
    return regex.split(b"(%s)" % b"|".join(map(regex.escape, longest_first)), to_bytes(text))


def scan(text: Text, pattern: str) -> list[bytes]:
    """The matches, and what lies between them.

    >>> scan("arma, cano", "[a-z]+")
    [b'arma', b', ', b'cano']
    """
    characters = to_str(text)
    matches = regex.finditer(pattern, unicode.freeze(characters))
    cuts = sorted({0, len(characters), *(cut for match in matches for cut in match.span())})
    return [to_bytes(characters[start:stop]) for start, stop in pairwise(cuts)]


def mark(piece: bytes, markers: Sequence[str]) -> list[bytes]:
    r"""A word's markers, if it needs any, and then the word.

    >>> mark(b"Roma", ["space", "capital"])
    [b'\xff\xfe', b' roma']
    """
    escaped = ([ESCAPE, byte - ESCAPE_SHIFT] if byte >= ESCAPE else [byte] for byte in piece)
    text = to_str(b"".join(map(bytes, escaped)))
    word = text.removeprefix(" ")
    space, first, second, added = text[: len(text) - len(word)], word[:1], word[1:2], []
    if first and ord(first) < 0x10000 and unicode.category(first).startswith("L"):
        if "capital" in markers and first in small_letters() and second not in small_letters():
            word = small_letters()[first] + word[1:]
            added.append(CAPITAL)
        if "space" in markers and not space:
            space = " "
            added.append(NO_SPACE)
    return [part for part in (bytes(added), to_bytes(space + word)) if part]


def refine(piece: bytes, pretokenizer: Pretokenizer, markers: Sequence[str] = ()) -> list[bytes]:
    """What becomes of one piece of the scan.

    >>> refine(b" virumque", pretokenizers.choose("latin"))
    [b' virum', b'que']
    """
    *before, piece = mark(piece, markers) if markers else [piece]
    if pretokenizer.is_lossy and regex.match(r"\s", to_str(piece)):
        return []
    if pretokenizer.enclitics and (
        host := regex.match(pretokenizer.enclitics.pattern, to_str(piece))
    ):
        return [*before, to_bytes(host[0]), piece[len(to_bytes(host[0])) :]]
    return [*before, piece]


def cut(text: Text, pretokenizer: Pretokenizer, markers: Sequence[str] = ()) -> list[bytes]:
    pieces = scan(text, pretokenizer.pattern)
    return [part for piece in pieces for part in refine(piece, pretokenizer, markers)]


def pretokenize(
    text: Text,
    pretokenizer: str = "words",
    pattern: str | None = None,
    *,
    suffixes: Sequence[str] | None = None,
) -> list[bytes]:
    """
    >>> pretokenize("arma virumque, cano")
    [b'arma', b' virumque', b',', b' cano']
    """
    return cut(text, pretokenizers.choose(pretokenizer, pattern, suffixes))
