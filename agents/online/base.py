"""A base model: the weights that every world starts from, and the file that holds them."""

import functools
import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clenvs.agents.neural import weight_files
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, IncompatibleError

FOLDER = Path(__file__).parent / "weights"
#: The rates of a learner that starts from random weights.
RATES = {"lr": 0.3, "reward_lr": 0.02, "hidden_lr": 0.05, "context_lr": 0.05, "noise": 0.2}


class BaseModel(NamedTuple):
    """One network. Its weights are inputs by outputs, and its last output is the value."""

    weights: list[Array]
    biases: list[Array]
    #: The mean and the variance of each input.
    moments: Array
    #: The mean squares of returns and of advantages.
    powers: Array
    #: Whether the domain's steps go without targets, so that actions are drawn from the start.
    exploring: bool
    #: Those of ``RATES`` that suit this model.
    rates: dict[str, float]

    @property
    def ends(self) -> tuple[int, int]:
        """The inputs that are observed, and the outputs. Any further inputs are the context."""
        return self.moments.shape[1], len(self.biases[-1])

    @property
    def sizes(self) -> list[int]:
        """The units of the input and of each layer."""
        return [len(self.weights[0]), *map(len, self.biases)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file."""
        arrays: dict[str, Any] = {name: getattr(self, name) for name in self._fields[2:-1]}
        arrays |= self.rates
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weight{layer}": weight, f"bias{layer}": bias}
        weight_files.write(path, arrays)


def find_base(name: Any, inputs: int, outputs: int, env_id: str | None = None) -> BaseModel:
    """The model in a file, the one that comes for a domain of this name, or for True the id's.

    A learner that was built by hand is told no id. True then means the one that fits its spaces.
    """
    bundled = _bundled()
    if name is True:
        found = (
            domain
            for domain, model in bundled.items()
            if (env_id == f"CL/{domain.title()}-v0" if env_id else model.ends == (inputs, outputs))
        )
        if not (name := next(found, None)):
            raise IncompatibleError(
                f"no pre-trained weights come for {env_id or 'these spaces'}: name those of "
                f"{', '.join(bundled)}, or make your own with scripts/training/pretrain_online.py"
            )
        model = bundled[name]
    elif not isinstance(name, str | os.PathLike):
        raise ConfigError(f"pretrained must be true, false or the path of a file, not {name!r}")
    else:
        model = bundled[name] if name in bundled and not os.path.isfile(name) else _read(Path(name))
    if model.ends != (inputs, outputs):
        raise IncompatibleError(
            f"{name} has {model.ends[0]} inputs and {model.ends[1]} outputs, "
            f"but these spaces need {inputs} and {outputs}"
        )
    return model


@functools.cache
def _bundled() -> dict[str, BaseModel]:
    return {path.stem: _read(path) for path in sorted(FOLDER.glob("*.npz"))}


def _read(path: Path) -> BaseModel:
    with weight_files.reading(path, "scripts/training/pretrain_online.py") as file:
        layers = range(sum(name.startswith("weight") for name in file))
        weights = [file[f"weight{layer}"].astype(np.float32) for layer in layers]
        biases = [file[f"bias{layer}"].astype(np.float32) for layer in layers]
        moments, powers = file["moments"].astype(np.float32), file["powers"]
        rates = {name: float(file[name]) for name in RATES if name in file}
        model = BaseModel(weights, biases, moments, powers, bool(file["exploring"]), rates)
        sizes = model.sizes
        shapes = [*itertools.pairwise(sizes), (2, min(sizes[0], model.ends[0])), (2,)]
        if [array.shape for array in (*weights, moments, powers)] != shapes:
            raise ValueError("the layers don't fit together")
        return model
