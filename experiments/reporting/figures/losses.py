"""Plot the losses themselves: against vocabulary size, text and compute, and during training."""

from collections.abc import Sequence

import pyarrow.compute as pc
from matplotlib.ticker import LogLocator

from experiments.reporting.best_vocabulary import curves_of
from experiments.reporting.figures import canvas
from experiments.reporting.figures.canvas import MOST_LINES, MOST_PANELS, Chart, Style
from experiments.reporting.names import flops_text, joined
from experiments.reporting.results import Results, grouped, series_of
from experiments.stored import Condition, Setting
from experiments.study import size_text

_LOSS = "test bits per byte"
_RING: Style = {"marker": "o", "ms": 9, "mfc": "none", "color": "black", "linestyle": ""}
_SEEDS: Style = {"marker": "_", "ms": 4, "alpha": 0.7, "linestyle": ""}
_MOST_TOKENIZERS, _MOST_AMOUNT_PANELS, _MOST_TICKS = 8, 4, 5


def tokenizer_styles(results: Results, settings: Sequence[Setting]) -> dict[str, Style]:
    """Give a style to as many tokenizers of these settings as one plot can show, by their names."""
    by_name = grouped(settings, results.short_names.tokenizer)
    shown = canvas.leading(
        by_name, lambda name: min(results.ranks[s] for s in by_name[name]), _MOST_TOKENIZERS
    )
    everyone = grouped(results.ranked, results.short_names.tokenizer)
    # If there are styles enough, a tokenizer has the same one in every figure.
    styles = canvas.styles(everyone if len(everyone) <= MOST_LINES else shown)
    return {name: styles[name] for name in everyone if name in shown}


def loss_by_vocabulary(results: Results) -> Chart:
    """Plot bits per byte against vocabulary size: a panel a condition, and a line an arm."""
    names, conditions = results.short_names, canvas.spaced(list(results.conditions), MOST_PANELS)
    by_rank = grouped(sorted(results.ranked, key=results.ranks.__getitem__), lambda s: s.arm)
    arms = canvas.leading(grouped(results.ranked, lambda s: s.arm), list(by_rank).index, MOST_LINES)
    styles = canvas.styles(names.arms[arm] for arm in arms)
    titles = [names.condition(condition) for condition in conditions]
    figure, panels = canvas.panels(titles, styles if arms[1:] else {}, "vocabulary size", _LOSS)
    for axes, condition in zip(panels, conditions, strict=True):
        for arm in arms:
            settings, style = (
                sorted(results.among(condition=condition, arm=arm)),
                styles[names.arms[arm]],
            )
            means = [results.mean(setting, "test_bpb") for setting in settings]
            axes.plot([setting.vocab_size for setting in settings], means, **style)
            runs = [run for setting in settings for run in results.runs[setting]]
            x, y = ([run[name] for run in runs] for name in ("vocab_size", "test_bpb"))
            axes.plot(x, y, color=style["color"], **_SEEDS)
        best = results.best(condition=condition)
        axes.plot(best.vocab_size, results.mean(best, "test_bpb"), **_RING)
        axes.margins(y=0.12)
    canvas.log_axis(panels[-1], canvas.size_ticks(s.vocab_size for s in results.ranked))
    caption = (
        "Test loss against vocabulary size. Lines join the means over the seeds, dashes are single "
        "runs, and a ring marks the best on validation."
    )
    n_all = len(results.conditions) * len(by_rank)
    return Chart(figure, caption).noting(len(conditions) * len(arms), n_all)


def loss_by_arm(results: Results) -> Chart:
    """Plot bits per byte in a row for each setting."""
    names = results.short_names
    figure, axes, rows = canvas.rows(
        results.ranked,
        lambda setting: (names.condition(setting.condition), names.tokenizer(setting)),
        _LOSS,
        rank=results.ranks.__getitem__,
    )
    for y, setting in rows:
        seeds, mean = (
            [run["test_bpb"] for run in results.runs[setting]],
            results.mean(setting, "test_bpb"),
        )
        axes.plot(seeds, [y] * len(seeds), "|", color="0.4", ms=5)
        axes.plot(mean, y, **canvas.PLAIN)
        if setting == results.best(condition=setting.condition):
            axes.plot(mean, y, **_RING)
    axes.margins(x=0.08)
    caption = (
        "Test loss of each tokenizer. Dots are means over the seeds, dashes are single runs, and a "
        "ring marks the best on validation."
    )
    return Chart(figure, caption).noting(len(rows), len(results.ranked))


