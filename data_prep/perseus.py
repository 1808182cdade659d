"""What the name of a Perseus file says, such as tlg0012.tlg001.perseus-grc2.xml."""

import re
from typing import NamedTuple

from data_prep.languages import GREEK, LATIN

CATALOGUE_FILE = "__cts__.xml"

_NAME = re.compile(r"(?P<work>[a-z]+\d+\w*\.[a-z]+\d+\w*)\.\w+-(?P<language>[a-z]{3})\w*\.")


class Edition(NamedTuple):
    """The name is a better guide to the language than the tags, which are often wrong."""

    work: str
    language: str

    @property
    def is_translation(self) -> bool:
        return self.language not in ([GREEK] if self.work.startswith("tlg") else [GREEK, LATIN])


def edition_of(file_name: str) -> Edition | None:
    match = _NAME.match(file_name.lower())
    return Edition(match["work"], match["language"]) if match else None
