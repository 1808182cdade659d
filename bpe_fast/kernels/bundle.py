"""Pass a kernel many arrays at the cost of one number.

numba takes each argument apart on every call, which for a short job is most of the work. A *bundle*
is an argument that was taken apart once, and whose parts were stored at some address.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from bpe_fast.arrays import Int64s
from bpe_fast.kernels.jit import kernel

_MOST_WORDS = 1 << 10  # an array takes seven


class _BundleType(types.Type):
    """The numba type of the address of a value whose type is `content`."""

    def __init__(self, content: Any) -> None:
        super().__init__(f"bundle of {content}")
        self.content = content


register_model(_BundleType)(models.OpaqueModel)


@unbox(_BundleType)
def _unbox(kind: Any, address: Any, unboxer: Any) -> Any:
    return NativeValue(unboxer.pyapi.long_as_voidptr(address))


@intrinsic
def unpacked(_: Any, bundle: Any) -> Any:
    """Return the value that was bundled."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(bundle.content).as_pointer()
        return builder.load(builder.bitcast(arguments[0], pointer))

    return bundle.content(bundle), generate


@intrinsic
def _store(_: Any, memory: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if context.get_abi_sizeof(arguments[1].type) > 8 * _MOST_WORDS:
            raise TypeError(f"{value} is too large for a bundle")
        start = context.make_array(memory)(context, builder, arguments[0]).data
        builder.store(arguments[1], builder.bitcast(start, arguments[1].type.as_pointer()))

    return types.void(memory, value), generate


@kernel
def _pack(memory: Int64s, value: Any) -> None:
    _store(memory, value)


def with_bundle(function: Any, value: Any, example: Any) -> Callable[[Any], int]:
    """Return a kernel of two arguments, with a bundle of `value` as its first.

    The result skips numba's check of types, so it must only be given arguments like `example`.
    """
    memory = np.empty(_MOST_WORDS, np.int64)
    _pack(memory, value)
    compiled = function.compile((_BundleType(numba.typeof(value)), numba.typeof(example)))
    bound = partial(compiled, memory.ctypes.data)
    vars(bound)["kept_alive"] = memory, value
    return bound
