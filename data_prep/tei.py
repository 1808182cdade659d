"""A TEI file, P4 or P5, as documents. tei_text.xsl decides which words are kept."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import chain
from typing import BinaryIO

from lxml import etree
from lxml.etree import _Element as Element

from data_prep import beta_code, xml_parsing
from data_prep.document import Document
from data_prep.languages import GREEK, language_code
from data_prep.lines import rejoin_words, to_lines
from data_prep.marks import LINE_END, MARK
from data_prep.settings import Settings

_P5 = "http://www.tei-c.org/ns/1.0"
_LANGUAGE_TAGS = ("{http://www.w3.org/XML/1998/namespace}lang", "lang")


def read_tei(
    file: BinaryIO, blank: Document, settings: Settings, dropped: Counter[str]
) -> Iterator[Document]:
    """The file's documents. A language that `blank` already has is trusted over the tags."""
    root = xml_parsing.parse(file, settings.encoding)
    text = next(root.iterdescendants("{*}text"), None)
    if text is None:
        raise ValueError(f"it is not TEI: <{etree.QName(root).localname}> has no <text>")
    for include in root.iterfind(".//{http://www.w3.org/2001/XInclude}include"):
        raise ValueError(f"line {include.sourceline} includes another file, which is never loaded")
    edition = text.find("{*}body/{*}div[@n]")
    urn = "" if edition is None else edition.get("n")
    blank = blank._replace(
        author=_header_field(root, "author"),
        title=_header_field(root, "title"),
        language=blank.language or _language(root, text),
        urn=blank.urn or (urn if urn.startswith("urn:cts:") else None),
    )
    choices = {"keep": " ".join(settings.keep), "division": (settings.division or "").lower()}
    parameters = {name: etree.XSLT.strparam(value) for name, value in choices.items()}
    marked = str(_stylesheet(etree.QName(root).namespace)(root, **parameters))
    xml_parsing.refuse_unknown_entities(marked)
    parts = marked.split(MARK)
    texts, events = parts[::2], [event.partition(" ") for event in parts[1::2]]
    for kind, size in (details.split() for name, _, details in events if name == "dropped"):
        dropped[kind] += int(size)
    _convert_beta_code(texts, events, blank.language)
    _part_words(texts, events)
    for label, running_text in _divisions(texts, events).items():
        lines = to_lines(rejoin_words(running_text))
        yield blank._replace(id=blank.id + label, text=beta_code.settle_sigmas(lines))


@cache
def _stylesheet(namespace: str | None) -> etree.XSLT:
    source = (files("data_prep") / "tei_text.xsl").read_bytes()
    if namespace != _P5:
        source = source.replace(b"tei:", b"")
    return etree.XSLT(etree.fromstring(source), access_control=etree.XSLTAccessControl.DENY_ALL)


def _convert_beta_code(
    texts: list[str], events: list[tuple[str, str, str]], language: str | None
) -> None:
    """Judge each span tagged as Greek by its own text, without the spans inside it."""
    spans = [(language, [0])]
    open_spans = spans.copy()
    for place, (name, _, details) in enumerate(events, 1):
        if name == "language":
            spans.append((language_code(details), []))
            open_spans.append(spans[-1])
        elif name == "end-language":
            open_spans.pop()
        open_spans[-1][1].append(place)
    greek = (places for language, places in spans if language == GREEK)
    found = [
        places for places in greek if beta_code.is_beta_code("".join(texts[p] for p in places))
    ]
    for place in chain.from_iterable(found):
        texts[place] = beta_code.to_unicode(texts[place])


def _part_words(texts: list[str], events: list[tuple[str, str, str]]) -> None:
    """A dropped note may stand inside a word, but not before a capital that follows none."""
    for place, (name, _, _) in enumerate(events, 1):
        if name == "dropped" and texts[place][:1].isupper():
            before = texts[place - 1][-1:]
            if before.islower() or before in (".", ",", ";"):
                texts[place] = " " + texts[place]


def _divisions(texts: list[str], events: list[tuple[str, str, str]]) -> dict[str, str]:
    """The text of each outermost division by a label such as `#1.5`, and under "" all the rest."""
    current = [texts[0]]
    parts, depth = {"": current}, 0
    for (name, _, number), text in zip(events, texts[1:], strict=True):
        if name == "division" and not depth:
            label = f"#{number.rstrip('.') or len(parts)}"
            current = parts.setdefault(f"{label}~{len(parts)}" if label in parts else label, [])
        depth += (name == "division") - (name == "end-division")
        if name == "end-division" and not depth:
            current = parts[""]
            current.append(LINE_END)
        current.append(text)
    return {label: "".join(part) for label, part in parts.items()}


def _language(root: Element, text: Element) -> str | None:
    elements = (text.find("{*}body/{*}div"), text.find("{*}body"), text, root)
    tags = [e.get(name) for e in elements if e is not None for name in _LANGUAGE_TAGS]
    tags += [e.get("ident") or e.get("id") for e in root.iterfind("{*}teiHeader//{*}language")]
    return next((language_code(tag) for tag in tags if tag), None)


def _header_field(root: Element, name: str) -> str | None:
    field = root.find(f"{{*}}teiHeader//{{*}}titleStmt/{{*}}{name}")
    text = "" if field is None else xml_parsing.spell_unknown_entities("".join(field.itertext()))
    return " ".join(text.split()) or None
