"""Unigram and MinGram: each token has a score, and a piece gets the spelling with the best sum.

`seeds` finds the substrings from which Unigram starts, `training` prunes the seeds of either
algorithm, and `scores` turns counts into scores. `lattices` finds and weighs the spellings of
pieces, for training and for `encoding`. `stored` writes and reads the result as JSON.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from bpe_fast.arrays import Json, ragged_of
from bpe_fast.errors import InputError
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.models.model import Model, check_special_tokens
from bpe_fast.models.unigram import stored
from bpe_fast.models.unigram.encoding import ViterbiEncoder
from bpe_fast.models.unigram.lattices import TokenFinder
from bpe_fast.models.unigram.training import Learned, learn_mingram, learn_unigram
from bpe_fast.models.units import Unit
from bpe_fast.options import Options
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.streaming.added_tokens import AddedToken
from bpe_fast.streaming.counting import TrainingText
from bpe_fast.streaming.piece_encoder import PieceEncoder


class Unigram(Model):
    """A Unigram model (Kudo 2018). `untrained` and `from_json` make one.

    Its ids are the 256 bytes, the other tokens from the most probable on, and the added tokens.
    """

    shortage = "no substring is left to learn"
    _learn = staticmethod(learn_unigram)

    def __init__(self, learned: Learned, added_tokens: Iterable[AddedToken]) -> None:
        ids = {token: i for i, token in enumerate(added_tokens, len(learned.tokens))}
        super().__init__(len(learned.tokens) + len(ids), ids)
        self.learned = learned

    @classmethod
    def untrained(
        cls, text: TrainingText, options: Options, special_tokens: Sequence[str], size: int
    ) -> Self:
        only_bytes = Vocabulary([], special_tokens)
        only_bytes.merges_for(size)
        learned = Learned(only_bytes.merged_bytes, np.zeros(256, np.int64))
        return cls(learned, only_bytes.added_tokens)

    @classmethod
    def from_json(cls, section: Json, added: Mapping[AddedToken, int], unit: Unit) -> Self:
        return cls(stored.learned_of(section, added), added)

    def to_json(self) -> Json:
        return stored.section_of(self.learned, [token.content for token in self.added_tokens])

    def token_bytes(self) -> list[bytes]:
        return self.learned.tokens + [token.content.encode() for token in self.added_tokens]

    def piece_encoder(self) -> PieceEncoder:
        return ViterbiEncoder(self, self._finder, self.learned.scores)

    def trained(
        self, text: TrainingText, pretokenizer: Pretokenizer, size: int, options: Options
    ) -> Self:
        """Return a model that is trained from the start. It keeps only this one's added tokens."""
        learned = self._learn(text, pretokenizer, size - len(self.added_tokens), options)
        return type(self)(learned, self.added_tokens)

    def truncated(self, size: int) -> Self:
        self.check_resizable(size)
        return self

    def check_resizable(self, size: int) -> None:
        raise InputError(
            f"a {type(self).__name__} tokenizer cannot be truncated or trained further, "
            "as only BPE can: train a new one at the size that you need"
        )

    def with_special_token(self, token: str) -> Self:
        check_special_tokens([token])
        added = {each.content: each for each in self.added_tokens}
        added[token] = added.get(token, AddedToken(token))._replace(special=True)
        return type(self)(self.learned, added.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.learned, list(self.added_tokens))  # without the large finder

    @cached_property
    def _finder(self) -> TokenFinder:
        return TokenFinder(ragged_of(self.learned.tokens))


class MinGram(Unigram):
    """A MinGram model (arXiv 2606.27019): a Unigram whose scores favour the fewest tokens."""

    shortage = Model.shortage  # its seeds are BPE's
    _learn = staticmethod(learn_mingram)
