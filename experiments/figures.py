"""A study's figures."""

from itertools import cycle
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from experiments.summary import mean_over_seeds

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv"


def loss_by_vocabulary(results: pa.Table) -> Figure:
    """A line through the mean of each arm, and a dot for each seed."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    means, sizes = mean_over_seeds(results), _distinct(results, "vocab_size")
    for axes, split in zip(figure.subplots(1, 2), ("validation", "test"), strict=True):
        for arm, colour, marker in zip(_distinct(results, "arm"), cycle(_COLOURS), cycle(_MARKERS)):
            mean, runs = (t.filter(pc.field("arm") == arm).to_pydict() for t in (means, results))
            column = f"{split}_bpb"
            axes.plot(mean["vocab_size"], mean[column], color=colour, marker=marker, label=arm)
            axes.scatter(runs["vocab_size"], runs[column], color=colour, s=8, alpha=0.5)
        axes.set_xscale("log", base=2)
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=45 * (len(sizes) > 6))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(title=f"{split.capitalize()} split", xlabel="vocabulary size")
        axes.set_ylabel("bits per byte")
        axes.grid(alpha=0.3)
    if len(results):
        figure.axes[0].legend(title="arm")
    return figure


def training_curves(results: pa.Table, runs: Path) -> Figure:
    """A panel for each arm and a colour for each vocabulary size, for the first seed."""
    arms, sizes = _distinct(results, "arm"), _distinct(results, "vocab_size")
    colours = {
        size: colormaps["viridis"](0.9 * i / max(len(sizes) - 1, 1)) for i, size in enumerate(sizes)
    }
    n_columns = 1 + (len(arms) > 1)
    n_rows = max(-(-len(arms) // n_columns), 1)
    figure = Figure(figsize=(9, 3.8 * n_rows), layout="constrained")
    for place, arm in enumerate(arms, 1):
        axes = figure.add_subplot(n_rows, n_columns, place, sharey=next(iter(figure.axes), None))
        for row in results.filter((pc.field("arm") == arm) & (pc.field("seed") == 0)).to_pylist():
            log = pq.read_table(runs / row["run"] / "log.parquet").to_pydict()
            megabytes = [size / 1e6 for size in log["bytes_seen"]]
            colour = colours[row["vocab_size"]]
            axes.plot(megabytes, log["train_bpb"], "--", color=colour, linewidth=1)
            axes.plot(megabytes, log["validation_bpb"], ".-", color=colour)
        axes.set(title=arm, xlabel="training text seen (MB)", ylabel="bits per byte")
        axes.grid(alpha=0.3)
    keys = [Line2D([], [], color=colours[size], label=f"{size:,} tokens") for size in sizes]
    keys.append(Line2D([], [], color="grey", marker=".", label="validation"))
    keys.append(Line2D([], [], color="grey", linestyle="--", linewidth=1, label="train"))
    figure.legend(handles=keys, loc="outside right upper")
    return figure


def _distinct(results: pa.Table, column: str) -> list[Any]:
    return results[column].unique().to_pylist()
