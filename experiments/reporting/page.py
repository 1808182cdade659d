"""report.html, one page that stands alone, and the same figures and tables as files for a paper."""

from base64 import b64encode
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from bpe_fast import storage
from bpe_fast.storage import StrPath
from experiments.reporting import figures, summaries
from experiments.reporting.results import Results, Setting
from experiments.stored import read_examples

_FIGURES = "bits_per_byte differences by_frequency curves"
_TABLES = "best_vocabulary cheap_metrics by_frequency by_enclitic by_author losses yardsticks costs"


def write_report(study: StrPath) -> Path:
    """Draw a study's figures, tables and page again, with no training. Returns the page's path."""
    folder, results = Path(study), Results(study)
    with matplotlib.rc_context(figures.STYLE):
        drawn = figures.all_figures(results)
        images = {name: save_figure(drawn[name], folder / "figures" / name) for name in drawn}
    tables = summaries.all_tables(results)
    for name, table in tables.items():
        _write(folder / "tables" / f"{name}.tex", table.latex())
        _write(folder / "tables" / f"{name}.csv", table.csv())
    _remove(folder / "figures", set(_FIGURES.split()) - set(drawn), [".png", ".pdf"])
    _remove(folder / "tables", set(_TABLES.split()) - set(tables), [".tex", ".csv"])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("experiments.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("report.html").render(
        study=results.header,
        finding=summaries.finding(results),
        failures=results.failures,
        runs=[run for runs in results.runs.values() for run in runs],
        tables=tables,
        images={name: b64encode(image).decode() for name, image in images.items()},
        examples={
            results.label(Setting(*(example[name] for name in Setting._fields))): example
            for example in read_examples(study)
        },
    )
    _write(folder / "report.html", page)
    return folder / "report.html"


def summary(study: StrPath) -> str:
    """The main table and the finding, for a terminal."""
    results = Results(study)
    lines = [summaries.losses(results).text(), summaries.finding(results)]
    return "\n".join([*lines, *(f"Failed: {r['run']}: {r['error']}" for r in results.failures)])


def save_figure(figure: Figure, stem: Path) -> bytes:
    """As a PDF and a PNG. Returns the PNG."""
    for suffix in (".pdf", ".png"):
        with storage.atomic_file(stem.with_suffix(suffix)) as temporary:
            figure.savefig(temporary, dpi=150)
            image = temporary.read_bytes()
    return image


def _write(path: Path, text: str) -> None:
    with storage.atomic_file(path) as temporary:
        temporary.write_text(text, "utf-8", newline="")


def _remove(folder: Path, names: set[str], suffixes: list[str]) -> None:
    """What an earlier grid drew and this one does not must not pass for this one's."""
    for name in names:
        for suffix in suffixes:
            (folder / name).with_suffix(suffix).unlink(missing_ok=True)
