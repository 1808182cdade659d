"""Show side by side how several tokenizers cut the same passage."""

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

from bpe_fast import InputError, Tokenizer
from bpe_fast.pretokenization.segmenters import Function
from bpe_fast.storage import StrPath
from experiments.tokenization.arms import load_tokenizer
from experiments.tokenization.interface import StudyTokenizer, is_lossless_on

# Pale backgrounds, as a terminal's colour number and for a page.
_BACKGROUNDS = {153: "#afd7ff", 223: "#ffd7af", 157: "#afffaf", 225: "#ffd7ff"}


@dataclass(frozen=True)
class Segmentations:
    """One text as several tokenizers cut it. It prints as text, and shows in colour in Jupyter.

    Attributes:
        rows: For each tokenizer's name, the id and the text of each of its tokens.
    """

    rows: dict[str, list[tuple[int, str]]]

    def text(self, *, colour: bool = False, ids: bool = False) -> str:
        """Return a line for each tokenizer, with its name, its number of tokens and the tokens.

        Tokens are parted by `|`, or with `colour` by a terminal's background colours. With `ids`, a
        line of ids follows each.
        """
        width, lines = max(map(len, self.rows)), []
        for name, tokens in self.rows.items():
            if colour:
                painted = zip(cycle(_BACKGROUNDS), tokens)
                cut = "".join(f"\x1b[30;48;5;{c}m{text}\x1b[0m" for c, (_, text) in painted)
            else:
                cut = "|".join(["", *(text for _, text in tokens), ""])
            lines.append(f"{name:<{width}} {len(tokens):>4}  {cut}")
            if ids:
                lines.append(" " * (width + 7) + " ".join(str(token) for token, _ in tokens))
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        rows = []
        for name, tokens in self.rows.items():
            spans = "".join(
                f'<span title="{token}" style="color:#000;background:{colour}">'
                f"{html.escape(text)}</span>"
                for colour, (token, text) in zip(cycle(_BACKGROUNDS.values()), tokens)
            )
            cut = f'<td style="white-space:pre-wrap;text-align:left">{spans}</td>'
            rows.append(f"<tr><th>{html.escape(name)}</th><td>{len(tokens)}</td>{cut}</tr>")
        return f"<table>{''.join(rows)}</table>"


def show(tokenizers: Mapping[str, StudyTokenizer] | Sequence[StrPath], text: str) -> Segmentations:
    """Show how several tokenizers cut the same text.

    Args:
        tokenizers: A dictionary of tokenizers by name, or a list of files and Hub names.
        text: The text to cut.

    Returns:
        An object that prints a line for each tokenizer, and shows in colour in Jupyter. Its `rows`
        has, by name, the id and text of each token.

    Example:
        >>> import bpe_fast
        >>> print(show({"mine": bpe_fast.train("arma amat arma", 259)}, "arma amat"))
        mine    5  |arma| |a|ma|t|
    """
    tokenizers = [tokenizers] if isinstance(tokenizers, str | os.PathLike) else tokenizers
    if not isinstance(tokenizers, Mapping):
        tokenizers = {str(source): load_tokenizer(source) for source in tokenizers}
    rows = {}
    for name, tokenizer in tokenizers.items():
        label = name if is_lossless_on(tokenizer, [text]) else f"{name} (lossy)"
        try:
            ids = tokenizer.encode(text).tolist()
        except InputError:
            if not (partial := _without_function(tokenizer)):
                raise
            label, ids = f"{name} (without its segmenter)", partial.encode(text).tolist()
        texts = {token: _visible(tokenizer.token_text(token)) for token in set(ids)}
        rows[label] = [(token, texts[token]) for token in ids]
    return Segmentations(rows)


def _without_function(tokenizer: StudyTokenizer) -> Tokenizer | None:
    """If a tokenizer was loaded without its function, return one that leaves new words whole."""
    if not isinstance(tokenizer, Tokenizer):
        return None
    step = tokenizer.active_pretokenizer.segmenter
    if not (isinstance(step, Function) and step.is_missing):
        return None
    options = tokenizer.options.with_segmenter(step.leaving_new_words_whole())
    return Tokenizer(tokenizer.model, options)


def _visible(text: str) -> str:
    """Replace unprintable characters, such as a line break, with their escape sequences."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
