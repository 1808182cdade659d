"""Hugging Face's tokenizer.json, with our header in `model.bpe_fast`, which its readers ignore."""

import json
from pathlib import Path
from typing import Any

from bpe_fast import pretokenizers, storage, unicode
from bpe_fast.byte_spelling import ALPHABET
from bpe_fast.storage import StrPath
from bpe_fast.vocabulary import Vocabulary

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}


def write(path: StrPath, vocabulary: Vocabulary, pretokenizer: str) -> None:
    text = json.dumps(_document(vocabulary, pretokenizer), ensure_ascii=False)
    with storage.atomic_file(path) as temporary:
        temporary.write_text(text, "utf-8")


def read(path: StrPath) -> tuple[Vocabulary, str]:
    """The vocabulary and the pre-tokenizer's name."""
    try:
        document = json.loads(Path(path).read_bytes())
        model = document["model"]
        header = storage.check_stamp(model.get("bpe_fast"), "tokenizer", path)
        merges = [[model["vocab"][part] for part in pair] for pair in model["merges"]]
        vocabulary = Vocabulary(merges, [token["content"] for token in document["added_tokens"]])
        if document != _document(vocabulary, header["pretokenizer"]):
            raise ValueError("its parts do not agree")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"cannot load the tokenizer {path}: {error}") from error
    return vocabulary, header["pretokenizer"]


def _document(vocabulary: Vocabulary, pretokenizer: str) -> dict[str, Any]:
    names = list(ALPHABET)
    merges = []
    for left, right in vocabulary.merges.tolist():
        merges.append([names[left], names[right]])
        names.append(names[left] + names[right])
    names += vocabulary.special_tokens
    pattern = {"Regex": pretokenizers.lookup(pretokenizer).pattern}
    split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": token, "content": names[token], **plain, "special": True}
            for token in range(vocabulary.first_special, vocabulary.size)
        ],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL]},
        "post_processor": None,
        "decoder": _BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "bpe_fast": storage.stamp(
                "tokenizer", pretokenizer=pretokenizer, unicode_version=unicode.VERSION
            ),
            "vocab": {name: token for token, name in enumerate(names)},
            "merges": merges,
        },
    }
