"""Run a tokenizer that our kernels cannot, such as a WordPiece, by Hugging Face's `tokenizers`."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import ArrayLike

from bpe_fast import storage
from bpe_fast.errors import InputError
from bpe_fast.models.byte_spelling import ALPHABET, unspell
from bpe_fast.storage import StrPath
from experiments.tokenization.other_library import OtherLibraryTokenizer

_BYTE_NAME = re.compile("<0x([0-9A-Fa-f]{2})>")


class ForeignTokenizer(OtherLibraryTokenizer):
    """A `StudyTokenizer` that is run by `tokenizers`, in version 0.23 or 1.x."""

    @classmethod
    def load(cls, path: StrPath) -> "ForeignTokenizer":
        content = Path(path).read_bytes()
        try:
            return cls(tokenizers.Tokenizer.from_str(content.decode()))
        except Exception as error:  # 0.23 raises nothing more specific
            raise InputError(f"cannot load the tokenizer {path}: {error}") from error

    def __init__(self, loaded: Any) -> None:
        document: Any = {**json.loads(loaded.to_str()), "truncation": None, "padding": None}
        if "dropout" in document["model"]:  # it is for training, and would make scores random
            document["model"]["dropout"] = None
        self._json, self._decoder = (
            json.dumps(document, ensure_ascii=False),
            str(document["decoder"]),
        )
        self._runner: Any = tokenizers.Tokenizer.from_str(self._json)
        self._settings = {"add_special_tokens": False}
        # Special tokens in the text are to be plain text, which each version asks in its own way.
        if hasattr(self._runner, "compile"):
            self._runner = self._runner.compile()
            self._settings["encode_special_tokens"] = True
        else:
            self._runner.encode_special_tokens = True
        self.vocab_size = max(self._runner.get_vocab().values()) + 1
        added = document["added_tokens"]
        self.special_tokens = {token["content"]: token["id"] for token in added if token["special"]}
        self._added_ids = {token["id"] for token in added}

    def with_special_token(self, token: str) -> "ForeignTokenizer":
        loaded: Any = tokenizers.Tokenizer.from_str(self._json)
        loaded.add_special_tokens([token])
        return ForeignTokenizer(loaded)

    def save(self, path: StrPath) -> None:
        storage.write_text(path, self._json)

    def _encode_batch(self, texts: list[str]) -> list[list[int]]:
        return [row.ids for row in self._runner.encode_batch(texts, **self._settings)]

    def decode(self, ids: ArrayLike) -> str:
        return self._runner.decode(np.asarray(ids).tolist(), skip_special_tokens=False)

    def _token_bytes(self, token: int) -> bytes:
        name = self._runner.id_to_token(token) or ""
        if not name or token in self._added_ids:
            return name.encode()
        # The library decodes only to whole characters, so tokens that spell bytes are read here.
        if "'ByteLevel'" in self._decoder and all(character in ALPHABET for character in name):
            return unspell(name)
        if "'ByteFallback'" in self._decoder and (byte := _BYTE_NAME.fullmatch(name)):
            return bytes.fromhex(byte[1])
        letter, before, after = self._surroundings
        return (
            self.decode([letter, token, letter]).removeprefix(before).removesuffix(after).encode()
        )

    @cached_property
    def _surroundings(self) -> tuple[int, str, str]:
        """A letter's id, its decoded text at the start of a text, and its decoded text after that.

        `_token_bytes` decodes a token between two of this letter and strips those texts off,
        because decoders may drop a space from the first or the last token of a text.
        """
        letters = [
            t for name, t in self._runner.get_vocab().items() if len(name) == 1 and name.isalnum()
        ]
        letter = min(letters, default=0)
        before = self.decode([letter])
        return letter, before, self.decode([letter, letter]).removeprefix(before)
