"""Compare tokenizers by a GPT's loss: `python -m experiments.pretokenization CORPUS`."""

from experiments import Budget, Study, script

ARMS = [
    "words",
    "gpt4",
    "none",
    "words+markers",
    "words+boundary",
    "words+unigram",
    "words+mingram",
    "words+superword",
]
ENCLITICS = {"lat": ["latin"], "grc": ["greek"]}


def study(scale: script.Scale, language: str) -> Study:
    """A study of how the pre-tokenizer, markers and the algorithm change a GPT's loss.

    The scale "cpu" trains the tiny preset on 2 and 16 MB of text, and "gpu" the small and the
    medium one on 2 and 38 MB. The scale "quick" stops at 2 MB. If the language is Latin (lat) or
    Greek (grc), an arm that cuts off its enclitics is added.
    """
    budgets = {"quick": [2e6], "cpu": [2e6, 16e6], "gpu": [2e6, 38e6]}[scale]
    return Study(
        vocab_sizes=[8192],
        arms=[*ARMS, *ENCLITICS.get(language, [])],
        models=["small", "medium"] if scale == "gpu" else ["tiny"],
        seeds=3 if scale == "gpu" else 2,
        budget=[Budget(amount) for amount in budgets],
        held_out_bytes=500_000,
    )


if __name__ == "__main__":
    script.main("pretokenization", study)
