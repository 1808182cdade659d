import shutil

import pyarrow as pa
import pytest

import data_prep
from bpe_fast import storage
from bpe_fast.errors import InputError
from data_prep.corpus import collections_of


@pytest.fixture
def built(write, prose, tmp_path, monkeypatch):
    """Writes files with these names, and builds a corpus from the inputs, typed in their folder."""

    def built(names, inputs, **options):
        monkeypatch.chdir(write({name: prose(30) for name in names}))
        return data_prep.build_corpus(inputs, tmp_path / "c.arrow", **options)

    return built


def numbered(*patterns, n=3):
    return [pattern.format(number) for pattern in patterns for number in range(n)]


@pytest.mark.parametrize(
    ("names", "inputs", "expected"),
    [
        (numbered("a/{}/x.txt", "a/{}.txt"), ["a"], {"a": 6}),
        (numbered("a/{}/x.txt"), ["a", "a/1", "a/2/x.txt"], {"a": 3}),
        (numbered("a/{}.txt", "ab/c/{}.txt"), ["a", "ab"], {"a": 3, "ab": 3}),
        (numbered("a/x/{}.txt", "b/x/{}.txt"), ["a/x", "b/x"], {"a/x": 3, "b/x": 3}),
        (numbered("{}.txt"), ["*.txt"], {"0.txt": 1, "1.txt": 1, "2.txt": 1}),
        (numbered("a/{}.txt", n=25), ["a/*.txt"], {"a": 25}),
        (numbered("a/{}/x.txt", "b/{}.txt", n=25), ["**/*.txt"], {"a": 25, "b": 25}),
        (numbered("{}.txt", "a/{}.txt", n=25), ["*"], {"in": 25, "in/a": 25}),
    ],
)
def test_each_input_is_a_collection_unless_they_are_many(built, names, inputs, expected):
    corpus, audit = built(names, inputs)
    counts = collections_of(corpus).value_counts().to_pylist()
    assert {each["values"]: each["counts"] for each in counts} == expected
    assert audit.spelling.keys() == expected.keys()


def test_an_archive_is_one_collection_in_any_slice_and_can_be_labelled_inside(write, prose, built):
    folder = write({name: prose(30) for name in numbered("x/{}.txt", "y/{}.txt")})
    shutil.make_archive(folder / "texts", "gztar", folder, "x")
    corpus, _ = built([], ["texts.tar.gz", "y"], label_language={"texts.tar.gz/x": "lat"})
    for part in (corpus[:0], corpus[1:3], corpus.take([5, 0]), corpus):
        inputs = [source.split("/")[0] for source in part["source"].to_pylist()]
        assert collections_of(part).to_pylist() == inputs
        assert part["language"].to_pylist() == [None if name == "y" else "lat" for name in inputs]


def test_rows_whose_collection_is_not_recorded(sample_path):
    rows = pa.table({"source": ["perseus:latin/phi1/a.xml", "ovid/a.txt", None]})
    for table in (rows, storage.with_header(rows, {"settings": {}})):
        assert collections_of(table).to_pylist() == ["perseus:latin", None, None]
    whole = storage.with_header(rows, storage.header_of(data_prep.open_corpus(sample_path)))
    assert collections_of(whole).to_pylist()[1:] == ["Greek New Testament", None]


def test_the_audit_shows_how_each_collection_is_spelled(write, tmp_path):
    files = {f"new/{n}.txt": f"Jam  vivit ejus cæli quâ\n\n{n} usu" for n in range(3)}
    folder = write(files | {f"old/{n}.txt": f"λόγος Ὁ {n}" for n in range(3)})
    inputs, output = [folder / "new", folder / "old"], tmp_path / "c.arrow"
    audit = data_prep.build_corpus(inputs, output).audit
    shares = {"æ œ": 1 / 22, "accents": 1 / 22, "capitals": 1 / 22}
    layout = {"spaces/word": 26 / 21, "words/line": 21 / 9}
    assert audit.spelling["new"] == {"bytes": 99, "v/u": 2 / 4, "j/i": 1 / 3} | shares | layout
    assert (audit.spelling["old"]["v/u"], audit.spelling["old"]["accents"]) == (None, 2 / 6)
    assert "new 99 0.500 0.333 4.55%" in " ".join(str(audit).split())
    folded = data_prep.build_corpus(inputs, output, fold=["uv"]).audit.spelling["new"]
    assert (folded["v/u"], folded["j/i"]) == (0, 0)


def languages(corpus):
    return {(row["source"].rpartition("/")[0], row["language"]) for row in corpus.to_pylist()}


def test_the_innermost_label_counts_and_a_stated_language_outranks_it(write, built):
    write({"a/poly/1.txt": "ἐν ἀρχῇ ἦν", "a/rows/1.csv": "text,language\nthe,en"})
    names = numbered("a/{}.txt", "a/it/{}.txt", "b/{}.txt")
    corpus, audit = built(names, ["a", "b"], label_language={"./a/": "Latin", "a/i*": "ita"})
    expected = {"a": "lat", "a/it": "ita", "a/poly": "grc", "a/rows": "eng", "b": None}
    assert languages(corpus) == set(expected.items())
    assert audit.languages["unknown"] == 3 * 179 / sum(audit.bytes.values())


def test_language_selects_among_the_labels_and_gives_none(built):
    names, labels = numbered("a/{}.txt", "b/{}.txt", "c/{}.txt"), {"a": "lat", "b": "grc"}
    corpus, _ = built(names, ".", language="lat", label_language=labels)
    assert languages(corpus) == {("a", "lat"), ("c", None)}


def test_one_label_for_all_texts(built, tmp_path):
    assert languages(built(numbered("{}.txt"), ".", label_language="la").corpus) == {("", "lat")}
    texts = numbered("via {}")
    corpus, _ = data_prep.build_from_texts(texts, tmp_path / "t.arrow", label_language="la")
    assert corpus["language"].to_pylist() == ["lat"] * 3


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"b": "lat"}, "cannot label b with a language"),
        ({"a": "lat", "a/": "grc"}, "labelled with two languages"),
        ("a/", "is not a language"),
    ],
)
def test_a_mistaken_label(built, labels, message):
    with pytest.raises(InputError, match=message):
        built(numbered("a/{}.txt"), "a", label_language=labels)
