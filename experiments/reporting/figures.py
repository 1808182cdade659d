"""Draw the figures of a study's report with matplotlib."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pyarrow.compute as pc
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from experiments.reporting.results import Results
from experiments.stored import FREQUENCIES, Setting

# DejaVu Sans comes with matplotlib and has polytonic Greek. Journals refuse fonts of type 3.
STYLE: Any = {"font.family": "DejaVu Sans", "pdf.fonttype": 42, "text.parse_math": False}
STYLE |= {"text.usetex": False, "axes.grid": True, "grid.alpha": 0.3}

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvP"


def all_figures(results: Results) -> dict[str, Figure | None]:
    """Return every figure by its file name, with None where the study has nothing to show.

    Call this, and save the figures, inside `matplotlib.rc_context(STYLE)`.
    """
    has_sizes = any(len(settings) > 1 for _, settings, _ in _lines(results))
    main = loss_by_vocabulary if has_sizes else loss_by_arm
    compared = [setting for setting in results.ranked if setting != results.reference(setting)]
    return {
        "bits_per_byte": main(results) if results.ranked else None,
        "differences": differences(results, compared) if compared else None,
        "by_frequency": by_frequency(results, compared) if compared else None,
        "by_domain": by_domain(results, compared) if compared and results.domains else None,
        "curves": training_curves(results) if results.ranked else None,
    }


def _figure(height: float = 3.8) -> Figure:
    return Figure(figsize=(9, height), layout="constrained")


def _short(name: str) -> str:
    """Leave out the middle of a long name, such as one with a path, which would crowd out a plot.

    >>> _short("words+lexicon=/home/me/my-papers/lexicons/stems.tsv")
    'words+lexicon=…papers/lexicons/stems.tsv'
    """
    return name if len(name) <= 40 else f"{name[:14]}…{name[-25:]}"


def _label(results: Results, setting: Setting) -> str:
    return _short(results.label(setting))


def _styles() -> Iterator[dict[str, Any]]:
    return ({"color": c, "marker": m} for c, m in zip(cycle(_COLOURS), cycle(_MARKERS)))


def _lines(results: Results) -> Iterator[tuple[str, list[Setting], dict[str, Any]]]:
    """Yield what is needed to plot a line for each pair of model and lossless arm.

    Each item is the line's name in the legend, its settings (one for each vocabulary size), and
    matplotlib's keywords for its colour and marker.
    """
    pairs = dict.fromkeys((setting.model, setting.arm) for setting in results.ranked)
    for (model, arm), style in zip(pairs, _styles(), strict=False):
        name = f"{model} {arm}" if results.distinct("model")[1:] else arm
        yield _short(name), results.among(model=model, arm=arm), style


def _panels(figure: Figure, **shared: Any) -> Iterator[tuple[Axes, str]]:
    """Add a validation and a test panel to a figure, and yield each with the column to plot in it.

    The columns are "validation_bpb" and "test_bpb". `shared` is passed to `Figure.subplots`.
    """
    for axes, split in zip(figure.subplots(1, 2, **shared), ("validation", "test"), strict=True):
        axes.set_title(f"{split.capitalize()} split")
        yield axes, f"{split}_bpb"


def loss_by_vocabulary(results: Results) -> Figure:
    """Plot bits per byte against vocabulary size: a line for each arm, a dot for each seed."""
    figure, sizes = _figure(), results.distinct("vocab_size")
    for axes, column in _panels(figure):
        for _, settings, style in _lines(results):
            means = [results.mean(setting, column) for setting in settings]
            axes.plot([setting.vocab_size for setting in settings], means, markersize=4, **style)
            runs = [run for setting in settings for run in results.runs[setting]]
            x, y = ([run[name] for run in runs] for name in ("vocab_size", column))
            axes.scatter(x, y, color=style["color"], s=8, alpha=0.5)
        axes.set_xscale("log", base=2)
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=45 * (len(sizes) > 6))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel="vocabulary size", ylabel="bits per byte")
    figure.axes[0].legend(figure.axes[0].lines, [name for name, _, _ in _lines(results)])
    return figure


def loss_by_arm(results: Results) -> Figure:
    """Plot bits per byte in a row for each setting: a bar at the mean, a dot for each seed."""
    figure = _figure(1.2 + 0.3 * len(results.ranked))
    for axes, column in _panels(figure, sharey=True):
        for row, setting in enumerate(results.ranked):
            seeds = [run[column] for run in results.runs[setting]]
            axes.scatter(seeds, [row] * len(seeds), color=_COLOURS[0], s=14, alpha=0.6)
            axes.scatter(results.mean(setting, column), row, color="black", marker="|", s=160)
        axes.set_xlabel("bits per byte")
    _name_rows(figure.axes[0], [_label(results, setting) for setting in results.ranked])
    return figure


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)


def differences(results: Results, settings: list[Setting]) -> Figure:
    """Plot each setting's test bits per byte minus its reference's, with 95% intervals.

    A setting's reference is the setting that `Results.reference` compares it with.
    """
    axes = (figure := _figure(1 + 0.3 * len(settings))).subplots()
    _draw_differences(axes, results, settings)
    axes.set_xlabel("difference in test bits per byte, with any 95% intervals (hollow: unresolved)")
    return figure


def by_domain(results: Results, settings: list[Setting]) -> Figure:
    """Plot the `differences` on the test split and, in a panel for each, on the other corpora."""
    figure = _figure(1.3 + 0.3 * len(settings))
    own, *others = figure.subplots(1, 1 + len(results.domains), sharex=True, sharey=True)
    _draw_differences(own, results, settings)
    own.set_title("Test split")
    for axes, name in zip(others, results.domains, strict=True):
        _draw_differences(axes, results, settings, domain=name)
        axes.set_title(name)
    label = "difference in bits per byte, with any 95% intervals (hollow: unresolved)"
    figure.supxlabel(label, fontsize="medium")
    return figure


def _draw_differences(axes: Axes, results: Results, settings: list[Setting], **part: Any) -> None:
    """Draw a row for each setting's difference from its reference, as `Results.difference` does."""
    for row, setting in enumerate(settings):
        if interval := results.difference(setting, results.reference(setting), **part):
            x, face = interval.estimate, _COLOURS[0] if interval.is_resolved else "white"
            axes.errorbar(x, row, xerr=interval.margin, marker="o", color=_COLOURS[0], mfc=face)
    _name_rows(
        axes, [f"{_label(results, s)} − {_label(results, results.reference(s))}" for s in settings]
    )
    axes.axvline(0, color="grey", linewidth=1)


