"""The types that the whole project shares, and the buffers that kernels work in.

Kernels check neither dtypes nor bounds, so annotations name the dtype of every array.
"""

import math
import mmap
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

type Bools = NDArray[np.bool_]
type Int8s = NDArray[np.int8]
type Int32s = NDArray[np.int32]
type Int64s = NDArray[np.int64]
type UInt8s = NDArray[np.uint8]
type UInt32s = NDArray[np.uint32]
type UInt64s = NDArray[np.uint64]
type Float32s = NDArray[np.float32]
type Float64s = NDArray[np.float64]
type Ids = NDArray[np.uint16 | np.uint32]  # token ids, in the dtype that `id_dtype` gives
type Integers = NDArray[np.integer[Any]]  # where any width will do
type Json = dict[str, Any]

# Kernels load and store many bytes at once, so their buffers end in this many spare elements.
PADDING = 64

_CACHE_LINE, _HUGE_PAGE = 64, 1 << 21
_HEAD = 1 << 17  # bytes that cost less in ordinary pages than a huge page does

# Declared so because mypy would infer a named tuple's type parameters to be invariant.
Values = TypeVar("Values", covariant=True)
Offsets = TypeVar("Offsets", covariant=True)


class Ragged(NamedTuple, Generic[Values, Offsets]):  # noqa: UP046
    """Rows of different lengths, laid end to end as in an Arrow list.

    Row r is `values[offsets[r] : offsets[r + 1]]`, and `offsets[0]` is 0. `values` may go on after
    the last row. It may itself be a `Ragged`, and then each row is a group of its rows.
    """

    values: Values
    offsets: Offsets


# The bytes of whole texts, or of any other strings.
type Strings = Ragged[UInt8s, Int64s]
# The bytes of the pieces that a text was cut into. They are padded, and come to under 4 GiB.
type Pieces = Ragged[UInt8s, UInt32s]
# For each of some texts or pieces, the pieces that it was cut into.
type PieceGroups = Ragged[Pieces, Int64s]
# For each of some texts or pieces, its token ids.
type IdRows = Ragged[Ids, Int64s]


class Counted(NamedTuple, Generic[Values]):  # noqa: UP046
    """The distinct pieces of a corpus, and how often each occurs in it.

    Each row of `rows` is one piece, as bytes or as tokens, and row r occurs `counts[r]` times.
    """

    rows: Ragged[Values, Int64s]
    counts: Int64s


def offsets_of(lengths: Any) -> Int64s:
    """Return the offsets of rows that have these lengths.

    >>> offsets_of([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def ranges(starts: Int64s, lengths: Int64s) -> Int64s:
    """Return the ranges with these starts and lengths, end to end.

    >>> ranges(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def ragged_of(rows: list[bytes], dtype: Any = np.uint8) -> Ragged[NDArray[Any], Int64s]:
    """Return a `Ragged` with a row for each byte string, whose bytes are read as `dtype`.

    The offsets count elements of `dtype`, and the values end in `PADDING` spare zeros.
    """
    sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    values = padded(np.frombuffer(b"".join(rows), dtype))
    return Ragged(values, offsets_of(sizes // values.itemsize))


def as_pieces(strings: Strings) -> Pieces:
    """Return padded strings that come to under 4 GiB as pieces, without copying their bytes."""
    return Ragged(read_only(strings.values), strings.offsets.astype(np.uint32))


def padded[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a writable copy of a flat array, with `PADDING` zeros added for kernels to overrun."""
    return np.append(array, np.zeros(PADDING, array.dtype))


def read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a view of the array that cannot be written.

    numba compiles a kernel anew for such arrays, so text, which may be either, is always passed so.
    """
    view = array.view()
    view.setflags(write=False)
    return view


def zeros[Scalar: np.generic](shape: int | tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """Return an array of zeros for a table that is read at random.

    It starts at a cache line, so that no row of 32 or 64 bytes lies in two. All but the start of a
    large one is in huge pages, which are cheaper to get and to look up. Such an array takes memory
    only where it is touched, and gives that back to the system when it is freed.
    """
    size = math.prod(shape) if isinstance(shape, tuple) else shape
    n_bytes = int(size) * np.dtype(dtype).itemsize
    if n_bytes <= _HUGE_PAGE // 2:
        memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
    else:
        pages = mmap.mmap(-1, n_bytes + 2 * _HUGE_PAGE, access=mmap.ACCESS_COPY)
        memory = np.frombuffer(pages, np.uint8)
        start = -(memory.ctypes.data + _HEAD) % _HUGE_PAGE
        with suppress(AttributeError, OSError):  # only Linux has such pages, and may refuse them
            pages.madvise(mmap.MADV_HUGEPAGE, start + _HEAD)
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


def with_room[Scalar: np.generic](
    array: NDArray[Scalar], length: int, keep: int | None = None
) -> NDArray[Scalar]:
    """Return the array if it has at least `length` rows, and otherwise a longer copy.

    The copy is at least twice as long, so growing by steps takes linear time. It starts with the
    array's first `keep` rows, by default all of them, and goes on with zeros.
    """
    if len(array) >= length:
        return array
    grown = zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype.type)
    kept = array[:keep]
    grown[: len(kept)] = kept
    return grown


def power_of_two(at_least: int) -> int:
    """Return the smallest power of two that is at least this large."""
    return 1 << int(at_least - 1).bit_length()


def id_dtype(vocab_size: int) -> type[np.uint16] | type[np.uint32]:
    """Return uint16 if that holds every id of a vocabulary of this size, and otherwise uint32."""
    return np.uint16 if vocab_size <= 1 << 16 else np.uint32
