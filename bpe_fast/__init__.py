"""Byte-pair encoding that gives exactly the naive algorithm's result, fast."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `bpe_fast.storage` comes without numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
