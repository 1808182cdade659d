"""Byte-pair encoding: training joins the most frequent pair of tokens, again and again.

`vocabulary` numbers the tokens, `training` learns the merges, and `stored` writes and reads them as
JSON. `tables` lays them out for the kernels, `encoding` applies them to pieces, and `one_call` to
single texts. `live_merges` and `whole_pieces` serve the files that were converted from tiktoken.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from bpe_fast.arrays import Counted, IdRows, Int32s, Json, Pieces, Ragged, Strings, offsets_of
from bpe_fast.arrow import as_arrow
from bpe_fast.kernels.encoding.merge_lookup import MergeTables
from bpe_fast.models.bpe import stored
from bpe_fast.models.bpe.encoding import MergeEncoder, WordMergeEncoder
from bpe_fast.models.bpe.tables import merge_tables
from bpe_fast.models.bpe.training import learn
from bpe_fast.models.bpe.vocabulary import MAX_SIZE, Vocabulary
from bpe_fast.models.bpe.whole_pieces import WholePieceEncoder, WholeTokens
from bpe_fast.models.model import Model
from bpe_fast.models.units import Unit
from bpe_fast.options import Options
from bpe_fast.parallel import map_in_order
from bpe_fast.pretokenization.patterns import PRETOKENIZERS, Pretokenizer
from bpe_fast.streaming.added_tokens import AddedToken
from bpe_fast.streaming.blocks import blocks_of_pieces
from bpe_fast.streaming.counting import TrainingText
from bpe_fast.streaming.encoding import Encoder, collected
from bpe_fast.streaming.piece_encoder import PieceEncoder


class Bpe(Model):
    """A BPE model. `untrained` and `from_json` make one."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary.size, vocabulary.added_tokens)
        self.vocabulary = vocabulary

    @classmethod
    def untrained(
        cls, text: TrainingText, options: Options, special_tokens: Sequence[str], size: int
    ) -> "Bpe":
        """Return a model with only the base and special tokens, from which training starts.

        `size` is checked, and with word units decides how many words are base tokens.
        """
        unit = options.unit
        # A size that cannot be reached is refused before the text is read, where that is possible.
        Vocabulary([], special_tokens).merges_for(size if unit.is_lossless else MAX_SIZE)
        base = unit.base(text.pieces(options.first_pretokenizer), size, len(special_tokens))
        return cls(Vocabulary([], special_tokens, base.ids, unit, base.tokens))

    @classmethod
    def from_json(cls, section: Json, added: Mapping[AddedToken, int], unit: Unit) -> "Bpe":
        return cls(stored.vocabulary_of(section, added, unit))

    def to_json(self) -> Json:
        return stored.section_of(self.vocabulary)

    def token_bytes(self) -> list[bytes]:
        return self.vocabulary.token_bytes()

    def merges(self) -> Int32s:
        return self.vocabulary.ids[self.vocabulary.merges]

    def piece_encoder(self) -> PieceEncoder:
        kind = WordMergeEncoder if self.vocabulary.unit.merges_cross_pieces else MergeEncoder
        merger = kind(self.vocabulary, self._tables)
        return WholePieceEncoder(merger, self._whole_tokens) if self._whole_tokens else merger

    def trained(
        self, text: TrainingText, pretokenizer: Pretokenizer, size: int, options: Options
    ) -> "Bpe":
        start = self.vocabulary
        n_new = start.merges_for(size) - len(start.merges)
        by_text = start.unit.merges_cross_pieces
        pieces = text.pieces(PRETOKENIZERS["none"] if by_text else pretokenizer)
        rows, counts = self._whole_tokens.without(pieces) if self._whole_tokens else pieces
        start.require_bytes(rows.values[: rows.offsets[-1]])
        if start.first_special == 256:  # each byte is its own token, so nothing need be encoded
            tokens: Strings | IdRows = rows
        elif by_text:
            tokens = self._numbered()._encode_texts(rows, pretokenizer, text.threads)
        else:
            tokens = self._numbered().encode_pieces(rows, text.threads)
        sizes = np.diff(rows.offsets)
        new = learn(Counted(tokens, counts), sizes, start, n_new, options, text.progress)
        grown = Bpe(start.extended(new, options.keeps_ids))
        if options.keeps_ids and len(set(made := grown.vocabulary.merged_bytes)) < len(made):
            # A token was made again because its old merge never applies. It should keep its id.
            live = Bpe(stored.without_dead_merges(start))
            if len(live.vocabulary.merges) < len(start.merges):
                return live.trained(text, pretokenizer, size, options)
        if len(new) == n_new and grown.size < size:  # some merges made tokens that had ids already
            return grown.trained(text, pretokenizer, size, options)
        return grown

    def truncated(self, size: int) -> "Bpe":
        return Bpe(self.vocabulary.truncated(size))

    def check_resizable(self, size: int) -> None:
        self.vocabulary.unit.check_same_base(len(self.vocabulary.base_tokens), self.size, size)

    def ids_in(self, smaller: Model) -> IdRows:
        if not isinstance(smaller, Bpe):
            raise TypeError("only a truncated BPE model has the ids of a larger one")
        return self.vocabulary.ids_in(smaller.vocabulary)

    def with_special_token(self, token: str) -> "Bpe":
        return Bpe(self.vocabulary.with_special_token(token))

    def __reduce__(self) -> tuple[type["Bpe"], tuple[Vocabulary]]:
        return Bpe, (self.vocabulary,)  # the tables are large, and quick to make again

    @cached_property
    def _tables(self) -> MergeTables:
        return merge_tables(self.vocabulary)

    @cached_property
    def _whole_tokens(self) -> WholeTokens | None:
        ids = self.vocabulary.whole_tokens()
        return WholeTokens(ids) if ids else None

    def _numbered(self) -> "Bpe":
        """Return this model with each token's number as its id, which is what the trainer takes."""
        return Bpe(self.vocabulary.with_plain_ids(self.vocabulary.merges))

    def encode_pieces(self, pieces: Strings, threads: int | None) -> IdRows:
        """Return a row of uint32 ids for each of many distinct pieces, by the merges alone."""

        def new_worker() -> Callable[[Pieces], IdRows]:
            return MergeEncoder(self.vocabulary, self._tables, np.uint32).encode

        blocks = list(map_in_order(new_worker, blocks_of_pieces(pieces), threads))
        lengths = np.concatenate([np.diff(block.offsets) for block in blocks])
        return Ragged(np.concatenate([block.values for block in blocks]), offsets_of(lengths))

    def _encode_texts(
        self, texts: Strings, pretokenizer: Pretokenizer, threads: int | None
    ) -> IdRows:
        encoder = Encoder(self.piece_encoder, pretokenizer, self.added_tokens)
        stream = encoder.stream(as_arrow(texts, pa.large_binary()), threads=threads)
        return collected(stream, np.uint32, room=int(texts.offsets[-1]))