def by_frequency(results: Results, settings: list[Setting]) -> Figure:
    """Plot a line for each setting that shows on which words it does better or worse.

    The x axis bins words by how often they occur in the training split. The y axis is the setting's
    test bits per byte on those words, minus that of its `Results.reference`.
    """
    axes = (figure := _figure()).subplots()
    bins = [name for name in FREQUENCIES if name in results.shares("frequency")]
    for setting, style in zip(settings, _styles(), strict=False):
        found = [results.difference(setting, results.reference(setting), frequency=b) for b in bins]
        axes.plot([each.estimate if each else float("nan") for each in found], **style)
    figure.legend(axes.lines, [_label(results, s) for s in settings], loc="outside right upper")
    axes.axhline(0, color="grey", linewidth=1)
    axes.set_xticks(range(len(bins)), bins)
    axes.set(xlabel="times that the word is in the training split")
    axes.set_ylabel("test bits per byte above the reference")
    return figure


def training_curves(results: Results) -> Figure:
    """Plot training and validation bits per byte against the amount of text seen.

    There is a panel for each model and arm, and a shade for each vocabulary size. Only the first
    seed is shown.
    """
    lines, sizes = list(_lines(results)), sorted(results.distinct("vocab_size"))
    shades = {size: colormaps["viridis"](0.9 * i / len(sizes)) for i, size in enumerate(sizes)}
    n_columns = min(len(lines), 2 if len(lines) == 4 else 3)
    n_rows = -(-len(lines) // n_columns)
    figure = _figure(1.4 + 2.2 * n_rows)
    for place, (name, settings, _) in enumerate(lines, 1):
        axes = figure.add_subplot(n_rows, n_columns, place, sharey=next(iter(figure.axes), None))
        for setting in settings:
            log = results.curves.filter(pc.field("run") == results.runs[setting][0]["run"])
            log = log.slice(len(log) > 2).to_pydict()  # the first entry would squash the rest
            megabytes, shade = (
                [size / 1e6 for size in log["bytes_seen"]],
                shades[setting.vocab_size],
            )
            axes.plot(megabytes, log["train_bpb"], "--", color=shade, linewidth=1)
            axes.plot(megabytes, log["validation_bpb"], ".-", color=shade)
        axes.set_title(name)
    figure.supxlabel("training text seen (MB)", fontsize="medium")
    figure.supylabel("bits per byte", fontsize="medium")
    keys = [Line2D([], [], color=shades[size], label=f"{size:,} tokens") for size in sizes]
    keys.append(Line2D([], [], color="grey", marker=".", label="validation"))
    keys.append(Line2D([], [], color="grey", linestyle="--", linewidth=1, label="train"))
    figure.legend(handles=keys, loc="outside right upper")
    return figure
