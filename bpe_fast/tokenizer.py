"""The tokenizer that users hold: one typed front for the vocabulary, the encoder and the file."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bpe_fast import pretokenizers, tokenizer_file
from bpe_fast.encoder import Encoded, Encoder
from bpe_fast.kernels.jit import Array
from bpe_fast.storage import StrPath
from bpe_fast.texts import Text, Texts, to_bytes
from bpe_fast.vocabulary import Vocabulary, merges_for


class Tokenizer:
    """A byte-level BPE tokenizer. Get one from `bpe_fast.train` or `Tokenizer.load`."""

    def __init__(
        self, merges: ArrayLike, *, pretokenizer: str = "words", special_tokens: Sequence[str] = ()
    ) -> None:
        pretokenizers.lookup(pretokenizer)
        self._pretokenizer = pretokenizer
        self._vocabulary = Vocabulary(merges, special_tokens)

    @property
    def merges(self) -> Array:
        """An (n, 2) array, in which row i holds the two tokens that make token 256 + i."""
        return self._vocabulary.merges

    @property
    def pretokenizer(self) -> str:
        return self._pretokenizer

    @property
    def vocab_size(self) -> int:
        """The number of ids: the bytes, then the merges, then the special tokens."""
        return self._vocabulary.size

    @property
    def special_tokens(self) -> dict[str, int]:
        """The id of each special token."""
        first = self._vocabulary.first_special
        return {token: first + index for index, token in enumerate(self._vocabulary.special_tokens)}

    @property
    def token_lengths(self) -> Array:
        """For each id, the number of bytes that it stands for."""
        return np.diff(self._vocabulary.table.offsets)

    def token_bytes(self, token: int) -> bytes:
        """The bytes that an id stands for, which need not be whole characters."""
        return self._vocabulary.tokens[self._vocabulary.checked([token]).item()]

    def token_text(self, token: int) -> str:
        r"""A token for people to read, with `\xce` for a byte that is only part of a character."""
        return self.token_bytes(token).decode("utf-8", "backslashreplace")

    def encode(
        self, text: Text, *, allow_special: bool = False, threads: int | None = None
    ) -> Array:
        """The ids of one text: uint16 where the vocabulary fits, else uint32.

        Special tokens in the text are plain text unless `allow_special` is set.
        """
        return self._encoder.encode(to_bytes(text), allow_special, threads)

    def encode_stream(
        self,
        texts: Texts,
        *,
        allow_special: bool = False,
        threads: int | None = None,
        progress: bool = False,
    ) -> Iterator[Encoded]:
        """The ids of many texts, about a megabyte of text at a time, for output that is too large
        to hold. Each part has `ids`, and `text_ends`: the places in them at which texts end."""
        return self._encoder.stream(texts, allow_special, threads, progress)

    def encode_batch(
        self,
        texts: Texts,
        *,
        allow_special: bool = False,
        threads: int | None = None,
        progress: bool = False,
    ) -> pa.LargeListArray:
        """A list of ids for each text. `.values` and `.offsets` convert to NumPy with no copy."""
        ids, offsets, done = [np.zeros(0, self._vocabulary.dtype)], [np.zeros(1, np.int64)], 0
        for part in self._encoder.stream(texts, allow_special, threads, progress):
            ids.append(part.ids)
            offsets.append(done + part.text_ends)
            done += len(part.ids)
        return pa.LargeListArray.from_arrays(np.concatenate(offsets), np.concatenate(ids))

    def decode_bytes(self, ids: ArrayLike) -> bytes:
        """Exactly the bytes that were encoded."""
        rows = self._vocabulary.checked(ids).astype(np.uint32)
        return self._vocabulary.table.join(rows, np.array([len(rows)]))[0].tobytes()

    def decode(self, ids: ArrayLike) -> str:
        """The text of the ids. Bytes that form no character become U+FFFD."""
        return self.decode_bytes(ids).decode("utf-8", "replace")

    def truncate(self, vocab_size: int) -> "Tokenizer":
        """The tokenizer that training to a smaller size gives. Special tokens are renumbered."""
        specials = self._vocabulary.special_tokens
        n_merges = merges_for(vocab_size, len(specials))
        if n_merges > len(self.merges):
            raise ValueError(f"cannot truncate {self.vocab_size} tokens to {vocab_size}")
        merges = self.merges[:n_merges]
        return Tokenizer(merges, pretokenizer=self.pretokenizer, special_tokens=specials)

    def save(self, path: StrPath) -> None:
        """Write a tokenizer.json, which Hugging Face's libraries read too."""
        tokenizer_file.write(path, self._vocabulary, self.pretokenizer)

    @classmethod
    def load(cls, path: StrPath) -> "Tokenizer":
        """Read a tokenizer.json."""
        vocabulary, pretokenizer = tokenizer_file.read(path)
        specials = vocabulary.special_tokens
        return cls(vocabulary.merges, pretokenizer=pretokenizer, special_tokens=specials)

    def __repr__(self) -> str:
        return f"<Tokenizer: {self.vocab_size} tokens, pre-tokenizer {self.pretokenizer!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._vocabulary, self.pretokenizer)
