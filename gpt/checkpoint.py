"""Save and load checkpoints, from which a stopped run goes on as if it had not stopped."""

import json
from collections import defaultdict
from typing import Any

from torch import Tensor

from bpe_fast import storage
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from gpt.trainer import Trainer
from gpt.weights import dimensions, read_tensors, write_tensors


def save_checkpoint(
    path: StrPath, trainer: Trainer, identity: dict[str, Any], log: list[Any]
) -> None:
    """Write the weights, the optimizers' state and the log to one file, atomically.

    `identity` describes the run's data and seed, so that no other run resumes from the file.
    """
    tensors = {f"model/{name}": weight for name, weight in trainer.model.state_dict().items()}
    for number, optimizer in enumerate(trainer.optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{parameter}/{name}": value for name, value in state.items()}
    state = {"log": log, "scaler": trainer.scaler.state_dict(), "compiled": trainer.compiled}
    write_tensors(path, tensors, storage.stamp("checkpoint", run=_run(trainer, identity), **state))


def load_checkpoint(
    path: StrPath, trainer: Trainer, identity: dict[str, Any]
) -> tuple[list[Any], bool]:
    """Restore the trainer from a checkpoint. Return the log so far, and whether it was compiled.

    Raises:
        InputError: If the checkpoint is from a run with another model, recipe or `identity`.
    """
    tensors, header = read_tensors(path, "checkpoint")
    run = _run(trainer, identity)
    if other := [name for name in run if run[name] != header["run"][name]]:
        raise InputError(f"{path} is from a run with another {other[0]}: name another checkpoint")
    owned: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        owner, _, name = key.rpartition("/")
        owned[owner][name] = tensor.clone()  # off the mapped file, and aligned as it first was
    trainer.model.load_state_dict(owned["model"])
    for number, optimizer in enumerate(trainer.optimizers):
        for place, parameter in enumerate(p for g in optimizer.param_groups for p in g["params"]):
            state = owned[f"{number}/{place}"].items()
            optimizer.state[parameter] = {name: value.to(parameter.device) for name, value in state}
    if header["scaler"]:
        trainer.scaler.load_state_dict(header["scaler"])
    return header["log"], header["compiled"]


def _run(trainer: Trainer, identity: dict[str, Any]) -> dict[str, Any]:
    """Return all that identifies a run, in the form that it has when read back from JSON."""
    run = {**dimensions(trainer.model), "recipe": trainer.recipe.identity(), **identity}
    return json.loads(storage.to_json(run))
