"""The built-in pre-tokenizers. To add one, add a line to `_BUILT_IN`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import regex

from bpe_fast.arrays import PieceGroups, Pieces, Ragged
from bpe_fast.errors import InputError
from bpe_fast.pretokenization.boundaries import Boundaries, pattern_around
from bpe_fast.pretokenization.enclitics import SuffixRule, greek, latin
from bpe_fast.pretokenization.markers import Markers
from bpe_fast.pretokenization.segmenters import Segmenter, SegmentWhen, WordSplitter
from bpe_fast.pretokenization.steps import DropWhiteSpace, Parts, Step


@dataclass(frozen=True)
class Pretokenizer:
    """A way to cut text into the pieces that no token may cross.

    Attributes:
        name: What users call it, or "pattern" for a pattern of their own.
        pattern: A regular expression for the `regex` module. Each match is a piece.
        steps: What is then done to each piece, in order.
        is_built_in: Whether the pattern is one of ours, which the scanner is sure to run.
    """

    name: str
    pattern: str
    steps: tuple[Step, ...] = ()
    is_built_in: bool = True

    @property
    def is_lossless(self) -> bool:
        return all(step.is_lossless for step in self.steps)

    @property
    def segmenter(self) -> Segmenter | None:
        return next((step for step in self.steps if isinstance(step, Segmenter)), None)

    def after_training(self) -> "Pretokenizer":
        """Return this pre-tokenizer without any segmenter that only constrains training."""
        is_for_training = self.segmenter and self.segmenter.when == "training"
        return self.with_segmenter(None) if is_for_training else self

    def with_segmenter(self, other: Segmenter | None) -> "Pretokenizer":
        """Return a copy with `other` in place of any segmenter that this one has."""
        steps = (other if step is self.segmenter else step for step in self.steps)
        return replace(self, steps=tuple(filter(None, steps)))

    def refine(self, pieces: Pieces) -> PieceGroups:
        """Apply the steps to the pattern's matches, and return the pieces that each one becomes."""
        groups = np.arange(len(pieces.offsets))
        if not self.steps:
            return Ragged(pieces, groups)
        matches: Parts = Ragged(Ragged(pieces.values, pieces.offsets.astype(np.int64)), groups)
        for step in self.steps:
            matches = step.apply_to_groups(matches)
        parts, groups = matches
        if parts.offsets[-1] > np.iinfo(np.uint32).max:
            raise InputError("with their markers the pieces come to over 4 GiB: use less text")
        return Ragged(Ragged(parts.values, parts.offsets.astype(np.uint32)), groups)

    def across_spaces(self) -> "Pretokenizer":
        """Return the pre-tokenizer that takes over from this one when training reaches superwords.

        It is "phrases", which keeps runs of words together, if this one has the pattern of "words",
        and otherwise "none", which does not cut at all. So it cuts only where this one does too.
        """
        return PRETOKENIZERS["phrases" if self.pattern == _WORDS else "none"]

    def options(self) -> dict[str, Any]:
        """Return the arguments for which `choose` gives this pre-tokenizer."""
        pattern = None if self.is_built_in else self.pattern
        named = {"pretokenizer": self.name, "pattern": pattern, "suffixes": None, "markers": ()}
        return named | {name: value for step in self.steps for name, value in step.options()}


_CONTRACTION = "'s|'t|'re|'ve|'m|'ll|'d"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"

_WORD = r"\p{L}[\p{L}\p{M}]*"
_NOT_WORDS = rf" ?\p{{N}}+|{_SIGNS}|{_SPACES}"
_WORDS = f" ?{_WORD}|{_NOT_WORDS}"
# A spacing koronis may stand inside a word, for crasis.
_GREEK_WORD = r"\p{L}[\p{L}\p{M}᾽᾿]*['’]?"
_GREEK = f" ?{_GREEK_WORD}|{_NOT_WORDS}"
# The patterns that go with boundary markers, and what a word is to each.
_WORD_IN = {_WORDS: _WORD, _GREEK: _GREEK_WORD}

