"""The sample corpus: the SBL Greek New Testament, as MorphGNT ships it in `py-sblgnt`."""

from importlib.resources import files
from itertools import groupby

from data_prep.document import Document
from data_prep.languages import GREEK

NAME = "Greek New Testament"
CREDIT = (
    "The Greek New Testament: SBL Edition, edited by Michael W. Holmes, © 2010 Society of Biblical "
    "Literature and Logos Bible Software, from MorphGNT: SBLGNT Edition by James K. Tauber"
)

_APPARATUS_SIGNS = dict.fromkeys(range(0x2E00, 0x2E06))
_VERSE, _WORD_AS_PRINTED = 0, 4  # columns of a MorphGNT file, which has a row for each word


def sample_documents() -> list[Document]:
    """Return a document for each of the 27 books, with a line for each verse."""
    documents = []
    for file in sorted((files("pysblgnt") / "sblgnt").iterdir(), key=lambda file: file.name):
        rows = (line.split() for line in file.read_text("utf-8").splitlines())
        verses = groupby(rows, key=lambda row: row[_VERSE])
        text = "\n".join(" ".join(row[_WORD_AS_PRINTED] for row in verse) for _, verse in verses)
        book = file.name.split("-")[1]
        text = text.translate(_APPARATUS_SIGNS)
        documents.append(Document(book, text, title=book, language=GREEK, source=file.name))
    return documents
