"""Define the names by which the command line selects an arm, such as `latin+char+dropout`.

A name is a pre-tokenizer followed by any of `MODIFIERS`, each after a `+`, and by at most one of
`LEXICONS` with its file, as in `words+lexicon=stems.tsv`. `RECIPES` has the options that a
pre-tokenizer's name implies by itself. `Arm.named` reads such names.
"""

import re
from typing import Any

MODIFIERS: dict[str, dict[str, Any]] = {
    "unigram": {"algorithm": "unigram"},
    "mingram": {"algorithm": "mingram"},
    "char": {"unit": "char"},
    "word": {"unit": "word"},
    "superword": {"superword_share": 0.8},
    "markers": {"markers": ("space", "capital")},
    "boundary": {"markers": ("boundary", "capital")},
    "dropout": {"dropout": 0.1},
}
LEXICONS = {"lexicon": "always", "training-lexicon": "training"}  # and their `segment_when`
SUFFIXES = (".json", ".model")  # of a tokenizer.json, and of a SentencePiece model
RECIPES = {"hf-whitespace": {"unit": "char", "ties": "huggingface"}}


def lexicon_in(name: str) -> re.Match[str] | None:
    """Find the part of an arm's name that gives a lexicon, with the groups `kind` and `path`.

    The path may itself have a `+`, so it runs up to any modifiers at the end of the name.

    >>> lexicon_in("words+lexicon=a+b/c.tsv+boundary")["path"]
    'a+b/c.tsv'
    """
    kinds, modifiers = "|".join(LEXICONS), "|".join(MODIFIERS)
    return re.search(rf"\+(?P<kind>{kinds})=(?P<path>.+?)(?=(?:\+(?:{modifiers}))*$)", name)


def is_file_or_hub_name(name: str) -> bool:
    """Return whether an arm's name is a tokenizer file or a Hub name, and not a pre-tokenizer.

    Only the name is looked at: it must have a `/` or one of `SUFFIXES`, and give no lexicon.
    """
    return ("/" in name or name.lower().endswith(SUFFIXES)) and not lexicon_in(name)
