"""What happens before any merge: text is cut into pieces, and each piece into base tokens."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise

import regex

from bpe_fast.models.units import Characters, Unit, Words
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.boundaries import BOUNDARY, Boundaries
from bpe_fast.pretokenization.enclitics import Rule
from bpe_fast.pretokenization.folding import folded
from bpe_fast.pretokenization.markers import (
    CAPITAL,
    ESCAPE,
    ESCAPE_SHIFT,
    NO_SPACE,
    Markers,
    small_letters,
)
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.pretokenization.segmenters import Function, Lexicon
from bpe_fast.pretokenization.steps import DropWhiteSpace, Step

Text = str | bytes


def to_bytes(text: Text) -> bytes:
    """Return a text as UTF-8, with the surrogates of `to_str` turned back into their bytes."""
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text


def to_str(text: Text) -> str:
    """Decode a text. A byte that is not UTF-8 becomes a surrogate, which is no letter."""
    return to_bytes(text).decode("utf-8", "surrogateescape")


def split_at_special_tokens(text: Text, special_tokens: Sequence[str]) -> list[bytes]:
    """Split a text into plain text, at the even indices, and special tokens, at the odd ones.

    Of special tokens that start at the same place, the longest wins.

    >>> split_at_special_tokens("vale[EOS]salve", ["[EOS]"])
    [b'vale', b'[EOS]', b'salve']
    """
    if not special_tokens:
        return [to_bytes(text)]
    longest_first = sorted(map(to_bytes, special_tokens), key=len, reverse=True)
    return regex.split(b"(%s)" % b"|".join(map(regex.escape, longest_first)), to_bytes(text))


def scan(text: Text, pattern: str) -> list[bytes]:
    """Return the pattern's matches, and the stretches between them.

    >>> scan("arma, cano", "[a-z]+")
    [b'arma', b', ', b'cano']
    """
    characters = to_str(text)
    matches = regex.finditer(pattern, unicode.freeze(characters))
    cuts = sorted({0, len(characters), *(cut for match in matches for cut in match.span())})
    return [to_bytes(characters[start:stop]) for start, stop in pairwise(cuts)]


def mark(piece: bytes, markers: Sequence[str]) -> list[bytes]:
    r"""Return a piece's markers as one piece, if it needs any, and then the piece as they leave it.

    `markers` holds the kinds in use. With "space" a word gains any missing leading space, and with
    "capital" its initial capital becomes a small letter, unless another capital follows.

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


def mark_boundaries(parts: list[bytes]) -> list[bytes]:
    r"""Put boundary markers around the parts of one match, in place of the spaces that it holds.

    A word gets both markers in any case. White space alone stays as it is.

    >>> mark_boundaries([b" virum", b"que"]), mark_boundaries([b". 1 "])
    ([b'\xfevirum', b'que\xfe'], [b'.\xfe', b'\xfe1\xfe'])
    """
    if parts[0] == bytes([CAPITAL]):
        first, *others = mark_boundaries(parts[1:])
        return [parts[0] + first, *others]
    marker, text = bytes([BOUNDARY]), unicode.freeze(to_str(b"".join(parts)))
    if regex.fullmatch(r"\s+", text):
        return parts
    if regex.match(r" ?\p{L}", text):
        parts = [marker + parts[0].removeprefix(b" "), *parts[1:]]
        return [*parts[:-1], parts[-1] + marker]
    marked = parts[0].replace(b" ", marker + b" " + marker)
    return [part for part in marked.split(b" ") if part != marker]


def segment(piece: bytes, parts_of: Callable[[str], Iterable[str]]) -> list[bytes]:
    """Cut a piece inside each of its words, where the parts that `parts_of` gives for it meet.

    >>> segment(b" amat,", lambda word: [word[:-1], word[-1]])
    [b' ama', b't,']
    """
    text, cuts = to_str(piece), []
    for word in regex.finditer(r"\p{L}[\p{L}\p{M}]*", unicode.freeze(text)):
        ends = accumulate(map(len, parts_of(text[word.start() : word.end()])), initial=word.start())
        cuts += [end for end in ends if word.start() < end < word.end()]
    return [to_bytes(text[a:b]) for a, b in pairwise(sorted({0, *cuts, len(text)}))]


