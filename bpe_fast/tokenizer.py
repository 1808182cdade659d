"""The tokenizer that users hold: one typed front for the vocabulary, the encoder and the file."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bpe_fast import file_reading, file_writing, tiktoken_export
from bpe_fast.buffers import with_room
from bpe_fast.encoder import Encoded, Encoder
from bpe_fast.kernels.jit import Array
from bpe_fast.options import Options
from bpe_fast.storage import StrPath
from bpe_fast.texts import Text, Texts, known_size, to_bytes
from bpe_fast.vocabulary import Vocabulary

if TYPE_CHECKING:
    import tiktoken


class Tokenizer:
    """A byte-level BPE tokenizer. Get one from `bpe_fast.train` or `Tokenizer.load`."""

    def __init__(self, vocabulary: Vocabulary, options: Options) -> None:
        self.vocabulary, self.options = vocabulary, options

    @property
    def merges(self) -> Array:
        """An (n, 2) array of the two ids that each merge joins. Row i makes id 256 + i, unless the
        tokenizer is from elsewhere and has ids of its own."""
        return self.vocabulary.ids[self.vocabulary.merges]

    @property
    def pretokenizer(self) -> str:
        """Its name, or "pattern"."""
        return self.options.pretokenizer.name

    @property
    def pattern(self) -> str:
        return self.options.pretokenizer.pattern

    @property
    def vocab_size(self) -> int:
        """The number of ids: the bytes, then the merges, then the special tokens."""
        return self.vocabulary.size

    @property
    def special_tokens(self) -> dict[str, int]:
        """The id of each special token."""
        ids = self.vocabulary.ids[self.vocabulary.first_special :].tolist()
        return dict(zip(self.vocabulary.special_tokens, ids, strict=True))

    @property
    def token_lengths(self) -> Array:
        """For each id, the number of bytes that it stands for."""
        return np.diff(self.vocabulary.table.offsets)

    def token_bytes(self, token: int) -> bytes:
        """The bytes that an id stands for, which need not be whole characters."""
        return self.vocabulary.tokens[self.vocabulary.checked([token]).item()]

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
        # There are no more ids than bytes, and pages that are never written cost nothing.
        ids = np.empty(min(known_size(texts) or 0, 1 << 30), self.vocabulary.dtype)
        offsets, done = [np.zeros(1, np.int64)], 0
        for part in self._encoder.stream(texts, allow_special, threads, progress):
            ids = with_room(ids, done + len(part.ids), keep=done)
            ids[done : done + len(part.ids)] = part.ids
            offsets.append(done + part.text_ends)
            done += len(part.ids)
        ids.resize(done, refcheck=False)
        return pa.LargeListArray.from_arrays(np.concatenate(offsets), ids)

    def encode_at_sizes(
        self, texts: Texts, vocab_sizes: Sequence[int], *, threads: int | None = None
    ) -> Iterator[pa.LargeListArray]:
        """For each size, `truncate(size).encode_batch(texts)`. The text is encoded only once: the
        ids at a smaller size are these with their last merges undone."""
        smaller = [self.truncate(size).vocabulary for size in vocab_sizes]
        encoded = self.encode_batch(texts, threads=threads)
        rows, groups = encoded.values.to_numpy(), encoded.offsets.to_numpy()
        for vocabulary in smaller:
            if vocabulary.size == self.vocab_size:
                yield encoded
                continue
            ids, offsets = self.vocabulary.in_terms_of(vocabulary).join_to_array(
                rows, groups, threads
            )
            yield pa.LargeListArray.from_arrays(offsets, ids)

    def decode_bytes(self, ids: ArrayLike, *, threads: int | None = None) -> bytes:
        """Exactly the bytes that were encoded."""
        return self.vocabulary.table.join_to_bytes(self.vocabulary.checked(ids), threads)

    def decode(self, ids: ArrayLike) -> str:
        """The text of the ids. Bytes that form no character become U+FFFD."""
        return self.decode_bytes(ids).decode("utf-8", "replace")

    def offsets(self, ids: ArrayLike, *, unit: Literal["char", "byte"] = "char") -> Array:
        """An (n, 2) array of each token's start and stop in the text that the ids encode. A token
        that holds part of a character spans that whole character. For text that is not
        UTF-8, only byte offsets have a meaning."""
        ids = self.vocabulary.checked(ids)
        data, bounds = self.vocabulary.table
        if unit == "byte":
            sizes, reaches_back = np.diff(bounds)[ids], 0
        elif unit == "char":
            starts_character = data & 0xC0 != 0x80
            sizes = np.diff(np.append(0, np.cumsum(starts_character))[bounds])[ids]
            reaches_back = ~starts_character[bounds[:-1]][ids]
        else:
            raise ValueError(f"unit must be 'char' or 'byte', not {unit!r}")
        stops = np.cumsum(sizes)
        return np.column_stack([np.maximum(stops - sizes - reaches_back, 0), stops])

    def truncate(self, vocab_size: int) -> "Tokenizer":
        """The tokenizer that training to a smaller size gives. Special tokens are renumbered."""
        n_merges = self.vocabulary.merges_for(vocab_size)
        if vocab_size > self.vocab_size:
            raise ValueError(f"cannot truncate {self.vocab_size} tokens to {vocab_size}")
        merges = self.vocabulary.merges[:n_merges]
        return Tokenizer(self.vocabulary.with_merges(merges), self.options)

    def save(self, path: StrPath) -> None:
        """Write a tokenizer.json, which Hugging Face's libraries read too."""
        file_writing.write(path, self.vocabulary, self.options)

    @classmethod
    def load(cls, path: StrPath) -> "Tokenizer":
        """Read a byte-level BPE tokenizer.json. One from elsewhere keeps its own ids."""
        return cls(*file_reading.read(path))

    def to_tiktoken(self, name: str = "bpe-fast") -> "tiktoken.Encoding":
        """A tiktoken `Encoding` that gives the same ids, or a ValueError if none can."""
        return tiktoken_export.export(name, self.vocabulary, self.options.pretokenizer)

    def __repr__(self) -> str:
        return f"<Tokenizer: {self.vocab_size} tokens, pre-tokenizer {self.pretokenizer!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.vocabulary, self.options.pretokenizer)
