"""Compare vocabulary sizes by a GPT's loss: `python -m experiments.vocab_size CORPUS`."""

from experiments import Budget, Study, script

SIZES = [257, 512, 1024, 2048, 4096, 8192, 16384, 32768]


def study(scale: script.Scale, language: str) -> Study:
    """A study of how vocabulary size changes a GPT's loss, from plain bytes to 32,768 tokens.

    The scale "cpu" trains the tiny preset on 2 MB of text. The scale "gpu" trains the small one on
    2, 8 and 38 MB, and the medium one on 38 MB. The language makes no difference.
    """
    if scale == "cpu":
        return Study(SIZES, seeds=3, budget=Budget(2e6), held_out_bytes=200_000)
    return Study(SIZES[1:], models=script.models_reading(small=[2, 8, 38], medium=[38]), seeds=3)


if __name__ == "__main__":
    script.main("vocab_size", study)
