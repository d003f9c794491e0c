"""From a learner's keywords to its inputs and the shapes of its layers."""

from typing import Any, NamedTuple

import torch
from gymnasium import Space

from clenvs.agents.neural.convolution import Convolution
from clenvs.agents.neural.inputs import Inputs, PictureFirst, picture_in
from clenvs.core.config import checks, limits
from clenvs.core.config.errors import ConfigError
from clenvs.core.kernels.devices import gpu_memory

#: Channels, kernel and stride: for pictures of ``LARGE`` pixels a side or more, for those of
#: ``SMALL`` or more, and for the rest.
LARGE, SMALL = 36, 12
_LARGE, _MEDIUM, _SMALL = ((16, 8, 4), (32, 4, 2)), ((16, 4, 2), (16, 3, 2)), ((16, 3, 1),)


class Layout(NamedTuple):
    """``shapes`` are the inputs and the outputs of each layer, the convolutions first."""

    inputs: Inputs
    convolutions: tuple[Convolution, ...]
    shapes: list[tuple[int, int]]


def lay_out(space: Space[Any], convolutions: Any, hidden: Any, outputs: int) -> Layout:
    """``convolutions`` are ``[channels, kernel, stride]`` each. None chooses by the space."""
    picture = picture_in(space)
    if convolutions is None:
        side = min(picture.shape[:2]) if picture else 0
        sizes = (LARGE, _LARGE), (SMALL, _MEDIUM), (3, _SMALL), (0, ())
        convolutions = next(layers for least, layers in sizes if side >= least)
    if not isinstance(convolutions, list | tuple) or not all(map(_is_triple, convolutions)):
        raise ConfigError(
            f"convolutions must be a list of [channels, kernel, stride], not {convolutions!r}"
        )
    if convolutions and picture is None:
        raise ConfigError("convolutions need an observation with three axes, such as an image")

    inputs = PictureFirst(space, picture) if picture and convolutions else Inputs(space, clip=False)
    layers, shapes, width = [], [], inputs.width
    height, across, channels = picture.shape if picture else (0, 0, 0)
    for units, kernel, stride in convolutions:
        kernel = checks.whole("a kernel's size", kernel, 1, min(height, across))
        layer = Convolution(height, across, channels, kernel, checks.whole("a stride", stride, 1))
        (height, across), channels = layer.grid, checks.whole("channels", units, 1, 1 << 16)
        width += layer.positions * channels - layer.size
        layers.append(layer)
        shapes.append((layer.inputs, channels))
    for units in (*hidden_sizes(hidden), outputs):
        shapes.append((width, units))
        width = units
    return Layout(inputs, tuple(layers), shapes)


def hidden_sizes(hidden: Any) -> list[int]:
    """What the ``hidden`` keyword means: the units of one dense layer, or of each."""
    listed = hidden if isinstance(hidden, list | tuple) else [hidden]
    return [checks.whole("a hidden layer's size", units, 1, 1 << 16) for units in listed]


def require_room(numbers: int, worlds: int, what: str, keywords: str, device: torch.device) -> None:
    """Refuse to keep so many float32 for each world, unless they fit in memory."""
    with limits.in_each_of(worlds):
        limits.require_memory(4 * numbers, what, f"lower {keywords}", gpu_memory(device))


def _is_triple(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 3
