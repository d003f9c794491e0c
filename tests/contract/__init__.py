"""The environment contract. Every registered id is swept, so a new one is tested by being there."""

import numpy as np
from gymnasium import spaces

from clenvs.core.config import registry
from tests import images, toys

IDS = [id for id in registry.ENVS if id.startswith("CL/")] + [toys.DOORS]

#: Two drifts, a blend and a return within six instances.
BRIEF = [
    {"concept": 0, "instances": 2},
    {"concept": 1, "instances": 2, "blend": 1},
    {"concept": 0, "instances": 2},
]

#: As brief, with lengths that random timing can move about.
UNEVEN = [{**phase, "instances": length} for phase, length in zip(BRIEF, (4, 2, 1), strict=True)]

#: Keywords that an id needs in order to be small, or to work without a download.
KEYWORDS = {
    "CL/Stripes-v0": {"batch_size": 16},
    "CL/SplitMNIST-v0": images.small,
    "CL/PermutedMNIST-v0": images.small,
    "CL/Sequence-v0": {"max_steps": 20},
    "CL/Atari-v0": {"games": ["breakout", "pong"], "max_steps": 12},
}


def keywords(id, **more):
    """What the sweep makes an id with. An entry of ``KEYWORDS`` may be a function."""
    own = KEYWORDS.get(id, {})
    return {"schedule": BRIEF, **(own() if callable(own) else own), **more}


def action_for(space, info, step):
    """A legal action that depends on the instance and the step alone."""
    rng = np.random.default_rng([int(info["instance"]), step])
    if isinstance(space, spaces.Text):
        return "¿qué?\n☃"
    if isinstance(space, spaces.Discrete):
        return int(space.start + rng.choice(np.flatnonzero(info["action_mask"])))
    if isinstance(space, spaces.MultiDiscrete):
        return space.start + rng.integers(space.nvec)
    if isinstance(space, spaces.MultiBinary):
        return rng.integers(2, size=space.shape, dtype=np.int8)
    return rng.uniform(space.low, space.high).astype(space.dtype)


def finish(env, start, step=0):
    """Play an instance to its end. Returns what reset and each step gave."""
    trace, done = [start], False
    while not done:
        trace.append(env.step(action_for(env.action_space, trace[-1][-1], step + len(trace) - 1)))
        done = trace[-1][2] or trace[-1][3]
    return trace


def lifetime(env, seed, instances):
    """The traces of a lifetime's first instances."""
    return [finish(env, env.reset(seed=None if k else seed)) for k in range(instances)]


def same(a, b):
    """Whether two nested values are equal, in type and shape too."""
    if isinstance(a, dict):
        return isinstance(b, dict) and a.keys() == b.keys() and all(same(a[k], b[k]) for k in a)
    if isinstance(a, list | tuple) or (isinstance(a, np.ndarray) and a.dtype == object):
        return type(a) is type(b) and len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, np.ndarray):
        return isinstance(b, np.ndarray) and a.dtype == b.dtype and np.array_equal(a, b)
    return a == b
