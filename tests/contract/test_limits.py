"""A huge size is refused in a line before it is allocated, or else it costs no memory."""

import inspect
import itertools
import sys
from contextlib import suppress
from types import SimpleNamespace

import gymnasium as gym
import psutil
import pytest
import torch

import clenvs
from clenvs import ConfigError, Phase, Schedule, wrappers
from clenvs.agents.neural.layout import require_room
from clenvs.callbacks.sb3 import GainCallback
from clenvs.cli.main import main
from clenvs.core.config import checks, limits, registry
from clenvs.core.config.loading import load
from clenvs.wrappers.vector import History, RecordLifetime
from tests import toys
from tests.contract import IDS, action_for, keywords

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")

#: Tried in turn until one is accepted, which must then play.
HUGE = 1e300, 10**18, 10**9, 2**24, 2**21, 2**16
#: These only cost time.
PATIENCE = {"noop_max"}
PHASES = [Phase(concept, 1) for concept in range(4000)]


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    """It claims to have 64 MiB, and what slips through fails at 3 GB more, harmlessly."""
    monkeypatch.setattr(limits, "memory", lambda: 2**26)
    was = resource.getrlimit(resource.RLIMIT_AS)
    most = psutil.Process().memory_info().vms + 3 * 10**9
    resource.setrlimit(resource.RLIMIT_AS, (min(most, was[0]) if was[0] > 0 else most, was[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, was)


def sizes(entry):
    """Each keyword that takes whole numbers, with the class that first names it."""
    cls = load(entry) if isinstance(entry, str) else entry
    found, names = {}, checks.keywords_of(cls)[0]
    for base in reversed(cls.__mro__):
        for name, given in inspect.signature(base.__init__).parameters.items():
            if name in names and "seed" not in name and "int" in str(given.annotation):
                found.setdefault(name, base)
    return found


def agent_sizes():
    """A keyword once for the class that has it, but ``hidden`` for every agent."""
    cases = {}
    for id, agents in registry.AGENTS.items():
        for name, entry in agents.items():
            if name.startswith(("llm-", "command")) or id not in (None, *IDS):
                continue  # those need a model or a program
            for key, owner in sizes(entry.agent).items():
                case = name if key == "hidden" else owner, key
                cases.setdefault(case, (id or toys.BARE, name, key))
    return list(cases.values())


def sweep(attempt):
    for value in HUGE:
        with suppress(ConfigError):
            return attempt(value)
    return None


def test_every_size_of_an_id(id, make):
    def attempt(key, value):
        env = make(**{key: value})
        env.step(action_for(env.action_space, env.reset(seed=0)[1], 0))

    own = sizes(registry.ENVS[id].domain).keys() - PATIENCE
    for key in sorted(own | ({"epochs", "stretch", "threads"} if "MNIST" in id else set())):
        sweep(lambda value, key=key: attempt(key, value))


def test_too_many_lanes_of_an_id(make_vec):
    with pytest.raises(ConfigError, match="num_envs must be a whole number from 1 to 100,000,000"):
        make_vec(10**9)
    with pytest.raises(ConfigError, match=r"10,000,000 lanes would take at least [\d,.]+ GB"):
        make_vec(10**7)


@pytest.mark.parametrize(("home", "name", "key"), agent_sizes())
def test_every_size_of_an_agent(home, name, key):
    more = {"scenario": "task"} if "Stripes" in home else {}
    env = gym.make(home, **keywords(home, reveal="concept", **more))

    def attempt(value):
        given = {key: [value] * 2 if key in ("hidden", "channels") else value}
        given |= {"backbone": "conv"} if key == "channels" else {}
        agent = clenvs.make_agent(name, env, **given)
        agent.act(*env.reset(seed=0))
        return agent

    assert sweep(attempt) is None or key not in ("hidden", "channels")


def evaluate(agent="random", seeds=2, own=None, id=toys.BARE, env=None, **more):
    return lambda: clenvs.evaluate(id, agent, seeds, agent_kwargs=own, env_kwargs=env, **more)


def vector(size, **more):
    return gym.make_vec("CL/Poker-v0", size, **more)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (evaluate(seeds=10**10), "seeds must be a whole number from 1 to 10,000,000"),
        (evaluate(seeds=range(10**10)), "at most 10,000,000 seeds"),
        (evaluate(seeds=range(10**30)), "at most 10,000,000 seeds"),
        (evaluate(seeds=itertools.repeat(0)), "at most 10,000,000 seeds"),
        (evaluate(id="poker", env={"stretch": 1e6}), "fewer than 100,000,000 .* lower stretch"),
        (evaluate(lanes=10**9), "lanes must be"),
        (evaluate(probes=10**9), "probes must be"),
        (evaluate("ppo", own={"hidden": 10**6}), "a hidden layer.* must be"),
        (evaluate("online", own={"hidden": 10**6}), "a hidden layer.* must be"),
        (lambda: GainCallback(lifetimes=10**10), "lifetimes must be"),
        (lambda: Schedule(itertools.repeat(Phase(0, 1))), "at most 10,000,000 phases"),
        (lambda: Schedule.random(0, phases=10**9), "phases must be"),
        (lambda: Schedule.random(0, instances=2**63 - 1), "instances must be"),
        (lambda: clenvs.examine("stripes", "finetune", images=10**12), "images must be"),
        (lambda: wrappers.History(gym.make(toys.BARE), range(1, 10**9)), "at most 10,000 spans"),
        # Products of sizes that are each fine alone:
        (evaluate(seeds=10**4, env={"stretch": 1000}), "10,000 lifetimes of 40,000 instances"),
        (evaluate(env={"schedule": PHASES}, probes=1), "rewards and probes .* 4,000 phases"),
        (evaluate(seeds=16, lanes=2**14, batch_size=16), "262,144 lanes .* batch_size"),
        (evaluate("online", 512, {"hidden": [256, 256]}), "in each of 512 worlds.* hidden"),
        (evaluate("ppo", 64, {"hidden": [512, 512]}), "in each of 64 worlds.* hidden"),
        (evaluate("batch-ppo", 1, {"n_steps": 2**16}, lanes=256), "rollout of 16,777,216 steps"),
        (evaluate("online-replay", 512, {"capacity": 10**4}), "lower capacity"),
        (evaluate("pqn", 2, {"remedies": {"name": "replay", "capacity": 2**24}}), "lower capacity"),
        (evaluate("online-experts", 2, {"max_experts": 256, "hidden": [512] * 2}), "256 experts"),
        (
            evaluate(
                "pathnet", 1, {"modules": 999, "hidden": 512}, "stripes", {"scenario": "task"}
            ),
            "weights",
        ),
        (lambda: vector(1000, schedule=PHASES, timing="random"), "4,000 phases in 1,000 lanes"),
        (lambda: History(vector(1000), range(1, 1000)), "999 spans in 1,000 lanes"),
        (lambda: RecordLifetime(vector(1000, stretch=1000)), "a record of 1,000"),
        (lambda: wrappers.RecordLifetime(gym.make(toys.BARE, stretch=1e6)), "a record of 1 by"),
        (lambda: clenvs.audit(toys.DOORS, seeds=10**6), "rewards of 1,000,000 lifetimes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_size_or_a_product_of_sizes_is_refused(call, message):
    with pytest.raises(ConfigError, match=message):
        call()


def test_a_store_is_refused_them_before_it_is_made(tmp_path, capsys):
    for words in ("--env-arg stretch=1e6", "--seeds 1000000"):
        assert main(["run", "poker", *words.split(), "--out", str(tmp_path / "store")]) == 2
        assert "stretch" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_more_workers_than_fit_are_not_started(tmp_path, capsys):
    words = "run poker --agent random --seeds 50 --batch-size 1 --workers 1000000000 --out"
    assert main([*words.split(), str(tmp_path)]) == 2
    assert "200 workers would take at least 10.0 GB" in capsys.readouterr().err


def test_what_costs_no_memory_is_not_refused():
    env = gym.make("CL/Poker-v0", stretch=1e6)
    assert env.reset(seed=0, options={"instance": 10**8})[1]["instance"] == 10**8
    assert len(clenvs.evaluate(toys.BARE, "random", 2, batch_size=10**18).stateful) == 2


def test_a_learner_may_fill_a_gpu_that_is_larger_than_the_machine(monkeypatch):
    card = SimpleNamespace(total_memory=8 * 10**9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    require_room(10**9, 2, "weights", "hidden", torch.device("cuda"))
    for worlds, device, limit in (3, "cuda", "8.0 GB"), (2, "cpu", "0.1 GB"):
        with pytest.raises(ConfigError, match=f"the limit here is {limit}"):
            require_room(10**9, worlds, "weights", "hidden", torch.device(device))


def test_the_limit_is_the_machines_own(monkeypatch):
    monkeypatch.undo()
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    assert 10**8 < limits.memory() <= min(allowed, psutil.virtual_memory().total)