def look_up(entries: Mapping[str, Sequence[str]], word: str) -> Sequence[str]:
    """Return a word's parts by its own entry, or else by all that are spelled alike once folded.

    >>> look_up({"vīvit": ["vīv", "i", "t"], "vivit": ["vivi", "t"]}, "Viuit")
    ['Viui', 't']
    """
    if word in entries:
        return entries[word]
    alike = [parts for other, parts in entries.items() if _fold(other) == _fold(word)]
    cuts = [
        place
        for place in range(1, len(word))
        if alike and all(_halves(word, place) in _all_halves(parts) for parts in alike)
    ]
    return [word[a:b] for a, b in pairwise([0, *cuts, len(word)])]


def _fold(text: str) -> str:
    return " ".join(folded(text.split(" ")))


def _halves(word: str, place: int) -> tuple[str, str] | None:
    """Return the folded text on both sides of a cut, or None if a diacritic follows the cut."""
    return (_fold(word[:place]), _fold(word[place:])) if _fold(word[place]) else None


def _all_halves(parts: Sequence[str]) -> set[tuple[str, str] | None]:
    return {_halves("".join(parts), place) for place in accumulate(map(len, parts[:-1]))} - {None}


def apply_step(step: Step, piece: bytes) -> list[bytes]:
    """Return the parts that one refining step makes of one piece."""
    match step:
        case Markers():
            return mark(piece, step.kinds)
        case Rule():
            host = regex.match(step.pattern, to_str(piece))
            size = len(to_bytes(host[0])) if host else 0
            return [part for part in (piece[:size], piece[size:]) if part]
        case Function():
            return segment(piece, step.function)
        case Lexicon():
            return segment(piece, partial(look_up, step.entries))
        case DropWhiteSpace():
            return [] if regex.match(r"\s", to_str(piece)) else [piece]
    raise NotImplementedError(f"the reference has no twin of {step}")


def refine(piece: bytes, pretokenizer: Pretokenizer) -> list[bytes]:
    """Apply all of a pre-tokenizer's steps to one match of its pattern."""
    parts = [piece]
    for step in pretokenizer.steps:
        if isinstance(step, Boundaries):
            parts = mark_boundaries(parts)
        else:
            parts = [smaller for part in parts for smaller in apply_step(step, part)]
    return parts


def cut(text: Text, pretokenizer: Pretokenizer) -> list[bytes]:
    """Cut a text into the pieces that no token may cross."""
    pieces = scan(text, pretokenizer.pattern)
    return [part for piece in pieces for part in refine(piece, pretokenizer)]


def characters_of(piece: bytes) -> list[bytes]:
    """Split a piece into the bytes of each character. A byte that is not UTF-8 stands alone."""
    return [to_bytes(character) for character in to_str(piece)]


def choose_units(pieces: list[bytes], unit: Unit, vocab_size: int) -> list[bytes]:
    """Return the base tokens that follow the 256 bytes, given every piece of the training text.

    They are the characters of several bytes, the most frequent words, or none, as `unit` says.
    `vocab_size` may limit the number of words.

    >>> choose_units([b"et", b",", b" tu", b" tu"], Words(max_words=None), 300)
    [b' tu', b'et']
    """
    match unit:
        case Characters():
            return sorted({c for piece in pieces for c in characters_of(piece) if len(c) > 1})
        case Words():
            counts = Counter(piece for piece in pieces if len(piece) > 1)
            return sorted(counts, key=lambda piece: -counts[piece])[: unit.n_words(vocab_size)]
    return []


def base_tokens(pieces: list[bytes], unit: Unit, units: Sequence[bytes]) -> list[list[int]]:
    """Turn one text's pieces into the rows of base tokens along which merges run.

    There is a row for each piece, or with word units one for the whole text. `units[i]` is the
    character or word that has the token 256 + i, and anything else falls back to its bytes.

    >>> base_tokens([b"et", b" tu"], Words(), [b" tu"])
    [[101, 116, 256]]
    """
    if not units and not unit.merges_cross_pieces:
        return [list(piece) for piece in pieces]
    token_of = {content: [256 + place] for place, content in enumerate(units)}
    rows = [pieces] if unit.merges_cross_pieces else map(characters_of, pieces)
    return [[token for part in row for token in token_of.get(part, part)] for row in rows]
