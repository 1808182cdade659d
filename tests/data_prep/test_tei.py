from pathlib import Path

import pytest

from data_prep import canonical_form
from data_prep.corpus import Document
from data_prep.tei import read_tei

CASES = Path(__file__).with_name("tei_cases")


def text_of(data):
    return canonical_form(read_tei(data, "utf-8", Document("", "")).text)


def tei(body, prolog=""):
    return f"{prolog}<TEI><text><body>{body}</body></text></TEI>"


@pytest.mark.parametrize("expected", sorted(CASES.glob("*.txt")), ids=lambda path: path.stem)
def test_cases(expected):
    assert text_of(expected.with_suffix(".xml").read_bytes()) + "\n" == expected.read_text("utf-8")


def test_a_malformed_file_is_refused_with_line_and_cause():
    with pytest.raises(ValueError, match=r"Extra content at the end of the document, line 4"):
        text_of((CASES / "15_malformed.xml").read_bytes())


def test_an_unknown_entity_matters_only_in_kept_text():
    assert text_of(tei("<p>a<note>&odd;</note></p>").encode()) == "a"
    with pytest.raises(ValueError, match="&odd;"):
        text_of(tei("<p>a &odd;</p>").encode())


def test_a_files_own_entities_and_cdata():
    prolog = '<!DOCTYPE TEI [<!ENTITY who "C&aelig;sar">]>'
    assert text_of(tei("<p>&who; <![CDATA[&amp;]]></p>", prolog).encode()) == "Cæsar &amp;"


def test_nothing_outside_the_file_is_loaded(tmp_path):
    (tmp_path / "other.txt").write_text("outside")
    (tmp_path / "other.dtd").write_text("this would not parse")
    entity = f'<!ENTITY x SYSTEM "{tmp_path}/other.txt">'
    prolog = f'<!DOCTYPE TEI SYSTEM "{tmp_path}/other.dtd" [{entity}]>'
    assert text_of(tei("<p>inside</p>", prolog).encode()) == "inside"
    with pytest.raises(ValueError, match="&x;"):
        text_of(tei("<p>&x;</p>", prolog).encode())


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1"])
def test_a_declared_encoding(encoding):
    prolog = f'<?xml version="1.0" encoding="{encoding}"?>'
    assert text_of(tei("<p>Cæsar</p>", prolog).encode(encoding)) == "Cæsar"


def test_sigla_tagged_as_greek_and_latin_inside_beta_code_stay():
    sigla = tei('<p>codd. <foreign lang="greek">AB</foreign></p>')
    assert text_of(sigla.encode()) == "codd. AB"
    mixed = tei('<p lang="greek">lo/gos <foreign lang="la">verbum</foreign> e)s<add>ti/</add></p>')
    assert text_of(mixed.encode()) == "λόγος verbum ἐστί"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("‘ἀλλ’ οὐ λόγον’ ἔφη", "‘ἀλλʼ οὐ λόγον’ ἔφη"),
        ("‘παρ’ ἐμοί.’ ἵν’ ᾖ", "‘παρʼ ἐμοί.’ ἵνʼ ᾖ"),
        ("'ναί' δ' ἔφη", "'ναί' δʼ ἔφη"),
        ("παρ\u0313 ἐμοί, Πύρ\u0313ρ\u0314ος", "παρʼ ἐμοί, Πύῤῥος"),
        ("it’s l'eau", "it’s l'eau"),
    ],
)
def test_elision_marks_and_closing_quotes(text, expected):
    assert canonical_form(text) == expected