# What \w means to Hugging Face: joiners, and letters in circles and squares, count.
HF_WORD = (
    r"\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}"
    "\u200c\u200dⒶ-ⓩ\U0001f130-\U0001f149\U0001f150-\U0001f169\U0001f170-\U0001f189"
)


def _like_llama3(letters: str, number: str) -> str:
    """Return Llama 3's pattern with other `letters` or another `number`, spelled as files do."""
    word = letters if letters == r"\p{L}" else f"[{letters}]"
    return (
        rf"(?i:{_CONTRACTION})|[^\r\n\p{{L}}\p{{N}}]?{word}+|{number}"
        rf"| ?[^\s{letters}\p{{N}}]+[\r\n]*|\s*[\r\n]+|{_SPACES}"
    )


# DeepSeek V3 cuts three times: around numbers, around runs of CJK, and then within every stretch.
_CJK = "\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff"
_SIGN_AND_WORD = r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
DEEPSEEK_SPLITS = (
    r"\p{N}{1,3}",
    f"[{_CJK}]+",
    f"{_SIGN_AND_WORD}|[^\r\n\\p{{L}}\\p{{P}}\\p{{S}}]?[\\p{{L}}\\p{{M}}]+"
    f"| ?[\\p{{P}}\\p{{S}}]+[\r\n]*|\\s*[\r\n]+|{_SPACES}",
)


def _deepseek() -> str:
    """Return one pattern that cuts as the three `DEEPSEEK_SPLITS` do in turn.

    It has the last of them twice, for CJK and for other text, each time with a further branch for
    the characters that it leaves unmatched.
    """
    cjk_letter = "[\u4e00-\u9fa5\u3041-\u3096\u3099\u309a\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff]"
    cjk_sign, cjk_other = "[\u309b\u309c\u30a0\u30fb]", "[\u3040\u3097\u3098]"
    apart = rf"\p{{N}}{_CJK}"
    letter = rf"[^\p{{P}}\p{{S}}\p{{Z}}\p{{C}}{apart}]"
    sign = rf"[^\p{{L}}\p{{M}}\p{{Z}}\p{{C}}{apart}]"
    other = rf"[^\s\p{{L}}\p{{M}}\p{{P}}\p{{S}}{apart}]"
    return (
        rf"\p{{N}}{{1,3}}|{cjk_other}?{cjk_letter}+|{cjk_sign}+|(?:{cjk_other}(?!{cjk_letter}))+"
        rf"|{_SIGN_AND_WORD}|[^\r\n\p{{L}}\p{{P}}\p{{S}}{apart}]?{letter}+| ?{sign}+[\r\n]*"
        rf"|\s*[\r\n]+|\s+(?![^\s{apart}])|\s+|(?:{other}(?!{letter}))+"
    )


