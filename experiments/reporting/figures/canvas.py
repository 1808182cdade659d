"""What all figures share: the size of one column, styles that stay apart in grey, and layouts."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import blended_transform_factory

from experiments.reporting.results import grouped

Style = dict[str, Any]

# Both fonts come with matplotlib. STIX is like Times, and is embedded six times as fast as DejaVu,
# which supplies polytonic Greek. Journals refuse fonts of type 3.
STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Serif"],
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
    "figure.autolayout": False,
    "savefig.bbox": "standard",
    "font.size": 8,
    **dict.fromkeys(["axes.titlesize", "axes.labelsize", "figure.labelsize"], 8),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 8),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], 0.6),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
    "axes.formatter.useoffset": False,
    "axes.titlelocation": "left",
    "axes.titlepad": 3,
    "axes.titley": 1,  # which saves the search for a free place
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.7,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1,
    "legend.handlelength": 2.4,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.25,
}
MOST_PANELS, MOST_LINES = 6, 12

_WIDTH, _MOST_HEIGHT, _LINE_HEIGHT = 3.3, 7.0, 0.15  # inches
_KEY_WIDTH = 0.43  # what a legend's sample and spaces add to a name
_LINE_CHARACTERS, _MOST_ROWS = 56, 42
# Okabe and Ito's colours, which colour-blind readers can tell apart, without the palest.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#B07A00")
PLAIN: Style = {"color": _COLOURS[0], "marker": "o"}
_MARKERS = "os^DvPX<>*ph"
_DASHES = ("-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)))


class Chart(NamedTuple):
    """A figure, with the caption that explains it."""

    figure: Figure
    caption: str

    def noting(self, n_shown: int, n_all: int) -> "Chart":
        """Add to the caption that something is left out, if it is."""
        note = " What does not fit here is in the tables’ CSV files." * (n_shown < n_all)
        return self._replace(caption=self.caption + note)


def styles(names: Iterable[str]) -> dict[str, Style]:
    """Give each distinct name a colour, a marker and a line style."""
    looks = zip(dict.fromkeys(names), cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    return {name: {"color": c, "marker": m, "linestyle": d} for name, c, m, d in looks}


def spaced[Item](items: Sequence[Item], most: int) -> list[Item]:
    """Return at most so many of the items, evenly spaced from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(place)] for place in places]


def leading[Item](items: Iterable[Item], rank: Callable[[Item], Any], most: int) -> list[Item]:
    """Return at most so many of the items, those of the lowest rank, in their own order."""
    ranked = sorted(enumerate(items), key=lambda pair: rank(pair[1]))[:most]
    return [item for _, item in sorted(ranked, key=lambda pair: pair[0])]


def _inches(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(), False)[0] / 72


def _figure(height: float, legend: Mapping[str, Style]) -> Figure:
    """Return a figure one column wide, with about `height` inches below any legend."""
    widest = max(map(_inches, legend), default=0) + _KEY_WIDTH
    n_columns = max(min(int(_WIDTH / widest), len(legend)), 1)
    n_lines = -(-len(legend) // n_columns)
    n_columns = -(-len(legend) // max(n_lines, 1))
    size = _WIDTH, min(height + n_lines * _LINE_HEIGHT, _MOST_HEIGHT)
    figure = Figure(figsize=size, layout="constrained")
    if legend:
        keys = [Line2D([], [], **style) for style in legend.values()]
        figure.legend(keys, list(legend), loc="outside upper center", ncols=n_columns)
    return figure


def panels(
    titles: Sequence[str], legend: Mapping[str, Style], x: str, y: str
) -> tuple[Figure, list[Axes]]:
    """Return a figure with a panel for each title, below one another and with one x axis."""
    figure = _figure(2.1 if len(titles) == 1 else 0.4 + 1.3 * len(titles), legend)
    column = list(figure.subplots(len(titles), sharex=True, squeeze=False)[:, 0])
    for axes, title in zip(column, titles, strict=True):
        axes.set_title(textwrap.fill(title, _LINE_CHARACTERS - 10))
        axes.yaxis.set_major_locator(MaxNLocator(4 if titles[1:] else 5, steps=[1, 2, 5, 10]))
    column[-1].set_xlabel(x)
    (figure.supylabel if titles[1:] else column[0].set_ylabel)(y)
    return figure, column


def rows[Item](
    items: Sequence[Item],
    place: Callable[[Item], tuple[str, str]],
    x: str,
    legend: Mapping[str, Style] | None = None,
    rank: Callable[[Item], Any] = lambda item: 0,
    row_height: float = 1,
) -> tuple[Figure, Axes, list[tuple[float, Item]]]:
    """Return a figure with a labelled row for each item that fits, its axes, and each row's y.

    `place` gives an item's section and its label. Items of higher `rank` are left out first.
    `row_height` is in lines of text.
    """
    kept, titles = list[Item](), dict[str, list[str]]()
    for item in sorted(items, key=rank):
        titles[place(item)[0]] = textwrap.wrap(place(item)[0], _LINE_CHARACTERS)
        if row_height * len(kept) + sum(len(lines) + 0.3 for lines in titles.values()) > _MOST_ROWS:
            break
        kept.append(item)
    y, placed, headings = 0.0, [], []
    shown = leading(items, rank, len(kept))
    for section, own in grouped(shown, lambda item: place(item)[0]).items():
        if lines := titles[section]:
            headings.append((y + 0.3 + len(lines) / 2, "\n".join(lines)))
            y += len(lines) + 0.3
        placed += [(y + row_height * (n + 0.5), item) for n, item in enumerate(own)]
        y += row_height * len(own)
    axes = (figure := _figure(0.55 + _LINE_HEIGHT * y, legend or {})).subplots()
    from_the_edge = blended_transform_factory(figure.transFigure, axes.transData)
    for middle, title in headings:
        box = {"facecolor": "white", "linewidth": 0, "pad": 1}
        text = axes.text(0.012, middle, title, transform=from_the_edge, va="center", bbox=box)
        text.set(fontstyle="italic", in_layout=False)
    axes.set_yticks([y for y, _ in placed], [place(item)[1] for _, item in placed])
    axes.set_ylim(y + 0.2, -0.2)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=2))
    is_crowded = max(_inches(place(item)[1]) for item in shown) + _inches(x) > _WIDTH - 0.3
    (figure.supxlabel if is_crowded else axes.set_xlabel)(x)
    return figure, axes, placed


def log_axis(axes: Axes, ticks: Mapping[float, str], room: int = 48) -> None:
    """Make the x axis logarithmic, with those of the `ticks` that fit into `room` characters."""
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    kept = sorted(ticks)[:1]
    for tick in sorted(ticks)[1:]:
        gap = room * np.log(tick / kept[-1]) / np.log(max(ticks) / kept[0])
        kept += [tick] * bool(gap > (len(ticks[tick]) + len(ticks[kept[-1]])) / 2 + 1)
    axes.set_xticks(kept, [ticks[tick] for tick in kept])


def size_ticks(sizes: Iterable[int]) -> dict[float, str]:
    """Label vocabulary sizes for `log_axis`, with K for 1,024 if there are many."""
    distinct = set(sizes)
    return {
        size: f"{size // 1024}K" if len(distinct) > 6 and size % 1024 == 0 else f"{size:,}"
        for size in distinct
    }
