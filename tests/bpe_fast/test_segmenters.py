"""A user's own cuts inside words, by a function or by a lexicon."""

import pickle
import unicodedata
from collections import Counter

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import bpe_fast
from bpe_fast import InputError, Tokenizer, train_further
from bpe_fast.pretokenization.segmenters import Segmenter
from tests.bpe_fast.test_units import assert_equals_reference, texts
from tests.strategies import pretokenizers

TEXT = "amabat amabant Amabat laudabat, laudabant. " * 3
LEXICON = {"amābat": ["amā", "ba", "t"], "laudābat": ["laudā", "ba", "t"]}
whens = st.sampled_from(["always", "training"])
others = st.fixed_dictionaries({"pretokenizer": pretokenizers}) | st.sampled_from(
    [
        {"unit": "char"},
        {"markers": ["space", "capital"]},
        {"markers": ["boundary", "capital"], "pretokenizer": "latin"},
    ]
)


def in_twos(word):
    return [word[start : start + 2] for start in range(0, len(word) + 1, 2)]  # the last may be ""


@settings(max_examples=40)
@given(texts, others, whens, st.sampled_from([0, 0.3]))
def test_a_function_against_the_reference(texts, options, when, dropout):
    options = {**options, "segmenter": in_twos, "segment_when": when}
    assert_equals_reference(texts[::2], texts, 480, options, dropout=dropout, seed=1)


LETTERS = "uVū\u0304ςΣ"
entries = st.lists(st.lists(st.text(LETTERS, max_size=2), max_size=3), max_size=12)


@settings(max_examples=60)
@given(entries, st.lists(st.text(LETTERS + " ,", max_size=30), max_size=3), others, whens)
def test_a_lexicon_against_the_reference(entries, texts, options, when):
    lexicon = {"".join(parts): parts for parts in entries}
    texts = [*texts, " ".join(lexicon), " ".join(lexicon).upper(), " ".join(lexicon).lower()]
    options = {**options, "segmenter": lexicon, "segment_when": when}
    assert_equals_reference(texts, texts, 400, options)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_lexicon_matches_across_macrons_case_and_u_and_v(form):
    listed = ["iūv ā v it", "λόγ ος", "vēn it", "ven i t", "can ī", "ca n i"]
    listed = [unicodedata.normalize(form, word).split() for word in listed]
    tokenizer = bpe_fast.train("", 256, segmenter={"".join(parts): parts for parts in listed})
    text = "Juuauit IVVAVIT iu\u0304va\u0304vit ΛΟΓΟΣ venit Venit cani Cani cano"
    assert "|".join(tokenizer.pretokenize(text)) == (
        "Juu|a|u|it| IVV|A|V|IT| iu\u0304v|a\u0304|v|it| ΛΟΓ|ΟΣ"
        "| ven|i|t| Ven|it| ca|n|i| Can|i| cano"
    )


@pytest.mark.parametrize("segmenter", [LEXICON, in_twos])
@pytest.mark.parametrize("at_once", [1, 2, 5])
def test_pieces_are_cut_alike_in_runs_of_any_length(monkeypatch, segmenter, at_once):
    monkeypatch.setattr("bpe_fast.pretokenization.segmenters._PIECES_AT_ONCE", at_once)
    texts = [f"λόγος amābat \u0304ama\u0304bat 😀 {TEXT}".encode() + b" \xce amabat"]
    assert_equals_reference(texts, texts, 280, {"segmenter": segmenter})


def test_a_lexicon_keeps_its_entries_as_they_were_given():
    given = {"amat": ["", "am", "", "at", ""], "": [], "a b": ("a", " b"), "es": iter("es")}
    tokenizer = bpe_fast.train("", 256, segmenter=given)
    given["amat"][1:] = ["a", "mat"]
    entries = {"amat": ["am", "at"], "": [], "a b": ["a", " b"], "es": ["e", "s"]}
    assert tokenizer.options.by_name()["segmenter"] == entries
    assert tokenizer.options == bpe_fast.train("", 256, segmenter=entries).options
    assert tokenizer.options != bpe_fast.train("", 256, segmenter=entries | {"es": ["es"]}).options
    assert tokenizer.pretokenize("amat es") == ["am", "at", " e", "s"]


def test_the_cuts_of_single_words():
    words = ["Amabat", "", "\u0304", "a\xa0b", "lauda\u0304bat"]
    assert Segmenter.of(LEXICON, "always").cuts_in(words) == [(3, 5), (), (), (), (6, 8)]
    assert Segmenter.of(in_twos, "always").cuts_in(words) == [(2, 4), (), (), (2,), (2, 4, 6, 8)]
    assert Segmenter.of({}, "always").cuts_in([]) == []


