"""Convert a BPE vocabulary to and from the `model` section of a tokenizer.json."""

from collections.abc import Mapping

from bpe_fast.arrays import Json
from bpe_fast.errors import InputError
from bpe_fast.models.bpe.live_merges import are_in_order, live_merges
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.models.byte_spelling import check_distinct, spell, unspell
from bpe_fast.models.units import ABSENT, Unit
from bpe_fast.streaming.added_tokens import AddedToken

# Where merges cross pieces, several tokens may have the same bytes, so merges go by number.
_BY_NUMBER = "BpeFastWords"


def section_of(vocabulary: Vocabulary) -> Json:
    """Return the `model` section of a tokenizer.json for this vocabulary."""
    unit, merges = vocabulary.unit, vocabulary.ids[vocabulary.merges].tolist()
    if unit.merges_cross_pieces:
        words = list(map(spell, vocabulary.base_tokens))
        return {"type": _BY_NUMBER, "words": words, "merges": merges}
    names = list(map(unit.name_of, vocabulary.token_bytes()))
    unmerged_ids = vocabulary.ids[vocabulary.first_special :].tolist()
    for name, token in zip(vocabulary.unmerged, unmerged_ids, strict=True):
        names[token] = name
    check_distinct(names)
    ids = {name: token for token, name in enumerate(names)}
    named_merges = [[names[left], names[right]] for left, right in merges]
    settings = unit.model_settings | ({"ignore_merges": True} if vocabulary.ignore_merges else {})
    return {"type": "BPE", **settings, "vocab": ids, "merges": named_merges}


def vocabulary_of(section: Json, added: Mapping[AddedToken, int], unit: Unit) -> Vocabulary:
    """Return the vocabulary that the `model` section of a tokenizer.json describes.

    `added` maps each of the file's added tokens to its id.
    """
    read = _by_number if unit.merges_cross_pieces else _by_name
    return read(section, added, unit)


def _by_number(section: Json, added: Mapping[AddedToken, int], unit: Unit) -> Vocabulary:
    words = list(map(unspell, section["words"]))
    merges = [tuple(pair) for pair in section["merges"]]
    has_repeats = len(set(words)) < len(words) or len(set(merges)) < len(merges)
    if has_repeats or any(len(word) < 2 for word in words):  # a single byte is a token already
        raise InputError("a word or a merge is there twice, or a word has under two bytes")
    return Vocabulary(merges, [token.content for token in added], None, unit, words)


def _by_name(section: Json, added: Mapping[AddedToken, int], unit: Unit) -> Vocabulary:
    added_ids = {token.content: number for token, number in added.items()}
    ids, ignore_merges = added_ids | section["vocab"], bool(section.get("ignore_merges"))
    if not all(type(i) is int and i >= 0 for i in [*ids.values(), *added.values()]):
        raise InputError("an id is not a whole number of 0 or more")
    base_names = [name for name in filter(unit.is_base_name, ids) if name not in added_ids]
    names = [*unit.byte_names, *base_names]
    merges = _merges(section, [name for name in names if name in ids], ignore_merges)
    names += map("".join, merges)
    numbers = {name: number for number, name in enumerate(names)}
    unmerged = [name for name in ids if name not in numbers]
    if not unit.is_byte_level and (stray := set(unmerged) - set(added_ids)):
        raise InputError(f"the token {min(stray)!r} is neither merged nor special")
    for name, token in added_ids.items():
        if ids[name] != token:
            raise InputError(f"the added token {name!r} has another id in the vocabulary")
        if name in numbers and unit.name_of(name.encode()) != name:
            raise InputError(f"the added token {name!r} has the id of a token of other bytes")
    return Vocabulary(
        [(numbers[left], numbers[right]) for left, right in merges],
        unmerged,
        [ids.get(name, ABSENT) for name in names + unmerged],
        unit,
        [name.encode() for name in base_names],
        added,
        ignore_merges,
    )


def _merges(section: Json, units: list[str], ignore_merges: bool) -> list[tuple[str, str]]:
    """Return the section's merges as pairs of names, with no two that make the same token."""
    pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in section["merges"])
    merges, ids = [(left, right) for left, right in pairs], section["vocab"]
    for left, right in merges:
        if left not in ids or right not in ids or left + right not in ids:
            raise InputError(f"the merge {[left, right]} has a token that the vocabulary lacks")
    if not ignore_merges and are_in_order(merges, units):
        return merges
    return live_merges(merges, units)


def without_dead_merges(vocabulary: Vocabulary) -> Vocabulary:
    """Return a byte-level vocabulary with the same ids, less the merges that can never apply."""
    section = section_of(vocabulary)
    section["merges"] = live_merges(list(map(tuple, section["merges"])), vocabulary.unit.byte_names)
    return vocabulary_of(section, vocabulary.added_tokens, vocabulary.unit)
