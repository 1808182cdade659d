"""Draw the figures of a study's report with matplotlib, each for one column of a paper."""

from experiments.reporting.best_vocabulary import curves_of
from experiments.reporting.figures import best_sizes, differences, losses
from experiments.reporting.figures.canvas import STYLE, Chart
from experiments.reporting.results import Results

__all__ = ["STYLE", "all_figures"]


def all_figures(results: Results) -> dict[str, Chart | None]:
    """Return every figure by its file name, with None where the study has nothing to show.

    Call this, and save the figures, inside `matplotlib.rc_context(STYLE)`.
    """
    main = losses.loss_by_vocabulary if curves_of(results, 2) else losses.loss_by_arm
    compared = results.compared
    return {
        "bits_per_byte": main(results) if results.ranked else None,
        "best_vocabulary": best_sizes.best_sizes(results),
        "by_text": losses.loss_by_amount(results, "bytes_seen"),
        "by_flops": losses.loss_by_amount(results, "flops"),
        "differences": differences.differences(results) if compared else None,
        "by_domain": differences.by_domain(results) if compared and results.domains else None,
        "by_frequency": differences.by_frequency(results) if compared else None,
        "curves": losses.training_curves(results) if results.ranked else None,
    }