def test_a_function_sees_each_word_once_and_nothing_else(tiny_blocks):
    calls, text = Counter(), "arma, arma (Arma) 12 " * 200
    tokenizer = bpe_fast.train(text, 259, segmenter=lambda w: calls.update([w]) or [w])
    tokenizer.encode(text + "cano " * 200, threads=3)
    assert calls == {"arma": 1, "Arma": 1, "cano": 1}


@pytest.mark.parametrize("markers", [(), ("boundary", "capital")])
def test_a_mapping_is_stored_and_a_function_is_not(tmp_path, markers):
    path = tmp_path / "t.json"
    for segmenter, given_again in [(LEXICON, None), (LEXICON, LEXICON), (in_twos, in_twos)]:
        tokenizer = bpe_fast.train(TEXT, 264, segmenter=segmenter, markers=markers)
        tokenizer.save(path)
        for copy in (Tokenizer.load(path, given_again), pickle.loads(pickle.dumps(tokenizer))):
            assert copy.options == tokenizer.options
            assert copy.encode(TEXT).tolist() == tokenizer.encode(TEXT).tolist()
        with pytest.raises(Exception, match="did not match any variant"):
            tokenizers.Tokenizer.from_file(str(path))
    assert "in_twos" not in path.read_text()
    with pytest.raises(InputError, match="segmenter=that_function"):
        Tokenizer.load(path)


@pytest.mark.parametrize("segmenter", [LEXICON, in_twos])
def test_constrained_training_leaves_an_ordinary_tokenizer(tmp_path, segmenter):
    path, options = tmp_path / "t.json", {"segmenter": segmenter, "segment_when": "training"}
    tokenizer = bpe_fast.train(TEXT, 262, **options)
    assert (tokenizer.merges == bpe_fast.train(TEXT, 262, segmenter=segmenter).merges).all()
    assert tokenizer.merges.tolist() != bpe_fast.train(TEXT, 262).merges.tolist()
    tokenizer.save(path)
    ids = tokenizer.encode(TEXT).tolist()
    assert tokenizers.Tokenizer.from_file(str(path)).encode(TEXT).ids == ids
    assert Tokenizer.load(path).encode(TEXT).tolist() == ids
    assert tokenizer.to_tiktoken().encode(TEXT) == ids
    further = train_further(Tokenizer.load(path, segmenter), TEXT, 266)
    assert further.merges.tolist() == bpe_fast.train(TEXT, 266, **options).merges.tolist()
    if callable(segmenter):
        with pytest.raises(InputError, match="segmenter=that_function"):
            train_further(Tokenizer.load(path), TEXT, 266)


@pytest.mark.parametrize(
    ("segmenter", "message"), [(None, "without a segmenter"), (LEXICON, "lexicon of its own")]
)
def test_a_file_takes_no_segmenter_that_it_was_not_trained_with(tmp_path, segmenter, message):
    bpe_fast.train(TEXT, 260, segmenter=segmenter).save(tmp_path / "t.json")
    with pytest.raises(InputError, match=message):
        Tokenizer.load(tmp_path / "t.json", in_twos)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segmenter": lambda word: [word[1:]]}, r"gives \['mabat'\] for 'amabat'"),
        ({"segmenter": lambda word: word}, "gives 'amabat' for 'amabat'"),
        ({"segmenter": lambda word: None}, "gives None"),
        ({"segmenter": lambda word: [3]}, "list of strings"),
        ({"segmenter": {"tuli": ["fer", "i"]}}, "for 'tuli'"),
        ({"segmenter": {"am": ["a"], "at": ["m", "at"]}}, "for 'am'"),
        ({"segmenter": {"amat": "amat"}}, "gives 'amat' for 'amat'"),
        ({"segmenter": {"amat": [b"amat"]}}, "list of strings"),
        ({"segmenter": "lexicon.tsv"}, "not a str"),
        ({"segmenter": LEXICON, "segment_when": "never"}, "segment_when must be"),
        ({"segment_when": "training"}, "goes with a segmenter"),
        ({"segmenter": LEXICON, "unit": "word"}, "would cross"),
        ({"segmenter": LEXICON, "superword_from": 280}, "would cross"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(InputError, match=message):
        bpe_fast.train(TEXT, 300, **options)
