"""One spelling for text that looks the same: NFC, and one elision mark in Greek."""

import re
import unicodedata

ELISION = "\N{MODIFIER LETTER APOSTROPHE}"

_LETTER = "\u0386\u0388-\u03ce\u1f00-\u1fbc\u1fc2-\u1fcc\u1fd0-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ffc"
_CONSONANT = "βγδζθκλμνξπρσςτφχψΒΓΔΖΘΚΛΜΝΞΠΡΣΤΦΧΨ"

# Each pattern starts with the mark and then looks back, which lets `re` skip to the candidates.
_APOSTROPHE = re.compile(f"['’᾽᾿](?<=[{_LETTER}].)(?<!ς.)")
_BREATHING_FOR_ELISION = re.compile(f"\u0313(?<=[{_CONSONANT}].)(?<![ςρ].)")
_FINAL_RHO_WITH_BREATHING = re.compile(f"ῤ(?![{_LETTER}])")
_QUOTATION = re.compile(r"(?:‘|'(?<![^\s(\[]'))(?:[^‘']|(?<![\s(\[])')*+")
_QUOTE_MARK = re.compile("['’]")
_NO_WORD_ENDS_IN = frozenset("βγδζθκλμπστφχ")
_VOWEL_FOLLOWS = re.compile(f"\\s*(?![{_CONSONANT}ῥῬ])[{_LETTER}]")


def canonical_form(text: str) -> str:
    """The form in which a corpus stores text, and which a prompt should therefore have.

    >>> canonical_form("ἀλλ’ οὐκ ‘ἐγώ’")
    'ἀλλʼ οὐκ ‘ἐγώ’'
    """
    if text.isascii():
        return text
    # Line by line, because most lines pass NFC's quick check and a whole text seldom does.
    text = "\n".join([unicodedata.normalize("NFC", line) for line in text.split("\n")])
    text = _BREATHING_FOR_ELISION.sub(ELISION, text)
    text = _FINAL_RHO_WITH_BREATHING.sub("ρ" + ELISION, text)
    if not (any(mark in text for mark in "'’᾽᾿") and _APOSTROPHE.search(text)):
        return text
    closing = {_closing_mark(text, *quotation.span()) for quotation in _QUOTATION.finditer(text)}
    return _APOSTROPHE.sub(lambda mark: mark[0] if mark.start() in closing else ELISION, text)


def _closing_mark(text: str, start: int, stop: int) -> int | None:
    """Which apostrophe closes the quotation that opens at `start`: the first that can be nothing
    else or, failing that, the first that might."""
    possible = None
    for mark in _QUOTE_MARK.finditer(text, start + 1, stop):
        place = mark.start()
        if text[place - 1] in _NO_WORD_ENDS_IN:
            continue
        if not (_APOSTROPHE.match(text, place) and _VOWEL_FOLLOWS.match(text, place + 1)):
            return place
        possible = possible or place
    return possible
