"""Keep the trainer's index: each pair's count and sites, and a heap that gives the best pair.

A *site* is a position in `Tape.tokens` at which a pair starts. Every pair comes into being in
one pass, that of the merge which makes its younger token. So its sites are listed once, in rising
order, and afterwards its count can only fall and its first site only move right. A heap entry may
therefore be out of date, but it never ranks its pair too low, and is checked only when it reaches
the top. Most pairs are never merged, so the heap holds only those whose counts reach a *floor*.
When it runs dry, the floor is lowered a little and all counts are looked through.

A *tally* is two integers about a pair that is yet to be entered: WEIGHT, its count in the corpus,
and CURSOR, which is first its number of sites and then the index at which the next is written.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int64s, UInt32s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import (
    GOLDEN_RATIO,
    either,
    keep_loops_plain,
    prefetch,
    seldom,
    signed,
    unsigned,
)
from bpe_fast.kernels.pair_table import pair_key, pair_of
from bpe_fast.kernels.slots import doubled, next_likely, occupy
from bpe_fast.kernels.training import heap
from bpe_fast.kernels.training.merge_rule import MergeRule, may_merge
from bpe_fast.kernels.training.tape import CELL, Tape, holds_pair

KEY, HEAD, END, TIE_BREAKER = range(4)  # columns of `pairs`
N_PAIRS, N_QUEUED, N_SITES, MASK, FLOOR = range(5)  # places in `used`
WEIGHT, CURSOR = 0, 1  # columns of a tally
NO_PAIR = 0


class PairIndex(NamedTuple):
    """The pairs of adjacent tokens in the training text that may still be merged.

    A pair is known by its *entry*, which counts from 1 in the order in which the pairs arose.

    Attributes:
        pairs: A row for each entry, with the pair's KEY, HEAD and END for its sites, and the
            TIE_BREAKER that it had when it arose.
        counts: For each entry, how often the pair now occurs in the corpus.
        hashes: For each entry, the hash of the pair's key.
        slots: They find a pair by its key, as in `kernels/slots.py`. Each row of `pairs` has four.
        sites: Each pair's sites are among `sites[HEAD:END]`, in rising order. Some of those may
            since have been lost to other merges.
        queue: A heap as in `heap`, of (count, tie-breaker, entry). It is as long as `pairs`.
        used: The numbers of pairs, of heap rows and of sites, the slots' mask, and the floor.
        tie_order: For each token, its rank when pairs have equal counts. It is empty if ties go to
            the pair that occurs first.
        rule: Which pairs may merge. Those that it does not allow are left out of the index.
    """

    pairs: Int64s
    counts: Int64s
    hashes: UInt32s
    slots: UInt32s
    sites: UInt32s
    queue: Int64s
    used: Int64s
    tie_order: Int64s
    rule: MergeRule


@inline
def _hash(key: int) -> int:
    return signed(unsigned(key) * GOLDEN_RATIO >> unsigned(32))


@inline
def _tie_breaker(index: PairIndex, left: int, right: int, first_site: int) -> int:
    """Return the number that orders a pair among those of equal count. The lowest merges first.

    It is `first_site` if `index.tie_order` is empty. Otherwise it follows from the rank there of
    the left token, and then of the right.
    """
    if len(index.tie_order):
        return pair_key(index.tie_order[left], index.tie_order[right])
    return first_site


@inline
def _enqueue(index: PairIndex, entry: int) -> None:
    tie_breaker = index.pairs[entry, TIE_BREAKER]
    heap.push(index.queue, index.used[N_QUEUED], (index.counts[entry], tie_breaker, entry))
    index.used[N_QUEUED] += 1


@inline
def open_pair(
    index: PairIndex, tape: Tape, left: int, right: int, tally: Int64s, first_site: int
) -> bool:
    """Enter a new pair in the index if the rule allows it to merge, and return whether it does.

    `tally` comes with the pair's count and, as CURSOR, its number of sites. If the pair is entered,
    CURSOR becomes the index in `index.sites` from which the caller must write them, with
    `add_site`. `first_site` is at or before the first of them.
    """
    length = tape.lengths[left] + tape.lengths[right]
    if not may_merge(index.rule, left, right, tally[WEIGHT], length):
        return False
    used, key = index.used, pair_key(left, right)
    used[N_PAIRS] = entry = used[N_PAIRS] + 1
    pair, head = index.pairs[unsigned(entry)], used[N_SITES]
    pair[KEY], pair[HEAD], pair[END] = key, head, head + tally[CURSOR]
    pair[TIE_BREAKER] = _tie_breaker(index, left, right, first_site)
    used[N_SITES], tally[CURSOR] = pair[END], head
    index.counts[unsigned(entry)], index.hashes[unsigned(entry)] = tally[WEIGHT], _hash(key)
    occupy(index.slots, used[MASK], _hash(key), entry)
    if seldom(2 * entry > used[MASK]):
        used[MASK] = doubled(index.slots, used[MASK], index.hashes[1 : entry + 1])
    if seldom(tally[WEIGHT] >= used[FLOOR]):
        _enqueue(index, entry)
    return True


@inline
def add_site(sites: UInt32s, tally: Int64s, position: int) -> None:
    """Write a pair's next site at its tally's CURSOR, and advance the cursor."""
    sites[unsigned(tally[CURSOR])] = position
    tally[CURSOR] += 1


@inline
def fetch_slot(index: PairIndex, key: int) -> None:
    """Prefetch the slot at which a search for the pair with this key starts."""
    prefetch(index.slots, _hash(key) & index.used[MASK])


@inline
def fetch_pair(index: PairIndex, key: int) -> None:
    """Prefetch the row and the count of the pair in that slot, which is likely to be this one."""
    mask = index.used[MASK]
    slot = signed(index.slots[unsigned(_hash(key) & mask)])
    entry = either(slot ^ _hash(key) > mask, NO_PAIR, slot & mask)
    prefetch(index.pairs[unsigned(entry)], 0)
    prefetch(index.counts, entry)


@inline
def discount(index: PairIndex, key: int, weight: int) -> None:
    """Lower the count of the pair with this key by `weight`.

    For a pair that was left out of the index this changes the count of NO_PAIR, which is not read.
    """
    index.pairs[NO_PAIR, KEY], mask = key, index.used[MASK]
    slot = next_likely(index.slots, mask, _hash(key), _hash(key))
    while seldom(index.pairs[unsigned(index.slots[unsigned(slot)] & mask), KEY] != key):
        slot = next_likely(index.slots, mask, slot + 1, _hash(key))
    index.counts[unsigned(index.slots[unsigned(slot)] & mask)] -= weight


@inline
def _first_live_site(index: PairIndex, tape: Tape, pair: Int64s, left: int, right: int) -> int:
    """Return the first site that still holds the pair `left`, `right`. There must be one.

    `pair` is its row in `index.pairs`. The sites before the result, which other merges have taken,
    are dropped from that row for good.
    """
    while not holds_pair(tape, index.sites[pair[HEAD]], left, right, tape.lengths[left]):
        pair[HEAD] += 1
    return signed(index.sites[pair[HEAD]])


@kernel
def _lower_floor(index: PairIndex) -> bool:
    """Fill the empty heap with the most frequent pairs, and return whether any may merge."""
    counts, highest = index.counts[1 : index.used[N_PAIRS] + 1], 0
    for place in range(len(counts)):
        highest = max(highest, counts[place])
    index.used[FLOOR] = floor = max(highest - highest // 8, index.rule.min_count)
    for place in range(len(counts)):
        if seldom(counts[place] >= floor):
            _enqueue(index, place + 1)
    return highest >= floor


@inline
def take_best_pair(index: PairIndex, tape: Tape) -> int:
    """Take the pair to merge next off the heap, and return its entry, or NO_PAIR if there is none.

    Rows at the top of the heap are corrected or dropped until one is up to date.
    """
    queue, used = index.queue, index.used
    while used[N_QUEUED] or _lower_floor(index):
        count, tie_breaker, entry = heap.entry_at(queue, 0)
        pair, now = (
            index.pairs[unsigned(entry)],
            (index.counts[unsigned(entry)], tie_breaker, entry),
        )
        if now[0] == count:
            left, right = pair_of(pair[KEY])
            first_site = _first_live_site(index, tape, pair, left, right)
            now = count, _tie_breaker(index, left, right, first_site), entry
        is_best = now[0] == count and now[1] == tie_breaker
        if is_best or now[0] < used[FLOOR]:
            used[N_QUEUED] -= 1
            now = heap.entry_at(queue, used[N_QUEUED])
        heap.replace_top(queue, used[N_QUEUED], now)
        if is_best:
            return entry
    return NO_PAIR


@inline
def fetch_next(index: PairIndex, tape: Tape, depth: int) -> None:
    """Prefetch for the pair that is likely to merge next: its row (0), sites (1) or tokens (2).

    Each depth reads what the one before has fetched.
    """
    keep_loops_plain()
    entry = heap.entry_at(index.queue, 0)[2]
    pair = index.pairs[unsigned(entry)]
    if depth == 0:
        prefetch(pair, 0)
        prefetch(index.counts, entry)
    elif depth == 1:
        prefetch(index.sites, pair[HEAD])
    else:
        for ahead in range(8):
            site = index.sites[unsigned(min(pair[HEAD] + ahead, pair[END] - 1))]
            prefetch(tape.tokens, site)
            prefetch(tape.weights, site // CELL)
