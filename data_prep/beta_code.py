"""Beta Code, the ASCII spelling of Greek in older Perseus files: `lo/gos` for λόγος."""

import re
from functools import lru_cache

from betacode import beta_to_uni

_SAMPLE = 20_000  # characters that are enough to judge by
_GREEK_LETTER = re.compile("[Α-ωἀ-ῼ]")
_WORD = re.compile(r"[A-Za-z*][A-Za-z*()/\\=+|]*")
_DIACRITIC = re.compile(r"[aehiouw][()/\\=|]|r\(|\*[()/\\=a-z]", re.IGNORECASE)
_RUN = re.compile(r"[!-~]+")


def is_beta_code(text: str) -> bool:
    """Whether text that is tagged as Greek is spelled so. Sigla and numerals have no accents."""
    words = _WORD.findall(text, 0, _SAMPLE)
    accented = sum(bool(_DIACRITIC.search(word)) for word in words)
    return 3 * accented >= len(words) > len(_GREEK_LETTER.findall(text, 0, _SAMPLE))


def to_unicode(text: str) -> str:
    return _RUN.sub(lambda run: _convert(run[0]), text)


@lru_cache(maxsize=1 << 18)  # the converter is slow, and words repeat
def _convert(word: str) -> str:
    return str(beta_to_uni(word))
