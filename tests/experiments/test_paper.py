"""A report's figures and tables fit a two-column article."""

import csv
import re
import shutil
import subprocess

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.text import Text

import experiments
from experiments.reporting import figures
from experiments.reporting.figures.differences import by_frequency
from experiments.reporting.names import shortened
from experiments.reporting.paper import latex
from experiments.reporting.paper.grids import Cell, Heading, Line, fitted
from tests.experiments.simulated_study import grid, simulated

LEXICON = "words+lexicon=/home/me/my_papers/{}/lexicons/stems.tsv"
ARMS = ["words", LEXICON.format(1), LEXICON.format(2), "λόγος+Ἀθῆναι", "[$_<u>#{%}~^\\&|"]
AUTHORS = ["Εὐσέβιος ὁ Καισαρείας ὁ τοῦ Παμφίλου", "Cicerō & Søn", "Пушкин", "*a\nb"]

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def law(setting):
    scale = np.log2(setting.budget / 2e6)
    return 2.4 - 0.1 * scale + 0.01 * (np.log2(setting.vocab_size) - 10 - scale / 2) ** 2


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    budgets = [2e6, 8e6, 38e6]
    settings = grid(ARMS[:1], [2**n for n in range(9, 15)], budgets)
    settings += grid([*ARMS[1:], "HuggingFaceTB/SmolLM2-135M", *"abcde"], [2048], budgets)
    truth = {setting: law(setting) + 0.01 * (setting.arm != "words") for setting in settings}
    simulated(folder, truth, 0.001, seeds=2, groups=4, labels=AUTHORS, corpus_name="Ὅμηρος_&.arrow")
    experiments.write_report(folder)
    return folder


def compile_cleanly(folder):
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    log = (folder / "paper.log").read_text("utf-8", "replace")
    assert not re.findall("Overfull.*|Float too large.*|Missing character.*", log)
    return log


@needs_latex
def test_the_article_shows_every_table_and_figure_and_nothing_sticks_out(study):
    log = compile_cleanly(study).replace("\n", "")
    files = [*study.glob("tables/*.tex"), *study.glob("figures/*.pdf")]
    assert {"by_flops", "by_text", "equal_flops", "by_language"} < {path.stem for path in files}
    assert all(f"{path.parent.name}/{path.name}" in log for path in files)


@needs_latex
def test_any_text_stays_text_and_within_the_page(tmp_path):
    random = np.random.default_rng(0)
    alphabet = [*map(chr, range(128)), *"−±×†⁻¹²…“ʼéőşǫ≠ßἈῷϝΣςΩ·Ж中😀\u0301\u0313\u2028\ufeff"]
    texts = ["".join(random.choice(alphabet, length)) for length in range(1, 200)]
    names, floats = list(shortened([*texts, "W" * 99, "$−$α$"]).values()), []
    for number, n_columns in enumerate([1, 1, 2, 5, 30]):
        headings = [Heading(name, name * (number % 2)) for name in names[-n_columns:]]
        lines = [Line(name, dict.fromkeys(headings, Cell(name, True))) for name in names[number::5]]
        table = fitted(texts[-number], "", lines)
        (tmp_path / "tables").mkdir(exist_ok=True)
        (tmp_path / f"tables/{number}.tex").write_text(latex.tabular(table), "utf-8")
        floats.append(latex.table_float(str(number), table))
    latex.write_article(tmp_path / "paper.tex", latex.article(texts[99], {"A": texts}, floats))
    compile_cleanly(tmp_path)


def test_tables_are_compact_and_their_csv_files_keep_everything(study):
    losses = (study / "tables/losses.tex").read_text("utf-8")
    assert losses.count(r"\textbf") == losses.count("ref.") == 3  # one for each budget
    assert re.search(r"& \+0\.\d{3}\\,\$\\pm\$\\,0\.\d{3}", losses)
    assert "lex" in losses and "(1)" in losses and "(2)" in losses
    for path in study.glob("tables/*.tex"):
        text = path.read_text("utf-8")
        assert text.count(r"\\") < 50 and not re.search(r"& (\\textbf\{\\boldmath )?-\d", text)
    assert "CSV file" in (study / "tables/by_author.tex").read_text("utf-8")
    with (study / "tables/by_author.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 4 * 16 * 3 and {row["author"] for row in rows} == set(AUTHORS)


def test_figures_are_one_column_wide(study):
    images = [imread(path) for path in study.glob("figures/*.png")]
    assert len(images) == 7
    for image in images:
        assert image.shape[1] == 990 and len(image) <= 2100
        assert (image[:, [0, -1]] == 1).all()  # so no name runs off the edge


def test_each_panel_by_frequency_has_one_reference_and_lines_that_differ_in_grey(tmp_path):
    small, large, other_small, other_large = grid("ab", [300, 400])
    truth = {small: 2.5, large: 2, other_small: 2.4, other_large: 1.8}
    with matplotlib.rc_context(figures.STYLE):
        figure = by_frequency(simulated(tmp_path, truth, labels="xy")).figure
    assert {
        axes.get_title("left"): [round(line.get_ydata()[0], 9) for line in axes.lines[1:]]
        for axes in figure.axes
    } == {"against a 400": [0.5, -0.2], "against a 300": [-0.1]}
    lines = [line for axes in figure.axes for line in axes.lines[1:]]
    assert (
        len({line.get_marker() for line in lines}) == len({x.get_linestyle() for x in lines}) == 3
    )
    assert {text.get_fontsize() for text in figure.findobj(Text) if text.get_text()} == {8}


def test_an_article_is_replaced_only_if_nobody_has_changed_it(tmp_path):
    for source in ("first\n", "second\n"):
        latex.write_article(path := tmp_path / "paper.tex", source)
    assert path.read_text().endswith("\nsecond\n")
    for content in (path.read_bytes() + b"My conclusion.", b"My caf\xe9."):
        path.write_bytes(content)
        with pytest.warns(UserWarning, match="stays as it is"):
            latex.write_article(path, "third\n")
        assert path.read_bytes() == content
