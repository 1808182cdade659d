"""Choose the reader for a file's format, and turn the file into documents that are ready to store.

A reader is a function `(file, blank, settings, dropped)` that is listed in `_READERS`. It yields
copies of the `blank` document with their text filled in, adds the characters that it leaves out to
the counter `dropped`, and raises `InputError` if the file is at fault.
"""

import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from itertools import chain

from bpe_fast.errors import InputError
from data_prep import containers, perseus
from data_prep.canonical import canonical_form
from data_prep.decoding import text_blocks
from data_prep.document import Document, Entry, Source
from data_prep.languages import GREEK, is_polytonic
from data_prep.settings import Settings

# The module and function that read each format. A module is imported only if it is needed.
_TEI = ("tei", "read_tei")
_READERS = {
    **dict.fromkeys([".xml", ".tei"], _TEI),
    **dict.fromkeys([".html", ".htm", ".xhtml"], ("html_text", "read_html")),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], ("tables", "read_json")),
    **dict.fromkeys([".csv", ".tsv"], ("tables", "read_csv")),
    **dict.fromkeys([".parquet", ".pq"], ("tables", "read_parquet")),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], ("tables", "read_arrow")),
}
_PLAIN = (".txt", ".text", ".tess")
_NOT_READ = {
    **dict.fromkeys([".doc", ".docx", ".odt", ".pages", ".rtf"], "a word processor's file"),
    **dict.fromkeys([".xls", ".xlsx", ".ods"], "a spreadsheet"),
    **dict.fromkeys([".epub", ".mobi"], "an e-book"),
    **dict.fromkeys([".pdf", ".djvu"], "a file of printed pages"),
}
# Tesserae starts each line with its citation, as in `<verg. aen. 1.1>`; some lack the `<`.
_CITATION = re.compile(r"^[ \t]*(?:<[^<>\n]*[\d.][^<>\n]*|[^<>\n]*\d\w?)>[ \t]*", re.MULTILINE)

OTHER_LANGUAGE = "in another language"


def reason_to_skip(source: Source) -> str | None:
    """Return why a file of no known format is skipped, or None if the file is to be read.

    A file that the user named is never skipped here. If its format is unknown, it is read as text.
    """
    suffix = containers.format_suffix(source.path)
    if source.was_named or suffix in (*_READERS, *_PLAIN):
        return None
    return f"not a known kind of file ({suffix or 'no extension'})"


def reason_in_name(source: Source, settings: Settings, language: str | None = None) -> str | None:
    """Return why a file is to be skipped, judging by its Perseus name, or None if it is not.

    It is skipped if it is not in `settings.language` or, without that setting, if it is a
    translation that the user did not name. A file without a Perseus name is never skipped here.
    `language`, if given, overrides the language in the name.
    """
    if (edition := perseus.edition_of(source.path.name)) is None:
        return None
    edition = edition._replace(language=language or edition.language)
    if settings.language:
        return None if edition.language == settings.wanted_language else OTHER_LANGUAGE
    is_wanted = source.was_named or not edition.is_translation
    return None if is_wanted else "a translation, which --language would select"


def read_source(
    source: Source, settings: Settings, dropped: Counter[str]
) -> Generator[Entry, None, None]:
    """Yield the wanted documents of one file, and count in `dropped` the characters left out.

    Each entry is a pair of a document with an empty `text`, and its text as blocks of UTF-8. The
    blocks must be read before the next entry.

    Raises:
        InputError: If anything is wrong with the file. A long text is read lazily, so this may also
            be raised while its blocks are read.
    """
    blank = Document(source.name, "", source=source.name)
    suffix = containers.format_suffix(source.path)
    if suffix in _NOT_READ:
        raise InputError(
            f"it is {_NOT_READ[suffix]} ({suffix}), a format that is not read: "
            "save it as plain text, HTML or CSV"
        )
    if edition := perseus.edition_of(source.path.name):
        blank = blank._replace(language=edition.language, urn=edition.urn)
        if reason_in_name(source, settings) and not _is_misnamed(source, edition, settings):
            return
    with ExitStack() as readers:  # an error's traceback would keep them, and the file, open
        if suffix in _READERS:
            documents = readers.enter_context(closing(_documents(source, blank, settings, dropped)))
            entries = entries_of(documents, settings, dropped, source.language)
        else:
            blocks = readers.enter_context(closing(_plain_text(source, settings)))
            start = blank._replace(text=next(blocks))
            entries = entries_of([start], settings, dropped, source.language, blocks)
        for document, text in entries:
            if edition and reason_in_name(source, settings, document.language):
                dropped["other languages"] += sum(len(block.decode()) for block in text)
            else:
                yield document, text


def _documents(
    source: Source, blank: Document, settings: Settings, dropped: Counter[str]
) -> Generator[Document, None, None]:
    module, function = _READERS[containers.format_suffix(source.path)]
    read = getattr(import_module(f"data_prep.{module}"), function)
    with containers.opened(source.path) as file:
        yield from read(file, blank, settings, dropped)


def _plain_text(source: Source, settings: Settings) -> Generator[str, None, None]:
    has_citations = containers.format_suffix(source.path) == ".tess"
    with containers.opened(source.path) as file:
        for block in text_blocks(file, settings.encoding):
            yield _CITATION.sub("", block) if has_citations else block


def _is_misnamed(source: Source, edition: perseus.Edition, settings: Settings) -> bool:
    """Return whether a file may be in another language than `edition`, its Perseus name, says.

    A TEI file is parsed to find out. The answer is always True for HTML and tables, which can state
    a language of their own, and False for plain text.
    """
    reader = _READERS.get(containers.format_suffix(source.path))
    if reader != _TEI:
        return reader is not None
    from data_prep.tei import read_language

    with suppress(InputError), containers.opened(source.path) as file:
        return read_language(file, edition.language, settings) != edition.language
    return False


def read_whole(source: Source, settings: Settings) -> tuple[list[Entry], Counter[str]]:
    """Read all the wanted documents of one file into memory, so that a worker can send them back.

    Return the entries that `read_source` yields, and the number of characters left out, by kind.
    """
    dropped: Counter[str] = Counter()
    entries = read_source(source, settings, dropped)
    return [(document, list(blocks)) for document, blocks in entries], dropped


def entries_of(
    documents: Iterable[Document],
    settings: Settings,
    dropped: Counter[str],
    label: str | None,
    rest: Iterable[str] = (),
) -> Iterator[Entry]:
    """Yield each wanted document as a pair: the document without its text, and blocks of UTF-8.

    The text is normalised if the settings say so. A document known to be in another language than
    the wanted one is left out, and its characters are counted in `dropped`. Greek with the ancient
    accents counts as Greek whatever its tag, and any other document without a tag gets the language
    `label`. If there is just one long document, `rest` may give the further blocks of its text.
    """
    wanted = settings.wanted_language
    for document in documents:
        language = document.language or label
        if language != GREEK and is_polytonic(document.text):
            language = GREEK
        if wanted and language not in (wanted, None):
            dropped["other languages"] += len(document.text) + sum(map(len, rest))
            continue
        try:
            first = _finished(document.text, settings)
        except UnicodeEncodeError:
            raise InputError(f"{document.id} has half of a surrogate pair") from None
        blocks = chain([first], (_finished(block, settings) for block in rest))
        yield document._replace(text="", language=language), blocks


def _finished(text: str, settings: Settings) -> bytes:
    return (canonical_form(text) if settings.normalize else text).encode()
