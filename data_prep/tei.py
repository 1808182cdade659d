"""A TEI file, P4 or P5, as a document."""

from lxml.etree import _Element as Element

from data_prep import xml_parsing
from data_prep.corpus import Document
from data_prep.languages import language_code, tagged_language
from data_prep.tei_text import name_of, text_of


def read_tei(data: bytes, encoding: str, document: Document) -> Document:
    """Fill in a document's text and metadata. A language that it already has is trusted."""
    root = xml_parsing.parse(data, encoding)
    texts = root.findall(".//{*}TEI/{*}text") or root.findall("{*}text")
    if not texts:
        raise ValueError(f"it is not TEI: <{name_of(root)}> has no <text>")
    language = document.language or _language(root, texts[0])
    text = "\n".join(text_of(element, language) for element in texts)
    xml_parsing.refuse_unknown_entities(text)
    author, title = (_header_field(root, name) for name in ("author", "title"))
    return document._replace(text=text, author=author, title=title, language=language)


def _language(root: Element, text: Element) -> str | None:
    for element in (text.find("{*}body/{*}div"), text.find("{*}body"), text, root):
        if element is not None and (language := tagged_language(element)):
            return language
    for declared in root.iterfind("{*}teiHeader//{*}language"):
        return language_code(declared.get("ident") or declared.get("id") or "") or None
    return None


def _header_field(root: Element, name: str) -> str | None:
    field = root.find(f"{{*}}teiHeader//{{*}}titleStmt/{{*}}{name}")
    return None if field is None else text_of(field, None).replace("\n", " ") or None
