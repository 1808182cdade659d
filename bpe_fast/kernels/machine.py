"""Provide the few machine operations that numba lacks, as portable LLVM instructions.

A *chunk* is CHUNK bytes in one vector register. Indices count an array's elements, and the caller
makes sure that the whole of a wide load or store lies inside the array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from bpe_fast.kernels.jit import BOUNDS_CHECKED, inline

CHUNK = 32  # bytes in one vector move
LANES = 16  # uint32s that are searched for their least at once

# numba tests every signed index for being negative. Hot loops index with unsigned(i) to skip that.
# numba also turns a mix of signed and unsigned integers into floats, which signed(i) prevents.
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
GOLDEN_RATIO = unsigned(0x9E3779B97F4A7C15)
_SALTS = np.random.default_rng(0).integers(1 << 30, 1 << 31, 8).tolist()


class _VectorType(types.Type):
    """The numba type of a vector register that holds some uint32s."""

    def __init__(self, length: int) -> None:
        super().__init__(f"vector of {length}")
        self.length = length

    @property
    def llvm(self) -> Any:
        return ir.VectorType(_I32, self.length)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.llvm)


_chunk, _lanes = _VectorType(CHUNK // 4), _VectorType(LANES)


@inline
def spread(key: int, size: int) -> int:
    """Hash an integer key to a slot of a table whose size is a power of two, up to 2**32."""
    return unsigned(key) * GOLDEN_RATIO >> unsigned(32) & unsigned(size - 1)


def _address(context: Any, builder: Any, kind: Any, operands: Any, span: int = 0) -> Any:
    """Emit the LLVM code for a byte pointer to `array[index]`, and return that pointer.

    `operands` is the LLVM values `(array, index)`, `kind` is the array's numba type, and `context`
    and `builder` are numba's code generators. If numba's bounds checks are on, the code also checks
    that `span` bytes from there lie in the array.
    """
    array, index = operands
    view = context.make_array(kind)(context, builder, array)
    if BOUNDS_CHECKED and span:
        for end in (index, builder.add(index, _I64(span * 8 // kind.dtype.bitwidth - 1))):
            cgutils.do_boundscheck(context, builder, end, view.nitems)
    return builder.bitcast(builder.gep(view.data, [index]), _I8.as_pointer())


def _load(context: Any, builder: Any, kind: Any, operands: Any, loaded: Any) -> Any:
    """Emit the LLVM code that reads a value of the LLVM type `loaded` from `array[index]` on.

    The other arguments are those of `_address`.
    """
    address = _address(context, builder, kind, operands, span=context.get_abi_sizeof(loaded))
    return builder.load(builder.bitcast(address, loaded.as_pointer()), align=1)


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    """Emit the LLVM code for a vector of the type `vector` that has `value` in every lane."""
    first = builder.insert_element(vector(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.count)(None))


def _alternate(builder: Any, vector: Any) -> list[Any]:
    """Emit the LLVM code for two vectors: of a vector's even lanes, and of its odd ones."""
    count = vector.type.count
    places = (ir.VectorType(_I32, count // 2)(list(range(odd, count, 2))) for odd in (0, 1))
    return [builder.shuffle_vector(vector, vector, each) for each in places]


def _call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name`, whose result has the LLVM type `result`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def keep_loops_plain(_: Any) -> Any:
    """Have the calling kernel compiled without unrolling, which slows loops of a few rounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), generate


@intrinsic
def keep_apart(_: Any) -> Any:
    """Keep the calling kernel from being inlined, so that its loop has all registers to itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")

    return types.void(), generate


@intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return one of two integers without a branch, for a condition that cannot be predicted."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def seldom(_: Any, condition: Any) -> Any:
    """Return the condition, and have the code laid out for its being false."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.expect.i1", arguments[0].type, [*arguments, cgutils.false_bit])

    return types.boolean(types.boolean), generate


@intrinsic
def load_word(_: Any, data: Any, start: Any) -> Any:
    """Return the bytes `data[start : start + 8]` as one little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, data, arguments, _I64)

    return types.uint64(data, types.int64), generate


@intrinsic
def bits_where(_: Any, data: Any, start: Any, mask: Any, value: Any) -> Any:
    """Return a uint64 whose bit k says whether `data[start + k] & mask == value`.

    `data` is uint32, and `mask` and `value` are below 256.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = _load(context, builder, data, arguments[:2], ir.VectorType(_I32, 64))
        low = builder.trunc(wide, ir.VectorType(_I8, 64))
        mask, value = (_repeated(builder, each, low.type) for each in arguments[2:])
        return builder.bitcast(builder.icmp_unsigned("==", builder.and_(low, mask), value), _I64)

    return types.uint64(data, types.int64, types.uint8, types.uint8), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of a uint64, which must not be 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


@intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """Return the index of the highest set bit of a uint64, which must not be 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(_I64(63), builder.ctlz(arguments[0], cgutils.true_bit))

    return types.int64(types.uint64), generate


@intrinsic
def load_lanes(_: Any, data: Any, start: Any, less: Any) -> Any:
    """Return the LANES uint32s from `data[start]` on, less a number, wrapping around below 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _load(context, builder, data, arguments[:2], _lanes.llvm)
        return builder.sub(lanes, _repeated(builder, arguments[2], _lanes.llvm))

    return _lanes(data, types.int64, types.uint32), generate


@intrinsic
def lesser_lanes(_: Any, a: Any, b: Any) -> Any:
    """Return the lesser of two vectors' numbers in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_unsigned("<", *arguments), *arguments)

    return _lanes(_lanes, _lanes), generate


@intrinsic
def least_lane(_: Any, lanes: Any) -> Any:
    """Return the least of a vector's LANES numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        least = _call(builder, f"llvm.vector.reduce.umin.v{LANES}i32", _I32, arguments)
        return builder.zext(least, _I64)

    return types.int64(_lanes), generate


@intrinsic
def add_to_chunk(_: Any, chunk: Any, number: Any) -> Any:
    """Return a chunk of uint32s with a number added to each."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], _repeated(builder, arguments[1], _chunk.llvm))

    return _chunk(_chunk, types.uint32), generate


@intrinsic
def chunk_length(_: Any, array: Any) -> Any:
    """Return how many of the array's elements make a chunk, as a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _I64(CHUNK * 8 // array.dtype.bitwidth)

    return types.int64(array), generate


@intrinsic
def load_chunk(_: Any, data: Any, start: Any) -> Any:
    """Return the CHUNK bytes from `data.flat[start]` on, in one vector register."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, data, arguments, _chunk.llvm)

    return _chunk(data, types.int64), generate


@intrinsic
def store_chunk(_: Any, data: Any, start: Any, chunk: Any) -> Any:
    """Write a chunk over the CHUNK bytes from `data.flat[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, data, arguments[:2], span=CHUNK)
        builder.store(arguments[2], builder.bitcast(address, _chunk.llvm.as_pointer()), align=1)

    return types.void(data, types.int64, _chunk), generate


@intrinsic
def mask_chunk(_: Any, chunk: Any, keep: Any, add: Any) -> Any:
    """Return `chunk & keep | add`, computed bit by bit on three chunks."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.or_(builder.and_(arguments[0], arguments[1]), arguments[2])

    return _chunk(_chunk, _chunk, _chunk), generate


@intrinsic
def same_chunk(_: Any, a: Any, b: Any) -> Any:
    """Return whether two chunks are equal in all their bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        differs = builder.bitcast(builder.icmp_unsigned("!=", *arguments), ir.IntType(CHUNK // 4))
        return builder.icmp_unsigned("==", differs, differs.type(0))

    return types.boolean(_chunk, _chunk), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for_reading, into_all_levels, as_data = _I32(0), _I32(3), _I32(1)
        address = _address(context, builder, array, arguments)
        operands = [address, for_reading, into_all_levels, as_data]
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), operands)

    return types.void(array, types.int64), generate


@intrinsic
def mix(_: Any, a: Any, b: Any) -> Any:
    """Hash two uint64s into one, by xoring the two halves of their 128-bit product.

    Every bit of the input can affect every bit of the result.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        high = builder.lshr(product, wide(64))
        return builder.trunc(builder.xor(product, high), _I64)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def hash_chunks(_: Any, data: Any, start: Any) -> Any:
    """Return a chunk of eight uint32s: a hash of each of the eight chunks from `data[start]` on.

    It is the NH hash: the salted uint32s of a chunk are multiplied in pairs, and then summed.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow, wide = ir.VectorType(_I32, 64), ir.VectorType(_I64, 32)
        salted = builder.add(_load(context, builder, data, arguments, narrow), narrow(_SALTS * 8))
        words = builder.bitcast(salted, wide)
        sums = builder.mul(builder.and_(words, wide(0xFFFFFFFF)), builder.lshr(words, wide(32)))
        sums = builder.add(*_alternate(builder, builder.add(*_alternate(builder, sums))))
        return builder.xor(*_alternate(builder, builder.bitcast(sums, _lanes.llvm)))

    return _chunk(data, types.int64), generate
