"""The few machine operations that numba lacks, as portable LLVM instructions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bpe_fast.kernels.jit import BOUNDS_CHECKED

# Wide loads and copies run past the bytes that they need, so every byte buffer ends in this many
# spare ones.
PADDING = 64
CHUNK = 32  # bytes in one vector move

# numba tests every signed index for being negative. Hot loops index with unsigned(i) to skip that.
# It turns a mix of signed and unsigned into floats, which signed(i) prevents.
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def _address(context: Any, builder: Any, kind: Any, operands: Any, span: int = 0) -> Any:
    """A byte pointer to `array[index]`, bounds-checked over `span` items if checks are on."""
    array, index = operands
    view = context.make_array(kind)(context, builder, array)
    if BOUNDS_CHECKED and span:
        for end in (index, builder.add(index, _I64(span - 1))):
            cgutils.do_boundscheck(context, builder, end, view.nitems)
    return builder.bitcast(builder.gep(view.data, [index]), _I8.as_pointer())


@intrinsic
def load_word(_: Any, data: Any, start: Any) -> Any:
    """`data[start : start + 8]` as one little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, data, arguments, span=8)
        return builder.load(builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def nonzero_bits(_: Any, data: Any, start: Any) -> Any:
    """A uint64 whose bit k says whether `data[start + k]` is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_I8, 64)
        address = _address(context, builder, data, arguments, span=64)
        values = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", values, vector(None)), _I64)

    return types.uint64(data, types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set. There must be one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


@intrinsic
def copy_chunk(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """`target[to : to + CHUNK] = source[start : start + CHUNK]` for bytes, in one move."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        chunk = ir.VectorType(_I8, CHUNK).as_pointer()
        write = _address(context, builder, target, arguments[:2], span=CHUNK)
        read = _address(context, builder, source, arguments[2:], span=CHUNK)
        value = builder.load(builder.bitcast(read, chunk), align=1)
        builder.store(value, builder.bitcast(write, chunk), align=1)

    return types.void(target, types.int64, source, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_all_levels, as_data = _I32(0), _I32(3), _I32(1)
        address = _address(context, builder, array, arguments)
        builder.call(function, [address, for_reading, into_all_levels, as_data])

    return types.void(array, types.int64), generate


@intrinsic
def mix(_: Any, a: Any, b: Any) -> Any:
    """The two halves of the 128-bit product `a * b`, xored: every bit in stirs every bit out."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        high = builder.lshr(product, wide(64))
        return builder.trunc(builder.xor(product, high), _I64)

    return types.uint64(types.uint64, types.uint64), generate
