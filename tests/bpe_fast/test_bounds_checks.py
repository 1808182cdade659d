"""`make test` runs this folder a second time with NUMBA_BOUNDSCHECK=1. These show that it bites."""

import os

import numpy as np
import pytest

from bpe_fast.arrays import Ragged
from bpe_fast.kernels.gather import measure
from bpe_fast.streaming.joining import join_into

pytestmark = pytest.mark.skipif(
    os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="only in the run with bounds checks"
)


def test_an_index_past_the_end_is_caught():
    with pytest.raises(IndexError):
        measure(np.zeros(3, np.int64), np.array([3], np.uint32))


def test_a_wide_load_past_the_end_is_caught():
    unpadded = np.zeros(4, np.uint8)
    out = np.zeros(80, np.uint8)
    with pytest.raises(IndexError):
        chosen = Ragged(np.zeros(20, np.uint32), np.array([0, 20]))
        join_into(Ragged(unpadded, np.array([0, 4])), chosen, out)
