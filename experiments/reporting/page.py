"""Write a study's self-contained report.html, and its figures and tables as files for a paper."""

import warnings
from base64 import b64encode
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from bpe_fast import storage
from bpe_fast.storage import StrPath
from experiments.reporting import figures, summaries
from experiments.reporting.results import Results
from experiments.reporting.tables import Table
from experiments.stored import Setting, check_study_folder, read_examples, traceback_file


def write_report(study: StrPath) -> Path:
    """Draw a study's figures, tables and report again from its stored results, with no training.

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
    images, tables = _write_figures(results, folder), _write_tables(results, folder)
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
        seeds=[len(runs) for runs in results.runs.values()],
        domains={
            summaries.domain_text(results, name): storage.header_of(sums)["corpus"]
            for name, sums in results.domains.items()
        },
        tables=tables,
        images={name: b64encode(image).decode() for name, image in images.items()},
        examples={results.label(Setting.of(example)): example for example in read_examples(study)},
    )
    storage.write_text(folder / "report.html", page)
    return folder / "report.html"


def summary(study: StrPath) -> str:
    """Return the results in a study's folder as text for a terminal.

    The text has the table of losses, which setting is best, how much text was scored, the folder of
    the best run, and any runs that failed.
    """
    results = Results(study)
    lines = [summaries.losses(results).text(), summaries.finding(results)]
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
    return f"{summaries.by_domain(results, [name]).text()}\n{summaries.domain_text(results, name)}"


def save_figure(figure: Figure, stem: Path) -> bytes:
    """Save a figure as `stem`.pdf and `stem`.png, and return the bytes of the PNG."""
    for suffix in (".pdf", ".png"):
        with storage.atomic_file(stem.with_suffix(suffix)) as temporary:
            figure.savefig(temporary, dpi=150)
            image = temporary.read_bytes()
    return image


def _write_figures(results: Results, study: Path) -> dict[str, bytes]:
    images = {}
    with matplotlib.rc_context(figures.STYLE):
        for name, figure in figures.all_figures(results).items():
            if figure:
                images[name] = save_figure(figure, study / "figures" / name)
            else:
                _remove(study / "figures" / name, ".png", ".pdf")
    return images


def _write_tables(results: Results, study: Path) -> dict[str, Table]:
    tables = {}
    for name, table in summaries.all_tables(results).items():
        if table.rows:
            tables[name] = table
            storage.write_text(study / "tables" / f"{name}.tex", table.latex())
            storage.write_text(study / "tables" / f"{name}.csv", table.csv())
        else:
            _remove(study / "tables" / name, ".tex", ".csv")
    return tables


def _remove(stem: Path, *suffixes: str) -> None:
    """Delete the file `stem` with each of the suffixes, such as ".png", if it exists."""
    for suffix in suffixes:
        stem.with_suffix(suffix).unlink(missing_ok=True)