def loss_by_amount(results: Results, column: str) -> Chart | None:
    """Plot bits per byte against "bytes_seen" or "flops": a line a tokenizer, a point a budget."""
    names, has_sizes = results.short_names, bool(curves_of(results, 2))

    def panel_of(setting: Setting) -> tuple[str, Condition]:
        arm = names.arms[setting.arm] if has_sizes and names.varies("arm") else ""
        return arm, series_of(setting)

    def line_of(setting: Setting) -> str:
        return f"{setting.vocab_size:,}" if has_sizes else names.tokenizer(setting)

    lines = grouped(results.ranked, lambda setting: (panel_of(setting), line_of(setting)))
    if not (lines := {key: settings for key, settings in lines.items() if settings[1:]}):
        return None
    styles = canvas.styles(list(dict.fromkeys(name for _, name in lines))[:MOST_LINES])
    shown = list(dict.fromkeys(panel for panel, _ in lines))[:_MOST_AMOUNT_PANELS]
    noun = "training compute" if column == "flops" else "training text read"
    titles = [joined(arm, names.series(series)) for arm, series in shown]
    figure, panels = canvas.panels(titles, styles, noun, _LOSS)
    amounts, n_drawn = list[float](), 0
    for axes, panel in zip(panels, shown, strict=True):
        for name, style in styles.items():
            settings = lines.get((panel, name), [])
            x, y = ([results.mean(s, each) for s in settings] for each in (column, "test_bpb"))
            axes.plot(x, y, **style)
            amounts, n_drawn = amounts + x, n_drawn + bool(settings)
    ticks = _round_amounts(amounts)
    number, unit = (flops_text if column == "flops" else size_text)(ticks[0]).split()
    canvas.log_axis(panels[-1], {x: f"{x / ticks[0] * float(number):,g}" for x in ticks})
    panels[-1].set_xlabel(f"{noun} ({unit})")
    caption = (
        f"Test loss against {noun}, for each {'vocabulary size' if has_sizes else 'tokenizer'}. A "
        "point is one budget, as a mean over the seeds."
    )
    return Chart(figure, caption).noting(n_drawn, len(lines))


def _round_amounts(amounts: Sequence[float]) -> list[float]:
    """Return the places of ticks: the amounts, rounded, or if those are many, round numbers."""
    rounded = sorted({float(f"{amount:.1e}") for amount in amounts})
    least, most = rounded[0], rounded[-1]
    steps = [1] if most > 100 * least else [1, 2, 5]
    candidates = LogLocator(subs=steps, numticks=99).tick_values(least, most)
    inside = [x for x in candidates if least / 1.1 < x < most * 1.1]
    return inside if len(rounded) > _MOST_TICKS and inside[1:] else rounded


def training_curves(results: Results) -> Chart:
    """Plot the first seed's validation and training bits per byte against the text that it read."""
    names, styles = results.short_names, tokenizer_styles(results, results.ranked)
    # The conditions are sorted by budget, so this keeps the largest of each model and cap.
    largest = {series_of(setting): setting.condition for setting in results.ranked}
    conditions = canvas.spaced(list(largest.values()), MOST_PANELS // 2)
    shown = [(condition, split) for condition in conditions for split in ("validation", "train")]
    titles = [joined(names.condition(c), split) for c, split in shown]
    figure, panels = canvas.panels(titles, styles, "training text read (MB)", "bits per byte")
    for axes, (condition, split) in zip(panels, shown, strict=True):
        for setting in results.conditions[condition]:
            if style := styles.get(names.tokenizer(setting)):
                log = results.curves.filter(
                    pc.equal(results.curves["run"], results.runs[setting][0]["run"])
                )
                log = log.slice(len(log) > 2)  # the first entry would squash the rest
                x, y = log["bytes_seen"].to_numpy() / 1e6, log[f"{split}_bpb"].to_numpy()
                axes.plot(x, y, markevery=max(len(log) // 5, 1), **style)
    caption = (
        "Loss during training, with the first seed. A training point is the mean since the point "
        "before it. A validation point scores a few fixed windows from their first token, so it "
        "differs from the tables."
    )
    if len(conditions) * len(styles) < len(results.ranked):
        caption += " The curves of the settings that are not shown are in curves.parquet."
    return Chart(figure, caption)
