"""Boundary markers and a user's own segmenter as arms of a study."""

import gzip
import re

import numpy as np
import pyarrow.parquet as pq
import pytest

import bpe_fast
import data_prep
import experiments
from experiments import Arm, Study
from experiments.running import scoring, tokens
from experiments.running.source import Source
from experiments.tokenization.lexicon import read_lexicon
from tests.experiments.test_arms import MODELS, ONE_STEP

STUDY = Study([330], ["words+boundary"], MODELS, budget=ONE_STEP, held_out_bytes=2000)


def test_an_excerpt_has_the_tokens_and_offsets_that_it_has_in_its_document(corpus, tmp_path):
    (result,) = experiments.sweep(corpus, tmp_path, STUDY).to_pylist()
    run = tmp_path / "runs" / result["run"]
    tokenizer = bpe_fast.Tokenizer.load(run / "tokenizer.json")
    whole, last_space = {}, {}
    for document in data_prep.open_corpus(corpus).to_pylist():
        ids = tokenizer.encode(document["text"])
        starts = tokenizer.offsets(ids, unit="byte")[:, 0]
        whole[document["id"]] = set(zip(starts.tolist(), ids.tolist(), strict=True))
        last_space[document["id"]] = document["text"].encode().rindex(b" ")
    losses = pq.read_table(run / "losses.parquet").to_pylist()
    # An excerpt may end inside its document's last word, for lack of a space to end at.
    losses = [t for t in losses if t["byte_offset"] < last_space[t["document"]]]
    assert not [t for t in losses if (t["byte_offset"], t["token"]) not in whole[t["document"]]]

    (folder,) = (path for path in (tmp_path / "tokens").iterdir() if path.is_dir())
    arrays = tokens.open_arrays(folder)
    assert np.count_nonzero(arrays.documents["byte_offset"]) > 2
    covered = scoring.text_lengths(arrays)[arrays.split("train")[0]].sum()
    assert covered == pytest.approx(scoring.source_bytes(arrays, "train"))


def test_a_changed_segmenter_is_a_new_run(corpus):
    source, settings = Source.of(corpus, STUDY), {"width": 2}

    def cut(word):
        return re.findall(f".{{1,{settings['width']}}}", word)

    def name(segmenter, **options):
        return tokens.name_of(source, Arm("a", {"segmenter": segmenter, **options}), 300)

    names = [name(cut), name(cut, segment_when="training"), name(None)]
    assert name(lambda word: cut(word)) == names[0]
    settings["width"] = 3
    names += [name(cut), name({"καὶ": ["κ", "αὶ"]}), name({"καὶ": ["κα", "ὶ"]})]
    assert len(set(names)) == len(names)


def test_segmenters_as_arms(corpus, tmp_path):
    (tmp_path / "a+b.tsv").write_text("και\tκ @@αι\n", "utf-8")
    by_letter = Arm("letters", {"segmenter": lambda word: list(word)}, dropout=0.1)
    arms = [by_letter, f"words+lexicon={tmp_path}/a+b.tsv+boundary"]
    study = Study([295], arms, MODELS, budget=ONE_STEP)
    rows = experiments.sweep(corpus, tmp_path / "s", study).to_pylist()
    assert all(row["test_bpb"] > 0 for row in rows)
    first, second = (tmp_path / "s/runs" / row["run"] / "tokenizer.json" for row in rows)
    assert bpe_fast.Tokenizer.load(first, list).pretokenize("καὶ") == ["κ", "α", "ὶ"]
    assert bpe_fast.Tokenizer.load(second).pretokenize("Καὶ") == ["Κ", "αὶ"]
    assert Arm.named(f"words+training-lexicon={tmp_path}/a+b.tsv").segmenter.when == "training"
    # The study's file has the function's cuts for the words of the corpus, and for no others.
    assert str(experiments.show([first], "καὶ")).endswith("3  |κ|α|ὶ|")
    assert "(without its segmenter)" in str(experiments.show([first], "καὶ arma"))
    with pytest.raises(bpe_fast.InputError, match=r"cannot cut 'arma'.*give that function"):
        list(experiments.generate(first.parent, "arma"))

    run, given = first.parent, {"segmenter": list, "device": "cpu"}
    assert experiments.load_run(run, **given).tokenizer.pretokenize("arma") == list("arma")
    assert "".join(experiments.generate(run, "arma", tokens=1, **given)).startswith("arma")
    assert experiments.generate_batch(run, "arma", samples=1, tokens=0, **given) == ["arma"]
    assert experiments.score(run, "arma", **given)["n_tokens"].to_pylist() == [4]
    with pytest.raises(bpe_fast.InputError, match="not the segmenter of the arm 'letters'"):
        experiments.load_run(run, segmenter=lambda word: [word])
    data_prep.build_from_texts([f"arma {n:03}" for n in range(100)], tmp_path / "other.arrow")
    with pytest.raises(bpe_fast.InputError, match="give that function"):
        experiments.score_study(tmp_path / "s", tmp_path / "other.arrow")
    sums = experiments.score_study(
        tmp_path / "s", tmp_path / "other.arrow", segmenter={"letters": list}
    )
    assert set(sums["run"].to_pylist()) == {row["run"] for row in rows}


CLEAN = "amābat\tamā @@ba @@t\nrex\trex\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", CLEAN.encode()),
        ("a.tsv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("a.txt", CLEAN.replace("\n", " \r\n\r\n").encode("utf-16")),
        ("a.tsv", "# verbs\nama\u0304bat\tamā-ba-t\t100\nrex\trex\nrex est\trex est".encode()),
        ("a.tsv", "\ufeffamābat\ta mā ba t\namābat\tamā|b|a|t\nrex\trex".encode()),
    ],
    ids=["clean", "gzip", "utf-16", "typed", "twice"],
)
def test_a_lexicon_file_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_lexicon(tmp_path / name) == {"amābat": ["amā", "ba", "t"], "rex": ["rex"]}


def test_what_is_wrong_with_a_lexicon_file_is_named(tmp_path):
    path = tmp_path / "a.tsv"
    with pytest.raises(bpe_fast.InputError, match=r"a\.tsv: No such file"):
        read_lexicon(path)
    for content, message in [
        (b"", "is no lexicon"),
        (b"rex\trex\nama t\tamat\nama @@s\tamas", "is no lexicon"),
        (b"rex\trex\namat ama t", "line 2 has no tab"),
        (b"a\xe9r\ta \xe9r", "save the file as UTF-8"),
    ]:
        path.write_bytes(content)
        with pytest.raises(bpe_fast.InputError, match=message):
            read_lexicon(path)
    path.write_text("rex\trex\namabo\tama @@bi @@o\n")
    with pytest.warns(UserWarning, match="left out 1 line.*line 2"):
        assert read_lexicon(path) == {"rex": ["rex"]}
