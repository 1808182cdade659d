"""report.html: one page that stands alone, drawn from a study's stored results."""

from base64 import b64encode
from pathlib import Path

import jinja2
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.storage import StrPath
from experiments import figures
from experiments.stored import read_results
from experiments.summary import cells_of, mean_over_seeds


def write_report(study: StrPath) -> Path:
    """Draw a study's figures and report again, with no training. Returns the report's path."""
    results = read_results(study)
    ranked = results.filter(pc.field("lossless"))
    drawn = {
        "bits_per_byte": figures.loss_by_vocabulary(ranked),
        "curves": figures.training_curves(ranked, Path(study, "runs")),
    }
    images = {}
    for name, figure in drawn.items():
        with storage.atomic_file(Path(study, "figures", f"{name}.png")) as temporary:
            figure.savefig(temporary, dpi=150)
            images[name] = b64encode(temporary.read_bytes()).decode()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("experiments", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("report.html").render(
        study=storage.header_of(results),
        best=next(iter(mean_over_seeds(ranked).sort_by("validation_bpb").to_pylist()), None),
        has_lossy=len(ranked) < len(results),
        runs=results.to_pylist(),
        n_seeds=len(results["seed"].unique()),
        cells=cells_of(mean_over_seeds(results)),
        images=images,
    )
    report = Path(study, "report.html")
    with storage.atomic_file(report) as temporary:
        temporary.write_text(page, "utf-8")
    return report
