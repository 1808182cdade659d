"""Compare vocabulary sizes by a GPT's loss: `python -m experiments.vocab_size CORPUS`."""

from experiments import Budget, Study, script

SIZES = [512, 1024, 2048, 4096, 8192, 16384]
BUDGETS = [Budget(2e6), Budget(8e6), Budget(38e6)]  # the last is about all of Perseus' Latin


def study(scale: script.Scale, language: str) -> Study:
    """A study of how vocabulary size changes a GPT's loss, after 2, 8 and 38 MB of text.

    The scale "cpu" trains the tiny preset, and "gpu" the small and the medium one. The scale
    "quick" stops at 2 MB. The language makes no difference.
    """
    return Study(
        vocab_sizes=[*SIZES, 32768] if scale == "gpu" else SIZES,
        models=["small", "medium"] if scale == "gpu" else ["tiny"],
        seeds=3 if scale == "gpu" else 2,
        budget=BUDGETS[:1] if scale == "quick" else BUDGETS,
        held_out_bytes=500_000,
    )


if __name__ == "__main__":
    script.main("vocab_size", study)
