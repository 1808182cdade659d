"""Keep the sections of a tokenizer.json that shape a model's input, which `encode` never applies.

They are the post-processor, the padding and the truncation. The ids in them are held as the names
of their tokens, so that they stay right when a tokenizer's ids change.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from bpe_fast.arrays import Json
from bpe_fast.errors import InputError

SECTIONS = ("truncation", "padding", "post_processor")


def with_names(document: Json) -> Json:
    """Return those of the `SECTIONS` that a tokenizer.json has, with names in place of ids."""
    sections = {key: document[key] for key in SECTIONS if document.get(key)}
    if not sections:
        return sections
    names = {token: name for name, token in _ids_by_name(document).items()}
    return _converted(sections, lambda token: names.get(token, token))


def with_ids(sections: Json, document: Json) -> Json:
    """Return all the `SECTIONS` of a tokenizer.json, given what `with_names` returned."""
    ids = _ids_by_name(document) if sections else {}

    def id_of(name: str | int) -> int:
        if isinstance(name, str) and name not in ids:
            raise InputError(f"the post-processor or the padding needs the dropped token {name!r}")
        return ids[name] if isinstance(name, str) else name

    return dict.fromkeys(SECTIONS) | _converted(sections, id_of)


def _ids_by_name(document: Json) -> dict[str, int]:
    vocab = document["model"]["vocab"]
    if isinstance(vocab, list):  # a Unigram lists each name with its score
        vocab = {name: token for token, (name, _) in enumerate(vocab)}
    return vocab | {token["content"]: token["id"] for token in document.get("added_tokens", [])}


def _converted(sections: Json, convert: Callable[[Any], Any]) -> Json:
    """Return a copy of the sections in which `convert` has been applied to every token."""
    sections = deepcopy(sections)
    if padding := sections.get("padding"):
        padding["pad_id"] = convert(padding["pad_id"])
    if processor := sections.get("post_processor"):
        _convert_processor(processor, convert)
    return sections


def _convert_processor(processor: Json, convert: Callable[[Any], Any]) -> None:
    match processor["type"]:
        case "Sequence":
            for each in processor["processors"]:
                _convert_processor(each, convert)
        case "TemplateProcessing":
            for token in processor["special_tokens"].values():
                token["ids"] = list(map(convert, token["ids"]))
        case "RobertaProcessing" | "BertProcessing":
            for name_and_id in (processor["cls"], processor["sep"]):
                name_and_id[1] = convert(name_and_id[1])
        case other if other != "ByteLevel":
            raise InputError(f"the post-processor {other} is not supported")
