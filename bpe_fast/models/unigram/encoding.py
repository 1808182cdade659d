"""Encode pieces by a Unigram vocabulary: each gets the spelling with the highest score."""

from bpe_fast.arrays import IdRows, Int64s, Pieces
from bpe_fast.kernels.vectors import CHUNK
from bpe_fast.models.model import Model
from bpe_fast.models.unigram.lattices import TokenFinder, best_spellings
from bpe_fast.streaming.piece_encoder import PieceEncoder


class ViterbiEncoder(PieceEncoder):
    """Turns pieces into ids. Token i of the finder has the id i and the score `scores[i]`."""

    def __init__(self, model: Model, finder: TokenFinder, scores: Int64s) -> None:
        self._model, self._finder, self._scores, self.dtype = model, finder, scores, model.dtype

    def encode(self, pieces: Pieces) -> IdRows:
        return best_spellings(self._finder.lattice(pieces), self._scores, self.dtype)

    def likely_pieces(self) -> list[bytes]:
        """Return the most probable tokens, unless they are long."""
        return [token for token in self._model.tokens[: 1 << 16] if len(token) < CHUNK]
