from benchmarks.ratios import ratios


def pytest_terminal_summary(terminalreporter, config):
    done = config._benchmarksession.benchmarks
    results = [(b.group, b.extra_info["contestant"], b.stats.median) for b in done if b.extra_info]
    terminalreporter.section("bpe-fast beside the fastest peer (medians)")
    for ratio in ratios(results):
        terminalreporter.line(str(ratio))
