"""Records the installed clenvs as a release: ``python -m tests.released.record``, in its checkout.

It writes a folder with the names that the release offers, files of every kind that it stores, and
what those files give when they are used.
"""

import ast
import contextlib
import functools
import inspect
import json
import math
import os
import pickle
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import gymnasium as gym
import pettingzoo
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env as make_dummy_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import clenvs
from clenvs import wrappers
from clenvs.cli.main import make_parser
from clenvs.suite import job, runner
from clenvs.wrappers import sb3, vector
from tests.released import command, find, go_on, outcome, signature

ROOT = Path.cwd()
BASELINES = ("oracle", "heuristic")
EXPORTING = ["", ".agents.llm", ".wrappers", ".wrappers.sb3", ".wrappers.vector"]
BRIEF = "schedule = [{concept = 0, instances = 3}, {concept = 1, instances = 3}], seeds = 2"
#: The suites that are left interrupted: each kind of agent has checkpoints of its own kind.
SUITES = {
    "scripted": (
        ["poker", "spectrum", "sales", "cohort", "database", "codebase"],
        '"adaptive"',
        "probes = 1",
    ),
    "learners": (
        ["poker"],
        '{name = "online-ewc", hidden = 4}, {name = "ppo-ewc", hidden = 4, n_steps = 4}, "rl2"',
        "",
    ),
    "streams": (
        ["stripes"],
        '{name = "replay", hidden = 4}, {name = "packnet", hidden = 4}',
        "probes = 1",
    ),
    "language": (["pokertext"], '"released_model:Noting"', ""),
}
MODEL = """from clenvs.agents.llm.notepad import NotepadAgent


class Noting(NotepadAgent):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, model=lambda text: ("call", "raise min")[len(text) % 2], **kwargs)
"""
SMALL = {"stripes": {"size": 8, "groups": 2, "batch_size": 4, "scenario": "task"}}


