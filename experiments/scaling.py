"""Find the best vocabulary size for each model size: `python -m experiments.scaling CORPUS`."""

from experiments import Budget, Study, script
from gpt import PRESETS


def study(scale: script.Scale, language: str) -> Study:
    """A study of whether a larger model does best with a larger vocabulary, at equal compute.

    The scale "gpu" compares the presets small, medium and large, and the others two very small
    models. The language makes no difference.
    """
    if scale != "gpu":
        models = {
            f"{width}-wide": PRESETS["tiny"].resized(width=width, heads=2) for width in (48, 96)
        }
        sizes, budget = [384, 512, 1024, 2048, 4096], Budget(4e11, "flops")
        return Study(sizes, models=models, seeds=3, budget=budget, held_out_bytes=100_000)
    sizes, budget = [512, 1024, 2048, 4096, 8192, 16384, 32768], Budget(1e16, "flops")
    return Study(sizes, models=["small", "medium", "large"], seeds=3, budget=budget)


if __name__ == "__main__":
    script.main("scaling", study)
