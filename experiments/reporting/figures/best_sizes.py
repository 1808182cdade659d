"""Plot how the best vocabulary size changes with the budget, the model and the arm."""

from experiments.reporting.best_vocabulary import Curve, curves_of, fit_best_vocabulary
from experiments.reporting.equal_compute import equal_compute_curves
from experiments.reporting.figures import canvas
from experiments.reporting.figures.canvas import Chart, Style
from experiments.reporting.names import joined
from experiments.reporting.results import Results

_KEYS: dict[str, Style] = {
    "fitted": {"color": "#0072B2", "marker": "o", "ms": 4.5, "linewidth": 1.5},
    "best run": {"color": "black", "marker": "x", "ms": 4.5, "linestyle": ""},
    "compared": {"color": "0.85", "linewidth": 6, "solid_capstyle": "butt"},
}


def best_sizes(results: Results) -> Chart | None:
    """Plot the best size with its interval, in a row for each condition and amount of compute."""
    if len(curves := curves_of(results) + equal_compute_curves(results)) < 2:
        return None

    def place(curve: Curve) -> tuple[str, str]:
        section, label = results.short_names.curve(curve.condition, curve.arm, curve.flops)
        if curve.flops:
            return joined(section, "equal FLOPs (interpolated)"), label
        is_budget = results.names.varies("budget") and curve.condition.budget_unit == "bytes"
        return joined(section, "equal text" * is_budget), label

    arms = list(results.names.arms)
    curves.sort(key=lambda curve: arms.index(curve.arm))
    figure, axes, rows = canvas.rows(curves, place, "best vocabulary size", _KEYS, row_height=1.1)
    for y, curve in rows:
        ends = min(curve.points), max(curve.points)
        axes.plot(ends, [y, y], **_KEYS["compared"])
        best, low, high = fit_best_vocabulary(results, curve)
        if best:
            for bound, end in zip((low, high), ends, strict=True):
                open_end: Style = {} if bound else {"linestyle": ":", "linewidth": 1}
                axes.plot([best, bound or end], [y, y], markevery=[0], **_KEYS["fitted"] | open_end)
        axes.plot(curve.lowest(results), y, **_KEYS["best run"])
    room = 54 - max(len(place(curve)[1]) for _, curve in rows)
    canvas.log_axis(axes, canvas.size_ticks(s for curve in curves for s in curve.points), room)
    axes.grid(False, axis="y")
    caption = (
        "The best vocabulary size on validation, among the sizes in the grey band. The fit is a "
        "parabola through the best run and its neighbours, so a best run at the band’s end has "
        "none. Its 95% interval is dotted on a side where those sizes give no bound."
    )
    return Chart(figure, caption).noting(len(rows), len(curves))
