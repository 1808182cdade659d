"""Parse the part of the `regex` module's syntax that an automaton can follow.

The parser knows a fixed list of constructs and refuses anything else. It finds where each set of
characters starts and ends, but leaves it to `regex` to say which characters are in the set.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple


class UnsupportedPatternError(Exception):
    """Raised for a pattern that cannot be turned into an automaton."""


class Characters(NamedTuple):
    r"""Any one character of a set. `source` is a pattern for it, such as `a`, `\s` or `[^a-z]`."""

    source: str
    ignores_case: bool = False

    @property
    def pattern(self) -> str:
        return f"(?i:{self.source})" if self.ignores_case else self.source


class Sequence(NamedTuple):
    """Each of the parts in turn."""

    parts: list["Tree"]


class Choice(NamedTuple):
    """The first of the options with which the rest of the pattern matches."""

    options: list["Tree"]


class Repeat(NamedTuple):
    """From `least` to `most` matches of the body, where None stands for any number."""

    body: "Tree"
    least: int
    most: int | None
    is_lazy: bool
    is_possessive: bool


class LookAhead(NamedTuple):
    """A test that the body matches from here on or, if it is not `wanted`, that it does not."""

    body: "Tree"
    wanted: bool


class LookBehind(NamedTuple):
    """A test that the character before is in a set or, if it is not `wanted`, that it is not."""

    body: Characters
    wanted: bool


type Tree = Characters | Sequence | Choice | Repeat | LookAhead | LookBehind

# These three and literal characters are all that a set is made of.
PROPERTY = r"\\[dDsSwWh]|\\[pP](?:[CLMNPSZ]|\{\^?[\w &.-]+(?:[=:][\w &.-]*\w)?\})"
CODE_POINT = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}"
POSIX_CLASS = r"\[:\^?[a-z]+:\]"

_LONGEST_PATTERN = 4000
_ESCAPE = rf"{PROPERTY}|{CODE_POINT}|\\[afnrtv]|\\0(?!\d)|\\[^a-zA-Z0-9]"
_TOKEN = re.compile(
    rf"(?P<set>\[\^?+\]?+(?:{_ESCAPE}|{POSIX_CLASS}|\[(?!:)|[^\[\]\\])*+\]|{_ESCAPE}"
    r"|[^\\.^$|?*+()\[{])"
    r"|(?P<shorthand>[.^$]|\\[AZbB])"
    r"|(?P<open>\((?:\?(?:(?P<flags>[ims]*):|(?P<look><?[=!])|P?<\w+>)|(?![?*])))"
    r"|(?P<repeat>(?P<count>[?*+]|\{(?:\d+|\d*,\d*)\})(?P<manner>[?+]?))"
    r"|(?P<bar>\|)|(?P<close>\))|(?P<end>\Z)|(?P<unknown>.)",
    re.ASCII | re.DOTALL,
)
_COUNTS = {"?": "0,1", "*": "0,", "+": "1,"}

# What each shorthand stands for. A letter before it is a flag that changes its meaning.
_SHORTHANDS = {
    ".": r"[^\n]",
    "s.": r"[\s\S]",
    "^": r"\A",
    "m^": r"(?<![^\n])",
    "$": r"(?=\n?\Z)",
    "m$": r"(?![^\n])",
    r"\A": r"(?<![\s\S])",
    r"\Z": r"(?![\s\S])",
    r"\b": r"(?<=\w)(?!\w)|(?<!\w)(?=\w)",
    r"\B": r"(?<=\w)(?=\w)|(?<!\w)(?!\w)",
}

type _Tokens = deque[re.Match[str]]


def parse(pattern: str) -> Tree:
    """Return a pattern as a tree, or raise `UnsupportedPatternError`.

    >>> parse("(?i)[a-z]")
    Characters(source='[a-z]', ignores_case=True)
    """
    if len(pattern) > _LONGEST_PATTERN:
        raise UnsupportedPatternError(f"the pattern has over {_LONGEST_PATTERN} characters")
    flags = re.match(r"\(\?([ims]+)\)", pattern)
    tokens = deque(_TOKEN.finditer(pattern, flags.end() if flags else 0))
    return _choice(tokens, flags[1] if flags else "", until="end")


def _choice(tokens: _Tokens, flags: str, until: str) -> Tree:
    """Take the tokens up to and including one of the kind `until`, and return their tree."""
    options = list[list[Tree]]([[]])
    while (token := tokens.popleft()).lastgroup != until:
        if token["bar"]:
            options.append([])
        else:
            element = _element(token, tokens, flags)
            options[-1].append(
                _repeat(element, tokens.popleft()) if tokens[0]["repeat"] else element
            )
    trees = [parts[0] if len(parts) == 1 else Sequence(parts) for parts in options]
    return trees[0] if len(trees) == 1 else Choice(trees)


def _element(token: re.Match[str], tokens: _Tokens, flags: str) -> Tree:
    """Return the set, shorthand or group that starts with `token`, and take the rest of it."""
    if token["set"]:
        # When it ignores case, `regex` reads a property differently depending on its neighbours.
        if "i" in flags and re.search(r"\\[pP]|\[:", token[0]):
            raise _refusal("a property that ignores case", token)
        return Characters(token[0], "i" in flags)
    if token["shorthand"]:
        meanings = (_SHORTHANDS.get(flag + token[0]) for flag in (*flags, ""))
        return parse(next(filter(None, meanings)))
    if not token["open"]:
        raise _refusal("the syntax", token)
    body = _choice(tokens, flags + (token["flags"] or ""), until="close")
    match token["look"], body:
        case None, _:
            return body
        case "=" | "!", _:
            return LookAhead(body, token["look"] == "=")
        case _, Characters():
            return LookBehind(body, token["look"] == "<=")
    raise _refusal("a look-behind at more than one set", token)


def _repeat(body: Tree, token: re.Match[str]) -> Repeat:
    if can_be_empty(body):
        raise _refusal("a repeat of something that can be empty", token)
    if token["manner"] == "+" and not isinstance(body, Characters):
        raise _refusal("a possessive repeat of more than one set", token)
    counts = _COUNTS.get(token["count"], token["count"].strip("{}")).split(",")
    least, most = int(counts[0] or 0), int(counts[-1]) if counts[-1] else None
    return Repeat(body, least, most, token["manner"] == "?", token["manner"] == "+")


def _refusal(what: str, token: re.Match[str]) -> UnsupportedPatternError:
    return UnsupportedPatternError(f"{what} at position {token.start()} is not supported")


def can_be_empty(tree: Tree) -> bool:
    """Return whether a tree can match no characters, supposing that its tests all pass."""
    match tree:
        case Sequence(parts):
            return all(map(can_be_empty, parts))
        case Choice(options):
            return any(map(can_be_empty, options))
        case Repeat():
            return tree.least == 0
    return not isinstance(tree, Characters)


def all_sets(tree: Tree) -> Iterator[Characters]:
    """Yield every set of characters in a tree."""
    match tree:
        case Characters():
            yield tree
        case Sequence(branches) | Choice(branches):
            for branch in branches:
                yield from all_sets(branch)
        case _:
            yield from all_sets(tree.body)


def first_sets(tree: Tree) -> Iterator[Characters]:
    """Yield the sets that can take the first character of a match."""
    match tree:
        case Characters():
            yield tree
        case Sequence(branches) | Choice(branches):
            for branch in branches:
                yield from first_sets(branch)
                if isinstance(tree, Sequence) and not can_be_empty(branch):
                    break
        case Repeat(body):
            yield from first_sets(body)
