import pyarrow as pa
import pytest

import data_prep
from bpe_fast import storage

TEXT = "".join(f"στίχος {number}\n" for number in range(100))


def build(tmp_path, files, **options):
    for name, content in files.items():
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return data_prep.build_corpus([tmp_path / "in"], tmp_path / "corpus.arrow", **options)


def tei(text):
    header = "<fileDesc><titleStmt><title>T</title><author>A</author></titleStmt></fileDesc>"
    return f"<TEI><teiHeader>{header}</teiHeader><text><body><p>{text}</p></body></text></TEI>"


def test_the_sample_opens_with_pyarrow_alone(sample_path):
    corpus = pa.ipc.open_file(sample_path).read_all()
    columns = ["id", "text", "split", "group", "author", "title", "language", "source"]
    assert corpus.column_names == columns
    texts = dict(zip(corpus["id"].to_pylist(), corpus["text"].to_pylist(), strict=True))
    assert len(texts) == 27
    assert texts["Jn"].startswith("Ἐν ἀρχῇ ἦν ὁ λόγος, καὶ ὁ λόγος ἦν πρὸς τὸν θεόν,")
    assert not set("".join(texts.values())) & set(map(chr, range(0x2E00, 0x2E06)))
    assert "MorphGNT" in storage.header_of(corpus)["settings"]["credit"]


def test_editions_of_a_work_share_a_split_and_translations_are_left_out(tmp_path):
    files = {
        f"tlg{work:04}.tlg001.perseus-{edition}.xml": tei(f"{edition} {work:04}")
        for work in range(40)
        for edition in ("grc1", "grc2", "eng1")
    }
    built = build(tmp_path, {**files, "__cts__.xml": "<work/>"})
    rows = built.corpus.to_pylist()
    assert {(row["language"], row["author"], row["title"]) for row in rows} == {("grc", "A", "T")}
    assert len({(row["group"], row["split"]) for row in rows}) == 40
    assert [row["split"] for row in rows] == ["train"] * 72 + ["validation"] * 4 + ["test"] * 4
    assert built.left_out() == ["Left out 40 file(s): a translation"]
    assert set(build(tmp_path, {}, language="en").corpus["language"].to_pylist()) == {"eng"}


def test_one_document_is_cut_at_line_ends(tmp_path):
    corpus = build(tmp_path, {"a.txt": TEXT}).corpus
    texts = corpus["text"].to_pylist()
    assert corpus["split"].to_pylist() == ["train", "validation", "test"]
    assert "".join(texts) == TEXT
    assert [text.count("\n") for text in texts] == [90, 5, 5]


def test_the_hash_follows_text_and_seed_but_not_the_order_of_paths(tmp_path):
    def content_hash(built):
        return storage.header_of(built.corpus)["content_hash"]

    first = content_hash(build(tmp_path, {f"{n}.txt": f"text {n:02}" for n in range(40)}))
    paths = sorted((tmp_path / "in").iterdir(), reverse=True)
    assert content_hash(data_prep.build_corpus(paths, tmp_path / "other.arrow")) == first
    assert content_hash(build(tmp_path, {}, seed=1)) != first
    assert content_hash(build(tmp_path, {"0.txt": "text 99"})) != first


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", TEXT.encode("utf-8-sig"), {}),
        ("a.txt", TEXT.replace("\n", "\r\n").encode("utf-16"), {}),
        ("A.TXT", TEXT.replace("\n", "\r"), {}),
        ("a.txt", TEXT.encode("cp1253"), {"encoding": "cp1253"}),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content, options):
    assert "".join(build(tmp_path, {name: content}, **options).corpus["text"].to_pylist()) == TEXT


def test_faulty_files_are_named_and_the_rest_is_built(tmp_path):
    files = {"a.txt": TEXT, "b.txt": b"ok\n\xe9", "c.xml": "<TEI>\n<text>", "d.xml": "<html/>"}
    b, c, d = build(tmp_path, files).left_out()
    assert b.startswith("Left out b.txt: line 2 is not utf-8")
    assert c.startswith("Left out c.xml: it is not well-formed XML") and "line 2" in c
    assert d.startswith("Left out d.xml: it is not TEI")


@pytest.mark.parametrize(
    ("content", "message"), [(" \n", "found no text"), ("one line", "too little text")]
)
def test_too_little_text(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        build(tmp_path, {"a.txt": content})
    assert not (tmp_path / "corpus.arrow").exists()


def test_raw_files_are_not_normalised(tmp_path):
    (tmp_path / "a.txt").write_text("δ’ α\u0313", "utf-8")
    assert data_prep.read_raw([tmp_path]).corpus["text"].to_pylist() == ["δ’ α\u0313"]
