"""Each page's `python` blocks run, in order. Those marked `py` need a download or a library."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import bpe_fast
import experiments
from bpe_fast.pretokenization import patterns
from docs import make_reference
from experiments import Budget, Study, metrics, stored
from experiments.cli import main
from experiments.metrics import METRICS
from experiments.reporting.results import Results
from experiments.reporting.summaries import by_domain, losses

ROOT = Path(__file__).parents[1]
ALL_PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
WALK_THROUGH = ROOT / "docs/paper.md"
PAGES = [p for p in ALL_PAGES if "```python" in p.read_text("utf-8") and p != WALK_THROUGH]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run_command(line):
    name, *words = shlex.split(line)
    assert name == "bpe-fast"
    with pytest.raises(SystemExit) as exit:
        main([str(*Path().glob(word)) if "*" in word else word for word in words])
    assert not exit.value.code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in blocks(page, "sh")[0].splitlines() if page.name == "formats.md" else []:
        run_command(line)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


def test_the_way_from_texts_to_a_paper(tmp_path, monkeypatch, capsys):
    """All its commands run as they stand, but train and score on far less text."""
    monkeypatch.chdir(tmp_path)
    page = WALK_THROUGH.read_text("utf-8").replace("-1MB-", "-8kB-")
    page = page.replace("25e4,1e6", "2e3,8e3 --held-out-bytes 4000")
    page = page.replace("score study other.arrow", "score study other.arrow --held-out-bytes 2000")
    for language, code in re.findall("```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, {})
        elif "pdflatex" in code:
            latex = code
        else:
            for line in code.splitlines():
                run_command(line)
    assert "AutoTokenizer.\nκαὶ εἶπεν" in capsys.readouterr().out
    assert "by_domain" in Path("study/paper.tex").read_text("utf-8")
    if not shutil.which("pdflatex"):
        pytest.skip("all but the PDF was made: pdflatex is not installed")
    log = subprocess.check_output(latex, shell=True, stdin=subprocess.DEVNULL)
    assert Path("study/paper.pdf").is_file() and b"Overfull" not in log


@pytest.mark.parametrize("study", sorted(ROOT.glob("docs/results/*")), ids=lambda path: path.name)
def test_the_results_page_gives_what_the_stored_tables_do(study):
    page, results = (ROOT / "docs/results.md").read_text("utf-8").replace("−", "-"), Results(study)
    if len(results.header["rate_factors"]) > 1:
        trials = stored.read_results(study, "trials")["validation_bpb"].to_pylist()
        figures = [f"{loss:.3f}" for loss in trials]
    else:
        rows = losses(results).rows + by_domain(results, results.domains).rows
        figures = [difference_text(row) for row in rows if row["difference"] is not None]
    assert figures and [figure for figure in figures if figure not in page] == []


def difference_text(row):
    bold = "" if row["verdict"] == "unresolved" else "**"
    return f"{bold}{row['difference']:+.3f}{bold} ± {row['margin']:.3f}"


def additions(list_name, module):
    """The entries that extending.md adds to a list, evaluated where a reader would paste them."""
    diffs = [d for d in blocks(ROOT / "docs/extending.md", "diff") if d.startswith(f" {list_name}")]
    added = [line[1:] for diff in diffs for line in diff.splitlines() if line.startswith("+")]
    return eval("[" + "\n".join(added) + "]", vars(module))


def test_the_pretokenizers_and_metrics_of_the_guide_to_extending(
    sample_path, tmp_path, monkeypatch
):
    for added in additions("_BUILT_IN", patterns):
        monkeypatch.setitem(patterns.PRETOKENIZERS, added.name, added)
    for module in (metrics, stored):
        monkeypatch.setattr(module, "METRICS", [*additions("METRICS", metrics), *METRICS])
    assert bpe_fast.pretokenize("anno 753753", "digits4") == ["anno", " ", "7537", "53"]
    assert bpe_fast.pretokenize("dirlo", "italian") == ["dir", "lo"]
    study = Study([300], ["digits4", "italian"], budget=Budget(1, "steps"), held_out_bytes=2000)
    for row in experiments.sweep(sample_path, tmp_path, study).to_pylist():
        assert 0 < row["single_bytes"] < 1 < row["worst_token"]
    assert "<th>single bytes" in (tmp_path / "report.html").read_text("utf-8")


def anchors(page):
    """The names by which GitHub lets a link point at a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    dead = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            dead.append(f"{path}#{anchor}")
    assert not dead


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/(\w+\.md)\)", prose(ROOT / "README.md")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_reference_is_up_to_date():
    assert make_reference.PAGE.read_text("utf-8") == make_reference.page(), "run `make reference`"


def test_every_public_function_has_its_arguments_its_result_and_an_example():
    functions = {name: each for name, each in make_reference.public_objects() if each.is_function}
    assert {"bpe_fast.train", "gpt.GPT.forward", "experiments.Arm.named"} <= set(functions)
    lacking = []
    for name, function in functions.items():
        text = function.docstring.value
        wanted = [f"{p.name}:" for p in function.parameters if p.name not in ("self", "cls")]
        if str(function.returns) != "None" and "Yields:" not in text:
            wanted.append("Returns:")
        lacking += [(name, part) for part in [*wanted, ">>> "] if part not in text]
    assert not lacking
