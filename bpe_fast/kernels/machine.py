"""Provide the operations on single numbers, and the hints to the compiler, that numba lacks.

They are portable LLVM instructions. Indices count an array's elements, and the caller makes sure
that the whole of a wide load lies inside the array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bpe_fast.kernels.jit import BOUNDS_CHECKED, inline

# numba tests every signed index for being negative. Hot loops index with unsigned(i) to skip that.
# numba also turns a mix of signed and unsigned integers into floats, which signed(i) prevents.
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
GOLDEN_RATIO = unsigned(0x9E3779B97F4A7C15)


@inline
def spread(key: int, size: int) -> int:
    """Hash an integer key to a slot of a table whose size is a power of two, up to 2**32."""
    return unsigned(key) * GOLDEN_RATIO >> unsigned(32) & unsigned(size - 1)


def emit_address(context: Any, builder: Any, kind: Any, operands: Any, span: int = 0) -> Any:
    """Emit the LLVM code for a byte pointer to `array[index]`, and return that pointer.

    `operands` is the LLVM values `(array, index)`, `kind` is the array's numba type, and `context`
    and `builder` are numba's code generators. If numba's bounds checks are on, the code also checks
    that `span` bytes from there lie in the array.
    """
    array, index = operands
    view = context.make_array(kind)(context, builder, array)
    if BOUNDS_CHECKED and span:
        for end in (index, builder.add(index, I64(span * 8 // kind.dtype.bitwidth - 1))):
            cgutils.do_boundscheck(context, builder, end, view.nitems)
    return builder.bitcast(builder.gep(view.data, [index]), I8.as_pointer())


def emit_load(context: Any, builder: Any, kind: Any, operands: Any, loaded: Any) -> Any:
    """Emit the LLVM code that reads a value of the LLVM type `loaded` from `array[index]` on.

    The other arguments are those of `emit_address`.
    """
    address = emit_address(context, builder, kind, operands, span=context.get_abi_sizeof(loaded))
    return builder.load(builder.bitcast(address, loaded.as_pointer()), align=1)


def emit_call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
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
        return emit_call(
            builder, "llvm.expect.i1", arguments[0].type, [*arguments, cgutils.false_bit]
        )

    return types.boolean(types.boolean), generate


@intrinsic
def load_word(_: Any, data: Any, start: Any) -> Any:
    """Return the bytes `data[start : start + 8]` as one little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(context, builder, data, arguments, I64)

    return types.uint64(data, types.int64), generate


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
        return builder.sub(I64(63), builder.ctlz(arguments[0], cgutils.true_bit))

    return types.int64(types.uint64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for_reading, into_all_levels, as_data = I32(0), I32(3), I32(1)
        address = emit_address(context, builder, array, arguments)
        operands = [address, for_reading, into_all_levels, as_data]
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), operands)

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
        return builder.trunc(builder.xor(product, high), I64)

    return types.uint64(types.uint64, types.uint64), generate
