"""Studies of differently folded versions of one corpus compare by bits per word."""

import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import experiments
from bpe_fast import InputError
from experiments.cli import main
from experiments.reporting.findings import findings
from experiments.reporting.versions import comparison_text
from gpt.settings import PRESETS
from tests.experiments.simulated_study import grid, simulated

SETTINGS = grid(sizes=[300, 400])
# A tenth fewer bytes, at more bits each, are 5.5% fewer bits.
FOLDED = {"truth": dict.fromkeys(SETTINGS, 2.1), "n_bytes": 630, "fold": ["accents"]}


@pytest.fixture(autouse=True)
def plain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return simulated(Path("plain"), dict.fromkeys(SETTINGS, 2), 0.001)


def compared(**changes):
    simulated(Path("folded"), noise=0.001, seed=1, **FOLDED | changes)
    return experiments.compare_studies(["plain", "folded"])


def test_fewer_bytes_at_more_bits_each_are_a_gain(plain):
    first, second, *_ = compared().to_pylist()
    assert (first["bpw"], second["bpw"]) == pytest.approx((10, 9.45), abs=0.02)
    assert second["bits"] == pytest.approx(2.1 * 630 * 8, rel=0.002)
    assert second["change"] == pytest.approx(-0.055, abs=0.002)
    assert (second["verdict"], second["fold"], second["share_lower"]) == ("lower", "accents", 1)
    assert second["seed_margin"] < second["margin"] < 0.3
    assert "folded" not in " ".join(findings(plain, plain.names))
    folded = simulated(Path("folded"), **FOLDED)
    assert "folded (accents), so these bits per byte compare" in findings(folded, folded.names)[0]


def test_a_group_of_which_other_words_were_scored_is_left_out():
    comparison = compared(n_words=np.array([100, *[140] * 7]))
    assert comparison["n_words"][0].as_py() == 7 * 140
    assert comparison["change"][1].as_py() == pytest.approx(-0.055, abs=0.002)
    assert "Another 1 group(s) are left out" in comparison_text(comparison)


def test_excerpts_of_as_many_bytes_are_scaled_to_the_same_words():
    comparison = compared(n_bytes=700, n_words=175, has_excerpts=True)
    row = comparison.to_pylist()[1]
    assert row["change"] == pytest.approx(2.1 / 2 * 140 / 175 - 1, abs=0.002)
    assert row["seed_margin"] is None and row["margin"] > 0
    assert "different excerpts" in comparison_text(comparison)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prefix": "other"}, "not tested on the same works"),
        ({"prefix": "other", "has_excerpts": True}, "not tested on the same works"),
        ({"n_words": 90}, "not tested on the same works"),  # rows that are numbered alike
        ({"truth": dict.fromkeys(grid(budgets=[8e6]), 2)}, "share no setting"),
        ({"presets": {"m": asdict(PRESETS["small"])}}, "different models"),
        ({"mixture": {"lat": 1}}, "different mixtures"),
    ],
)
def test_unlike_studies_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        compared(**changes)


def test_a_study_that_took_its_batches_in_parts_has_the_same_model():
    study = experiments.Study([300], accumulation=4)
    assert len(compared(presets={"m": asdict(study.presets["tiny"])})) == 4


def test_a_study_without_counts_of_words_or_a_partner_is_refused():
    shutil.copytree(Path(__file__).parents[1] / "formats/1/study", "old")
    for studies, message in [
        (["plain", "old"], "counts of words"),
        (["plain", "./plain"], "twice"),
    ]:
        with pytest.raises(InputError, match=message):
            experiments.compare_studies(studies)
    with pytest.raises(InputError, match="at least two"):
        experiments.compare_studies("plain")


def test_the_command_writes_only_into_a_folder_of_its_own(capsys):
    def status(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["report", *arguments])
        return exit.value.code or 0

    simulated(Path("<i>/plain"), noise=0.001, **FOLDED)
    assert status("plain", "<i>/plain") == status("plain", "<i>/plain") == 0
    assert "-5.5%" in capsys.readouterr().out
    page = Path("comparison/report.html").read_text("utf-8")
    assert "“&lt;i&gt;/plain” (folded: accents) takes 5.5% fewer bits" in page
    assert "<i>" not in page and "bits per byte" not in page
    assert "tables/bits_per_word.tex" in Path("comparison/paper.tex").read_text("utf-8")
    assert status("plain", "<i>/plain", "-o", "plain") == status("plain", "-o", "x") == 1
    assert not Path("plain/report.html").exists()
