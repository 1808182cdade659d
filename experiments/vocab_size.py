"""Compare vocabulary sizes by a GPT's loss: `python -m experiments.vocab_size CORPUS`."""

from experiments import Budget, Study, script

SIZES = [512, 1024, 2048, 4096, 8192, 16384]
BUDGETS = [Budget(2e6), Budget(8e6), Budget(38e6)]  # the last is about all of Perseus' Latin


def study(scale: script.Scale, language: str) -> Study:
    """A study of how vocabulary size changes a GPT's loss, after 2, 8 and 38 MB of text.

    The scale "cpu" trains the tiny preset, and "gpu" the small and the medium one. The scale
    "quick" stops at 2 MB. The language makes no difference.
    """
    if scale == "gpu":
        return Study([*SIZES, 32768], models=["small", "medium"], seeds=3, budget=BUDGETS)
    budgets = BUDGETS[:1] if scale == "quick" else BUDGETS
    return Study(SIZES, seeds=2, budget=budgets, held_out_bytes=500_000)


if __name__ == "__main__":
    script.main("vocab_size", study)
