"""Take special and other added tokens out of text, and normalize it, before it is scanned."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from bpe_fast.arrays import Ragged, Strings
from bpe_fast.pretokenization import nfc
from bpe_fast.streaming.added_tokens import AddedToken, Search, Split
from bpe_fast.streaming.texts import batch_of_one

NO_SPECIAL = -1

_WINDOW = 1 << 20
_WINDOWS_NORMALIZED = 4  # at once


class Splitter:
    """Prepares text for the scanner, in the order that Hugging Face's `tokenizers` has.

    The added tokens that are not `normalized` are taken out first. The text between them is then
    normalized, and the other added tokens are taken out of that.

    The `terminators` of a `Split` are indices into `tokens`.

    Attributes:
        is_idle: Whether it leaves every text as it is.
    """

    def __init__(
        self, tokens: Iterable[AddedToken], is_nfc: bool = False, allow_special: bool = True
    ) -> None:
        self._is_nfc = is_nfc
        early, late = {}, {}
        for index, token in enumerate(tokens):
            content = token.content.encode()
            if not token.normalized:
                early[content] = index, token
            elif is_nfc and not nfc.is_surely_normal(content):
                late[nfc.normalized(batch_of_one(content)).values.tobytes()] = index, token
            else:
                late[content] = index, token
        self._early, self._late = Search(early, allow_special), Search(late, allow_special)
        self._prefixes = self._early.prefixes + self._late.prefixes
        self.is_idle = not (is_nfc or self._prefixes)

    def may_change(self, text: bytes) -> bool:
        """Return False only if `split` would leave a text as it is."""
        for prefix in self._prefixes:  # `any` would take a third of the time of a short `encode`
            if prefix in text:
                return True
        return self._is_nfc and not nfc.is_surely_normal(text)

    def split(self, batch: Strings) -> Iterator[Split]:
        """Cut a batch of texts at their added tokens, and yield the plain text between those.

        Each `Split` covers the next stretch of the batch, so little is copied at a time.
        """
        whole = Split(batch, np.full(len(batch.offsets) - 1, NO_SPECIAL))
        for early in self._early.cut(whole, _WINDOW):
            for normal in _normalized(early) if self._is_nfc else [early]:
                yield from self._late.cut(normal, _WINDOW)

    def parts_of(self, text: bytes) -> Iterator[tuple[bytes, int]]:
        """Yield each stretch of plain text in one text, with its terminator."""
        for (values, offsets), terminators in self.split(batch_of_one(text)):
            plain = values.tobytes()
            parts = (plain[start:stop] for start, stop in pairwise(offsets.tolist()))
            yield from zip(parts, terminators.tolist(), strict=True)


NO_SPLITS = Splitter(())


def _normalized(whole: Split) -> Iterator[Split]:
    """Yield the parts in NFC, a few megabytes of whole parts at a time."""
    (text, offsets), terminators = whole
    step = _WINDOWS_NORMALIZED * _WINDOW
    firsts = offsets.searchsorted(np.arange(step, len(text), step)).tolist()
    for first, end in pairwise(sorted({0, *firsts, len(terminators)})):
        own = offsets[first : end + 1]
        parts = Ragged(text[own[0] : own[-1]], own - own[0])
        yield Split(nfc.normalized(parts), terminators[first:end])
