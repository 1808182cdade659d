"""Write any text as LaTeX that pdflatex sets with its own fonts, and with no package."""

import re
import unicodedata

import regex

# A paper that has fonts for other scripts can define this command to use its first argument.
NON_LATIN_DEFINITION = r"\providecommand{\nonlatin}[2]{#2}"

_SYMBOLS = {c: rf"\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # which after a line break would start its argument
    "*": "{*}",
    "`": "{`}",  # which would join a ! or ? before it
    '"': "''",
    "\N{THIN SPACE}": r"\,",
    "\N{ZERO WIDTH SPACE}": r"\allowbreak{}",
    **dict(zip("–—‘’ʼ“”…", ["--", "---", "{`}", "'", "'", "``", "''", r"\dots{}"], strict=True)),
    **dict(
        zip("−±×†∗·", ["$-$", r"$\pm$", r"$\times$", r"$\dagger$", "$*$", r"$\cdot$"], strict=True)
    ),
    **dict(
        zip(
            "ßæÆœŒøØłŁ",
            (rf"\{c}{{}}" for c in ["ss", "ae", "AE", "oe", "OE", *"oOlL"]),
            strict=True,
        )
    ),
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_GREEK_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0308": "ddot", "\u0342": "tilde"}
_BREATHINGS = {"\u0313": "'", "\u0314": "{`}"}
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_POWER, _DIGITS = "[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_KNOWN = rf"[ -~{regex.escape(''.join(_SYMBOLS))}]"
_PIECE = regex.compile(
    rf"(?P<power>{_POWER})|(?P<latin>{_KNOWN}\p{{M}}*)|(?P<other>(?:(?!{_KNOWN}|{_POWER}).)+)"
)
_LONG_WORD = re.compile(r"\S{20,}")


def escaped(text: str) -> str:
    r"""Return LaTeX that prints a text on one line.

    Other scripts than Latin are put into `\nonlatin`, beside the nearest that pdflatex can print.

    >>> print(escaped("Rényi_1: −2×10¹¹, λόγος"))
    R\'{e}nyi\_1: $-$2$\times$10$^{11}$, \nonlatin{λόγος}{$\lambda\acute{o}\gamma{o}\varsigma$}
    """
    text = regex.sub(r"[\p{Cc}\p{Zl}\p{Zp}\xa0 ]+", " ", unicodedata.normalize("NFD", text))
    return re.sub(r"(?<!\\)\$\$", "", _PIECE.sub(_piece, text))  # which joins adjacent formulas


def prose(text: str) -> str:
    """Return LaTeX for running text, in which a line may end anywhere in a very long word."""
    return escaped(_LONG_WORD.sub(lambda word: "\N{ZERO WIDTH SPACE}".join(word[0]), text))


def _piece(found: regex.Match[str]) -> str:
    if found["power"]:
        return f"$^{{{found[0].translate(_DIGITS)}}}$"
    if found["other"]:
        return _non_latin(found[0], "".join(map(_stand_in, regex.findall(r".\p{M}*", found[0]))))
    if found.string.startswith("--", found.start()):
        return "-{}"
    written = _SYMBOLS.get(base := found[0][0], base)
    for mark in filter(_ACCENTS.__contains__, marks := found[0][1:]):
        written = rf"\{_ACCENTS[mark]}{{{written}}}"
    if set(marks) - set(_ACCENTS):
        return _non_latin(found[0], written) if base.isalpha() else "?"
    return written


def _non_latin(text: str, stand_in: str) -> str:
    return rf"\nonlatin{{{unicodedata.normalize('NFC', text)}}}{{{stand_in}}}"


def _stand_in(character: str) -> str:
    """Return a Greek letter and its accents as a symbol of mathematics, and any other as ?."""
    base, marks = character[0], character[1:]
    if not ("α" <= base <= "ω" or "Α" <= base <= "Ω") or not base.isalpha():
        return "?"
    name = unicodedata.name(base).split()[-1].lower().replace("lamda", "lambda")
    symbol = rf"\{'var' * (base in 'ςεφ')}{name if base.islower() else name.title()}"
    if base in _LIKE_LATIN:
        symbol = rf"\mathrm{{{_LIKE_LATIN[base]}}}" if base.isupper() else "{o}"
    for mark in filter(_GREEK_ACCENTS.__contains__, marks):
        symbol = rf"\{_GREEK_ACCENTS[mark]}{{{symbol.replace('{o}', 'o')}}}"
    return "".join(_BREATHINGS.get(mark, "") for mark in marks) + f"${symbol}$"
