"""A text's pieces as Python strings, for people to look at."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, overload

from bpe_fast.blocks import Job, blocks_of
from bpe_fast.pretokenizers import choose
from bpe_fast.refining import refine, steps_of
from bpe_fast.scanner import Scanner
from bpe_fast.texts import Text


@overload
def pretokenize(
    text: str,
    pretokenizer: str = ...,
    pattern: str | None = ...,
    *,
    suffixes: Sequence[str] | None = ...,
) -> list[str]: ...
@overload
def pretokenize(
    text: bytes,
    pretokenizer: str = ...,
    pattern: str | None = ...,
    *,
    suffixes: Sequence[str] | None = ...,
) -> list[bytes]: ...
def pretokenize(
    text: Text,
    pretokenizer: str = "words",
    pattern: str | None = None,
    *,
    suffixes: Sequence[str] | None = None,
) -> list[str] | list[bytes]:
    """Cut a text into the pieces that no token may cross.

    >>> pretokenize("arma virumque cano", "latin")
    ['arma', ' virum', 'que', ' cano']
    """
    chosen = choose(pretokenizer, pattern, suffixes)
    scanner, steps = Scanner(chosen), steps_of(chosen, markers=())
    pieces: list[Any] = []
    for block in blocks_of([text], Job(chosen, (), threads=1, progress=False)):
        data, cuts, _ = refine(steps, *scanner.scan(block.parts)[:2])
        whole = data[: cuts[-1]].tobytes()
        cut = (whole[start:stop] for start, stop in pairwise(cuts.tolist()))
        pieces += map(bytes.decode, cut) if isinstance(text, str) else cut
    return pieces
