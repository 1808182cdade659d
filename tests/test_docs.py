"""Each page's `python` blocks run, in order. Those marked `py` need a download or a library."""

import re
import shlex
from pathlib import Path

import pytest

from experiments.cli import main
from experiments.reporting.results import Results
from experiments.reporting.summaries import losses

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text("utf-8")
]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in blocks(page, "sh")[0].splitlines() if page.name == "formats.md" else []:
        with pytest.raises(SystemExit) as exit:
            main(shlex.split(line)[1:])
        assert not exit.value.code
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@pytest.mark.parametrize(
    "study", sorted(ROOT.glob("docs/results/[vp]*")), ids=lambda path: path.name
)
def test_the_results_page_gives_what_the_stored_tables_do(study):
    page = (ROOT / "docs/results.md").read_text("utf-8").replace("−", "-")
    for row in losses(Results(study)).rows:
        if row["difference"] is not None:
            bold = "" if row["verdict"] == "unresolved" else "**"
            assert f"{bold}{row['difference']:+.3f}{bold} ± {row['margin']:.3f}" in page
