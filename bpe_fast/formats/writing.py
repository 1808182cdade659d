"""Write a tokenizer as Hugging Face's tokenizer.json.

Our header goes in `model.bpe_fast`, which other readers pass over. Whatever the format cannot
express gets a component type of our own, so that they refuse the file rather than misread it.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from bpe_fast import storage
from bpe_fast.arrays import Json
from bpe_fast.formats import batching
from bpe_fast.formats.dialect import portable
from bpe_fast.models.model import Model
from bpe_fast.models.units import BYTE_LEVEL, Unit
from bpe_fast.options import Options
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.patterns import DEEPSEEK_SPLITS, Pretokenizer
from bpe_fast.pretokenization.steps import split_component
from bpe_fast.storage import StrPath

# The byte-level component has GPT-2's pattern built in, and other libraries have fast paths for it.
_GPT2 = {**BYTE_LEVEL, "use_regex": True}
_BUILT_INTO_BYTE_LEVEL: dict[str, list[Json]] = {
    "gpt2": [_GPT2],
    "gpt2-digits": [{"type": "Digits", "individual_digits": True}, _GPT2],
}
# The pre-tokenizers that are not written as one split by their own pattern.
_SPLITS: dict[str, Sequence[str]] = {"none": (), "deepseek3": DEEPSEEK_SPLITS}


def write(path: StrPath, model: Model, options: Options) -> None:
    """Write a model and its options as a tokenizer.json.

    Raise `InputError` if `path` holds anything but a tokenizer that this project wrote.
    """
    check_output(path)
    storage.write_text(path, json.dumps(document_of(model, options), ensure_ascii=False))


def check_output(path: StrPath) -> None:
    """Raise `InputError` if `path` is a file with anything in it but a tokenizer that we wrote."""
    storage.check_replaceable(path, "tokenizer written by bpe-fast", _is_ours)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        if b'"added_tokens"' not in file.read(1 << 12):  # so that no large input is parsed
            return False
    try:
        return json.loads(path.read_bytes())["model"]["bpe_fast"]["format"] == "tokenizer"
    except (ValueError, LookupError, TypeError):
        return False


def document_of(model: Model, options: Options) -> Json:
    """Return the whole content of the tokenizer.json."""
    components = components_of(options.pretokenizer_at(model.size), options.unit)
    sequence = {"type": "Sequence", "pretokenizers": components}
    header = storage.stamp("tokenizer", unicode_version=unicode.VERSION, options=options.by_name())
    if segmenter := options.pretokenizer_at(model.size).segmenter:
        header |= segmenter.record()
    section = model.to_json()
    added = [{"id": i, **token._asdict()} for token, i in model.added_tokens.items()]
    kept = batching.with_ids(options.batching, {"model": section, "added_tokens": added})
    return {
        "version": "1.0",
        "truncation": kept["truncation"],
        "padding": kept["padding"],
        "added_tokens": added,
        "normalizer": {"type": "NFC"} if options.is_nfc else None,
        "pre_tokenizer": sequence if len(components) > 1 else next(iter(components), None),
        "post_processor": kept["post_processor"],
        "decoder": options.unit.decoder,
        "model": {"bpe_fast": header, **section},
    }


def components_of(pretokenizer: Pretokenizer, unit: Unit) -> list[Json]:
    """Return the `pre_tokenizer` components of a tokenizer.json that cut as `pretokenizer` does.

    `unit` decides whether they include the `ByteLevel` component, which spells text byte by byte.
    """
    pattern = pretokenizer.pattern if pretokenizer.is_built_in else portable(pretokenizer.pattern)
    last: list[Json] = [{**BYTE_LEVEL, "use_regex": False}] if unit.is_byte_level else []
    if pattern is None:
        components, last = [{"type": "BpeFastPattern"}], []
    elif last and pretokenizer.name in _BUILT_INTO_BYTE_LEVEL:
        components, last = _BUILT_INTO_BYTE_LEVEL[pretokenizer.name], []
    else:
        components = list(map(split_component, _SPLITS.get(pretokenizer.name, [pattern])))
    for step in pretokenizer.steps:
        components = step.add_to_file(components)
    return components + last
