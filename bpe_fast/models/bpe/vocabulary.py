"""The tokens of a BPE model, and the ids that they have.

Inside this package tokens are numbered in one way: the 256 bytes, then the base tokens of the unit,
then one for each merge, and then the *unmerged* tokens, which are usually just the special ones. A
tokenizer from another library has ids of its own, to which `Vocabulary.ids` maps those numbers.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from bpe_fast.arrays import IdRows, Int32s, Integers, UInt8s, UInt32s, id_dtype, ragged_of
from bpe_fast.errors import InputError
from bpe_fast.models.byte_spelling import ALPHABET, spell, unspell
from bpe_fast.models.model import check_special_tokens
from bpe_fast.models.units import ABSENT, Unit
from bpe_fast.streaming.added_tokens import AddedToken

MAX_SIZE = 1 << 23  # the kernels pack a token into 24 bits
_MAX_BYTES = 1 << 29  # of all tokens together


def check_total_length(lengths: ArrayLike) -> None:
    """Raise `InputError` if tokens of these lengths in bytes come to over 512 MiB together."""
    if np.asarray(lengths, np.int64).sum() > _MAX_BYTES:
        raise InputError("the tokens come to over 512 MiB: ask for fewer, or set max_token_length")


class Vocabulary:
    """The merges and tokens of a BPE model, checked once so that the kernels can trust them.

    No pair may be merged twice. A merge may use a token that a later one makes.

    Attributes:
        merges: An (n, 2) array of the numbers of the two tokens that each merge joins.
        ids: The id of each token, by its number. A byte that has none is ABSENT.
        base_tokens: The characters or words that follow the bytes.
        unmerged: The name in a tokenizer.json of each token that follows those of the merges.
        added_tokens: The id of each added token. Unless they are given, they are the unmerged
            tokens, as plain special tokens.
        special_tokens: The id of each added token that is special, by its text.
        ignore_merges: Whether a piece that is an unmerged token gets that token's id. If so, each
            other token must be what the merges make of its own bytes.
        first_merge: The number of the token that the first merge makes.
        first_special: The number of the first unmerged token.
        is_in_order: Whether each merge uses only tokens that come before its own.
        size: The number of ids.
    """

    def __init__(
        self,
        merges: ArrayLike,
        unmerged: Sequence[str],
        ids: ArrayLike | None = None,
        unit: Unit | None = None,
        base_tokens: Sequence[bytes] = (),
        added_tokens: Iterable[AddedToken] | None = None,
        ignore_merges: bool = False,
    ) -> None:
        self.unit, self.base_tokens = unit or Unit(), tuple(base_tokens)
        if added_tokens is None:
            added_tokens = map(AddedToken, check_special_tokens(unmerged))
        self.unmerged, self.ignore_merges = tuple(unmerged), ignore_merges
        self.merges = np.array(merges, np.int32).reshape(-1, 2)
        self.first_merge = 256 + len(self.base_tokens)
        self.first_special = self.first_merge + len(self.merges)
        n_tokens = self.first_special + len(self.unmerged)
        self.ids = np.array(np.arange(n_tokens) if ids is None else ids, np.int32)
        self.has_foreign_ids = not np.array_equal(self.ids, np.arange(n_tokens))
        self._present = np.flatnonzero((self.ids != ABSENT) | (np.arange(n_tokens) >= 256))
        self.size = len(self._present)
        self.lacks_bytes = self.unit.is_lossless and self.size < n_tokens
        if self.size > MAX_SIZE:
            raise InputError(f"a vocabulary has at most {MAX_SIZE} tokens")
        if (self.merges < 0).any() or (self.merges >= self.first_special).any():
            raise InputError("a merge uses a token that no merge makes")
        made = np.arange(self.first_merge, self.first_special)
        self.is_in_order = bool((made > self.merges.T).all())
        self._parts_first = made if self.is_in_order else self._made_without(made[:0])
        if len(self._parts_first) < len(made):
            raise InputError("a merge uses a token that is made from its own")
        if not np.array_equal(np.sort(self.ids[self._present]), np.arange(self.size)):
            raise InputError("the ids do not count from 0 without gaps or repeats")
        unmerged_ids = self.ids[self.first_special :].tolist()
        self._unmerged_ids: dict[str, int] = dict(zip(self.unmerged, unmerged_ids, strict=True))
        self.added_tokens = {token: self._added_id(token.content) for token in added_tokens}
        self.special_tokens = {t.content: i for t, i in self.added_tokens.items() if t.special}

    def _added_id(self, content: str) -> int:
        """Return the id of an added token, which may be one that a byte or a merge has too."""
        if content in self._unmerged_ids:
            return self._unmerged_ids[content]
        if content.encode() not in self._numbers:
            raise InputError(f"the added token {content!r} needs a merge that would be dropped")
        return int(self.ids[self._numbers[content.encode()]])

    @cached_property
    def _numbers(self) -> dict[bytes, int]:
        return {token: number for number, token in enumerate(self.merged_bytes)}

    def _made_without(self, lost: Integers) -> Integers:
        """Return the numbers of the tokens that merges can make if those in `lost` are never made.

        Each comes after the two that it joins.
        """
        is_made = np.arange(self.first_special) < self.first_merge
        waiting = np.setdiff1d(np.arange(self.first_merge, self.first_special), lost)
        rounds = [waiting[:0]]
        while (is_ready := is_made[self.merges[waiting - self.first_merge]].all(axis=1)).any():
            rounds.append(waiting[is_ready])
            is_made[rounds[-1]], waiting = True, waiting[~is_ready]
        return np.concatenate(rounds)

    def merges_for(self, vocab_size: int) -> int:
        """Return how many merges give `vocab_size` ids with these base and special tokens.

        Raise `InputError` if the size is too small to hold those tokens, or above `MAX_SIZE`.
        """
        if not isinstance(vocab_size, int | np.integer):
            raise TypeError(f"vocab_size must be an integer, not {vocab_size!r}")
        least = self.size - len(self.merges)
        if not least <= vocab_size <= MAX_SIZE:
            raise InputError(
                f"the vocabulary size must be from {least} (the base and the special tokens) to "
                f"{MAX_SIZE}, not {vocab_size}"
                + ": set max_words lower"
                * self.unit.merges_cross_pieces
            )
        return int(vocab_size) - least

    def extended(self, new: Int32s, keeps_ids: bool) -> "Vocabulary":
        """Return a copy in which the merges `new` follow this one's.

        If `keeps_ids` is true or the ids are another library's, none changes and new ids follow
        them. A merge that makes a token which was unmerged then gives it its old id.
        """
        plain = self.with_plain_ids(np.concatenate([self.merges, new]))
        if not (keeps_ids or self.has_foreign_ids):
            return plain
        unmerged, fresh = dict(self._unmerged_ids), count(self.size)
        names = map(spell, plain.merged_bytes[self.first_special :])
        made = [unmerged.pop(name) if name in unmerged else next(fresh) for name in names]
        ids = [*self.ids[: self.first_special].tolist(), *made, *unmerged.values()]
        return self._with(plain.merges, [*unmerged], ids)

    def truncated(self, vocab_size: int) -> "Vocabulary":
        """Return a copy without the last merges and their tokens. The other ids keep their order.

        A token that can no longer be made, since it joins a dropped one, stays as an unmerged one.
        """
        made = np.arange(self.first_merge, self.first_special)
        dropped = undone = made[self.merges_for(vocab_size) :]
        highest = made[self.ids[made] >= vocab_size]
        if self.ignore_merges and 0 < len(highest) == len(dropped):
            # Further training may have merged tokens that were unmerged. Those keep their ids.
            dropped, undone = highest, made[made >= highest[0]]
        kept = made[: len(made) - len(undone)]
        if not self.is_in_order:
            kept = np.sort(self._made_without(undone))
        loose = np.setdiff1d(made, np.concatenate([kept, dropped]))
        unmerged = np.arange(self.first_special, len(self.ids))
        merged = np.concatenate([np.arange(self.first_merge), kept])
        ids = self.ids[np.concatenate([merged, loose, unmerged])]
        ids[ids != ABSENT] = ids[ids != ABSENT].argsort().argsort()
        merges = merged.searchsorted(self.merges[kept - self.first_merge])
        names = [spell(self.merged_bytes[number]) for number in loose.tolist()]
        return self._with(merges, [*names, *self.unmerged], ids)

    def with_plain_ids(self, merges: Int32s) -> "Vocabulary":
        """Return this vocabulary with these merges, and with each token's number as its id."""
        return self._with(merges, self.unmerged, None)

    def with_special_token(self, token: str) -> "Vocabulary":
        """Return a copy in which `token` is special. Unless it is unmerged, it gets the next id."""
        check_special_tokens([token])
        added = {each.content: each for each in self.added_tokens}
        is_new = token not in added and token not in self.unmerged
        added[token] = added.get(token, AddedToken(token))._replace(special=True)
        ids = np.append(self.ids, self.size) if is_new else self.ids
        return self._with(self.merges, [*self.unmerged, *[token] * is_new], ids, added.values())

    def _with(
        self,
        merges: ArrayLike,
        unmerged: Sequence[str],
        ids: ArrayLike | None,
        added_tokens: Iterable[AddedToken] | None = None,
    ) -> "Vocabulary":
        added = self.added_tokens if added_tokens is None else added_tokens
        unit, base_tokens = self.unit, self.base_tokens
        return Vocabulary(merges, unmerged, ids, unit, base_tokens, added, self.ignore_merges)

    @cached_property
    def lengths(self) -> UInt32s:
        """The length in bytes of each token but the unmerged ones, by its number."""
        lengths = [1] * 256 + list(map(len, self.base_tokens)) + [0] * len(self.merges)
        for token, left, right in self._merges_from(self.first_merge):
            lengths[token] = min(lengths[left] + lengths[right], _MAX_BYTES)
        check_total_length(lengths)
        return np.array(lengths, np.uint32)

    @cached_property
    def merged_bytes(self) -> list[bytes]:
        """The bytes of each token but the unmerged ones, by its number."""
        return self._spelled_out([bytes([byte]) for byte in range(256)] + list(self.base_tokens))

    @cached_property
    def spare_tokens(self) -> dict[str, bytes]:
        """The bytes of each unmerged token that spells bytes and is no added token, by name."""
        added, alphabet = {token.content for token in self.added_tokens}, set(ALPHABET)
        spare = (name for name in self.unmerged if name not in added)
        return {name: unspell(name) for name in spare if alphabet.issuperset(name)}

    def whole_tokens(self) -> dict[bytes, int]:
        """Return the id of each token that only `ignore_merges` gives, by its bytes."""
        spare = self.spare_tokens.items() if self.ignore_merges else ()
        return {token: self._unmerged_ids[name] for name, token in spare if token}

    def token_bytes(self) -> list[bytes]:
        """Return the bytes of each token, by its id."""
        unmerged = [self.spare_tokens.get(name, name.encode()) for name in self.unmerged]
        return self._by_id(self.merged_bytes + unmerged)

    def ids_in(self, smaller: "Vocabulary") -> IdRows:
        """Return a row for each id, with the ids in `smaller` that spell the same token.

        `smaller` must be this vocabulary with its last merges dropped. Raise `InputError` if it
        could encode a text otherwise than by these rows.
        """
        if not self.is_in_order or self.whole_tokens() or smaller.whole_tokens():
            raise InputError("this tokenizer's merges cannot be undone one by one: use truncate")
        ids = smaller.ids.astype(id_dtype(smaller.size))
        rows: list[bytes] = ids.view(f"V{ids.itemsize}").tolist()
        merged, unmerged = rows[: smaller.first_special], rows[smaller.first_special :]
        return ragged_of(self._by_id(self._spelled_out(merged) + unmerged), ids.dtype)

    def _spelled_out(self, first_rows: list[bytes]) -> list[bytes]:
        """Return a byte string for each token but the unmerged ones, by its number.

        `first_rows` has those of the first tokens, and covers at least the base tokens. Each later
        token gets the joined strings of the two tokens that its merge joins.
        """
        check_total_length(self.lengths)
        rows = first_rows + [b""] * (self.first_special - len(first_rows))
        for token, left, right in self._merges_from(len(first_rows)):
            rows[token] = rows[left] + rows[right]
        return rows

    def _merges_from(self, first: int) -> Iterable[tuple[int, int, int]]:
        """Return the tokens from number `first` on with the two that each joins, parts first."""
        tokens = self._parts_first[self._parts_first >= first]
        lefts, rights = self.merges[tokens - self.first_merge].T.tolist()
        return zip(tokens.tolist(), lefts, rights, strict=True)

    def _by_id(self, rows: list[bytes]) -> list[bytes]:
        if not self.has_foreign_ids:
            return rows
        return [rows[token] for token in self._present[self.ids[self._present].argsort()].tolist()]

    def require_bytes(self, text: UInt8s) -> None:
        """Raise if the text has a byte for which this vocabulary has no token and no `[UNK]`."""
        if self.lacks_bytes and len(found := text[(self.ids[:256] == ABSENT)[text]]):
            raise InputError(f"the text has the byte 0x{found[0]:02x}, which this tokenizer lacks")
