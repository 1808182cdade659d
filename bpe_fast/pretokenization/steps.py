"""The interface of a refining step, and the array operations that steps share.

A step changes pieces after the pattern has cut them. It sees each piece alone, so it need only be
applied to the distinct pieces of a corpus.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bpe_fast.arrays import (
    Bools,
    Ids,
    Int8s,
    Int32s,
    Int64s,
    Json,
    Ragged,
    Strings,
    UInt8s,
    UInt64s,
    offsets_of,
    padded,
)
from bpe_fast.pretokenization import unicode

type Parts = Ragged[Strings, Int64s]  # for each piece, the parts that it became


class Step(ABC):
    """One thing that is done to every piece. Subclasses are frozen dataclasses.

    The default methods are those of a step that only cuts pieces, and leaves their bytes alone.
    """

    is_lossless: ClassVar[bool] = True
    adds_bytes: ClassVar[bool] = False  # if so, its parts are no longer stretches of the text

    @abstractmethod
    def apply(self, pieces: Strings) -> Parts:
        """Apply this step, and return for each piece the group of parts that it becomes, if any.

        The pieces' bytes must end in `PADDING` spare elements, and those of the parts do too.
        """

    def apply_to_groups(self, matches: Parts) -> Parts:
        """Apply this step to the parts that earlier steps have made of each match of the pattern.

        Return the new parts of each match. By default every part is taken alone.
        """
        parts, further = self.apply(matches.values)
        return Ragged(parts, further[matches.offsets])

    @abstractmethod
    def add_to_file(self, components: list[Json]) -> list[Json]:
        """Return the `pre_tokenizer` components of a tokenizer.json, with this step added.

        `components` are those for the pattern and the earlier steps.
        """

    def options(self) -> Iterable[tuple[str, Any]]:
        """Return the options of `bpe_fast.train` that ask for this step, as names and values."""
        return ()

    def restore(self, joined: bytes) -> bytes:
        """Return the joined bytes of some tokens with this step's changes undone, for decoding."""
        return joined

    def readable(self, token: bytes) -> bytes:
        """Return a token's bytes with a visible sign for anything that this step added."""
        return token

    def added_bytes(self, token_bytes: UInt8s) -> Int8s:
        """Return, for each byte of `token_bytes`, how many bytes `restore` removes because of it.

        `token_bytes` is some tokens laid end to end. A byte of the original text counts 0.
        """
        return np.zeros(len(token_bytes), np.int8)

    def follows_dropped_space(self, tokens: Strings, ids: Ids) -> Bools:
        """Return, for each of a text's ids, whether `restore` puts a space back before its token.

        `tokens` has the bytes of every id.
        """
        return np.zeros(len(ids), bool)


@dataclass(frozen=True)
class DropWhiteSpace(Step):
    """Drops the pieces that are white space, as Hugging Face's `Whitespace` does."""

    is_lossless: ClassVar[bool] = False

    def apply(self, pieces: Strings) -> Parts:
        text, offsets = pieces
        is_kept = ~unicode.is_space()[characters_at(text, offsets[:-1])[0]]
        lengths = np.diff(offsets)
        kept = padded(text[: offsets[-1]][np.repeat(is_kept, lengths)])
        return Ragged(Ragged(kept, offsets_of(lengths[is_kept])), offsets_of(is_kept))

    def add_to_file(self, components: list[Json]) -> list[Json]:
        return [{"type": "Whitespace"}]  # which has the pattern built in


def split_component(pattern: str) -> Json:
    """Return the component of a tokenizer.json that cuts at both ends of a pattern's matches."""
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def cut_in_two(pieces: Strings, chosen: Int64s, places: Int64s) -> Parts:
    """Cut some pieces in two, and return the one or two parts of every piece.

    Piece `chosen[i]` is cut before `pieces.values[places[i]]`, so places count from the start of
    all the bytes, not of the piece.
    """
    n_parts = np.ones(len(pieces.offsets) - 1, np.int64)
    n_parts[chosen] = 2
    parts = Ragged(pieces.values, np.insert(pieces.offsets, chosen + 1, places))
    return Ragged(parts, offsets_of(n_parts))


def eight_bytes_at(text: UInt8s, starts: Int64s) -> UInt64s:
    """Return the 8 bytes from each start in a padded text, as a little-endian number."""
    return np.ndarray(len(text) - 7, "<u8", text, strides=1)[starts]


def characters_at(text: UInt8s, starts: Int64s) -> tuple[Int32s, Int64s]:
    """Return the code point at each start in a padded text, and its length in bytes.

    Anything but a UTF-8 sequence is given as U+FFFD, of length 1. The three bytes of an encoded
    surrogate count as such a sequence.
    """
    a, b, c, d = eight_bytes_at(text, starts).view(np.uint8).reshape(-1, 8).T[:4].astype(np.int32)
    two, three = (a & 0x1F) << 6 | b & 0x3F, (a & 0x0F) << 12 | (b & 0x3F) << 6 | c & 0x3F
    is_two = (a >> 5 == 6) & (b >> 6 == 2) & (two >= 0x80)
    is_three = (a >> 4 == 14) & (b >> 6 == 2) & (c >> 6 == 2) & (three >= 0x800)
    four = (three & 0x7FFF) << 6 | d & 0x3F
    is_four = (a >> 3 == 30) & (b >> 6 == 2) & (c >> 6 == 2) & (d >> 6 == 2)
    is_four &= (four >= 0x10000) & (four <= 0x10FFFF)
    code_points = np.select([a < 0x80, is_two, is_three, is_four], [a, two, three, four], 0xFFFD)
    return code_points, 1 + is_two + 2 * is_three + 3 * is_four
