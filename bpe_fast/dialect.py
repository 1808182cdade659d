"""Respell a `regex` pattern for the engines behind tokenizer.json, whose dialect differs."""

import regex

_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}"
_BOUNDARY = rf"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))"
_RESPELLED = {
    r"\w": f"[{_WORD}]",
    r"\W": f"[^{_WORD}]",
    r"\b": _BOUNDARY,
    r"\B": f"(?!{_BOUNDARY})",
    r"\Z": r"\z",
    "^": r"\A",  # there, these two match at every line
    "$": r"(?=\n?\z)",
}
_ESCAPE = r"\\[pP]\{[^}]*\}|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\."
_ATOM = regex.compile(
    rf"(?P<atom>(?P<set>\[\^?\]?(?:\[:\^?\w+:\]|{_ESCAPE}|[^\]])*\])|{_ESCAPE}|.)"
    r"(?:(?P<possessive>\{\d*,?\d*\})\+)?",
    regex.DOTALL,
)
_NO_COUNTERPART = regex.compile(r"\(\?(?!i?:|i\)|[=!>]|<[=!])|\\[^\W0-9dDsSwWbBAZpPxurntfv]")


def portable(pattern: str) -> str | None:
    r"""The same pattern in a form that all engines read alike, or None if we know of none.

    >>> portable(r"\p{N}{1,3}+|\s+$")
    '(?>\\p{N}{1,3})|\\s+(?=\\n?\\z)'
    """
    parts = []
    for match in _ATOM.finditer(pattern):
        atom, repeat = match["atom"], match["possessive"]
        if _NO_COUNTERPART.match(pattern, match.start()) or (repeat and atom == ")"):
            return None
        if match["set"]:
            atom = regex.sub(_ESCAPE + r"|\[:\^?\w+:\]|(?<!^)\[|&", _in_set, atom)
        atom = _RESPELLED.get(atom, atom)
        parts.append(f"(?>{atom}{repeat})" if repeat else atom)
    return "".join(parts)


def _in_set(match: regex.Match[str]) -> str:
    """There, `[` opens a nested set and `&&` intersects."""
    return {r"\w": _WORD, r"\W": _RESPELLED[r"\W"], "[": r"\[", "&": r"\&"}.get(match[0], match[0])
