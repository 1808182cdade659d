"""The kernels must be right on any processor, and use its vector instructions."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

from bpe_fast.kernels import vectors

pytestmark = pytest.mark.skipif(
    os.environ.get("NUMBA_BOUNDSCHECK") == "1", reason="once is enough, without bounds checks"
)

AGAINST_THE_REFERENCE = """
import random
import bpe_fast
from bpe_fast import reference
from tests.strategies import long_mixture

texts = [long_mixture(random.Random(seed), 3 * seed**2) for seed in range(30)]
tokenizer = bpe_fast.train(texts, 400, pretokenizer="gpt4")
merges = reference.train(texts, 400, pretokenizer="gpt4")
assert tokenizer.merges.tolist() == list(map(list, merges))
ids = [reference.encode(text, merges, pretokenizer="gpt4") for text in texts]
assert tokenizer.encode_batch(texts).to_pylist() == ids
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
def test_a_plain_x86_64_gives_the_same_results():
    environment = {**os.environ, "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    root = Path(__file__).parents[2]
    subprocess.run(
        [sys.executable, "-c", AGAINST_THE_REFERENCE], env=environment, cwd=root, check=True
    )


def hashes(words):
    vectors.store_chunk(words, 0, vectors.hash_chunks(words, 8))


def marks(words):
    return vectors.bits_where(words, 0, 7, 1)


def least(words):
    first, second = vectors.load_lanes(words, 0, 1), vectors.load_lanes(words, 16, 1)
    return vectors.least_lane(vectors.lesser_lanes(first, second))


@pytest.mark.parametrize(
    ("triple", "cpu", "registers"),
    [
        ("x86_64-linux-gnu", "skylake-avx512", r"%[yz]mm"),
        ("x86_64-linux-gnu", "haswell", r"%ymm"),
        ("aarch64-linux-gnu", "neoverse-n1", r"v\d+\.(16b|4s|2d)"),
    ],
)
@pytest.mark.parametrize(("function", "most"), [(hashes, 130), (marks, 100), (least, 35)])
def test_vector_operations_are_not_done_lane_by_lane(function, most, triple, cpu, registers):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    compiled = numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
    signature = (numba.typeof(np.zeros(1, np.uint32)),)
    compiled.compile(signature)
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu)
    module = llvm.parse_assembly(compiled.inspect_llvm(signature))
    module.triple, module.data_layout = triple, str(machine.target_data)
    instructions = re.findall(r"^\t[a-z].*", machine.emit_assembly(module), re.MULTILINE)
    assert any(re.search(registers, line) for line in instructions)
    assert len(instructions) <= most