_BUILT_IN = [
    Pretokenizer("none", r"[\s\S]+"),
    Pretokenizer("whitespace", r"\s+\S*|\S+"),
    Pretokenizer("words", _WORDS),
    Pretokenizer("phrases", f" ?{_WORD}(?: {_WORD})*|{_NOT_WORDS}"),
    Pretokenizer("latin", _WORDS, (latin.RULE,)),
    Pretokenizer("latin-suffix", _WORDS, (SuffixRule.of(["que", "ve", "ne", "met", "ce", "ci"]),)),
    Pretokenizer("greek", _GREEK, (greek.RULE,)),
    Pretokenizer("hf-whitespace", rf"[{HF_WORD}]+|[^{HF_WORD}\s]+|\s+", (DropWhiteSpace(),)),
    Pretokenizer("gpt2", rf"{_CONTRACTION}| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|{_SPACES}"),
    Pretokenizer(
        "gpt2-digits", rf"{_CONTRACTION}| ?\p{{L}}+|\p{{N}}|{_SIGNS}|\s+(?![^\s\p{{N}}])|\s+"
    ),
    # tiktoken writes {1,3}+, which means the same here but a repeat to Hugging Face.
    Pretokenizer(
        "gpt4",
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ),
    Pretokenizer(
        "o200k",
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+(?i:{_CONTRACTION})?"
        rf"|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*(?i:{_CONTRACTION})?"
        rf"|\p{{N}}{{1,3}}|{_SIGNS}[\r\n/]*|\s*[\r\n]+|{_SPACES}",
    ),
    Pretokenizer("llama3", _like_llama3(r"\p{L}", r"\p{N}{1,3}")),
    Pretokenizer("qwen2", _like_llama3(r"\p{L}", r"\p{N}")),
    Pretokenizer("qwen35", _like_llama3(r"\p{L}\p{M}", r"\p{N}")),
    Pretokenizer("deepseek3", _deepseek()),
]
PRETOKENIZERS = {pretokenizer.name: pretokenizer for pretokenizer in _BUILT_IN}


def choose(
    pretokenizer: str = "words",
    pattern: str | None = None,
    suffixes: Sequence[str] | None = None,
    markers: Sequence[str] = (),
    segmenter: WordSplitter | Segmenter | None = None,
    segment_when: SegmentWhen = "always",
) -> Pretokenizer:
    """Return the pre-tokenizer that these options of `bpe_fast.train` stand for."""
    chosen = _named(pretokenizer) if pattern is None else _with_pattern(pretokenizer, pattern)
    steps = chosen.steps
    if suffixes is not None:
        if not any(isinstance(step, SuffixRule) for step in steps):
            raise InputError("suffixes go with a rule for suffixes: pretokenizer='latin-suffix'")
        steps = tuple(SuffixRule.of(suffixes) if isinstance(s, SuffixRule) else s for s in steps)
    if segmenter is not None:
        steps = (*steps, Segmenter.of(segmenter, segment_when))
    elif segment_when != "always":
        raise InputError("segment_when goes with a segmenter")
    if markers:
        steps = (Markers.of(markers), *steps)
        if "boundary" in markers:
            return replace(chosen, pattern=_for_boundaries(chosen), steps=(*steps, Boundaries()))
    return chosen if steps is chosen.steps else replace(chosen, steps=steps)


def _for_boundaries(pretokenizer: Pretokenizer) -> str:
    """Return the pattern that replaces a pre-tokenizer's own when it has boundary markers."""
    if pretokenizer.pattern not in _WORD_IN:
        names = (name for name, each in PRETOKENIZERS.items() if each.pattern in _WORD_IN)
        raise InputError(f"boundary markers need one of the pre-tokenizers {', '.join(names)}")
    return pattern_around(_WORD_IN[pretokenizer.pattern])


def _named(name: str) -> Pretokenizer:
    if name not in PRETOKENIZERS:
        raise InputError(f"unknown pre-tokenizer {name!r}: choose from {', '.join(PRETOKENIZERS)}")
    return PRETOKENIZERS[name]


def _with_pattern(name: str, pattern: str) -> Pretokenizer:
    """Return the pre-tokenizer for a user's regular expression, after checking it.

    A pattern that equals a built-in one gets that pre-tokenizer.

    `name` is the option `pretokenizer`. Raise `InputError` unless it is "words" (the default) or
    "pattern", or if the pattern does not compile.
    """
    if name not in ("words", "pattern"):
        raise InputError(f"give the pre-tokenizer {name!r} or a pattern, not both")
    if not isinstance(pattern, str):
        raise TypeError(f"a pattern must be a str, not {type(pattern).__name__}")
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise InputError(f"the pattern is not a regular expression: {error}") from None
    same = (each for each in _BUILT_IN if each.pattern == pattern and not each.steps)
    return next(same, Pretokenizer("pattern", pattern, is_built_in=False))
