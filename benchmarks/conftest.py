"""Add this project's own sections to the summary that pytest prints after the benchmarks."""

from itertools import groupby

from benchmarks.ratios import medians, ratios


def pytest_terminal_summary(terminalreporter, config):
    """Print peak memory, the benchmarks' notes, and bpe-fast's speed beside the fastest peer's."""
    done = [benchmark for benchmark in config._benchmarksession.benchmarks if benchmark]
    terminalreporter.section("peak memory")
    for benchmark in done:
        peak = benchmark.extra_info.get("peak_megabytes")
        if peak is not None and benchmark.group.startswith(("command", "scale")):
            measured = f"{benchmark.stats.median:9.3f} s{peak:8,.0f} MB"
            terminalreporter.line(f"{benchmark.group:<30}{benchmark.name:<19}{measured}")
    terminalreporter.section("other measures")
    for benchmark in done:
        if note := benchmark.extra_info.get("note"):
            terminalreporter.line(f"{benchmark.group:<30}{benchmark.name:<24}{note}")
    rows = list(medians(benchmark.as_dict(include_data=False) for benchmark in done))
    terminalreporter.section("every contestant (medians)")
    for group, own in groupby(rows, key=lambda row: row[0]):
        times = ", ".join(f"{name} {seconds:.3g} s" for _, name, seconds in own)
        terminalreporter.line(f"{group}: {times}")
    terminalreporter.section("bpe-fast beside the fastest peer (medians)")
    for ratio in ratios(rows):
        terminalreporter.line(str(ratio))
