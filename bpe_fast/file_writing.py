"""Write Hugging Face's tokenizer.json. Our header goes in `model.bpe_fast`, which its readers pass
over."""

import json
from pathlib import Path
from typing import Any

from bpe_fast import storage, unicode
from bpe_fast.byte_spelling import spell
from bpe_fast.dialect import portable
from bpe_fast.options import Options
from bpe_fast.pretokenizers import Pretokenizer
from bpe_fast.storage import StrPath
from bpe_fast.vocabulary import Vocabulary

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
_NO_STRIPPING = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}


def pre_tokenizer_steps(pretokenizer: Pretokenizer) -> list[dict[str, Any]]:
    """GPT-2's pattern is built into the format, and other libraries have fast paths for it."""
    if pretokenizer.name == "gpt2":
        return [{**_BYTE_LEVEL, "use_regex": True}]
    if pretokenizer.name == "gpt2-digits":
        return [{"type": "Digits", "individual_digits": True}, {**_BYTE_LEVEL, "use_regex": True}]
    if pretokenizer.name == "none":
        return [{**_BYTE_LEVEL, "use_regex": False}]
    pattern = pretokenizer.pattern if pretokenizer.is_built_in else portable(pretokenizer.pattern)
    if pattern is None:  # a type of our own, so that other readers refuse the file
        return [{"type": "BpeFastPattern", "pattern": pretokenizer.pattern}]
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    return [split, {**_BYTE_LEVEL, "use_regex": False}]


def check_output(path: StrPath) -> None:
    def is_tokenizer(file: Path) -> bool:
        with file.open("rb") as opened:
            start = opened.read(1 << 12)
        return start.lstrip().startswith(b"{") and b'"added_tokens"' in start

    storage.check_replaceable(path, "tokenizer", is_tokenizer)


def write(path: StrPath, vocabulary: Vocabulary, options: Options) -> None:
    check_output(path)
    names = [spell(token) for token in vocabulary.tokens]
    special_ids = vocabulary.ids[vocabulary.first_special :].tolist()
    for token, content in zip(special_ids, vocabulary.special_tokens, strict=True):
        names[token] = content
    ids = {name: token for token, name in enumerate(names)}
    if len(ids) < len(names):
        raise ValueError("two tokens have the same bytes, which tokenizer.json cannot hold")
    first_step, *more_steps = steps = pre_tokenizer_steps(options.pretokenizer)
    header = storage.stamp(
        "tokenizer",
        pretokenizer=options.pretokenizer.name,
        pattern=options.pretokenizer.pattern,
        unicode_version=unicode.VERSION,
        ties=options.ties,
        min_frequency=options.min_frequency,
        max_token_length=options.max_token_length,
    )
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": token, "content": names[token], **_NO_STRIPPING, "special": True}
            for token in special_ids
        ],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps} if more_steps else first_step,
        "post_processor": None,
        "decoder": {**_BYTE_LEVEL, "use_regex": False},
        "model": {
            "type": "BPE",
            "bpe_fast": header,
            "vocab": ids,
            "merges": [[names[a], names[b]] for a, b in vocabulary.ids[vocabulary.merges].tolist()],
        },
    }
    with storage.atomic_file(path) as temporary:
        temporary.write_text(json.dumps(document, ensure_ascii=False), "utf-8")
