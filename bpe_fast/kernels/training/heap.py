"""A binary heap in the rows of an (n, 3) int64 array, from which the trainer takes the best pair.

A row is a count, a tie-breaker and a payload. The top row has the highest count and, among equal
counts, the lowest tie-breaker. The caller keeps track of how many rows are in use.
"""

from bpe_fast.arrays import Int64s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import unsigned

Entry = tuple[int, int, int]  # count, tie-breaker, payload


@inline
def entry_at(heap: Int64s, place: int) -> Entry:
    """Return the heap's entry in row `place`. Row 0 is the top."""
    return heap[unsigned(place), 0], heap[unsigned(place), 1], heap[unsigned(place), 2]


@inline
def _put(heap: Int64s, place: int, entry: Entry) -> None:
    heap[unsigned(place), 0], heap[unsigned(place), 1], heap[unsigned(place), 2] = entry


@inline
def _precedes(a: Entry, b: Entry) -> bool:
    return (a[0] > b[0]) | (a[0] == b[0]) & (a[1] < b[1])


@kernel
def push(heap: Int64s, size: int, entry: Entry) -> None:
    """Add an entry to the heap `heap[:size]`. The array must have room for one more row."""
    place = size
    while place and _precedes(entry, entry_at(heap, (place - 1) >> 1)):
        _put(heap, place, entry_at(heap, (place - 1) >> 1))
        place = (place - 1) >> 1
    _put(heap, place, entry)


@kernel
def replace_top(heap: Int64s, size: int, entry: Entry) -> None:
    """Remove the top entry of the heap `heap[:size]`, and insert `entry` in its proper place."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += _precedes(entry_at(heap, min(child + 1, size - 1)), entry_at(heap, child))
        if not _precedes(entry_at(heap, child), entry):
            break
        _put(heap, place, entry_at(heap, child))
        place = child
    _put(heap, place, entry)
