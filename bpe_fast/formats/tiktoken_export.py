"""Export a tokenizer as a tiktoken `Encoding`."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from bpe_fast.errors import InputError
from bpe_fast.models.bpe import Bpe
from bpe_fast.models.model import Model
from bpe_fast.models.units import ABSENT
from bpe_fast.options import Options
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from bpe_fast.streaming.encoding import Encoder, collected

if TYPE_CHECKING:
    import tiktoken


def export(name: str, model: Model, options: Options) -> "tiktoken.Encoding":
    """Return a tiktoken `Encoding` called `name` that gives the same ids as this tokenizer.

    If tiktoken could give other ids, raise an `InputError` that says why.
    """
    import tiktoken  # not a dependency: whoever asks for an Encoding has it

    if not isinstance(model, Bpe):
        raise InputError("tiktoken runs only BPE")
    ids = model.vocabulary.ids[: model.vocabulary.first_special].tolist()
    ranks = {model.tokens[token]: token for token in ids if token != ABSENT}
    if obstacle := _obstacle(model, options, ranks):
        raise InputError(f"tiktoken would give other ids: {obstacle}")
    pattern, specials = options.pretokenizer_at(model.size).pattern, dict(model.special_tokens)
    return tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)


def _obstacle(model: Bpe, options: Options, ranks: dict[bytes, int]) -> str | None:
    """Return the reason why tiktoken could give other ids than the model, or None if it cannot.

    `ranks` maps the bytes of each token but the special ones to its id. tiktoken has no list of
    merges: it joins the two neighbours that spell the lowest id. That is the same as BPE if ids
    rise with the merges and each token is what its own bytes encode to.
    """
    vocabulary, pretokenizer = model.vocabulary, options.pretokenizer_at(model.size)
    if not vocabulary.unit.is_byte_level or pretokenizer.steps:
        return "it has no characters or words as units, and no markers, enclitics or segmenters"
    if not pretokenizer.is_built_in:
        return "it drops text that a pattern leaves unmatched, and reads some patterns differently"
    if options.is_nfc:
        return "it does not normalize text"
    if any(not token.special or token.strips or token.single_word for token in model.added_tokens):
        return "it has no added tokens but special ones, without lstrip, rstrip or single_word"
    if len({token.normalized for token in model.added_tokens}) > 1 and _may_overlap(model):
        return "it looks for all special tokens at once, and not for some of them first"
    if vocabulary.whole_tokens() or not vocabulary.is_in_order:
        return "some tokens are not made from earlier ones by a merge"
    if vocabulary.lacks_bytes:
        return "the vocabulary lacks some bytes"
    if any(b.startswith(a) for a, b in pairwise(sorted(model.special_tokens))):
        return "one special token is the start of another"
    if (np.diff(vocabulary.ids[256 : vocabulary.first_special]) < 0).any():
        return "the ids are not in the order of the merges"
    uncut = Encoder(model.piece_encoder, PRETOKENIZERS["none"], {})
    encoded = collected(uncut.stream(list(ranks)), model.dtype).values
    if len(ranks) < vocabulary.first_special or encoded.tolist() != list(ranks.values()):
        return "the merges do not make every token from its own bytes"
    return None


def _may_overlap(model: Model) -> bool:
    """Return whether some special token's first character stands later in one of them too."""
    firsts = {token[0] for token in model.special_tokens}
    return any(firsts.intersection(token[1:]) for token in model.special_tokens)
