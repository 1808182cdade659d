"""One code for each language, whichever of the usual ones a file has."""

from lxml.etree import _Element as Element

GREEK, LATIN = "grc", "lat"

_ALIASES = {"greek": GREEK, "la": LATIN, "latin": LATIN, "en": "eng", "english": "eng"}


def language_code(tag: str) -> str:
    code = tag.lower().partition("-")[0]
    return _ALIASES.get(code, code)


def tagged_language(element: Element) -> str | None:
    """The language that this very element declares, in the manner of TEI P5 or P4."""
    tag = element.get("{http://www.w3.org/XML/1998/namespace}lang") or element.get("lang")
    return language_code(tag) if tag else None
