"""Provide vector operations, which LLVM turns into AVX-512, AVX2, SSE2 or NEON instructions.

A *chunk* is CHUNK bytes in a vector register. Indices count an array's elements, and the caller
makes sure that the whole of a load or store lies inside the array.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from bpe_fast.kernels.machine import I8, I32, I64, emit_address, emit_call, emit_load

CHUNK = 32  # bytes in one vector move
LANES = 16  # uint32s that are searched for their least at once

_SALTS = np.random.default_rng(0).integers(1 << 30, 1 << 31, 8).tolist()


class _VectorType(types.Type):
    """The numba type of a vector register that holds some uint32s."""

    def __init__(self, length: int) -> None:
        super().__init__(f"vector of {length}")
        self.length = length

    @property
    def llvm(self) -> Any:
        return ir.VectorType(I32, self.length)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.llvm)


_chunk, _lanes = _VectorType(CHUNK // 4), _VectorType(LANES)


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    """Emit the LLVM code for a vector of the type `vector` that has `value` in every lane."""
    first = builder.insert_element(vector(None), value, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, vector.count)(None))


def _alternate(builder: Any, vector: Any) -> list[Any]:
    """Emit the LLVM code for two vectors: of a vector's even lanes, and of its odd ones."""
    count = vector.type.count
    places = (ir.VectorType(I32, count // 2)(list(range(odd, count, 2))) for odd in (0, 1))
    return [builder.shuffle_vector(vector, vector, each) for each in places]


@intrinsic
def chunk_length(_: Any, array: Any) -> Any:
    """Return how many of the array's elements make a chunk, as a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return I64(CHUNK * 8 // array.dtype.bitwidth)

    return types.int64(array), generate


@intrinsic
def load_chunk(_: Any, data: Any, start: Any) -> Any:
    """Return the CHUNK bytes from `data.flat[start]` on, in one vector register."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(context, builder, data, arguments, _chunk.llvm)

    return _chunk(data, types.int64), generate


@intrinsic
def store_chunk(_: Any, data: Any, start: Any, chunk: Any) -> Any:
    """Write a chunk over the CHUNK bytes from `data.flat[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = emit_address(context, builder, data, arguments[:2], span=CHUNK)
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
def add_to_chunk(_: Any, chunk: Any, number: Any) -> Any:
    """Return a chunk of uint32s with a number added to each."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], _repeated(builder, arguments[1], _chunk.llvm))

    return _chunk(_chunk, types.uint32), generate


@intrinsic
def hash_chunks(_: Any, data: Any, start: Any) -> Any:
    """Return a chunk of eight uint32s: a hash of each of the eight chunks from `data[start]` on.

    It is the NH hash: the salted uint32s of a chunk are multiplied in pairs, and then summed.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow, wide = ir.VectorType(I32, 64), ir.VectorType(I64, 32)
        salted = builder.add(
            emit_load(context, builder, data, arguments, narrow), narrow(_SALTS * 8)
        )
        words = builder.bitcast(salted, wide)
        sums = builder.mul(builder.and_(words, wide(0xFFFFFFFF)), builder.lshr(words, wide(32)))
        sums = builder.add(*_alternate(builder, builder.add(*_alternate(builder, sums))))
        return builder.xor(*_alternate(builder, builder.bitcast(sums, _lanes.llvm)))

    return _chunk(data, types.int64), generate


@intrinsic
def bits_where(_: Any, data: Any, start: Any, mask: Any, value: Any) -> Any:
    """Return a uint64 whose bit k says whether `data[start + k] & mask == value`.

    `data` is uint32, and `mask` and `value` are below 256.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = emit_load(context, builder, data, arguments[:2], ir.VectorType(I32, 64))
        low = builder.trunc(wide, ir.VectorType(I8, 64))
        mask, value = (_repeated(builder, each, low.type) for each in arguments[2:])
        return builder.bitcast(builder.icmp_unsigned("==", builder.and_(low, mask), value), I64)

    return types.uint64(data, types.int64, types.uint8, types.uint8), generate


@intrinsic
def load_lanes(_: Any, data: Any, start: Any, less: Any) -> Any:
    """Return the LANES uint32s from `data[start]` on, less a number, wrapping around below 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = emit_load(context, builder, data, arguments[:2], _lanes.llvm)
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
        least = emit_call(builder, f"llvm.vector.reduce.umin.v{LANES}i32", I32, arguments)
        return builder.zext(least, I64)

    return types.int64(_lanes), generate