def defined():
    """Each module, with the classes, functions and constants that it defines and doesn't hide."""
    found = {}
    for folder in ("clenvs", "agents", "wrappers"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            parts = path.relative_to(ROOT).with_suffix("").parts
            module = ".".join(["clenvs", *parts[folder == "clenvs" :]]).removesuffix(".__init__")
            names = []
            for node in ast.parse(path.read_bytes()).body:
                targets = getattr(node, "targets", [getattr(node, "target", ast.Pass())])
                own = [
                    each.id for t in targets for each in ast.walk(t) if isinstance(each, ast.Name)
                ]
                names += [getattr(node, "name", "_"), *own]
            found[module] = " ".join(sorted({name for name in names if name[0] != "_"}))
    return found


def offered(modules):
    """What is exported, registered or named in the docs, with each class's members."""
    registry = find("clenvs.core.registry")
    names = {f"clenvs{m}:{name}" for m in EXPORTING for name in find(f"clenvs{m}").__all__}
    names |= {entry.domain for entry in registry.ENVS.values()}
    names |= {entry.agent for own in registry.AGENTS.values() for entry in own.values()}
    docs = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    for module, listed in re.findall(r"from (clenvs\S*) import (.*)", docs):
        names |= {f"{module}:{n}" for n in listed.split(", ") if f"{module}.{n}" not in modules}
    for dotted in re.findall(r"`(clenvs(?:\.\w+)+)", docs):
        module, _, name = dotted.rpartition(".")
        names |= {f"{module}:{name}"} if module in modules and dotted not in modules else set()
    parts = [module for module in modules if ".remedies." in module]
    names |= {f"{module}:{name}" for module in parts for name in modules[module].split()}
    for name in sorted(names):
        if inspect.isclass(cls := find(name)) and ".domains." not in name:
            # What another offered class defines is listed under that one.
            others = {find(other) for other in names if inspect.isclass(find(other))} - {cls}
            inherited = {base for other in others & set(cls.__mro__) for base in other.__mro__}
            own = [base for base in set(cls.__mro__) - inherited if "clenvs" in base.__module__]
            names |= {
                f"{name}.{member}" for base in own for member in vars(base) if member[0] != "_"
            }
    return {name: signature(find(name)) for name in sorted(names)}


def api():
    modules, commands = defined(), make_parser()._subparsers._group_actions[0].choices
    ids = [id for id in gym.registry if id.startswith("CL/")]
    return {
        "flags": {name: " ".join(own._option_string_actions) for name, own in commands.items()},
        "agents": {id: " ".join(find("clenvs.core.registry:agents_for")(id)) for id in ids},
        "specs": {id: json.loads(gym.spec(id).to_json()) for id in ids},
        "signatures": offered(modules),
        "modules": modules,
    }


class Interrupted:
    """An engine that stops each agent's first arm half way, and lets the baselines finish."""

    slots = 1

    def __init__(self, workers):
        self.job = None

    def submit(self, job):
        self.job = job

    def events(self):
        for event in job.work(self.job):
            yield self.job, event
            if event.played >= 4 * len(self.job.seeds) and self.job.key[1] not in BASELINES:
                yield self.job, job.Event("stopped", "interrupted")
                return

    def stop(self):
        return iter(())


def write_stores(folder):
    """Interrupted stores beside their suites. Returns what each holds once it is finished."""
    (folder / "released_model.py").write_text(MODEL)
    expected = {}
    for name, (ids, agents, more) in SUITES.items():
        own = [[f"{k} = {json.dumps(v)}" for k, v in SMALL.get(id, {}).items()] for id in ids]
        envs = [
            ", ".join([f'id = "{id}"', BRIEF, *rest]) for id, rest in zip(ids, own, strict=True)
        ]
        suite, store = folder / f"{name}.toml", folder / name
        suite.write_text(f"envs = [{{{'}, {'.join(envs)}}}]\nagents = [{agents}]\n{more}\n")
        with (
            mock.patch.object(runner, "LocalEngine", Interrupted),
            mock.patch.multiple(job, REPORT_INTERVAL=0, CHECKPOINT_SHARE=math.inf),
        ):
            status, said = command("suite", suite, "--out", store)
        assert status == 3, said
        with tempfile.TemporaryDirectory() as scratch:
            status, said = command("suite", suite, "--out", whole := Path(scratch, "stores", name))
            assert status == 0, said
            expected[f"stores/{name}"] = outcome(whole)
    return expected


def write_runs(folder):
    wrapped = [vector.History, vector.RecordLifetime, vector.LifetimeEpisode]
    for name, envs in {
        "native": sb3.make_vec_env("poker", 3, world=3, record=True),
        "wrapped": VecNormalize(sb3.make_vec_env("spectrum", 2, wrappers=wrapped, stretch=0.02)),
        "dummy": make_dummy_vec_env("CL/Database-v0", 1, wrapper_class=wrappers.History),
    }.items():
        small = {"n_steps": 5, "batch_size": 5, "policy_kwargs": {"net_arch": [2]}}
        sb3.save_run(PPO("MlpPolicy", envs, seed=0, **small).learn(10), folder / name)
        envs.close()


def write_pickles(folder):
    """Every id that needs no data, inside an instance; and the other interfaces and wrappers."""
    makers = {
        id[3:-3]: functools.partial(gym.make, id, **SMALL.get(id[3:-3].lower(), {}))
        for id in gym.registry
        if id.startswith("CL/") and not id.endswith(("MNIST-v0", "Atari-v0"))
    }
    makers |= {
        "vector": lambda: vector.StatelessReset(gym.make_vec("CL/Sales-v0", 3, reveal="drift")),
        "wrappers": lambda: wrappers.LifetimeEpisode(
            wrappers.RecordLifetime(wrappers.History(gym.make("CL/Poker-v0", stretch=0.01)))
        ),
        "aec": lambda: pettingzoo.make("aec", "CL/Poker-v0", opponent=1, record=True),
        "parallel": lambda: pettingzoo.make("parallel", "CL/Spectrum-v0"),
    }
    for name, make in makers.items():
        with contextlib.closing(make()) as env:
            env.reset(seed=2)
            go_on(env, 5)
            (folder / name).write_bytes(pickle.dumps(env))
    result = clenvs.evaluate("poker", "adaptive", 4, env_kwargs={"schedule": "short"})
    (folder / "result").write_bytes(pickle.dumps(result))


def write_weights(folder):
    shutil.copy(ROOT / "agents/online/weights/poker.npz", folder / "online-pretrained.npz")
    shutil.copy(ROOT / "agents/rl/rl2_poker.npz", folder / "rl2-weights.npz")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    release = Path(__file__).parent / clenvs.__version__
    release.mkdir()
    (release / "api.json").write_text(json.dumps(api(), indent=0) + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        files, expected = Path(scratch), {}
        for write in (write_stores, write_runs, write_pickles, write_weights):
            (folder := files / write.__name__.removeprefix("write_")).mkdir()
            expected |= write(folder) or {
                f"{folder.name}/{path.name}": outcome(path) for path in sorted(folder.iterdir())
            }
        shutil.rmtree(files / "stores" / "__pycache__", ignore_errors=True)
        shutil.make_archive(release / "files", "xztar", files, owner="root", group="root")
    recorded = {"python": sys.version_info[:2], "outcomes": expected}
    (release / "expected.json").write_text(json.dumps(recorded, indent=1) + "\n")
