"""Convert a Unigram vocabulary to and from the `model` section of a tokenizer.json.

Special tokens stay out of the section, or other libraries would find them in plain text too.
"""

from collections.abc import Collection, Mapping

import numpy as np

from bpe_fast.arrays import Json
from bpe_fast.errors import InputError
from bpe_fast.models.byte_spelling import ALPHABET, spell, unspell
from bpe_fast.models.unigram.scores import NAT, TOKEN_COST
from bpe_fast.models.unigram.training import Learned
from bpe_fast.streaming.added_tokens import AddedToken


def section_of(learned: Learned, special_tokens: Collection[str]) -> Json:
    """Return the `model` section of a tokenizer.json for these tokens."""
    names = list(map(spell, learned.tokens))
    _check_distinct([*names, *special_tokens])
    vocab = list(map(list, zip(names, (learned.scores / NAT).tolist(), strict=True)))
    return {"type": "Unigram", "unk_id": None, "vocab": vocab, "byte_fallback": False}


def learned_of(section: Json, added: Mapping[AddedToken, int]) -> Learned:
    """Return the tokens and scores of a `model` section, if it is such as `section_of` writes.

    `added` maps each of the file's added tokens to its id.
    """
    names, scores = [name for name, _ in section["vocab"]], [score for _, score in section["vocab"]]
    is_byte_level = names[:256] == list(ALPHABET) and set("".join(names)) <= set(ALPHABET)
    if not (is_byte_level and all(names)) or section.get("unk_id") is not None:
        raise InputError("a Unigram model that bpe-fast did not train is not supported")
    _check_distinct([*names, *(token.content for token in added)])
    if not all(-2 * TOKEN_COST < score * NAT <= 0 and score * NAT % 1 == 0 for score in scores):
        raise InputError(f"a Unigram's scores must be multiples of 1/{NAT}, from -200,000 to 0")
    return Learned(list(map(unspell, names)), (np.array(scores) * NAT).astype(np.int64))


def _check_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError("two tokens are spelled alike, which tokenizer.json cannot hold")
