"""Other models' tokenizers: real files where they are cached, and small ones of the same build."""

import json
from pathlib import Path

import huggingface_hub
import pytest
import tokenizers

from bpe_fast import Tokenizer
from bpe_fast.models.byte_spelling import ALPHABET

HUB_NAMES = Path(__file__).with_suffix(".txt").read_text("ascii").split()

# The patterns as the models' files spell them.
_START = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?"
_END = r"+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
SPLITS = {
    "llama3": [_START + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]" + _END],
    "qwen2": [_START + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]" + _END],
    "qwen35": [_START + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]" + _END],
    "deepseek3": [
        r"\p{N}{1,3}",
        "[一-龥\u3040-ゟ゠-ヿ]+",
        "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+"
        "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*"
        "|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
    ],
}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


def hub_file(name):
    try:
        return huggingface_hub.hf_hub_download(name, "tokenizer.json", local_files_only=True)
    except (OSError, huggingface_hub.errors.EntryNotFoundError):
        pytest.skip(f"{name} is not in the cache, which `make test` fills if it can")


def added(content, *flags):
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"content": content, **{name: name in flags for name in names}}


def every_split(names):
    """The merges that converting from tiktoken lists: all ways to join two tokens into a third."""
    known = {*ALPHABET, *names}
    cuts = ([name[:cut], name[cut:]] for name in names for cut in range(1, len(name)))
    return [pair for pair in cuts if known.issuperset(pair)]


def document(names=(), merges=(), tokens=(), splits=(), first=(), model=None, **sections):
    """A tokenizer.json whose vocabulary has `first`, the bytes and `names`, and then `tokens`."""
    vocab = {name: i for i, name in enumerate([*first, *sorted(ALPHABET), *names])}
    ids = dict(vocab)
    cuts = [
        {"type": "Split", "pattern": {"Regex": each}, "behavior": "Isolated", "invert": False}
        for each in splits
    ]
    cuts.append(BYTE_LEVEL | {"use_regex": not splits})
    return {
        "version": "1.0",
        "added_tokens": [{"id": ids.setdefault(t["content"], len(ids)), **t} for t in tokens],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": cuts},
        "decoder": BYTE_LEVEL,
        "model": {"type": "BPE", **(model or {}), "vocab": vocab, "merges": list(merges)},
        **sections,
    }


def written(content, folder):
    path = folder / "theirs.json"
    path.write_text(json.dumps(content))
    return str(path)


def assert_same_ids(ours: Tokenizer, path, texts):
    """Check the ids against those of `tokenizers`, with special tokens allowed and without."""
    theirs = tokenizers.Tokenizer.from_file(str(path))
    theirs.no_padding()
    theirs.no_truncation()
    assert ours.vocab_size == theirs.get_vocab_size()
    for allowed in (True, False):
        theirs.encode_special_tokens = not allowed
        expected = [row.ids for row in theirs.encode_batch(texts, add_special_tokens=False)]
        assert ours.encode_batch(texts, allow_special=allowed).to_pylist() == expected
        assert [ours.encode(t, allow_special=allowed).tolist() for t in texts[-8:]] == expected[-8:]
