"""Give each language one code, and recognise polytonic Greek and English from their text."""

import re

GREEK, LATIN, ENGLISH = "grc", "lat", "eng"
UNKNOWN = "unknown"  # what reports call the language of documents that have none

_ALIASES = {
    **dict.fromkeys(["greek", "ancient greek"], GREEK),
    **dict.fromkeys(["la", "latin"], LATIN),
    **dict.fromkeys(["en", "english"], ENGLISH),
}
_EXCERPT = 300  # characters; a text is judged by ten such excerpts
_POLYTONIC = re.compile("[\u1f00-\u1ffc]|[α-ω][\u0313\u0314\u0342]")
_GREEK_WORD, _WORD = re.compile(r"\b[Ά-ώἀ-ῼ]"), re.compile(r"\b[^\W\d_]")
_ENGLISH_WORD = re.compile(r"\b(?:the|and|of|to|that|with|you)\b", re.IGNORECASE)


def language_code(tag: str) -> str:
    """Return the code for a language tag or name. An unknown one only loses its case and region.

    >>> [language_code(tag) for tag in ("la", "Greek", "en-GB", "de-AT")]
    ['lat', 'grc', 'eng', 'de']
    """
    code = tag.strip().lower().replace("_", "-").partition("-")[0]
    return _ALIASES.get(code, code)


def is_polytonic(text: str) -> bool:
    """Return whether a text is Greek with the ancient accents and breathings, judging by a sample.

    Over three quarters of its words must be Greek, so a text that only quotes Greek is not.
    """
    if text.isascii():
        return False
    sample = _sample(text)
    return bool(_POLYTONIC.search(sample)) and _share(_GREEK_WORD, sample) > 0.75


def is_english(text: str) -> bool:
    """Return whether the commonest English words make up over a twentieth of a text's words."""
    return _share(_ENGLISH_WORD, _sample(text)) > 0.05


def _sample(text: str) -> str:
    """Return about ten excerpts from all through a text, joined together."""
    step = max(len(text) // 10, _EXCERPT)
    return "".join([text[start : start + _EXCERPT] for start in range(0, len(text), step)])


def _share(kind_of_word: re.Pattern[str], text: str) -> float:
    return len(kind_of_word.findall(text)) / max(len(_WORD.findall(text)), 1)
