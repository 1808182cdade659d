"""Kernels check no dtypes, so their annotations must be true of what they are called with."""

import importlib
import pkgutil
import typing

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher

import bpe_fast
from bpe_fast import kernels


def arrays_in(kind, hint):
    """Yield the dtype and the annotated scalar type of each array in an argument."""
    hint = hint.__value__ if isinstance(hint, typing.TypeAliasType) else hint
    if isinstance(kind, types.Array) and (parameters := typing.get_args(hint)):
        yield np.dtype(kind.dtype.name), parameters[0]
    elif isinstance(kind, types.BaseNamedTuple):
        hints = typing.get_type_hints(kind.instance_class)
        for field, member in zip(kind.fields, kind.types, strict=True):
            yield from arrays_in(member, hints[field])


def test_kernels_get_the_dtypes_that_they_declare(books):
    tokenizer = bpe_fast.train(books[:2], 500, unit="char")
    tokenizer.decode(tokenizer.encode(books[0], dropout=0.1))
    tokenizer.encode("λόγος")
    list(tokenizer.encode_at_sizes(books[:2], [490]))
    checked = 0
    for module in pkgutil.walk_packages(kernels.__path__, "bpe_fast.kernels."):
        members = vars(importlib.import_module(module.name)).values()
        for kernel in (member for member in members if isinstance(member, Dispatcher)):
            hints = typing.get_type_hints(kernel.py_func)
            for signature in kernel.signatures:
                for name, kind in zip(hints, signature, strict=False):
                    for dtype, declared in arrays_in(kind, hints[name]):
                        allowed = typing.get_args(declared) or (declared,)
                        allowed = (np.integer,) if typing.Any in allowed else allowed
                        assert issubclass(dtype.type, allowed), (kernel, name, dtype)
                        checked += 1
    assert checked > 100
