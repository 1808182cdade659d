"""Large and degenerate input. A method that was not near-linear would take hours on these."""

import os
import random
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pytest
import torch.utils.data

import bpe_fast
from bpe_fast import reference

SIZE = 10_000_000
DEGENERATE = {
    "one letter": lambda: "a" * SIZE,
    "carets": lambda: "^" * SIZE,
    "spaces": lambda: " " * SIZE,
    "ab": lambda: "ab" * (SIZE // 2),
    "random letters": lambda: (
        random.Random(0).randbytes(SIZE).translate(bytes(97 + b % 26 for b in range(256))).decode()
    ),
}


@pytest.mark.parametrize("kind", DEGENERATE)
def test_ten_megabytes_in_one_piece(kind):
    text = DEGENERATE[kind]()
    tokenizer = bpe_fast.train(text, 1000)
    assert tokenizer.decode(tokenizer.encode(text[1:])) == text[1:]
    merges = list(map(tuple, tokenizer.merges.tolist()))
    assert tokenizer.encode(text[:1001]).tolist() == reference.encode(text[:1001], merges)


@pytest.mark.parametrize("unit", ["a", "ab"])
def test_a_run_longer_than_the_longest_token(unit):
    tokenizer = bpe_fast.train(unit * 500_000, 1000)
    assert tokenizer.decode(tokenizer.encode(unit * 1_000_007)) == unit * 1_000_007
    tokenizer = bpe_fast.train(unit * 500, 1000)
    merges = list(map(tuple, tokenizer.merges.tolist()))
    for text in (unit * length for length in (667, 1007, 1500)):
        assert tokenizer.encode(text).tolist() == reference.encode(text, merges)


def test_tokens_too_long_to_hold_are_refused_by_training(monkeypatch):
    monkeypatch.setattr("bpe_fast.models.bpe.vocabulary._MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="max_token_length"):
        bpe_fast.train("a" * 1000, 300)


def test_special_tokens_do_not_make_memory_follow_the_text():
    texts = pa.array(["x [EOS] y", "arma virumque " * 7_000_000 + "[EOS]."])
    bpe_fast.train(texts[:1], 260, special_tokens=["[EOS]"])  # compiles
    tracemalloc.start()
    bpe_fast.train(texts, 260, special_tokens=["[EOS]"], threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < texts.nbytes / 2


def test_no_text():
    for nothing in ("", [], [b"", ""]):
        tokenizer = bpe_fast.train(nothing, 300)
        assert tokenizer.vocab_size == 256
    assert tokenizer.encode("").tolist() == [] and tokenizer.decode([]) == ""


def test_text_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("bpe_fast.streaming.blocks._MAX_BLOCK_BYTES", 1 << 21)
    with pytest.raises(ValueError, match="no place to cut"):
        bpe_fast.train("a" * (1 << 22), 300)


def test_input_is_read_only_a_little_ahead(greek):
    read = 0

    def endless():
        nonlocal read
        while True:
            read += 1
            yield "λόγος " * 100_000

    next(greek.encode_stream(endless(), threads=2))
    assert read < 10


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process")
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_data_loader_workers(books, greek, start_method):
    expected = [greek.encode(book).tolist() for book in books[:4]]
    loader = torch.utils.data.DataLoader(
        books[:4],
        None,
        num_workers=1,
        collate_fn=greek.encode,
        multiprocessing_context=start_method,
    )
    assert [ids.tolist() for ids in loader] == expected


LONG_JOB = """
import bpe_fast, numpy as np, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job starts without
piece = np.random.default_rng(0).integers(97, 123, 150_000_000, np.uint8).tobytes()
tokenizer = bpe_fast.train(piece[:100_000], 3000)
tokenizer.encode(piece[:100_000])
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
try:
    print("ready", flush=True)
    while True:  # so that the signal finds it at work, however fast the machine is
        {job}
except KeyboardInterrupt:
    print("stopped")
    raise
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize(
    "job",
    [
        "bpe_fast.train(piece, 30_000)",
        "tokenizer.encode(piece)",
        "bpe_fast.train(piece[:10**7], 300, pattern='.')",
    ],
)
def test_ctrl_c_ends_a_long_job(job):
    command = [sys.executable, "-c", LONG_JOB.format(job=job)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"ready\n"
        time.sleep(0.7)
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == b"stopped\n"
    assert process.returncode == -signal.SIGINT


def test_it_works_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    environment = {**os.environ, "BPE_FAST_CACHE": str(tmp_path / "file" / "cache")}
    code = "import bpe_fast; print(bpe_fast.pretokenize('a b'))"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.stdout.strip() == b"['a', ' b']"
    assert done.stderr.count(b"Compiling kernels") == 1


def test_too_many_distinct_pieces_are_refused_while_counting(monkeypatch):
    monkeypatch.setattr("bpe_fast.streaming.counting._MOST_BYTES", 10)
    assert bpe_fast.train(" arma" * 99, 257, markers=["space"]).vocab_size == 257
    with pytest.raises(ValueError, match="train on a sample"):
        bpe_fast.train("arma virumque cano", 257, markers=["space"])


def test_a_short_encode_that_is_interrupted_spoils_no_later_one(monkeypatch):
    tokenizer = bpe_fast.train("arma virumque cano", 260, pretokenizer="latin")
    tokenizer.encode("arma")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("bpe_fast.models.bpe.encoding.MergeEncoder.encode", lambda *_: 1 / 0)
        tokenizer.encode(" virumque")
    assert tokenizer.decode(tokenizer.encode("arma virumque")) == "arma virumque"


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's /proc")
def test_tokenizers_that_encode_little_map_no_memory_of_their_own():
    """A process may have only 65,530 mappings."""
    tokenizers = [bpe_fast.train("arma amat arma", 259) for _ in range(201)]
    counts = []
    for tokenizer in tokenizers:
        assert tokenizer.encode_batch(["ama"]).to_pylist() == [tokenizer.encode("ama").tolist()]
        counts.append(Path("/proc/self/maps").read_text().count("\n"))
    assert counts[-1] - counts[0] < 200


def test_no_lock_of_the_progress_bars_is_taken_unless_one_is_shown(greek, monkeypatch):
    monkeypatch.setattr("bpe_fast.parallel.tqdm", None)
    assert len(greek.encode_batch(["λόγος"])) == 1
    with pytest.raises(TypeError):
        greek.encode_batch(["λόγος"], progress=True)
