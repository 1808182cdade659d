import os
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest
import tokenizers

import bpe_fast
from bpe_fast import storage


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), storage.atomic_file(tmp_path / "file") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_storage_and_the_reference_load_no_numba():
    code = "import sys, bpe_fast.storage, bpe_fast.reference.pieces; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_only_our_own_tokenizer_file_is_replaced(tmp_path):
    path, ours = tmp_path / "tokenizer.json", bpe_fast.train("abab", 257)
    ours.save(path)
    ours.save(path)
    theirs = tokenizers.Tokenizer(tokenizers.models.WordPiece({"bpe_fast": 0})).to_str()
    path.write_text(theirs)
    with pytest.raises(ValueError, match="is not a tokenizer written by bpe-fast"):
        ours.save(path)
    assert path.read_text() == theirs


def test_only_our_own_token_arrays_are_replaced(tmp_path):
    for name in ("tokens.npy", "documents.arrow", "tokenizer.json"):
        (tmp_path / name).write_text("mine")
    corpus = pa.table({"id": ["a"], "split": ["train"], "text": ["abab"]})
    with pytest.raises(ValueError, match="exists and is not"):
        bpe_fast.TokenArrays.write(tmp_path, corpus, bpe_fast.train("abab", 257))
    assert {path.read_text() for path in tmp_path.iterdir()} == {"mine"}


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table, pa.record_batch])
def test_a_table_is_not_taken_for_the_names_of_its_columns(kind):
    table, tokenizer = kind({"text": ["abab"]}), bpe_fast.train("abab", 257)
    for use in (tokenizer.encode_batch, lambda texts: bpe_fast.train(texts, 257)):
        with pytest.raises(TypeError, match="give its column of text"):
            use(table)
    assert tokenizer.encode_batch(table["text"]).to_pylist() == [[256, 256]]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc", "*.npz"])
def test_a_truncated_cache_is_made_again(tmp_path, pattern):
    code = "import bpe_fast; print(bpe_fast.pretokenize('a b'))"

    def run():
        environment = {**os.environ, "BPE_FAST_CACHE": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        assert done.stdout.strip() == b"['a', ' b']", done.stderr

    run()
    sizes = {path: path.stat().st_size for path in tmp_path.rglob(pattern)}
    for path, size in sizes.items():
        os.truncate(path, size // 2)
    run()
    assert sizes and all(path.stat().st_size > size // 2 for path, size in sizes.items())
