"""The one interface through which studies use a tokenizer, whichever library runs it."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bpe_fast.arrays import IdRows, Ids, Int64s, Ragged, offsets_of
from bpe_fast.storage import StrPath

if TYPE_CHECKING:  # reports use this module, and should not wait for numba
    from bpe_fast.streaming.workers import Encoded


class StudyTokenizer(Protocol):
    """What a study needs of a tokenizer. `bpe_fast.Tokenizer` documents each member."""

    @property
    def pretokenizer(self) -> str: ...
    @property
    def markers(self) -> tuple[str, ...]: ...
    @property
    def vocab_size(self) -> int: ...
    @property
    def special_tokens(self) -> dict[str, int]: ...
    @property
    def token_lengths(self) -> Int64s: ...
    @property
    def is_lossless(self) -> bool | None:
        """Whether decoding gives back every text exactly, or None if only trying can tell."""

    def encode(self, text: str) -> Ids: ...
    def encode_stream(
        self,
        texts: pa.ChunkedArray,
        *,
        dropout: float = 0,
        seed: int | None = None,
        progress: bool = False,
    ) -> Iterator["Encoded"]: ...
    def decode(self, ids: ArrayLike) -> str: ...
    def byte_lengths(self, ids: ArrayLike) -> Int64s: ...
    def token_text(self, token: int, errors: str = ...) -> str: ...
    def pretokenize(self, text: str) -> list[str] | None:
        """Cut a text into pieces, or return None if the tokenizer does not show them."""

    def with_special_token(self, token: str) -> "StudyTokenizer": ...
    def save(self, path: StrPath) -> None: ...


def drops_white_space(tokenizer: StudyTokenizer) -> bool:
    """Return whether a tokenizer is known to drop all white space."""
    return tokenizer.pretokenizer == "hf-whitespace"


def is_lossless_on(tokenizer: StudyTokenizer, texts: Iterable[str]) -> bool:
    """Return whether encoding and then decoding gives each of the texts back.

    The texts are tried unless the tokenizer is lossless on any text: one that normalizes is so on
    text that is normal already. A space at the start is not compared, since some tokenizers put one
    before every text.
    """
    if tokenizer.is_lossless:
        return True
    if drops_white_space(tokenizer):
        return False
    pairs = ((text, tokenizer.decode(tokenizer.encode(text))) for text in texts)
    return all(back in (text, text.removeprefix(" "), f" {text}") for text, back in pairs)


def token_starts(tokenizer: StudyTokenizer, texts: IdRows, n_bytes: Int64s) -> Int64s:
    """Return the byte at which each token starts in its own text, for a lossless tokenizer.

    `texts` is a pair of the ids of some non-empty texts, end to end, and their offsets. `n_bytes`
    has the length of each text in bytes. The result is one flat array, with an entry for each id.
    """
    ids, offsets = texts
    lengths, firsts = tokenizer.byte_lengths(ids), offsets[:-1]
    lengths[firsts] = tokenizer.token_lengths[ids[firsts]]
    # A space that boundary markers dropped at the start of an excerpt goes to its first token.
    lengths[firsts] += (n_bytes - np.add.reduceat(lengths, firsts)).clip(min=0)
    before = offsets_of(lengths)
    # The tokens may spell a space that the text does not have, at its start or at its end.
    surplus = np.diff(before[offsets]) - n_bytes
    for row in np.flatnonzero(surplus).tolist():
        surplus[row] *= tokenizer.token_text(int(ids[offsets[row]])).startswith(" ")
    origins = np.repeat(before[offsets[:-1]] + surplus, np.diff(offsets))
    starts = np.maximum.accumulate(before)[:-1] - origins  # a marker can take a byte back
    return starts.clip(0, np.repeat(n_bytes, np.diff(offsets)))


def token_starts_in(tokenizer: StudyTokenizer, text: str) -> Int64s:
    """Encode one non-empty text, of which nothing is lost, and return its `token_starts`."""
    ids, n_bytes = tokenizer.encode(text), np.array([len(text.encode())], np.int64)
    return token_starts(tokenizer, Ragged(ids, offsets_of([len(ids)])), n_bytes)
