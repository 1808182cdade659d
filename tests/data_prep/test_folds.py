import sys
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import data_prep
from bpe_fast import storage
from bpe_fast.errors import InputError
from data_prep import folded_form
from data_prep.corpus import content_hash
from data_prep.settings import FOLDS
from experiments.metrics import word_counts

ALL = ["case", "accents", "uv", "whitespace"]
AWKWARD = (
    "aVvjJuİǰṽΣσςΑᾼἄΐϊʼ[].क़िй\u0301\u0304\u030c\u0313\u0345\u1fbf\u1f71 \t\n\xa0\u2028\x1c\u200b"
)


@pytest.mark.parametrize(
    ("fold", "text", "expected"),
    [
        ("case", "Ὁ ΛΟΓΟΣ, ΣΟΦΟΣ λόγος", "ὁ λογος, σοφος λόγος"),
        ("case", "ΠΑΣʼ ΒΑΣ[ΙΛΕΥ]Σ Σ ΘΕΟ[Σ] ΘΕΟϹ", "πασʼ βασ[ιλευ]ς σ θεο[ς] θεοϲ"),
        ("case", "ᾍδης Ϊ\u0301 İz Straße Москва", "ᾅδης ΐ iz straße москва"),
        ("accents", "τῷ ᾍδῃ προϊέναι ῥήτωρ ἀλλʼ ιβʹ", "τω Αδη προιεναι ρητωρ αλλʼ ιβʹ"),
        ("accents", "Rōmă aër quâ ā\u0301 λ\u0323ό cælum", "Roma aer qua a λο cælum"),
        ("accents", "α\u0313\u0301ν \u0301 ᾿", "αν \u0301 ᾿"),
        ("uv", "Vt jam IVLIVS Jovem v\u0304 ĵ", "Ut iam IULIUS Iouem ū î"),
        ("whitespace", " \n a \t b\xa0c \n\n\t d\u2028e \n", "a b c\nd\ne"),
        ("whitespace", "\xa0", " "),
        ("newlines", " a \n b\nc\n", "a b c"),
    ],
)
def test_each_fold(fold, text, expected):
    assert folded_form(text, [fold]) == expected


@pytest.mark.parametrize(
    "text", ["हिन्दी क़िताब", "שָׁלוֹם", "كَتَبَ", "がぎ 한국어", "ёлка мой за\u0301мок"]
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_other_scripts_keep_their_marks(text, form):
    text = unicodedata.normalize(form, text)
    assert folded_form(text, FOLDS) == text


@given(st.text(AWKWARD), st.sets(st.sampled_from(FOLDS)))
def test_a_fold_keeps_the_words_and_the_normal_form_and_is_final(text, fold):
    folded = folded_form(text, fold)
    before, after = word_counts(pa.array([text, folded])).to_pylist()
    assert before == after and len(text.split()) == len(folded.split())
    assert folded_form(folded, fold) == folded
    assert unicodedata.is_normalized("NFC", folded_form(unicodedata.normalize("NFC", text), fold))


def test_every_character_is_made_small_as_python_makes_it():
    assigned = [c for c in map(chr, range(sys.maxunicode // 8)) if c.isprintable() and c != "İ"]
    text = unicodedata.normalize("NFC", " ".join(assigned))
    assert folded_form(text, ["case"]) == unicodedata.normalize("NFC", text.lower())


@pytest.mark.parametrize("n_files", [1, 40])  # one is cut into blocks
def test_a_folded_corpus_differs_only_in_its_text(build, prose, n_files):
    files = {f"{n}.txt": f" Vīvit  {prose(8)}\n\n" for n in range(n_files)}
    files["0.txt"] = "".join(f"Jam  {prose(9)} \n" for _ in range(400 // n_files))
    files |= {"a.txt": "Ave Caesar", "b.txt": "aue caesar"}  # which are duplicates only if folded
    plain = pa.Table.from_pylist(build(files).corpus.to_pylist())
    corpus, audit = build({}, fold=ALL[::-1])
    assert corpus.drop_columns("text").to_pylist() == plain.drop_columns("text").to_pylist()
    texts = corpus["text"].to_pylist()
    assert texts == [folded_form(text, ALL) for text in plain["text"].to_pylist()]
    assert texts.count("aue caesar") == 2
    header = storage.header_of(corpus)
    assert header["settings"]["fold"] == ALL and header["content_hash"] == content_hash([corpus])
    assert sum(audit.bytes.values()) == len("".join(texts)) < audit.unfolded_bytes


def test_raw_files_are_folded_after_their_lines_are_dropped(write):
    folder = write({"a.txt": "Footer", "b.txt": "Vīta\nFooter", "c.txt": "footer"})
    corpus = data_prep.read_raw(folder, fold=ALL, drop_lines=["Footer"]).corpus
    assert corpus["text"].to_pylist() == ["uita", "footer"]


def test_a_folded_corpus_cannot_lose_the_record_of_its_folds(tmp_path):
    first, again = tmp_path / "first.arrow", tmp_path / "again.arrow"
    data_prep.build_from_texts([f"Via {n:03}" for n in range(100)], first, fold=["case"])
    with pytest.raises(InputError, match="give --fold case again"):
        data_prep.build_corpus(first, again, seed=1)
    corpus = data_prep.build_corpus(first, again, fold=["case", "uv"]).corpus
    assert corpus["text"][0].as_py().startswith("uia")
