"""Write a study's self-contained report.html, and its figures and tables as files for a paper."""

import warnings
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from bpe_fast import storage
from bpe_fast.storage import StrPath
from experiments.reporting import figures, summaries
from experiments.reporting.figures.canvas import Chart
from experiments.reporting.findings import domain_text, findings
from experiments.reporting.paper import latex
from experiments.reporting.paper.grids import Grid, spans
from experiments.reporting.paper.layouts import LAYOUTS
from experiments.reporting.results import Results
from experiments.reporting.tables import Table
from experiments.stored import Setting, check_study_folder, read_examples, traceback_file
from experiments.study import size_text

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("experiments.reporting"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.globals["spans"], _TEMPLATES.filters["size_text"] = spans, size_text


def write_report(study: StrPath) -> Path:
    """Draw a study's report again from its stored results, with no training.

    That is report.html, the folders figures/ and tables/, and the article paper.tex.

    Args:
        study: The study's folder.

    Returns:
        The path of report.html.

    Example:
        >>> import data_prep, experiments
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> _ = experiments.sweep("corpus.arrow", "study", study)
        >>> write_report("study").name
        'report.html'
    """
    folder, results = Path(study), Results(study)
    check_study_folder(folder)
    for name in results.stale_domains:
        warnings.warn(
            f"the report leaves out the domain {name!r}, on which some of the study's present runs "
            "were not scored: run `bpe-fast score` on that corpus again",
            stacklevel=2,
        )
    tables = {
        name: (table, LAYOUTS[name](results, table)) if table.rows else None
        for name, table in summaries.all_tables(results).items()
    }
    with matplotlib.rc_context(figures.STYLE):
        return publish(
            folder,
            "report.html",
            f"Tokenization and loss on {results.header['corpus_name']}",
            {"Findings": findings(results, results.short_names), "Method": _method(results)},
            figures.all_figures(results),
            tables,
            study=results.header,
            failures=results.failures,
            domains={
                domain_text(results, name): storage.header_of(sums)["corpus"]
                for name, sums in results.domains.items()
            },
            examples={results.names.setting(Setting.of(e)): e for e in read_examples(study)},
        )


def _method(results: Results) -> list[str]:
    """Return paragraphs that say how the runs were made, and what any shortened names stand for."""
    if not results.runs:
        return []
    method = _TEMPLATES.get_template("method.txt").render(
        study=results.header,
        runs=[run for runs in results.runs.values() for run in runs],
        seeds=[len(runs) for runs in results.runs.values()],
    )
    names = results.short_names.models | results.short_names.arms
    keys = [f"“{short}” stands for {name}" for name, short in names.items() if short != name]
    paragraphs = [" ".join(paragraph.split()) for paragraph in method.split("¶")]
    return [*paragraphs, *[f"In figures and tables, {'; '.join(keys)}."] * bool(keys)]


def publish(
    folder: Path,
    template: str,
    title: str,
    sections: Mapping[str, Sequence[str]],
    charts: Mapping[str, Chart | None],
    tables: Mapping[str, tuple[Table, Grid] | None],
    **more: Any,
) -> Path:
    """Write figures/, tables/, paper.tex and report.html in a folder, and return the page's path.

    `sections` has the paragraphs under each heading. A chart or a table that is None loses the
    files that an earlier report gave it. The page's `template` also gets `more`. Call this inside
    `matplotlib.rc_context(STYLE)`.
    """
    images = _write_figures(charts, folder / "figures")
    shown = _write_tables(tables, folder / "tables")
    floats = [latex.figure_float(name, caption) for name, (_, caption) in images.items()]
    by_width = sorted(shown.items(), key=lambda item: item[0] != "losses" and item[1][1].is_wide)
    floats += [latex.table_float(name, grid) for name, (_, grid) in by_width]
    page = _TEMPLATES.get_template(template).render(
        title=title, sections=sections, images=images, tables=shown, **more
    )
    storage.write_text(folder / "report.html", page)
    latex.write_article(folder / "paper.tex", latex.article(title, sections, floats))
    return folder / "report.html"


def summary(study: StrPath) -> str:
    """Return the results in a study's folder as text for a terminal.

    The text has the table of losses, which setting is best, how much text was scored, the folder of
    the best run, and any runs that failed.
    """
    results = Results(study)
    lines = [summaries.losses(results).text(), *findings(results, results.names)]
    sizes = results.header["held_out"]
    lines.append(
        f"Scored: {sizes['validation']['bytes']:,} bytes of validation text and "
        f"{sizes['test']['bytes']:,} of test text."
    )
    if results.ranked:
        lines.append(f"Best run: {Path(study, 'runs', results.runs[results.best()][0]['run'])}")
    for failure in results.failures:
        lines.append(f"Failed: {failure['run']}: {failure['error']}")
        if (path := traceback_file(study, failure["run"])).exists():
            lines.append(f"Its traceback is in {path}")
    return "\n".join(lines)


def domain_summary(study: StrPath, name: str) -> str:
    """Return a study's results on the other corpus called `name` as text for a terminal."""
    results = Results(study)
    return f"{summaries.by_domain(results, [name]).text()}\n{domain_text(results, name)}"


def save_figure(figure: Figure, stem: Path) -> bytes:
    """Save a figure as `stem`.pdf and `stem`.png, and return the bytes of the PNG."""
    if engine := figure.get_layout_engine():  # which would otherwise draw each file twice
        engine.execute(figure)
        figure.set_layout_engine(None)
    for suffix in (".pdf", ".png"):
        with storage.atomic_file(stem.with_suffix(suffix)) as temporary:
            figure.savefig(temporary, dpi=300)
            image = temporary.read_bytes()
    return image


def _write_figures(charts: Mapping[str, Chart | None], folder: Path) -> dict[str, tuple[str, str]]:
    """Save the charts, and return each one's PNG in base64 and its caption."""
    images = {}
    for name, chart in charts.items():
        if chart:
            image = save_figure(chart.figure, folder / name)
            images[name] = b64encode(image).decode(), chart.caption
        else:
            _remove(folder / name, ".png", ".pdf")
    return images


def _write_tables(
    tables: Mapping[str, tuple[Table, Grid] | None], folder: Path
) -> dict[str, tuple[Table, Grid]]:
    written = {}
    for name, forms in tables.items():
        if forms:
            table, grid = written[name] = forms
            storage.write_text(folder / f"{name}.tex", latex.tabular(grid))
            storage.write_text(folder / f"{name}.csv", table.csv())
        else:
            _remove(folder / name, ".tex", ".csv")
    return written


def _remove(stem: Path, *suffixes: str) -> None:
    """Delete the file `stem` with each of the suffixes, such as ".png", if it exists."""
    for suffix in suffixes:
        stem.with_suffix(suffix).unlink(missing_ok=True)
