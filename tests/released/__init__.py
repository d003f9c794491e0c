"""The two promises: what a release offered keeps working, and what it wrote keeps opening.

Each folder here was written by ``record.py`` under the release that it is named after, and never
changes. This module is what the recording and the tests share, so it uses public names only.
"""

import contextlib
import inspect
import io
import pickle
from functools import reduce
from importlib import import_module

import numpy as np
from gymnasium import spaces

import clenvs
from clenvs.cli.main import main


def find(name):
    """The object that ``module:name.member`` means."""
    module, _, path = name.partition(":")
    return reduce(getattr, filter(None, path.split(".")), import_module(module))


def signature(thing):
    """A callable's parameters, as in its ``def`` but with ``=`` alone for a default."""
    if not (inspect.isfunction(thing) or inspect.ismethod(thing) or inspect.isclass(thing)):
        return None
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:  # an exception's are built in
        return None
    bare = [
        p.replace(annotation=p.empty, default=p.default is p.empty and p.empty) for p in parameters
    ]
    return str(inspect.Signature(bare)).replace("=False", "=")[1:-1]


def command(*argv):
    """Run a command here. Returns its exit status and all that it printed."""
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        return main([str(part) for part in argv]), said.getvalue()


def numbers(value):
    """All the numbers in a nested value, and a few for each text, in one flat array."""
    if isinstance(value, dict):
        return numbers([value[key] for key in sorted(value) if key != "episode"])  # it has a time
    if isinstance(value, str):
        return np.array([len(value), sum(value.encode())], float)
    if isinstance(value, list | tuple) or np.asarray(value).dtype == object:
        parts = [] if value is None else value
        return np.concatenate([[], *map(numbers, parts)])
    return np.ravel(value).astype(float)


def digest(value):
    """Two numbers that any change moves, and that rounding on another processor barely does."""
    flat = numbers(value)
    return [flat.size, float(np.abs(flat) @ (1.5 + np.sin(np.arange(flat.size))))]


def action(space, step):
    """An action that depends on the step alone."""
    if isinstance(space, spaces.Text):
        return ["?", "SELECT 1", "call", "list"][step % 4]
    if isinstance(space, spaces.Discrete):
        return int(1 + step % (space.n - 1))
    if isinstance(space, spaces.Box):
        return np.full(space.shape, np.sin(step), space.dtype)
    return (np.arange(space.shape[0]) + step) % 2


def go_on(env, steps):
    """Step any kind of environment, through its resets. Returns the digest of all that it gave."""
    given = []
    for step in range(steps):
        if hasattr(env, "agent_iter"):
            given.append(last := env.last())
            env.step(None if last[2] else 1 + step % 2)
            given.append(env.agents or env.reset())
        elif hasattr(env, "possible_agents"):
            given.append(
                env.step({name: action(env.action_space(name), step) for name in env.agents})
            )
            given.append(env.reset())
        elif hasattr(env, "num_envs"):
            space = getattr(env, "single_action_space", env.action_space)
            actions = [action(space, step + lane) for lane in range(env.num_envs)]
            given.append(env.step(actions if space.shape is None else np.array(actions)))
        else:
            given.append(last := env.step(action(env.action_space, step)))
            given.append((last[2] or last[3]) and env.reset())
    return digest(given)


def outcome(path):
    """What a stored file gives when it is used: its results, or what it does next."""
    if path.parent.name == "stores":
        return {
            " ".join(key): digest(
                [result.stateful, result.stateless, result.retention, result.oracle]
            )
            for key, result in clenvs.load(path).items()
        }
    if path.parent.name == "weights":
        agent, keyword = path.stem.split("-")
        keywords = {"env_kwargs": {"stretch": 0.02}, "agent_kwargs": {keyword: str(path)}}
        return {"rewards": digest(clenvs.evaluate("poker", agent, 2, **keywords).stateful)}
    if path.parent.name == "runs":
        model = import_module("clenvs.wrappers.sb3").load_run(path, "cpu")
        weights = [each.numpy() for each in model.policy.state_dict().values()]
        return {"weights": digest(weights), "steps": go_on(model.get_env(), 20)}
    loaded = pickle.loads(path.read_bytes())
    if isinstance(loaded, clenvs.Result):
        return {"figures": digest([loaded.to_dict()[name] for name in ("gain", "stability")])}
    with contextlib.closing(loaded):
        return {"steps": go_on(loaded, 8)}
