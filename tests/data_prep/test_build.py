import random

import pandas as pd
import pyarrow as pa
import pytest

import data_prep
from bpe_fast import storage

LINES = "".join(f"στίχος {number:03}\n" for number in range(100))


def tei(body):
    header = "<fileDesc><titleStmt><title>T</title><author>A</author></titleStmt></fileDesc>"
    return f"<TEI><teiHeader>{header}</teiHeader><text><body>{body}</body></text></TEI>"


def column(built, name):
    return dict(zip(built.corpus["id"].to_pylist(), built.corpus[name].to_pylist(), strict=True))


def test_the_sample_opens_with_pyarrow_alone(sample_path):
    corpus = pa.ipc.open_file(sample_path).read_all()
    columns = ["id", "text", "split", "group", "author", "title", "language", "source", "urn"]
    assert corpus.column_names == columns
    texts = dict(zip(corpus["id"].to_pylist(), corpus["text"].to_pylist(), strict=True))
    assert len(texts) == 27
    assert texts["Jn"].startswith("Ἐν ἀρχῇ ἦν ὁ λόγος, καὶ ὁ λόγος ἦν πρὸς τὸν θεόν,")
    assert not set("".join(texts.values())) & set(map(chr, range(0x2E00, 0x2E06)))
    assert "MorphGNT" in storage.header_of(corpus)["settings"]["credit"]


def test_editions_share_a_split_and_translations_are_left_out(build):
    files = {
        f"tlg{work:04}.tlg001.perseus-{edition}.xml": tei(f"{edition} {work:04}")
        for work in range(40)
        for edition in ("grc1", "grc2", "eng1")
    }
    built = build({**files, "__cts__.xml": "<work/>"})
    rows = built.corpus.to_pylist()
    assert {(row["language"], row["author"], row["title"]) for row in rows} == {("grc", "A", "T")}
    assert all(row["urn"] == f"urn:cts:greekLit:{row['id'][:-4]}" for row in rows)
    assert len({(row["group"], row["split"]) for row in rows}) == 40
    assert [row["split"] for row in rows] == ["train"] * 72 + ["validation"] * 4 + ["test"] * 4
    assert "and 39 more: a translation" in str(built.audit)
    assert set(build({}, language="en").corpus["language"].to_pylist()) == {"eng"}


@pytest.mark.parametrize("seed", range(5))
def test_texts_that_overlap_share_a_group(build, prose, seed):
    speeches = [prose(60) for _ in range(30)]
    files = {f"speech{n}.txt": speech for n, speech in enumerate(speeches)}
    for n, speech in enumerate(speeches):  # quoted, with other punctuation, case and accents
        files[f"critic{n}.txt"] = (
            f"{prose(80)} {speech.upper().replace(' ', ', ').replace('A', 'Á')}"
        )
    built = build(files, seed=seed)
    groups = column(built, "group")
    assert all(groups[f"speech{n}.txt"] == groups[f"critic{n}.txt"] for n in range(30))
    assert len(set(groups.values())) == 30 and built.audit.overlap == 0


def test_short_near_copies_share_a_group_even_where_few_8_grams_are_sampled(
    tmp_path, prose, monkeypatch
):
    monkeypatch.setattr("data_prep.survey._BYTES_SAMPLED", 100)
    texts = [text + ending for text in map(prose, [20] * 100) for ending in ".!"]
    corpus = data_prep.build_from_texts(texts, tmp_path / "c.arrow").corpus
    assert len(corpus) == 200 and len(corpus["group"].unique()) == 100


def test_duplicates_go_by_content_and_not_by_name(build, prose):
    files = {f"{n}/book.txt": prose(20) for n in range(40)}
    built = build({**files, "copy.txt": files["7/book.txt"].encode("utf-16")})
    assert sorted(column(built, "text").values()) == sorted(files.values())
    assert built.audit.duplicates == 1


def test_splits_follow_the_seed_and_the_shares_but_not_the_order(tmp_path, prose):
    rng = random.Random(0)
    texts = [prose(rng.randint(1, 200)) for _ in range(300)]

    def splits(texts, **options):
        built = data_prep.build_from_texts(
            iter(texts), tmp_path / "c.arrow", held_out=0.1, **options
        )
        assert built.audit.bytes["test"] / sum(map(len, texts)) == pytest.approx(0.105, abs=0.005)
        return {row["text"]: row["split"] for row in built.corpus.to_pylist()}

    assert splits(texts) == splits(texts[::-1]) != splits(texts, seed=1)


def test_one_document_is_cut_at_line_ends(build):
    corpus = build({"a.txt": LINES}).corpus
    texts = corpus["text"].to_pylist()
    assert corpus["split"].to_pylist() == ["train", "validation", "test"]
    assert "".join(texts) == LINES
    assert [text.count("\n") for text in texts] == [90, 5, 5]


def test_the_divisions_of_a_single_work_are_shared_out_whole(build, prose):
    letters = "".join(f'<div type="letter" n="{n}">{prose(20)}</div>' for n in range(40))
    built = build({"phi0474.phi057.perseus-lat1.xml": tei(letters)}, division="letter")
    assert built.audit.documents == {"train": 36, "validation": 2, "test": 2}


