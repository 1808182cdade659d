"""Name the arms that lose some of the held-out text, before anything is trained."""

import re
import warnings
from collections.abc import Sequence
from itertools import takewhile
from operator import eq

import pyarrow as pa
import pyarrow.compute as pc

from experiments.held_out import HELD_OUT
from experiments.tokenization.arms import Arm, trains_lossy
from experiments.tokenization.interface import is_lossless_on

_QUOTED = 15  # characters on each side of the place


def warn_of_lossy_arms(arms: Sequence[Arm], rows: pa.Table) -> None:
    """Warn of each arm that will have no bits per byte, and say where it first loses text.

    `rows` are as `held_out.rows_of` gives them, and only those of the held-out splits count.
    """
    scored = rows.filter(pc.field("split").isin(HELD_OUT))
    for arm in arms:
        if (place := _first_loss(arm, scored)) or trains_lossy(arm):
            message = f"{arm.name} is lossy, so it will have no bits per byte and no rank."
            warnings.warn(f"{message} {place}".rstrip(), stacklevel=3)


def _first_loss(arm: Arm, rows: pa.Table) -> str:
    """Return a sentence on the first place in `rows` that an arm changes, or "" if it has none."""
    for name, offset, stored in zip(rows["id"], rows["byte_offset"], rows["text"], strict=True):
        text = stored.as_py()
        if (back := _given_back(arm, text)) != text:
            same, back = _common_start(text, back)
            byte = offset.as_py() + len(text[:same].encode())
            around = slice(max(same - _QUOTED, 0), same + _QUOTED)
            return (
                f"It first loses held-out text at byte {byte:,} of the document {name.as_py()!r}, "
                f"where {text[around]!r} comes back as {back[around]!r}."
            )
    return ""


def _given_back(arm: Arm, text: str) -> str:
    """Return what is left of a text after an arm's tokenizer, as far as is known untrained."""
    if tokenizer := arm.finished:
        is_whole = is_lossless_on(tokenizer, [text])
        return text if is_whole else tokenizer.decode(tokenizer.encode(text))
    return re.sub(r"\s", "", text) if trains_lossy(arm) else text


def _common_start(text: str, back: str) -> tuple[int, str]:
    """Return how many characters two texts start alike with, and `back` aligned with `text`.

    A space that was added or dropped at the very start is no loss, so it is undone.
    """
    aligned = (back, back.removeprefix(" "), f" {back}")
    pairs = [(sum(takewhile(bool, map(eq, text, each))), each) for each in aligned]
    return max(pairs, key=lambda pair: pair[0])
