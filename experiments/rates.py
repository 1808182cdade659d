"""Check that the rates handicap no vocabulary size: `python -m experiments.rates CORPUS`."""

from dataclasses import replace

from experiments import Study, script, vocab_size


def study(scale: script.Scale, language: str) -> Study:
    """A study of whether half or twice the presets' learning rates would suit some sizes better.

    It repeats the smallest and the largest size of `vocab_size` with one seed. The scale "cpu"
    leaves out that study's largest budget. The study's trials.parquet has the loss at each rate.
    The language makes no difference.
    """
    checked = vocab_size.study(scale, language)
    return replace(
        checked,
        vocab_sizes=[min(checked.vocab_sizes), max(checked.vocab_sizes)],
        seeds=1,
        budget=vocab_size.BUDGETS[:-1] if scale == "cpu" else checked.budget,
        rate_factors=[0.5, 1, 2],
    )


if __name__ == "__main__":
    script.main("rates", study)