def test_a_users_splits_are_respected_and_their_leak_is_measured(tmp_path, prose):
    known = prose(10)  # three 8-grams
    texts = [known + " " + prose(50), prose(9), known, prose(8)]
    table = pa.table({"text": texts, "split": ["train", "dev", "Test", "test"]})
    built = data_prep.build_from_texts(table, tmp_path / "c.arrow")
    assert built.corpus["split"].to_pylist() == ["train", "validation", "test", "test"]
    assert built.corpus["text"].to_pylist() == texts
    assert built.audit.overlap == 3 / 6


def test_the_audit_is_stored(build):
    built = build(
        {"a.txt": LINES, "b.xml": tei("abcde<note>four</note>"), "c.pdf": "", "d.txt": " "}
    )
    audit = storage.header_of(built.corpus)["audit"]
    assert audit["files_read"] == 2 and audit["dropped"] == {"notes": 4}
    assert audit["skipped"] == {"c.pdf": "not a known kind of file (.pdf)", "d.txt": "no text"}
    assert audit["scripts"] == {"Greek": 600 / 605, "Latin": 5 / 605}
    assert sum(audit["bytes"].values()) == len(LINES.encode()) + 5


def test_the_hash_follows_the_text(build):
    def content_hash(text):
        return storage.header_of(build({"a.txt": text}).corpus)["content_hash"]

    assert content_hash(LINES) == content_hash(LINES) != content_hash(LINES.replace("050", "051"))


def test_the_canonical_form_can_be_turned_off(build):
    text = "δ’ α\u0313\n" * 50
    assert "".join(column(build({"a.txt": text}, normalize=False), "text").values()) == text
    assert "".join(column(build({}), "text").values()) == "δʼ ἀ\n" * 50


@pytest.mark.parametrize(
    ("content", "message"), [(" \n", "found no text"), ("one line", "too little text")]
)
def test_too_little_text(build, tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        build({"a.txt": content})
    assert not (tmp_path / "corpus.arrow").exists()


def test_an_interrupted_build_leaves_the_earlier_corpus_whole(build, tmp_path, monkeypatch):
    build({"a.txt": LINES})
    before = (tmp_path / "corpus.arrow").read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(pa.ipc.RecordBatchFileWriter, "write_table", interrupt)
    with pytest.raises(KeyboardInterrupt):
        build({"a.txt": LINES * 2})
    assert (tmp_path / "corpus.arrow").read_bytes() == before


def test_a_corpus_inside_its_own_input_folder_is_not_read_back(write):
    folder = write({"a.txt": LINES})
    first, second = (data_prep.build_corpus(folder, folder / "corpus.arrow") for _ in range(2))
    assert first.corpus["text"] == second.corpus["text"] and "corpus.arrow" in second.audit.skipped


def test_an_input_is_never_replaced(write):
    folder = write({"a.txt": LINES})
    with pytest.raises(ValueError, match="exists and is not a corpus"):
        data_prep.build_corpus(folder.glob("*.txt"), folder / "../in/a.txt")
    assert (folder / "a.txt").read_text("utf-8") == LINES


def test_with_few_documents_those_that_overlap_are_not_cut(build, prose):
    first, more, other = ("".join(prose(12) + "\n" for _ in range(n)) for n in (100, 60, 100))
    built = build({"a.txt": first, "b.txt": first + more, "c.txt": other})
    assert built.audit.overlap == 0
    assert built.audit.bytes["test"] == pytest.approx(
        0.05 * sum(built.audit.bytes.values()), rel=0.1
    )


def test_a_users_few_groups_stay_whole(tmp_path, prose):
    rows = [{"text": prose(9), "group": f"g{n % 12}", "author": float("nan")} for n in range(240)]
    stored = data_prep.build_from_texts(rows, tmp_path / "c.arrow").corpus.to_pylist()
    assert len({(row["group"], row["split"], row["author"]) for row in stored}) == 12
    assert [row["split"] for row in stored] == ["train"] * 200 + ["validation"] * 20 + ["test"] * 20
    assert stored[0]["author"] is None


def test_a_few_documents_of_one_line_are_held_out_whole(tmp_path, prose):
    frame = pd.DataFrame({"text": [prose(50) for _ in range(4)]})
    audit = data_prep.build_from_texts(frame, tmp_path / "c.arrow").audit
    assert audit.documents == {"train": 2, "validation": 1, "test": 1}


def test_a_mistyped_division(build):
    with pytest.raises(ValueError, match=r"no TEI division .* 'lettre'"):
        build({"a.xml": tei('<div type="letter">a</div>')}, division="lettre")


def test_many_small_files_keep_their_names_around_a_broken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("data_prep.spool._TABLES_AT_ONCE", 3)
    for number in range(10):
        (tmp_path / f"{number}.txt").write_bytes(b"\xff" if number == 4 else b"text %d" % number)
    rows = data_prep.read_raw(tmp_path).corpus.to_pylist()
    expected = [(f"{number}.txt", f"text {number}") for number in range(10) if number != 4]
    assert [(row["id"][-5:], row["text"]) for row in rows] == expected
