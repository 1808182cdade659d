"""Read a lexicon file, which lists words with the parts that they are cut into."""

import re
import unicodedata
import warnings
from pathlib import Path

from bpe_fast.errors import InputError
from bpe_fast.pretokenization.segmenters import cuts_between, parts_at
from bpe_fast.storage import StrPath
from data_prep.containers import opened
from data_prep.decoding import text_blocks
from experiments.tokenization import greek_verbs

_BETWEEN_PARTS = re.compile(r"[\s@|+-]+")
_FORM = "a word, a tab, and the word's parts with spaces between them"


def read_lexicon(path: StrPath) -> dict[str, list[str]]:
    r"""Read the parts of each word from a lexicon file, which may be compressed.

    A line has a word, a tab, and the parts, with spaces, `@@`, `|`, `+` or `-` between them.
    Further columns, empty lines, lines that start with `#` and entries of several words are passed
    over. A word that is listed twice is cut only where both lines cut it. Lines whose parts do not
    spell their word are left out with a warning.

    A `.yaml` file is taken for greek-inflexion's morphgnt_lexicon.yaml. The stems and endings of
    the Greek New Testament's verb forms are then derived from it.

    Args:
        path: The file.

    Returns:
        The parts of each word, which can serve as a `segmenter`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("stems.tsv").write_text("amabat\tama @@ba @@t")
        >>> read_lexicon("stems.tsv")
        {'amabat': ['ama', 'ba', 't']}
    """
    try:
        with opened(Path(path).expanduser()) as file:
            text = unicodedata.normalize("NFC", "".join(text_blocks(file, "utf-8")))
        if is_derived(path):
            return greek_verbs.stems_and_endings(text)
    except InputError as error:
        reason = str(error).replace("name its --encoding", "save the file as UTF-8")
        raise InputError(f"cannot read the lexicon {path}: {reason}") from error
    return _entries(text, path)


def is_derived(path: StrPath) -> bool:
    """Return whether a lexicon file has only stems, from which the words' parts are derived."""
    return any(suffix.lower() in (".yaml", ".yml") for suffix in Path(path).suffixes[-2:])


def _entries(text: str, path: StrPath) -> dict[str, list[str]]:
    lexicon: dict[str, list[str]] = {}
    misspelled = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        word, *columns = (column.strip(' "') for column in line.split("\t"))
        if not columns and len(word.split()) > 1:
            raise InputError(f"{path}: line {number} has no tab, but must have {_FORM}")
        parts = list(filter(None, _BETWEEN_PARTS.split(columns[0] if columns else "")))
        if 1 < len(_BETWEEN_PARTS.split(word)) <= len(parts):
            continue  # an entry of several words
        if "".join(parts) == word:
            lexicon[word] = _in_common(lexicon[word], parts) if word in lexicon else parts
        else:
            misspelled.append(number)
    if len(lexicon) <= len(misspelled) // 2:
        raise InputError(f"{path} is no lexicon: its lines must have {_FORM}")
    if misspelled:
        warnings.warn(
            f"{path}: left out {len(misspelled):,} line(s) whose parts do not spell their word, "
            f"of which the first is line {misspelled[0]:,}",
            stacklevel=3,
        )
    return lexicon


def _in_common(parts: list[str], others: list[str]) -> list[str]:
    """Return a word cut only where both of two lists of its parts cut it."""
    return parts_at("".join(parts), sorted(set(cuts_between(parts)) & set(cuts_between(others))))
