"""One code for each language, whichever of the usual ones a file has."""

GREEK, LATIN = "grc", "lat"

_ALIASES = {"greek": GREEK, "la": LATIN, "latin": LATIN, "en": "eng", "english": "eng"}


def language_code(tag: str) -> str:
    code = tag.strip().lower().partition("-")[0]
    return _ALIASES.get(code, code)
