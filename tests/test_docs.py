"""Each page's `python` blocks run, in order. Those marked `py` need a download or a library."""

import re
import shlex
from pathlib import Path

import pytest

from experiments.cli import main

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
