import random

import pytest

import data_prep


@pytest.fixture
def write(tmp_path):
    """Writes files into the folder `in`, and returns it."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "in"

    return write


@pytest.fixture
def build(tmp_path, write):
    return lambda files, **options: data_prep.build_corpus(
        write(files), tmp_path / "corpus.arrow", **options
    )


@pytest.fixture
def prose():
    """Makes texts of so many words that share no 8-gram."""
    rng = random.Random(0)
    return lambda n_words: " ".join("".join(rng.choices("abcdefgh", k=5)) for _ in range(n_words))
