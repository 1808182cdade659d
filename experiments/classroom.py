"""Run the exercises of a first course in tokenization: `python -m experiments.classroom`."""

import warnings
from pathlib import Path
from typing import Annotated

import matplotlib
import pyarrow.compute as pc
from matplotlib.figure import Figure
from typer import Argument, Option

import bpe_fast
import data_prep
import experiments
from experiments import Arm, Budget, Study, script, terminal
from experiments.reporting import figures, page
from experiments.stored import read_results

ATTICUS = "phi0474.phi057"
STEPS = {"quick": 100, "cpu": 100, "gpu": 5000}
HELD_OUT_BYTES = {"quick": 100_000, "cpu": 100_000, "gpu": None}


def letters(corpus: Path) -> str:
    """Return Cicero's Letters to Atticus as one text or, failing that, the first document.

    The title of the chosen text is printed.
    """
    documents = data_prep.open_corpus(corpus)
    found = documents.filter(pc.match_substring(documents["group"], ATTICUS))
    chosen = found if len(found) else documents[:1]
    print(f"Text: {chosen['title'][0].as_py() or chosen['id'][0]}")
    return "\n\n".join(chosen["text"].to_pylist())


def merge_bytes(text: str) -> None:
    """Learn 20 byte-level merges with no pre-tokenizer, and print them and the compression."""
    tokenizer = bpe_fast.train(text, 256 + 20, pretokenizer="none")
    for token, (left, right) in enumerate(tokenizer.merges.tolist(), 256):
        print(f"{left:>3} + {right:>3} makes {token}: {tokenizer.token_text(token)!r}")
    n_bytes, n_tokens = len(text.encode()), len(tokenizer.encode(text))
    print(f"{n_bytes:,} bytes are {n_tokens:,} tokens: a compression of {n_bytes / n_tokens:.2f}\n")


def merge_words(text: str) -> None:
    """Show how three pre-tokenizers cut a Latin phrase, then run BPE on the whole words of `text`.

    It prints the pieces, the number of distinct words and the first ten merges.
    """
    for rule in ("gpt2", "latin-suffix", "latin"):
        print(f"{rule:>12}:", bpe_fast.pretokenize("arma virumque cano, bene atque estne", rule))
    n_words = len(set(bpe_fast.pretokenize(text, "latin-suffix")))
    size = 256 + n_words + 1000
    tokenizer = bpe_fast.train(text, size, pretokenizer="latin-suffix", unit="word", max_words=None)
    phrases = [tokenizer.token_text(token) for token in range(256, tokenizer.vocab_size)]
    print(f"{n_words:,} distinct words. The first merges of words:")
    print(phrases[-len(tokenizer.merges) :][:10])
    print(experiments.show({"word units": tokenizer}, " arma virumque").text(ids=True), end="\n\n")


def train_tokenizer(corpus: Path, path: Path) -> None:
    """Train a tokenizer of up to 30,000 tokens, and save it at `path`.

    It learns from every hundredth group of the corpus' training split, with the defaults of Hugging
    Face's `BpeTrainer`.
    """
    training = data_prep.split_of(data_prep.open_corpus(corpus), "train")
    works = training["group"].unique()[::100]
    texts = training.filter(pc.is_in(training["group"], works))["text"]
    options = Arm.named("hf-whitespace").options
    with warnings.catch_warnings(action="ignore"):  # so few works may not fill the vocabulary
        tokenizer = bpe_fast.train(texts, 30_000, special_tokens=["[EOS]", "[UNK]"], **options)
    tokenizer.save(path)
    print(f"{tokenizer.vocab_size:,} tokens from {len(works)} work(s), in {path}")


def plot_loss(study: Path) -> None:
    """Plot the training and validation loss of a one-run study, in its `figures/` folder."""
    log = read_results(study, "curves").to_pydict()
    with matplotlib.rc_context(figures.STYLE):
        axes = (figure := Figure(figsize=(6, 3.8), layout="constrained")).subplots()
        axes.plot(log["step"], log["loss"], "--", label="train")
        axes.plot(log["step"], log["validation_loss"], label="validation")
        axes.set(xlabel="step", ylabel="nats a token")
        axes.legend()
        page.save_figure(figure, study / "figures" / "loss")
    print(f"Validation loss {log['validation_loss'][-1]:.3f}; see {study / 'figures/loss.png'}")


app = terminal.new_app()


@app.command()
def main(
    latin: Annotated[str, Argument(help=script.CORPUS_HELP)] = "perseus:latin",
    greek: Annotated[str, Argument(help="The same, for the GPT.")] = "perseus:greek",
    output: Annotated[Path, Option("--output", "-o", help="The folder.")] = Path("classroom"),
    scale: script.ScaleOption = None,
    steps: Annotated[int | None, Option(help="In place of the scale's.")] = None,
    device: terminal.Device = None,
    compiled: terminal.Compiled = None,
) -> None:
    """Run BPE on Latin bytes and words, then train a tokenizer and the baseline GPT on Greek."""
    scale = scale or script.scale_here(device)
    text = letters(script.corpus_file(latin, output))
    merge_bytes(text)
    merge_words(text)
    corpus = script.corpus_file(greek, output)
    train_tokenizer(corpus, output / "tokenizer.json")
    study = Study(
        vocab_sizes=[30_000],
        arms=[Arm("hf-whitespace", source=str(output / "tokenizer.json"))],
        models=["baseline"],
        budget=Budget(STEPS[scale] if steps is None else steps, "steps"),
        held_out_bytes=HELD_OUT_BYTES[scale],
        compiled=compiled,
    )
    terminal.run_study(corpus, output, study, device=device)
    plot_loss(output)
    run = output / "runs" / read_results(output)["run"][0].as_py()
    print("".join(experiments.generate(run, "μῆνιν", temperature=1, device=device)))


if __name__ == "__main__":
    terminal.run_app(app, "python -m experiments.classroom")
