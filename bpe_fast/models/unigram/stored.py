"""Convert a Unigram vocabulary to and from the `model` section of a tokenizer.json.

Special tokens stay out of the section, or other libraries would find them in plain text too.
"""

from collections.abc import Collection, Mapping

import numpy as np

from bpe_fast.arrays import Json
from bpe_fast.errors import InputError
from bpe_fast.models.byte_spelling import ALPHABET, check_distinct, spell, unspell
from bpe_fast.models.unigram.scores import NAT, TOKEN_COST
from bpe_fast.models.unigram.training import Learned
from bpe_fast.options import Algorithm
from bpe_fast.streaming.added_tokens import AddedToken


def section_of(learned: Learned, special_tokens: Collection[str]) -> Json:
    """Return the `model` section of a tokenizer.json for these tokens."""
    names = list(map(spell, learned.tokens))
    check_distinct([*names, *special_tokens])
    vocab = list(map(list, zip(names, (learned.scores / NAT).tolist(), strict=True)))
    return {"type": "Unigram", "unk_id": None, "vocab": vocab, "byte_fallback": False}


def algorithm_of(section: Json) -> Algorithm | None:
    """Return which algorithm gave a section of the type "Unigram", or None if another library did.

    It needs no header, which is lost when another library saves the file.
    """
    if not _has_our_tokens(section):
        return None
    return "mingram" if section["vocab"][0][1] * NAT <= -TOKEN_COST else "unigram"


def learned_of(section: Json, added: Mapping[AddedToken, int]) -> Learned:
    """Return the tokens and scores of a `model` section, if it is such as `section_of` writes.

    `added` maps each of the file's added tokens to its id.
    """
    names, scores = [name for name, _ in section["vocab"]], [score for _, score in section["vocab"]]
    if not _has_our_tokens(section):
        raise InputError("a Unigram's tokens must spell bytes, and start with the 256 bytes")
    check_distinct([*names, *(token.content for token in added)])
    if not all(-2 * TOKEN_COST < score * NAT <= 0 and score * NAT % 1 == 0 for score in scores):
        raise InputError(f"a Unigram's scores must be multiples of 1/{NAT}, from -200,000 to 0")
    return Learned(list(map(unspell, names)), (np.array(scores) * NAT).astype(np.int64))


def _has_our_tokens(section: Json) -> bool:
    names = [name for name, _ in section["vocab"]]
    spell_bytes = all(names) and set("".join(names)) <= set(ALPHABET)
    return spell_bytes and names[:256] == list(ALPHABET) and section.get("unk_id") is None
