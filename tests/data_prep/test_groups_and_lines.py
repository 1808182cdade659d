import pytest

import data_prep
from bpe_fast.errors import InputError
from data_prep.grouping import name_without_numbers


@pytest.mark.parametrize(
    "names",
    [
        ["book1.txt", "book10.txt", "book.txt", "Book 2a.TXT", "book_iv.txt.gz", "03-book.txt"],
        ["des.med1.txt", "des.med2.html"],
        ["1.txt", "II.txt", "3"],
    ],
)
def test_the_numbered_files_of_one_work(names):
    assert len(set(map(name_without_numbers, names))) == 1


def test_files_of_different_works():
    names = ["hist1.txt", "histrom1.txt", "b/hist1.txt", "des.ep.txt", "des.pr.txt", "des.txt"]
    assert len(set(map(name_without_numbers, [*names, "liv1.txt", "cic1.txt", "1.txt"]))) == 9
    assert name_without_numbers("tlg0012.tlg001.perseus-grc2.xml") is None


@pytest.mark.parametrize(("way", "group"), [("folder", "f{}"), ("name", "f{}/book*")])
def test_a_group_stays_in_one_split(build, prose, way, group):
    files = {f"f{work}/book{n}.txt": prose(20) for work in range(20) for n in range(3)}
    rows = build(files, group_by=way).corpus.to_pylist()
    assert {row["group"] for row in rows} == {group.format(work) for work in range(20)}
    assert len({(row["group"], row["split"]) for row in rows}) == 20


def test_loose_files_and_given_groups_are_not_grouped_by_folder(write):
    files = {"top/a.txt": "a", "top/b/1.txt": "b", "top/b/2.csv": "text,group\nc,mine"}
    corpus = data_prep.read_raw(write(files), group_by="folder").corpus
    assert corpus["group"].to_pylist() == [None, "top/b", "mine"]


def test_groups_by_author(tmp_path, prose):
    rows = [{"text": prose(20), "author": f"A{n % 20}"} for n in range(60)]
    corpus, _ = data_prep.build_from_texts(rows, tmp_path / "c.arrow", group_by="author")
    assert corpus["group"] == corpus["author"]


def test_lines_are_dropped_and_counted_before_duplicates_are_found(build, prose):
    texts = [f"{prose(9)}\n\n{prose(9)}" for _ in range(20)]
    files = {f"{n}.txt": f"{text}\r\n\t The End \r\np. {n}\r\n" for n, text in enumerate(texts)}
    files |= {"copy.txt": f"δ’ ἔτι\n{texts[0]}\n", "only.txt": "The\xa0End\n \n"}
    patterns = ["^The End$", r"p\. \d", "δ' ε\u0313\u0301τι", "[[:upper:]]{2}"]
    corpus, audit = build(files, drop_lines=patterns)
    assert sorted(corpus["text"].to_pylist()) == sorted(f"{text}\n" for text in texts)
    assert list(audit.dropped_lines.values()) == [21, 20, 1, 0]
    assert (audit.duplicates, audit.emptied) == (1, 1)
    assert r"Lines dropped: 20 that match 'p\. \d'" in str(audit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": ["case", "accent"]}, "cannot fold 'accent': choose from case, accents"),
        ({"group_by": "work"}, "choose from folder, name"),
        ({"group_by": "folder"}, "it takes files in several folders"),
        ({"group_by": "author"}, "gives no document a group"),
        ({"drop_lines": ["[1"]}, "is not a regular expression"),
        ({"drop_lines": ["footer|"]}, "would drop every line"),
        ({"drop_lines": ["."]}, "no text but the lines"),
    ],
)
def test_a_mistaken_option(build, options, message):
    with pytest.raises(InputError, match=message):
        build({"a.txt": "arma", "b.txt": "cano"}, **options)
