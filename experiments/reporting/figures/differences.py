"""Plot how settings differ from their references, with the intervals."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from experiments.reporting.figures import canvas
from experiments.reporting.figures.canvas import Chart, Style
from experiments.reporting.figures.losses import tokenizer_styles
from experiments.reporting.intervals import Interval
from experiments.reporting.names import Names, joined, shortened
from experiments.reporting.results import Results, grouped
from experiments.stored import FREQUENCIES, Setting

INTERVALS_TEXT = (
    "Thick bars are 95% intervals for the text that was scored, and thin ones for other works. A "
    "marker is hollow unless its thin bar excludes zero."
)
_MOST_DOMAINS, _MOST_REFERENCES = 3, 4
_ZERO: Style = {"color": "0.4", "linewidth": 0.7}
_BINS = dict(zip(FREQUENCIES[:-1], ["0", "1+", "10+", "100+", "1,000+", "10,000+"], strict=True))


def draw_interval(axes: Axes, y: float, interval: Interval, style: Style) -> None:
    """Draw an estimate in the row at `y`, as `INTERVALS_TEXT` explains."""
    x, colour = interval.estimate, style["color"]
    for margin, width in ((interval.margin, 0.7), (interval.on_this_text.margin, 2.4)):
        if margin is not None:
            axes.plot([x - margin, x + margin], [y, y], c=colour, lw=width, solid_capstyle="butt")
    axes.plot(x, y, **style, ms=4.5, mfc=colour if interval.is_resolved else "white")


def differences(results: Results) -> Chart:
    """Plot each setting's test bits per byte minus those of its `Results.reference`."""
    return _on_texts(results, "Differences in test loss.", {"test split": {}})


def by_domain(results: Results) -> Chart:
    """Plot the `differences` on the test split and, below each, those on other corpora."""
    names = list(shortened(results.domains).items())[:_MOST_DOMAINS]
    texts: dict[str, dict[str, str]] = {"test split": {}}
    texts |= {f"“{short}”": {"domain": name} for name, short in names}
    chart = _on_texts(results, "Differences in loss on the test split and other corpora.", texts)
    return chart.noting(len(names), len(results.domains))


def _on_texts(results: Results, caption: str, texts: Mapping[str, Mapping[str, Any]]) -> Chart:
    """Plot differences on each of the named `texts`, which are keywords for `Results.contrast`."""
    names = results.short_names
    styles = {name: style | {"linestyle": ""} for name, style in canvas.styles(texts).items()}

    def place(setting: Setting) -> tuple[str, str]:
        reference = results.compared[setting]
        against = names.tokenizer(reference)
        if names.varies("vocab_size") and reference.vocab_size == setting.vocab_size:
            against = f"{names.arms[reference.arm]} at the same size"
        section = joined(names.condition(setting.condition), f"against {against}")
        return section, names.tokenizer(setting)

    height = max(0.6 * len(texts) + 0.2, 1)
    figure, axes, rows = canvas.rows(
        list(results.compared),
        place,
        "difference in bits per byte",
        styles if len(styles) > 1 else None,
        results.ranks.__getitem__,
        height,
    )
    axes.axvline(0, **_ZERO)
    for y, setting in rows:
        for number, (name, part) in enumerate(texts.items()):
            if interval := results.difference(setting, results.compared[setting], **part):
                shift = 0.5 * (number - (len(texts) - 1) / 2)
                draw_interval(axes, y + shift, interval, styles[name])
    return Chart(figure, f"{caption} {INTERVALS_TEXT}").noting(len(rows), len(results.compared))


def by_frequency(results: Results) -> Chart | None:
    """Plot on which words each setting does better or worse, with a panel for each reference."""
    names, present = results.short_names, results.values("frequency")
    if not (bins := [name for name in _BINS if name in present]):
        return None
    by_reference = grouped(results.compared, results.compared.__getitem__)
    references = canvas.leading(by_reference, results.ranks.__getitem__, _MOST_REFERENCES)
    styles = tokenizer_styles(results, [s for each in references for s in by_reference[each]])
    lines = {
        reference: shown
        for reference in references
        if (shown := [s for s in by_reference[reference] if names.tokenizer(s) in styles])
    }
    figure, panels = canvas.panels(
        [joined(names.condition(r.condition), f"against {names.tokenizer(r)}") for r in lines],
        styles,
        "times that the word is in the training text",
        "difference in bits per byte",
    )
    for axes, (reference, settings) in zip(panels, lines.items(), strict=True):
        axes.axhline(0, **_ZERO)
        for setting in settings:
            found = [results.difference(setting, reference, frequency=name) for name in bins]
            y = [each.estimate if each else float("nan") for each in found]
            axes.plot(y, **styles[names.tokenizer(setting)])
    panels[-1].set_xticks(range(len(bins)), [_BINS[name] for name in bins])
    caption = (
        "Differences in test loss by a word’s frequency. Below zero, a tokenizer does better than "
        "the panel’s reference."
    )
    return Chart(figure, caption).noting(sum(map(len, lines.values())), len(results.compared))


def between_versions(
    intervals: Mapping[tuple[Setting, str], Interval], names: Names, ranks: Mapping[Setting, int]
) -> Chart:
    """Plot the difference in bits per word from a first study, by each setting and other study."""
    studies = shortened(study for _, study in intervals)
    figure, axes, rows = canvas.rows(
        list(intervals),
        lambda key: (
            joined(studies[key[1]], names.condition(key[0].condition)),
            names.tokenizer(key[0]),
        ),
        "difference in bits per word",
        rank=lambda key: ranks[key[0]],
    )
    axes.axvline(0, **_ZERO)
    for y, key in rows:
        draw_interval(axes, y, intervals[key], canvas.PLAIN)
    caption = f"Differences in test loss from the first version of the corpus. {INTERVALS_TEXT}"
    return Chart(figure, caption).noting(len(rows), len(intervals))
