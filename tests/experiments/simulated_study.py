"""Store a study whose losses follow a known law, with no training."""

from dataclasses import asdict
from itertools import product

import numpy as np
import pyarrow as pa

from experiments import stored
from experiments.reporting.results import Results
from experiments.stored import FREQUENCIES, Setting
from gpt.settings import PRESETS

SPLITS = ("validation", "test")
NUMBERS = {"steps": 2_000, "epochs": 0.1, "weight_decay": 0.1, "context_bytes": 256}
NUMBERS |= {"context_tokens": 96, "tokens_per_second": 54_321.0, "body_parameters": 393_216}


def grid(arms=("a",), sizes=(300,), budgets=(2e6,), caps=(None,), models=("m",)):
    return [
        Setting(model, arm, size, budget, "bytes", cap)
        for model, cap, budget, arm, size in product(models, caps, budgets, arms, sizes)
    ]


def flops_of(setting):
    return setting.budget * (1e6 + 30 * setting.vocab_size)


def simulated(folder, truth, noise=0.0, seed=0, *, seeds=3, groups=8, labels=("",), **changes):
    """Return results whose bits per byte are `truth[setting]`, with noise by seed and by group.

    A seed's luck is the same on both splits. `labels` name the authors, languages and collections.
    `changes` go into the header, except `n_bytes`, `n_words` and `prefix`, which describe groups.
    """
    random, rows, parts = np.random.default_rng(seed), [], []
    hardness = np.random.default_rng(0).uniform(0, 1, (2, groups))  # which pairing must cancel
    bins = FREQUENCIES if labels[1:] else FREQUENCIES[:1]
    n_bytes, prefix = changes.pop("n_bytes", 700) // len(bins), changes.pop("prefix", "")
    n_words = np.broadcast_to(changes.pop("n_words", 140), groups) // len(bins)
    for number, (setting, mean) in enumerate(truth.items()):
        by_group = mean + hardness - hardness.mean(1, keepdims=True)
        by_group += noise * random.normal(size=(2, groups))
        for run in range(seeds):
            bpb, name = by_group + noise * random.normal(), f"{number}-{run}"
            row = {**setting._asdict(), "seed": run, "run": name, "lossless": True, **NUMBERS}
            row |= {"flops": flops_of(setting), "bytes_seen": int(setting.budget), "rate_factor": 1}
            row |= {"bytes_per_token": np.log2(setting.vocab_size) / 3, "bigram_test_bpb": 2.5}
            rows.append(row | {f"{split}_bpb": bpb[n].mean() for n, split in enumerate(SPLITS)})
            parts += [
                {"run": name, "split": split, "group": f"{prefix}{split}{group}"}
                | dict.fromkeys(["author", "language", "collection"], labels[group % len(labels)])
                | {"frequency": frequency, "enclitic": frequency == FREQUENCIES[1]}
                | {"bits": bpb[n, group] * n_bytes, "n_bytes": n_bytes, "n_words": n_words[group]}
                for (n, split), group, frequency in product(enumerate(SPLITS), range(groups), bins)
            ]
    curves = [
        {"run": row["run"], "bytes_seen": row["bytes_seen"] * step // 4}
        | dict.fromkeys(["train_bpb", "validation_bpb"], row["test_bpb"] * 4 / step)
        for row, step in product(rows, range(1, 5))
    ]
    header = {
        "corpus_name": "corpus.arrow",
        "corpus": {"content_hash": "0" * 64, "settings": {"fold": changes.pop("fold", [])}},
        "presets": {setting.model: asdict(PRESETS["tiny"]) for setting in truth},
        "held_out": {
            split: {"bytes": n_bytes * len(bins) * groups, "groups": groups} for split in SPLITS
        },
        "rate_factors": [1],
        "ready_made": [],
        "has_excerpts": False,
    }
    results, tables = stored.results_table(rows), {"parts": parts, "curves": curves}
    tables = {name: pa.Table.from_pylist(own) for name, own in tables.items()}
    stored.write_study(folder, header | changes, [], results=results, trials=results, **tables)
    return Results(folder)
