import math

import pyarrow as pa
import pytest

from experiments.running.words import HeldOutWords

DOCUMENTS = pa.table(
    {
        "id": ["same"] * 4,
        "text": ["Arma" + " arma" * 9 + " cano", "arma virumque,", "", "cano"],
        "split": ["train", "test", "test", "test"],
        **{name: ["t", "a", "e", "b"] for name in ("group", "author")},
        "language": ["lat"] * 4,
        "source": ["a.txt"] * 4,
        "byte_offset": [0, 0, 0, 70],
    }
)


def parts(offsets):
    """The tokens are "arma v", one of no bytes, "irumque," and "cano"."""
    nats = [bits * math.log(2) for bits in (6, 8, 8, 5)]
    losses = pa.table({"row": [1, 1, 1, 3], "byte_offset": offsets, "loss": nats})
    rows = HeldOutWords(DOCUMENTS, assume_latin=False).parts(losses).to_pylist()
    return {(r["group"], r["frequency"], r["enclitic"], r["n_bytes"]): r["bits"] for r in rows}


def test_a_tokens_loss_is_shared_between_the_words_that_it_covers():
    assert parts([0, 6, 6, 70]) == pytest.approx(
        {
            ("a", "10–99", False, 4): 4,
            ("a", "0", True, 9): 2 + 14,
            ("a", "no word", False, 1): 2,
            ("b", "1–9", False, 4): 5,
        }
    )


def test_without_offsets_only_documents_are_told_apart():
    expected = {("a", None, None, 14): 22, ("e", None, None, 0): 0, ("b", None, None, 4): 5}
    assert parts(pa.nulls(4, pa.int64())) == pytest.approx(expected)
