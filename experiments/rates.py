"""Check that the rates handicap no vocabulary size: `python -m experiments.rates CORPUS`."""

from experiments import Study, script


def study(scale: script.Scale, language: str) -> Study:
    """A study of whether half or twice the presets' learning rates would suit some sizes better.

    The scale "cpu" trains the tiny preset on 8 and 38 MB of text, and "gpu" the small one too. The
    study's trials.parquet has the loss at each rate. The language makes no difference.
    """
    models = script.models_reading(tiny=[8, 38], small=[2, 8, 38] if scale == "gpu" else [])
    return Study(
        [512, 4096, 32768], models=models, rate_factors=[0.5, 1, 2], held_out_bytes=500_000
    )


if __name__ == "__main__":
    script.main("rates", study)
