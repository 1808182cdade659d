"""Check that the rates handicap no vocabulary size: `python -m experiments.rates CORPUS`."""

from experiments import Study, script
from experiments.vocab_size import BUDGETS, SIZES


def study(scale: script.Scale, language: str) -> Study:
    """A study of whether half or twice the presets' learning rates would suit some sizes better.

    It has the smallest and the largest size of `vocab_size`. The scale "quick" trains the tiny
    preset on 2 MB of text, "cpu" on 8 MB too, and "gpu" the small preset on up to 38 MB. The
    study's trials.parquet has the loss at each rate. The language makes no difference.
    """
    return Study(
        [SIZES[0], SIZES[-1]],
        models=["small" if scale == "gpu" else "tiny"],
        budget={"quick": BUDGETS[:1], "cpu": BUDGETS[:2], "gpu": BUDGETS}[scale],
        rate_factors=[0.5, 1, 2],
        held_out_bytes=500_000,
    )


if __name__ == "__main__":
    script.main("rates", study)
