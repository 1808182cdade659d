"""Run a SentencePiece `.model` by that library, which must be installed."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bpe_fast import storage
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from experiments.tokenization.other_library import OtherLibraryTokenizer

# Studies keep every tokenizer as a tokenizer.json. This one's has a type that other readers refuse.
_SAVED_START = b'{"model": {"type": "BpeFastSentencePiece"'


def is_sentencepiece(path: Path) -> bool:
    """Return whether a file is a `.model`, or one that `SentencePieceTokenizer.save` wrote."""
    with path.open("rb") as file:
        return path.suffix.lower() == ".model" or file.read(len(_SAVED_START)) == _SAVED_START


class SentencePieceTokenizer(OtherLibraryTokenizer):
    """A `StudyTokenizer` that is run by `sentencepiece`. Special tokens follow the model's ids."""

    @classmethod
    def load(cls, path: StrPath) -> "SentencePieceTokenizer":
        """Read a `.model`, or a file that `save` wrote."""
        content = Path(path).read_bytes()
        try:
            if not content.startswith(_SAVED_START):
                return cls(content)
            saved = json.loads(content)["model"]
            return cls(base64.b64decode(saved["proto"]), saved["special_tokens"])
        except (ModuleNotFoundError, RuntimeError, ValueError, KeyError) as error:
            raise InputError(f"cannot load the SentencePiece model {path}: {error}") from error

    def __init__(self, proto: bytes, special_tokens: Sequence[str] = ()) -> None:
        import sentencepiece  # not a dependency: whoever has such a model has it

        self._proto, self._runner = proto, sentencepiece.SentencePieceProcessor()
        self._runner.load_from_serialized_proto(proto)
        self._n_pieces: int = self._runner.get_piece_size()
        self.special_tokens = {token: i for i, token in enumerate(special_tokens, self._n_pieces)}
        self.vocab_size = self._n_pieces + len(special_tokens)

    def with_special_token(self, token: str) -> "SentencePieceTokenizer":
        return SentencePieceTokenizer(self._proto, list({**self.special_tokens, token: None}))

    def save(self, path: StrPath) -> None:
        model = {
            "type": "BpeFastSentencePiece",
            "proto": base64.b64encode(self._proto).decode(),
            "special_tokens": list(self.special_tokens),
        }
        storage.write_text(path, json.dumps({"model": model}))

    def _encode_batch(self, texts: list[str]) -> list[list[int]]:
        return self._runner.encode(texts)

    def decode(self, ids: ArrayLike) -> str:
        flat = np.asarray(ids, np.int64)
        first, *others = np.split(flat, np.flatnonzero(flat >= self._n_pieces))
        later = (self.token_text(run[0]) + self._runner.decode(run[1:].tolist()) for run in others)
        return self._runner.decode(first.tolist()) + "".join(later)

    def _token_bytes(self, token: int) -> bytes:
        if token >= self._n_pieces:
            return list(self.special_tokens)[token - self._n_pieces].encode()
        name = self._runner.id_to_piece(token)
        if self._runner.is_byte(token):  # its name is such as <0x41>
            return bytes.fromhex(name[3:5])
        return name.replace("▁", " ").encode()
