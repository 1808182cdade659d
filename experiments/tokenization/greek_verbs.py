"""Derive the stems and endings of the Greek New Testament's verb forms.

The sample corpus gives each form's lemma, tense, voice and mood, and greek-inflexion's
morphgnt_lexicon.yaml gives each lemma's stems. A form is cut after the stem of its tense.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import NamedTuple

import yaml

from bpe_fast.errors import InputError
from bpe_fast.pretokenization.folding import folded
from bpe_fast.pretokenization.segmenters import parts_at

CREDIT = (
    "These stems and endings are derived by rule, and nobody has checked them. They come from "
    "James K. Tauber's greek-inflexion (MIT) and MorphGNT: SBLGNT Edition (CC BY-SA 3.0)."
)

type Stems = Mapping[str, Mapping[str, list[str]]]  # folded, by lemma and principal part

# The lexicon's number of the principal part, by MorphGNT's tense, for active, middle and passive.
_PRINCIPAL_PARTS = {"P": "111", "I": "111", "F": "227", "A": "336", "X": "455", "Y": "455"}
_VOICES = "AMP"
_PAST_TENSES = "IAY"  # whose indicative has the augment
_NOT_LETTERS = re.compile(r"\{.*?\}|[|\s]")  # such as {athematic}
_FUSED_VOWELS = re.compile("[αεηοω][αεηιουω]")


class _Form(NamedTuple):
    """A word of the sample, with its lemma and MorphGNT's codes, such as "V-" and "3AAI-S--"."""

    word: str
    lemma: str
    part_of_speech: str
    parsing: str


def stems_and_endings(lexicon: str) -> dict[str, list[str]]:
    """Return the stem and the ending of verb forms, given the text of morphgnt_lexicon.yaml.

    A form is left out if it does not start with its stem unchanged, if the stem's last vowel fuses
    with the ending, or if the sample has a word that is cut otherwise, or not at all, and that
    `folded` does not tell from it.
    """
    stems, forms = _stems(lexicon), list(dict.fromkeys(_sample_forms()))
    cuts, spellings = defaultdict(set), dict[str, str]()
    for form, plain in zip(forms, folded([form.word for form in forms]), strict=True):
        cuts[plain].add(_stem_length(form, plain, stems))
        spellings.setdefault(plain, form.word.lower())
    agreed = {spellings[plain]: found for plain, found in cuts.items() if len(found) == 1}
    verbs = {word: parts_at(word, [cut]) for word, (cut,) in sorted(agreed.items()) if cut}
    if not verbs:
        raise InputError("it has the stem of no verb form in the Greek New Testament")
    return verbs


def _stems(lexicon: str) -> Stems:
    try:
        entries = yaml.load(lexicon, yaml.BaseLoader)  # which makes only strings, lists and dicts
        return {
            lemma: {
                part: folded(_NOT_LETTERS.sub("", listed).split("/"))
                for part, listed in (entry.get("stems") or {}).items()
            }
            for lemma, entry in entries.items()
        }
    except yaml.YAMLError as error:
        raise InputError(f"it is not YAML: {error}") from error
    except (AttributeError, TypeError) as error:
        raise InputError(
            "a YAML file must list the `stems` of each lemma, as morphgnt_lexicon.yaml does"
        ) from error


def _sample_forms() -> Iterator[_Form]:
    for book in sorted((files("pysblgnt") / "sblgnt").iterdir(), key=lambda book: book.name):
        for line in book.read_text("utf-8").splitlines():
            _, part_of_speech, parsing, _, _, word, _, lemma = line.split()
            if word.isalpha():
                yield _Form(word, lemma, part_of_speech, parsing)


def _stem_length(form: _Form, plain: str, stems: Stems) -> int:
    """Return how many letters of a form, which is `plain` when folded, are its stem, or else 0."""
    if form.part_of_speech != "V-":
        return 0
    tense, voice, mood = form.parsing[1], form.parsing[2], form.parsing[3]
    augment = "+" if tense in _PAST_TENSES and mood == "I" else "-"
    part = _PRINCIPAL_PARTS[tense][_VOICES.index(voice)] + augment
    fitting = filter(plain.startswith, stems.get(form.lemma, {}).get(part, []))
    length = max(map(len, fitting), default=0)
    is_clear = 0 < length < len(plain) and not _FUSED_VOWELS.match(plain, length - 1)
    return length if is_clear else 0
