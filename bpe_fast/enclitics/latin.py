"""Latin -que, -ne and -ve (or -ue).

The patterns are in plain lower case, with u for v; `_any_spelling` widens them. Where a form is as
often one word as two (quaeque, tene), it is left whole.
"""

import re
from itertools import product

from bpe_fast.enclitics.rule import Rule

# -que is the conjunction, except in the words that are built with it and a few stems in qu-.
_QUIS = "qu(?:is?|i[dc]|o[ds]?|a[ems]?|em|[oa]rum|ibus)|cui(?:us)?"
_ENDINGS = "(?:[aiou]|ae|[aiou]s|[au]m|ius|[oa]rum)"
_NOT_QUE = (
    "at|ne|ita|nam|abs|deni|quin|quando",
    f"(?:un{_ENDINGS}|quot{_ENDINGS}|us)?(?:{_QUIS})|usquequa",
    f"u(?:s|bi|ndi|ti|ter|tr{_ENDINGS}|tri[mn]|trun|tr[ou]bi)|pler{_ENDINGS}",
    "(?:quo|huc|a[bd]|eo)us|(?:qu|cui|ubi|ut|unde)[^ ]*cu[mn]",
    "(?:per|ad)?ae|(?:ne|alter)utr" + _ENDINGS + "|ini|obli|anti|propin|longin|(?:re|de|dere)?lin",
    "(?:con|de|ex|re|in)?tor|(?:con|de|ex|in|per)?co",
)

# Ablatives, vocatives and adverbs end in a vowel and -ne, so a host in a vowel has to be listed.
# After most consonants, -ne can be nothing but the particle.
_NE_HOSTS = (
    "[^ ]+(?:[stcdxm]|isti|nda|ae)|[^ ]{2,}(?:tur|[ei]or)|tamen|semper",
    "nihil|nosti|omnia|multa|tota|credo|frustra",
    "tu|ego|me|mihi|tibi|nemo|ita|adeo|ideo|ergo|idcirco|uero|recte|iure",
    "e[aio]|ill[aeio]|ist[aeo]|ips[aei]|qu[io]|n?ull[aio]|tant[aio]|(?:me|tu|su|nostr|uer|un|sol)a",
    "(?:h(?:i|o|ae|u|un|an|os|as|is)c?|sic?|nun|ist[aiu]|istae|istuc)ci",
)
_NOT_NE = (
    "om|am|dam|(?:in)?som|sol+em|indem|(?:con)?tem|alum|autum|clitum|uertum|lem|hym",
    "noctur|tacitur|satur|diutur|proc|cyc|cyd|aet|(?:ari|euh?)ad|pae|obscae",
)

# -ve is the particle after any noun or verb ending, except in stems that end in u or v.
_VE_HOSTS = (
    "[^ ]+(?:[smdcxaiou]|[aeiuns]t|ae|[aoeu]r|men)",
    "[^ ]{2,}[tlrbimnp]e|nihil|simul|ut|de|re|die",
)
_NOT_VE = (
    "(?:in|as|ad|con)s|stat|fat|met|mut|perpet|[^ ]*stit",
    "a[sd]sid|indiuid|ind|ard|uid|resid|occid|promisc|[^ ]*spic|innoc|(?:super)?uac|ac|ex",
    "[^ ]*ser|proter|(?:ef)?fer|acer|tor|cor|par|lar|cur|ner|er|cer|ar",
    "(?:prae)?gra|(?:in)?sua|(?:prae)?ca|(?:i?g)?na|[hdfpl]a|pra|concla|aga|fla|octa|cla",
    "io|bo|no|[^ ]*[mf]o|(?:de)?uo|(?:[snl]|sc)ae|[^ ]*bre",
    "[^ ]*(?:ele|uale|nine)|(?:grand|long|prim)ae",
    "[^ ]*[st]i|(?:con)?ci|[nd]i|(?:re|con)?ui|[^ ]*cli|gradi|lasci",
    "ri|nini|oli|noci|achi|argi",
)

_LETTER = r"\[[a-z]+\]|[a-z]"
_MARKS = "\u0304\u0306\u0301\u0308"
_VARIANTS = {"a": "āăáä", "e": "ēĕéë", "i": "īĭíïj", "o": "ōŏóö", "u": "ūŭúüv", "y": "ȳýÿ"}


def _forms(letters: str) -> str:
    lower = "".join(letter + _VARIANTS.get(letter, "") for letter in letters)
    return lower + lower.upper()


def _any_spelling(pattern: str) -> str:
    """Let each letter be a capital, and each vowel carry a macron or the like in either form."""

    def widen(match: re.Match[str]) -> str:
        letters = match[0].strip("[]")
        return f"[{_forms(letters)}]" + (f"[{_MARKS}]*" if set(letters) & set(_VARIANTS) else "")

    # `(?:x|)` for `x?` keeps a vowel and its marks together, and is faster in `re`.
    pattern = re.sub(f"({_LETTER})[?]", r"(?:\1)?", pattern).replace(")?", "|)")
    return re.sub(_LETTER, widen, pattern)


def _branch(enclitic: str, hosts: tuple[str, ...], exceptions: tuple[str, ...]) -> str:
    unless = f"(?! ?(?:{'|'.join(exceptions)}){enclitic}$)"
    return _any_spelling(f"(?=.*{enclitic}$){unless} ?(?:{'|'.join(hosts)})(?={enclitic}$)")


RULE = Rule(
    "|".join(
        [
            _branch("que", ("[^ ]+",), _NOT_QUE),
            _branch("ne", _NE_HOSTS, _NOT_NE),
            _branch("ue", _VE_HOSTS, _NOT_VE),
        ]
    ),
    (*map("".join, product(_forms("nu"), _forms("e"))), *_MARKS),
)
