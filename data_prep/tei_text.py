"""The author's words in a TEI element, without the editor's."""

from itertools import groupby

from lxml.etree import _Element as Element

from data_prep import beta_code
from data_prep.languages import GREEK, tagged_language
from data_prep.lines import LINE_END, NO_BREAK, to_lines

_DROPPED = {
    *("note", "bibl", "listBibl", "rdg", "rdgGrp", "wit", "witDetail", "desc", "figDesc", "fw"),
    *("head", "speaker", "label", "docAuthor", "listPerson", "castList", "front", "back"),
}
_DIVISIONS = {"div", *(f"div{level}" for level in range(8))}
_EDITORS_DIVISIONS = {"commentary", "intro", "introduction", "bibliography", "apparatus"}
_BLOCKS = {
    *_DIVISIONS,
    *("text", "body", "p", "ab", "l", "lg", "sp", "head", "speaker", "stage", "item", "row"),
    *("opener", "closer", "dateline", "salute", "signed", "argument", "epigraph", "trailer"),
}
_WORD_BREAKS = {"gap", "space", "cell"}

# Of the alternatives in these elements the first that is there, in this order, is read.
_READINGS = {"choice": ("corr", "reg", "abbr"), "app": ("lem", "rdg")}


class _Finished(str):
    """Text in another language than that around it, which is converted or not on its own."""


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def text_of(element: Element, language: str | None) -> str:
    """The element's lines. `language` holds where no tag says otherwise."""
    return to_lines(_language_span(element, name_of(element), language))


def _language_span(element: Element, name: str, language: str | None) -> _Finished:
    fragments: list[str] = []
    _add_content(element, name, language, fragments)
    runs = [(kind is str, "".join(run)) for kind, run in groupby(fragments, type)]
    if language == GREEK and beta_code.is_beta_code("".join(run for own, run in runs if own)):
        return _Finished("".join(beta_code.to_unicode(run) if own else run for own, run in runs))
    return _Finished("".join(run for _, run in runs))


def _add_content(element: Element, name: str, language: str | None, out: list[str]) -> None:
    if name in _READINGS and len(element):
        by_name = {name_of(child): child for child in reversed(element)}
        reading = next((by_name[n] for n in _READINGS[name] if n in by_name), element[0])
        _add_element(reading, name_of(reading), language, out)
        return
    if element.text:
        out.append(element.text)
    for child in element:
        child_name = name_of(child)
        if not _is_dropped(child, child_name, element, name):
            _add_element(child, child_name, language, out)
        elif child_name in _BLOCKS:
            out.append(LINE_END)
        if child.tail:
            out.append(child.tail)


def _add_element(element: Element, name: str, language: str | None, out: list[str]) -> None:
    edge = LINE_END if name in _BLOCKS else " " if name in _WORD_BREAKS else ""
    if name in ("lb", "pb", "cb") and element.get("break") == "no":
        out.append(NO_BREAK)
    elif name == "lb":
        out.append("\n")
    out.append(edge)
    if tagged := tagged_language(element):
        out.append(_language_span(element, name, tagged))
    else:
        _add_content(element, name, language, out)
    out.append(edge)


def _is_dropped(element: Element, name: str, parent: Element, parent_name: str) -> bool:
    if name in _DIVISIONS:
        return element.get("type", "").lower() in _EDITORS_DIVISIONS
    if name == "expan":  # an abbreviation is kept as written, and not its expansion too
        return parent_name == "abbr"
    if name == "ex":
        return parent.find("{*}abbr") is not None
    return name in _DROPPED
