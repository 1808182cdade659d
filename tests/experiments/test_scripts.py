import runpy
import sys
from dataclasses import replace
from typing import get_args

import pytest

import gpt
from experiments import pretokenization, rates, scaling, vocab_size
from experiments.cli.script import Scale
from experiments.stored import read_results
from experiments.tokenization.arms import arms_of
from tests.gpt.fake_gpus import install_gpus


@pytest.fixture
def script(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install_gpus(monkeypatch, 1, fault="a script must use only the device that it is given")

    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments), "--device", "cpu"])
        monkeypatch.delitem(sys.modules, f"experiments.{name}", raising=False)
        with pytest.raises(SystemExit) as exit:
            runpy.run_module(f"experiments.{name}", run_name="__main__")
        out, err = capsys.readouterr()
        assert not exit.value.code, err
        return out

    return run


@pytest.mark.parametrize("module", [vocab_size, pretokenization, scaling])
@pytest.mark.parametrize("scale", get_args(Scale))
@pytest.mark.parametrize("language", ["lat", "grc", ""])
def test_each_declares_a_study_with_intervals(module, scale, language):
    study = module.study(scale, language)
    assert study.seeds > 1 and arms_of(study.arms)[0].name == "words"


@pytest.mark.parametrize("scale", get_args(Scale))
def test_the_check_of_rates_repeats_settings_of_the_study_of_sizes(scale):
    check, study = rates.study(scale, "lat"), vocab_size.study(scale, "lat")
    assert check.vocab_sizes == [min(study.vocab_sizes), max(study.vocab_sizes)]
    assert set(check.budgets) <= set(study.budgets) and check.presets == study.presets
    assert check.held_out_bytes == study.held_out_bytes


@pytest.mark.parametrize("module", [vocab_size, pretokenization])
def test_the_runs_of_a_first_look_serve_the_whole_study(module):
    quick, whole = (module.study(scale, "lat") for scale in ("quick", "cpu"))
    assert replace(whole, budget=whole.budgets[:1]) == quick


def test_a_script_takes_further_arms(script, corpus, monkeypatch):
    def sweep(corpus, output, study, **_):
        print(*(arm.name for arm in arms_of(study.arms)))
        sys.exit()

    monkeypatch.setattr("experiments.sweep", sweep)
    assert script("vocab_size", corpus, "--also=none", "--also=gpt4") == "words none gpt4\n"


def test_a_script_takes_a_folder_of_text(script, books, tmp_path):
    (tmp_path / "texts").mkdir()
    for number, book in enumerate(books):
        (tmp_path / f"texts/{number}.txt").write_text(book[:1000], "utf-8")
    printed = script("pretokenization", "texts", "--vocab-sizes=400", "--seeds=1", "--steps=1")
    results = read_results("pretokenization-texts")
    assert "best on validation" in printed and set(results["vocab_size"].to_pylist()) == {400}
    assert results["arm"].to_pylist() == [*pretokenization.ARMS, "greek"]


def test_the_classroom(script, corpus, tmp_path, monkeypatch):
    baseline = gpt.PRESETS["baseline"]
    monkeypatch.setitem(
        gpt.PRESETS, "baseline", replace(baseline, shape=replace(baseline.shape, layers=1))
    )
    printed = script("classroom", corpus, corpus, "--steps=2")
    assert "makes 275" in printed and "' virum', 'que'" in printed and "\nμῆνιν" in printed
    assert (tmp_path / "classroom/figures/loss.png").stat().st_size


@pytest.mark.parametrize("name", ["demo", "vocab_size", "classroom"])
def test_a_script_passes_on_the_device_and_compiling(script, corpus, monkeypatch, name):
    def sweep(corpus, output, study, *, device, **_):
        print(device, study.compiled)
        sys.exit()

    monkeypatch.setattr("experiments.sweep", sweep)
    corpora = {"demo": [], "vocab_size": [corpus], "classroom": [corpus, corpus]}[name]
    assert script(name, *corpora, "--no-compile").endswith("cpu False\n")
