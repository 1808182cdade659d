"""Compare pre-tokenizers by a GPT's loss: `python -m experiments.pretokenization CORPUS`."""

from experiments import Budget, Study, script

ARMS = ["words", "none", "words+char", "words+markers", "words+superword"]
MORE_ARMS = ["gpt4", "words+boundary", "words+unigram", "words+mingram"]
ENCLITICS = {"lat": ["latin", "latin-suffix"], "grc": ["greek"]}


def study(scale: script.Scale, language: str) -> Study:
    """A study of how the way in which text is cut before BPE changes a GPT's loss.

    The scales "quick" and "cpu" give a small study, and "gpu" a full one. If the language is Latin
    (lat) or Greek (grc), arms that cut off its enclitics are added.
    """
    arms = [*ARMS, *ENCLITICS.get(language, [])]
    if scale != "gpu":
        return Study([2048], arms, seeds=3, budget=Budget(2e6), held_out_bytes=200_000)
    arms = [arm for arm in arms if arm not in ("words+char", "latin-suffix")] + MORE_ARMS
    return Study([8192], arms, ["small", "medium"], seeds=3, budget=[Budget(2e6), Budget(38e6)])


if __name__ == "__main__":
    script.main("pretokenization", study)
