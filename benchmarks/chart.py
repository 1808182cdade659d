"""Draw the README's chart from the last saved run: `python -m benchmarks.chart`."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.ratios import medians, ratios

JOBS = {
    "train {} 32768": "Train 32,768 tokens",
    "encode {} gpt2": "Encode",
    "1000-bytes {}": "Encode 1 kB a call",
    "decode {}": "Decode",
}
CORPORA = ["greek", "latin", "english", "code", "chinese"]
CHART = Path("docs/figures/speed.png")


def main():
    """Draw how many times faster bpe-fast is than the fastest peer, for each job and corpus."""
    last = max(Path(".benchmarks").glob("*/[0-9]*.json"), key=lambda path: path.name)
    saved = json.loads(last.read_bytes())
    results = ratios(medians(saved["benchmarks"]))
    times = {ratio.group: ratio.times_faster for ratio in results if ratio.ours == "bpe-fast"}
    if not all(job.format(corpus) in times for job in JOBS for corpus in CORPORA):
        print(f"{CHART} is left as it is, since this run lacks some of its bars.")
        return
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    panels = figure.subplots(1, len(JOBS), sharex=True, sharey=True)
    for axes, (job, title) in zip(panels, JOBS.items(), strict=True):
        bars = axes.barh(CORPORA, [times[job.format(c)] for c in CORPORA], color="#0072B2")
        axes.bar_label(bars, fmt="%.1f×", padding=3, bbox={"color": "white", "pad": 0})
        axes.axvline(1, color="grey", linewidth=1, zorder=0)
        axes.margins(x=0.25)
        axes.set_title(title)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    cpu = saved["machine_info"]["cpu"]
    processor = f"{cpu['count']} cores of {cpu['brand_raw']}, family {cpu.get('family')}"
    figure.supxlabel(
        f"times as fast as the fastest other library (the line), on {processor}", size=10
    )
    figure.savefig(CHART, dpi=130)
    print(f"Wrote {CHART}")


if __name__ == "__main__":
    main()
