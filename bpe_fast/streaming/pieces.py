"""List a text's pieces as Python strings, for people to look at."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, overload

import numpy as np

from bpe_fast.kernels.bundle import with_bundle
from bpe_fast.kernels.encoding.short_text import SEPARATOR, separate_text
from bpe_fast.pretokenization.patterns import Pretokenizer, choose
from bpe_fast.pretokenization.scan_table import scan_table
from bpe_fast.pretokenization.scanner import Scanner, cut_kit
from bpe_fast.streaming.blocks import blocks_of_text
from bpe_fast.streaming.texts import Text, to_bytes

_SHORT = 1 << 13  # characters
_DECODED_SEPARATOR = bytes([SEPARATOR]).decode(errors="surrogateescape")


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

    Args:
        text: A string, or raw bytes.
        pretokenizer: The name of a built-in pre-tokenizer, such as "words", "latin" or "gpt2".
        pattern: A `regex` pattern to cut by instead. Text between its matches makes pieces too.
        suffixes: The suffixes that "latin-suffix" cuts off, in place of its own six.

    Returns:
        The pieces in order, as strings if the text is one, and otherwise as bytes.

    Example:
        >>> pretokenize("arma virumque cano", "latin")
        ['arma', ' virum', 'que', ' cano']
    """
    return pieces_of(text, choose(pretokenizer, pattern, suffixes))


def pieces_of(text: Text, pretokenizer: Pretokenizer) -> list[Any]:
    """Return a text's pieces, as strings if the text is one and otherwise as bytes.

    Refining steps that add bytes, such as markers, are left out.
    """
    if isinstance(text, str) and len(text) <= _SHORT and not pretokenizer.steps:
        cut = _short_cutter(pretokenizer, threading.get_ident())
        if cut:
            return cut(to_bytes(text))
    if any(step.adds_bytes for step in pretokenizer.steps):
        steps = tuple(step for step in pretokenizer.steps if not step.adds_bytes)
        pretokenizer = replace(pretokenizer, steps=steps)
    scanner, pieces = Scanner(pretokenizer), list[Any]()
    for block in blocks_of_text(to_bytes(text), pretokenizer):
        values, offsets = pretokenizer.refine(scanner.scan(block).values).values
        if isinstance(text, str):
            pieces += _split(
                np.insert(values[: offsets[-1]], offsets[1:].astype(int), SEPARATOR).data
            )
        else:
            whole = values[: offsets[-1]].tobytes()
            pieces += (whole[start:stop] for start, stop in pairwise(offsets.tolist()))
    return pieces


def _split(separated: memoryview) -> list[str]:
    """Decode pieces that are each followed by SEPARATOR. One call for all is far the fastest."""
    return str(separated, "utf-8", "surrogateescape").split(_DECODED_SEPARATOR)[:-1]


@lru_cache(maxsize=32)
def _short_cutter(pretokenizer: Pretokenizer, thread: int) -> Callable[[bytes], list[str]] | None:
    """Return a function with which one thread cuts short UTF-8 texts, or None if no table can."""
    if (table := scan_table(pretokenizer)) is None:
        return None
    kit = cut_kit(table, 4 * _SHORT)
    separate, buffer = with_bundle(separate_text, kit, b""), kit.buffer.data
    return lambda text: _split(buffer[: separate(text)])
