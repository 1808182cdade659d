"""The tokenizer that users hold. It joins a pre-tokenizer and a model, and can save both."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bpe_fast.arrays import Bools, Ids, Int32s, Int64s, Ragged, offsets_of, read_only
from bpe_fast.errors import InputError
from bpe_fast.formats import reading, tiktoken_export, writing
from bpe_fast.models.model import Model
from bpe_fast.options import Options
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from bpe_fast.pretokenization.segmenters import NOT_GIVEN, WordSplitter
from bpe_fast.storage import StrPath
from bpe_fast.streaming.encoding import Encoder, collected
from bpe_fast.streaming.joining import join_bytes, join_ids
from bpe_fast.streaming.pieces import pieces_of
from bpe_fast.streaming.special_tokens import NO_SPECIAL, Splitter
from bpe_fast.streaming.texts import Text, Texts, known_size, to_bytes
from bpe_fast.streaming.workers import Encoded

if TYPE_CHECKING:
    import tiktoken

_FEW_IDS = 256  # Python joins the bytes of fewer ids sooner than a kernel can be called


class Tokenizer:
    """Turns text into token ids and back. Get one from `bpe_fast.train` or `Tokenizer.load`.

    A tokenizer never changes, so it can be shared between threads, and it can be pickled.

    Example:
        >>> import bpe_fast
        >>> tokenizer = bpe_fast.train("arma amat arma", vocab_size=259)
        >>> tokenizer.decode(tokenizer.encode("arma virumque"))
        'arma virumque'
    """

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.options = model, options
        self.active_pretokenizer = options.pretokenizer_at(model.size)

    @property
    def vocab_size(self) -> int:
        """The number of ids, counting the bytes and the learned, special and added tokens."""
        return self.model.size

    @property
    def special_tokens(self) -> dict[str, int]:
        """The id of each special token."""
        return dict(self.model.special_tokens)

    @property
    def pretokenizer(self) -> str:
        """The name of the pre-tokenizer that it was trained with, or "pattern" for a user's own."""
        return self.options.first_pretokenizer.name

    @property
    def markers(self) -> tuple[str, ...]:
        """The kinds of marker that it was trained with, such as "boundary" and "capital"."""
        return self.options.first_pretokenizer.options()["markers"]

    @property
    def is_lossless(self) -> bool:
        """Whether decoding always gives the text back.

        It does not with `hf-whitespace`, nor if another library's tokenizer normalizes text or has
        an added token that strips white space.
        """
        changes_text = self.options.is_nfc or self._stripping_ids
        return self.active_pretokenizer.is_lossless and not changes_text

    @cached_property
    def merges(self) -> Int32s:
        """An (n, 2) array of the two ids that each of BPE's merges joins, in the order of learning.

        With byte units row i makes id 256 + i, unless the tokenizer came from another library.
        """
        return read_only(self.model.merges())

    @property
    def token_lengths(self) -> Int64s:
        """An array of how many bytes of text each id stands for.

        The marker for a missing space has -1, since it takes back the space of the next token.
        A space that boundary markers replace belongs to no one id, and only `byte_lengths` has it.
        """
        return self._extents["byte"][0]

    def encode(
        self,
        text: Text,
        *,
        allow_special: bool = False,
        dropout: float = 0,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Ids:
        """Turn one text into token ids.

        Args:
            text: A string, or raw bytes.
            allow_special: Whether a special token in the text gets its own id. By default it is
                encoded as plain text.
            dropout: The probability with which each possible merge is passed over (BPE-dropout).
            seed: Makes dropout repeatable. By default each call draws anew.
            threads: For a long text. By default one for each core, up to 16.

        Returns:
            A NumPy array of the ids: uint16 where the vocabulary fits, and otherwise uint32.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).encode("arma!")
            array([258,  33], dtype=uint16)
        """
        data = to_bytes(text)
        if not dropout and (ids := self._encoder.encode_short(data, allow_special)) is not None:
            return ids
        parts = self._encoder.stream(
            data, allow_special=allow_special, dropout=dropout, seed=seed, threads=threads
        )
        return np.concatenate([part.ids for part in parts])

    def encode_batch(
        self,
        texts: Texts,
        *,
        allow_special: bool = False,
        dropout: float = 0,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> pa.LargeListArray:
        """Turn many texts into token ids. This is several times faster than a loop over `encode`.

        Args:
            texts: An iterable of strings or bytes, or an Arrow array or column.
            allow_special: Whether a special token in a text gets its own id.
            dropout: The probability with which each possible merge is passed over.
            seed: Makes dropout repeatable.
            threads: By default one for each core, up to 16. The result never depends on it.
            progress: Whether to show a progress bar on a terminal.

        Returns:
            An Arrow array with a list of ids for each text. Its `values` and `offsets` convert to
            NumPy without a copy.

        Example:
            >>> import bpe_fast
            >>> tokenizer = bpe_fast.train("arma amat arma", vocab_size=259)
            >>> tokenizer.encode_batch(["arma", "ama"]).to_pylist()
            [[258], [97, 256]]
        """
        stream = self.encode_stream(
            texts,
            allow_special=allow_special,
            dropout=dropout,
            seed=seed,
            threads=threads,
            progress=progress,
        )
        # There are seldom more ids than bytes, and pages that are never written cost nothing.
        ids, offsets = collected(stream, self.model.dtype, min(known_size(texts) or 0, 1 << 30))
        return pa.LargeListArray.from_arrays(offsets, ids)

    def encode_stream(
        self,
        texts: Texts,
        *,
        allow_special: bool = False,
        dropout: float = 0,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> Iterator[Encoded]:
        """Encode many texts about a megabyte at a time, for ids that would not fit in memory.

        Args:
            texts: An iterable of strings or bytes, or an Arrow array or column.
            allow_special: Whether a special token in a text gets its own id.
            dropout: The probability with which each possible merge is passed over.
            seed: Makes dropout repeatable.
            threads: By default one for each core, up to 16. The result never depends on it.
            progress: Whether to show a progress bar on a terminal.

        Yields:
            The next stretch of the ids. It has the arrays `ids` and `text_ends`, which holds the
            positions in `ids` at which texts end.

        Example:
            >>> import bpe_fast
            >>> tokenizer = bpe_fast.train("arma amat arma", vocab_size=259)
            >>> for part in tokenizer.encode_stream(["arma", "ama"]):
            ...     print(part.ids, part.text_ends)
            [258  97 256] [1 3]
        """
        return self._encoder.stream(
            texts,
            allow_special=allow_special,
            dropout=dropout,
            seed=seed,
            threads=threads,
            progress=progress,
        )

    def encode_at_sizes(
        self,
        texts: Texts,
        vocab_sizes: Sequence[int],
        *,
        threads: int | None = None,
        progress: bool = False,
    ) -> Iterator[pa.LargeListArray]:
        """Encode many texts at several smaller vocabulary sizes, reading them only once.

        The ids at a smaller size are this tokenizer's ids with their last merges undone. That does
        not hold for superwords, which are refused.

        Args:
            texts: An iterable of strings or bytes, or an Arrow array or column.
            vocab_sizes: The sizes, none of which may be above this tokenizer's.
            threads: By default one for each core, up to 16.
            progress: Whether to show a progress bar on a terminal.

        Yields:
            For each size, what `truncate(size).encode_batch(texts)` returns.

        Example:
            >>> import bpe_fast
            >>> tokenizer = bpe_fast.train("arma amat arma", vocab_size=259)
            >>> [ids.to_pylist() for ids in tokenizer.encode_at_sizes(["arma"], [257, 259])]
            [[[97, 114, 256]], [[258]]]
        """
        smaller = [self.truncate(size).model for size in vocab_sizes]
        if self.options.superword_from:
            raise InputError("superwords cut the text otherwise at each size: use truncate")
        encoded = self.encode_batch(texts, threads=threads, progress=progress)
        rows = Ragged(encoded.values.to_numpy(), encoded.offsets.to_numpy())
        for model in smaller:
            if model.size == self.vocab_size:
                yield encoded
            else:
                ids, offsets = join_ids(self.model.ids_in(model), rows, threads)
                yield pa.LargeListArray.from_arrays(offsets, ids)

    def decode(self, ids: ArrayLike) -> str:
        """Turn token ids back into text.

        Args:
            ids: A flat sequence or array of ids.

        Returns:
            The text. Bytes that form no character, as when the ids end inside one, become U+FFFD.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).decode([258, 33])
            'arma!'
        """
        return self.decode_bytes(ids).decode("utf-8", "replace")

    def decode_bytes(self, ids: ArrayLike, *, threads: int | None = None) -> bytes:
        r"""Turn token ids back into exactly the bytes that were encoded.

        Args:
            ids: A flat sequence or array of ids.
            threads: For many ids. By default one for each core, up to 16.

        Returns:
            The bytes, which need not be valid UTF-8.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).decode_bytes([258, 255])
            b'arma\xff'
        """
        ids = self.model.checked(ids)
        if len(ids) < _FEW_IDS:
            joined = b"".join(map(self.model.tokens.__getitem__, ids.tolist()))
        else:
            joined = join_bytes(self.model.token_table, ids, threads)
        for step in reversed(self.active_pretokenizer.steps):
            joined = step.restore(joined)
        return joined

    def pretokenize(self, text: str) -> list[str]:
        """Cut a text into the pieces that none of this tokenizer's tokens crosses.

        Args:
            text: The text to cut.

        Returns:
            The pieces in order, without any markers. With word units, merges do join pieces. If
            another library's tokenizer normalizes text, they are normalized, and each added token
            that is not special is a piece.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma", 257, pretokenizer="latin").pretokenize("arma virumque")
            ['arma', ' virum', 'que']
        """
        splitter = Splitter(self.model.added_tokens, self.options.is_nfc, allow_special=False)
        if splitter.is_idle:
            return pieces_of(text, self.active_pretokenizer)
        pieces, added = [], list(self.model.added_tokens)
        for part, terminator in splitter.parts_of(to_bytes(text)):
            pieces += pieces_of(part.decode(), self.active_pretokenizer)
            pieces += [] if terminator == NO_SPECIAL else [added[terminator].content]
        return pieces

    def token_bytes(self, token: int) -> bytes:
        """Look up the bytes that an id stands for.

        Args:
            token: An id.

        Returns:
            Its bytes, which need not be whole characters.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).token_bytes(258)
            b'arma'
        """
        return self.model.tokens[self.model.checked([token]).item()]

    def token_text(self, token: int, errors: str = "backslashreplace") -> str:
        r"""Look up a token in a form for people to read.

        Args:
            token: An id.
            errors: What to do with a byte that is only part of a character, as for `bytes.decode`.
                By default it is written like `\xce`.

        Returns:
            The token's text, with ⇧, ⌫ and ¦ for the markers of a capital, of a missing space and
            of a boundary.

        Example:
            >>> import bpe_fast
            >>> tokenizer = bpe_fast.train("λλ", vocab_size=257)
            >>> print(tokenizer.token_text(256), tokenizer.token_text(0xCE))
            λ \xce
        """
        content = self.token_bytes(token)
        for step in reversed(self.active_pretokenizer.steps):
            content = step.readable(content)
        return content.decode("utf-8", errors)

    def offsets(self, ids: ArrayLike, *, unit: Literal["char", "byte"] = "char") -> Int64s:
        """Find where each token stands in the text that the ids encode.

        If the tokenizer normalizes text, that is the normalized text, which `decode` gives. Ids
        from which white space may have been dropped are refused.

        Args:
            ids: The ids of one text.
            unit: Whether to count characters or UTF-8 bytes. A token that holds part of a character
                spans that whole character. In text that is not UTF-8, only bytes have a meaning.

        Returns:
            An (n, 2) array of each token's start and stop.

        Example:
            >>> import bpe_fast
            >>> tokenizer = bpe_fast.train("arma amat arma", vocab_size=259)
            >>> tokenizer.offsets(tokenizer.encode("arma!")).tolist()
            [[0, 4], [4, 5]]
        """
        if unit not in ("char", "byte") or not self.active_pretokenizer.is_lossless:
            raise InputError("offsets are by 'char' or by 'byte', and need a lossless tokenizer")
        ids, (lengths, starts_inside) = self.model.checked(ids), self._extents[unit]
        if self._stripping_ids and np.isin(ids, self._stripping_ids).any():
            raise InputError("there are no offsets around an added token that strips white space")
        spans = np.zeros((len(ids), 2), np.int64)
        starts, stops = spans.T
        np.cumsum(self._with_dropped_spaces(lengths, ids), out=stops)
        if any(step.adds_bytes for step in self.active_pretokenizer.steps):
            np.maximum.accumulate(stops.clip(min=0), out=stops)  # a length may be negative
        starts[1:] = np.maximum(stops[:-1] - starts_inside[ids[1:]], 0)
        return spans

    def byte_lengths(self, ids: ArrayLike) -> Int64s:
        """Find how many bytes of a text each of its tokens stands for.

        Args:
            ids: The ids of one text.

        Returns:
            The entry of `token_lengths` for each id, plus one for a token that follows a space
            which boundary markers have replaced.

        Example:
            >>> import bpe_fast
            >>> tokenizer = bpe_fast.train("arma", vocab_size=261, markers=["boundary"])
            >>> tokenizer.byte_lengths(tokenizer.encode("arma arma")).tolist()
            [4, 5]
        """
        return self._with_dropped_spaces(self.token_lengths, self.model.checked(ids))

    def _with_dropped_spaces(self, lengths_by_id: Int64s, ids: Ids) -> Int64s:
        lengths = lengths_by_id[ids]
        for step in self.active_pretokenizer.steps:
            lengths += step.follows_dropped_space(self.model.token_table, ids)
        return lengths

    def truncate(self, vocab_size: int) -> "Tokenizer":
        """Make a smaller BPE tokenizer by dropping the last merges.

        Args:
            vocab_size: The new size.

        Returns:
            The tokenizer that training to that size would give. Special tokens get new ids.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).truncate(257).merges.tolist()
            [[109, 97]]
        """
        options, size = self.options.truncated(vocab_size)
        model = self.model.truncated(size)
        if vocab_size > self.vocab_size:
            raise InputError(f"cannot truncate {self.vocab_size} tokens to {vocab_size}")
        self.model.check_resizable(vocab_size)
        return Tokenizer(model, options)

    def with_special_token(self, token: str) -> "Tokenizer":
        """Make a tokenizer that has one more special token.

        Args:
            token: The special token, such as "[EOS]".

        Returns:
            A tokenizer in which it has the next id and all other ids are unchanged, or this
            tokenizer if it has that special token already. If it is there but is not special, as
            an added token may be, it keeps its id.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma", vocab_size=257).with_special_token("[EOS]").special_tokens
            {'[EOS]': 257}
        """
        if token in self.model.special_tokens:
            return self
        return Tokenizer(self.model.with_special_token(token), self.options.with_one_more_id())

    def old_ids(self, original: "Tokenizer") -> list[list[int]]:
        """Spell each token in the ids of the tokenizer from which this one was trained further.

        A new token's embedding can start as the mean of the embeddings of its old ids.

        Args:
            original: The earlier tokenizer.

        Returns:
            A list of ids of `original` for each id of this tokenizer. A token that both have gets
            just its one old id.

        Example:
            >>> import bpe_fast
            >>> original = bpe_fast.train("arma amat arma", vocab_size=257)
            >>> bpe_fast.train_further(original, "arma", 259).old_ids(original)[256:]
            [[256], [97, 114], [97, 114, 256]]
        """
        tokens, old_tokens = self.model.tokens, original.model.tokens
        shared = enumerate(zip(tokens, old_tokens, strict=False))
        rows = {i: [i] for i, (token, old_token) in shared if token == old_token}
        old_added = {token.content: i for token, i in original.model.added_tokens.items()}
        for token, i in self.model.added_tokens.items():
            if token.content in old_added:
                rows[i] = [old_added[token.content]]
        new = [i for i in range(self.vocab_size) if i not in rows]
        uncut = Encoder(original.model.piece_encoder, PRETOKENIZERS["none"], {})
        ids, offsets = collected(uncut.stream([tokens[i] for i in new]), original.model.dtype)
        rows |= {i: ids[a:b].tolist() for i, (a, b) in zip(new, pairwise(offsets), strict=True)}
        return [rows[i] for i in range(self.vocab_size)]

    def save(self, path: StrPath) -> None:
        """Write the tokenizer to a tokenizer.json, which Hugging Face's libraries read too.

        Args:
            path: The file to write. An existing file is replaced only if bpe-fast wrote it.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).save("tokenizer.json")
        """
        writing.write(path, self.model, self.options)

    @classmethod
    def load(cls, path: StrPath, segmenter: WordSplitter | None = None) -> "Tokenizer":
        """Read a tokenizer.json: one that `save` wrote, or another library's byte-level BPE.

        Args:
            path: The file to read.
            segmenter: The function by which the tokenizer cuts words, if it has one. A file holds
                a mapping, but never a function. With `segment_when="training"`, only
                `train_further` needs it.

        Returns:
            A tokenizer that gives the file's own ids. A post-processor, padding and truncation are
            kept for `save`, but never applied. If the file asks for something that is not
            implemented here, an `InputError` names it.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).save("tokenizer.json")
            >>> bpe_fast.Tokenizer.load("tokenizer.json")
            <Tokenizer: 259 tokens, pre-tokenizer 'words'>
        """
        tokenizer = cls(*reading.read(path, segmenter))
        if (step := tokenizer.active_pretokenizer.segmenter) and step.is_missing:
            raise InputError(f"cannot load {path}: {NOT_GIVEN}")
        return tokenizer

    def to_tiktoken(self, name: str = "bpe-fast") -> "tiktoken.Encoding":
        """Convert the tokenizer for the tiktoken library, which must be installed.

        Args:
            name: The name that the encoding gets.

        Returns:
            A tiktoken `Encoding` that gives the same ids. If none can, an `InputError` says why.

        Example:
            >>> import bpe_fast
            >>> bpe_fast.train("arma amat arma", vocab_size=259).to_tiktoken().encode("arma!")
            [258, 33]
        """
        return tiktoken_export.export(name, self.model, self.options)

    def __repr__(self) -> str:
        lossy = "" if self.is_lossless else ", lossy"
        kind = "" if self.options.algorithm == "bpe" else f" {self.options.algorithm}"
        size = f"{self.vocab_size}{kind} tokens"
        return f"<Tokenizer: {size}, pre-tokenizer {self.pretokenizer!r}{lossy}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.options)

    @cached_property
    def _encoder(self) -> Encoder:
        model, is_nfc = self.model, self.options.is_nfc
        return Encoder(model.piece_encoder, self.active_pretokenizer, model.added_tokens, is_nfc)

    @cached_property
    def _stripping_ids(self) -> list[int]:
        return [i for token, i in self.model.added_tokens.items() if token.strips]

    @cached_property
    def _extents(self) -> dict[str, tuple[Int64s, Bools]]:
        """The tables from which `offsets` is computed: two arrays by id, under "byte" and "char".

        The first has how many bytes, or characters, of the text start in each token. The second has
        whether the token starts in the middle of one.
        """
        token_bytes, offsets = self.model.token_table
        weights = np.ones(len(token_bytes), np.int8)
        for step in self.active_pretokenizer.steps:
            weights -= step.added_bytes(token_bytes)
        inside = {"byte": np.zeros(len(token_bytes), bool), "char": token_bytes & 0xC0 == 0x80}
        return {
            unit: (
                read_only(np.diff(offsets_of(weights * ~continues)[offsets])),
                continues[offsets[:-1]],
            )
            for unit, continues in inside.items()
        }
