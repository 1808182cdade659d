"""Scores of token boundaries against morphemes."""

import lzma

import pytest

import bpe_fast
import data_prep
import experiments
from bpe_fast import InputError
from experiments import Arm
from experiments.tokenization.comparing import comparison_text
from experiments.tokenization.morphemes import COLUMNS, GoldWords

GOLD = "iuvābat\tiuvā ba t\nrēgis\trēg is\nabsent\tabs ent\nrosā\tros ā\nrosa\trosa\n"
STEMS = """
λύω:
    stems:
        1-: λυ
        3-: λῡσ  # a long vowel
        3+: ἐλυσ
ποιέω:
    stems:
        1-: ποιε
        3+: ἐποιησ
λέγω:
    stems:
        3+: ἐλεξ/εἰπ{2nd}
εἰμί:
    stems:
        1+: ἠ{athematic}
"""


def built(path, training, validation="rosa et"):
    rows = [{"text": training, "split": "train"}, {"text": validation, "split": "validation"}]
    data_prep.build_from_texts(rows, path)
    return path


@pytest.fixture
def scores(tmp_path):
    corpus = built(tmp_path / "c.arrow", "Juvabat, iuuabat iuuabat; regis rosa")
    (tmp_path / "gold.tsv").write_text(GOLD, "utf-8")

    def compare(*arms, vocab_size=257):
        found = experiments.compare(
            corpus, arms, vocab_size=vocab_size, morphemes=tmp_path / "gold.tsv"
        )
        return {row["arm"]: [row[name] for name in COLUMNS] for row in found.to_pylist()}

    return compare


def test_scores_by_type_and_by_frequency_across_spellings(scores):
    # Single bytes cut iuuabat 6 times, 2 of them rightly, and regis 4 times, once rightly.
    # The first occurs 3 times. The word rosa is disputed, and absent is absent.
    expected = pytest.approx([3 / 10, 1, 6 / 13, 7 / 22, 1, 14 / 29])
    assert scores("words", "none") == {"words": expected, "none": expected}


def test_the_cuts_of_tokens_count_and_those_of_markers_do_not(scores, tmp_path):
    arm, texts = Arm("a"), data_prep.open_corpus(tmp_path / "c.arrow")["text"]
    gold = GoldWords.of(tmp_path / "gold.tsv", texts, [arm])
    for markers in [(), ("space", "capital"), ("boundary", "capital")]:
        with pytest.warns(match="no pair is left"):
            trained = bpe_fast.train(
                gold.text,
                400,
                markers=markers,
                segmenter=lambda word: [word[:4], word[4:]] if len(word) > 5 else [word],
            )
        found = list(gold.scores(arm, trained).values())
        assert found == pytest.approx([1, 1 / 3, 1 / 2, 1, 3 / 7, 3 / 5]), markers


def test_a_cut_inside_a_character_is_wrong(tmp_path):
    (tmp_path / "gold.tsv").write_text("λύω\tλύ ω", "utf-8")
    corpus = built(tmp_path / "c.arrow", "λυω")
    found = experiments.compare(corpus, ["words"], vocab_size=257, morphemes=tmp_path / "gold.tsv")
    assert found["morpheme_type_precision"].to_pylist() == [1 / 5]


def test_no_arm_is_scored_on_a_word_that_a_segmenter_was_given(scores, tmp_path):
    given = {"JUVĀBAT": ["JUVĀ", "BAT"]}
    bpe_fast.train("", 256, segmenter=given, segment_when="training").save(tmp_path / "t.json")
    only_regis = pytest.approx([1 / 4, 1, 2 / 5] * 2)
    for arm in [Arm("a", {"segmenter": given}), Arm("a", source=str(tmp_path / "t.json"))]:
        assert scores("words", arm) == {"words": only_regis, "a": only_regis}
    knows_all = f"words+lexicon={tmp_path}/gold.tsv"
    with pytest.warns(match="has no morpheme scores"):
        assert scores("words", knows_all) == {**scores("words"), knows_all: [None] * 6}
    halves = Arm("a", {"segmenter": given}), Arm("b", {"segmenter": {"regis": ["regis"]}})
    with pytest.raises(InputError, match="between them"):
        scores(*halves)


def test_a_lossy_arm_has_no_scores_and_another_language_is_refused(scores, tmp_path):
    assert scores("hf-whitespace", vocab_size=20) == {"hf-whitespace": [None] * 6}
    (tmp_path / "gold.tsv").write_text("λύω\tλύ ω", "utf-8")
    with pytest.raises(InputError, match="none of the words"):
        scores("words")


def test_greek_verbs_are_derived_and_said_to_be(tmp_path):
    path = tmp_path / "stems.yaml.xz"
    path.write_bytes(lzma.compress(STEMS.encode()))
    verbs = experiments.read_lexicon(path)
    cut = {"-".join(parts) for parts in verbs.values()}
    assert {"λύ-ει", "λύσ-ατε", "ἔλυσ-εν", "ἐποίησ-εν", "εἶπ-εν", "ἦ-σαν"} <= cut
    # The stem's vowel is contracted in ποιεῖ, and ἦν looks like the pronoun ἥν without its marks.
    assert not {"ποιεῖ", "ποιεῖν", "ἦν", "ἐλύθη"} & set(verbs)
    corpus = built(tmp_path / "c.arrow", "Εἶπεν ἣν εἶπεν λύει")
    text = comparison_text(experiments.compare(corpus, ["words"], vocab_size=257, morphemes=path))
    assert "on 2 words, which occur 3 times" in text and "derived" in text and "Tauber" in text


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "must list"), ("- a", "must list"), ("a: [", "not YAML"), ("a: {b: c}", "no verb form")],
)
def test_another_yaml_file_is_refused(tmp_path, content, message):
    (tmp_path / "a.yaml").write_text(content)
    with pytest.raises(InputError, match=f"a.yaml: .*{message}"):
        experiments.read_lexicon(tmp_path / "a.yaml")
