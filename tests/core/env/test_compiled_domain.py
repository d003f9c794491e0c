import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces
from numba.core.runtime import _nrt_python, rtsys

from clenvs.core.config import registry
from clenvs.core.config.loading import load
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.core.env.single import Env
from clenvs.core.env.vector import VectorEnv
from clenvs.core.kernels.jit import inlined, kernel
from clenvs.core.kernels.loops import Rules, pack
from clenvs.domains.poker.tables import TABLES
from tests.contract import IDS, same

SCHEDULE = [{"concept": 0, "instances": 3}, {"concept": 1, "instances": 6, "blend": 4}]
CLASSES = [load(registry.ENVS[id].domain) for id in IDS]
COMPILED = [cls for cls in CLASSES if issubclass(cls, CompiledDomain)]


def test_the_fast_domains_are_compiled():
    assert {cls.__name__ for cls in COMPILED} >= {"Poker", "Spectrum", "Sales", "Cohort", "Forage"}


@pytest.mark.parametrize("world", [None, "fresh"])
@pytest.mark.parametrize("limit", [12, 2])
@pytest.mark.parametrize("cls", COMPILED)
def test_one_pass_equals_the_methods_that_a_subclass_overrides(cls, world, limit):
    class Counting:
        steps = 0

        def step(self, lanes, actions):
            self.steps += len(lanes)
            return super().step(lanes, actions)

    both = [
        VectorEnv(each, 16, schedule=SCHEDULE, world=world, reveal="concept")
        for each in (cls, type("Counted", (Counting, cls), {}))
    ]
    for envs in both:
        envs.lanes.domain.max_steps = limit
    assert same(*(envs.reset(seed=1) for envs in both))
    both[0].action_space.seed(0)
    truncations = ends = 0
    for _ in range(140):
        actions = both[0].action_space.sample()
        ends += both[0].clock.cursors["done"].sum()
        fast, slow = (envs.step(actions) for envs in both)
        assert same(fast, slow)
        assert (both[0].clock.cursors == both[1].clock.cursors).all()
        truncations += fast[3].sum()
    assert both[1].lanes.domain.steps == 140 * 16 - ends
    assert fast[-1]["instance"].min() > 9
    assert bool(truncations) == (limit < cls.max_steps)


@pytest.mark.parametrize("cls", COMPILED)
def test_the_rules_allocate_nothing(cls):
    def allocations(work):
        before = rtsys.get_allocation_stats().alloc
        work()
        return rtsys.get_allocation_stats().alloc - before

    envs = VectorEnv(cls, 50, world="fresh")
    actions = envs.action_space.sample()
    envs.reset(seed=0)  # starts Numba's runtime
    _nrt_python.memsys_enable_stats()
    assert allocations(lambda: [envs.lanes.play(envs.lanes.all, actions) for _ in range(4)]) == 0
    assert allocations(kernel(lambda: np.zeros(3))) == 1, "they are counted"


def global_arrays(function, met):
    """The global arrays that a compiled function reads, itself or through those that it calls."""
    function = inspect.unwrap(function)
    if function in met:
        return set()
    met.add(function)
    names = function.__code__.co_names
    values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for module in filter(inspect.ismodule, list(values.values())):
        if module.__name__.startswith("clenvs."):
            values |= {name: vars(module)[name] for name in names if name in vars(module)}
    found = {name for name, value in values.items() if isinstance(value, np.ndarray | np.void)}
    called = [value for value in values.values() if hasattr(value, "__wrapped__")]
    return found.union(*(global_arrays(each, met) for each in called))


@pytest.mark.parametrize("cls", COMPILED)
def test_the_rules_read_no_global_array(cls):
    met = set()
    assert [global_arrays(rule, met) for rule in cls.rules if rule] == [set()] * len(
        [rule for rule in cls.rules if rule]
    )
    assert "derive" in {function.__name__ for function in met}, "calls are followed"


def test_a_global_array_is_found():
    planner = importlib.import_module("clenvs.agents.scripted.poker.planner")
    assert "SPOT" in global_arrays(planner.decide, set())
    assert global_arrays(lambda: TABLES, set()) == {"TABLES"}


@inlined
def _begin(state, cursor, tables):
    state.prize, state.total = tables.prizes[cursor.concept], 0


@inlined
def _add(state, action, tables):
    state.total = np.asarray(action).sum()
    return state.prize * state.total, True


@inlined
def _observe(state, out, tables):
    out[0, 0], out[1, 0] = state.prize, state.total


@inlined
def _target(state, out, known, tables):
    out[:], known[:] = state.total > 0, state.total > 0


class Adder(CompiledDomain):
    """Pays for the sum of an action's values."""

    state = np.dtype([("prize", np.float64), ("total", np.float64)])
    tables = pack(prizes=np.array([3.0, 5.0]))
    rules = Rules(_begin, _add, _observe, target=_target)

    def __init__(self, size, space):
        super().__init__(size, spaces.Box(0, 255, (2, 1), np.uint8), space)

    def parameters(self, lanes):
        return {}

    def describe(self, lane):
        return ""


@pytest.mark.parametrize(
    ("space", "action", "total"),
    [
        (spaces.Discrete(3, start=1), 3, 3),
        (spaces.MultiDiscrete([2, 5]), [1, 3], 4),
        (spaces.MultiBinary(3), [1, 0, 1], 2),
        (spaces.Box(0, 2, (2, 2)), [[1, 9], [1, 2]], 6),
    ],
)
def test_any_numeric_action_space(space, action, total):
    env = Env(Adder, space=space, schedule=SCHEDULE)
    env.reset(seed=0, options={"instance": 8})
    observation, reward, terminated, _, info = env.step(action)
    assert observation in env.observation_space
    assert (observation.tolist(), reward, terminated) == ([[5], [total]], 5 * total, True)
    assert np.array_equal(info["target"], np.ones(space.shape))
    assert info["target"].dtype == space.dtype
    assert ("action_mask" in info) == isinstance(space, spaces.Discrete)


def test_another_process_finds_the_loops_in_the_cache(pytestconfig):
    program = "import gymnasium as g; e = g.make('clenvs:CL/Poker-v0'); e.reset(seed=0); e.step(1)"
    exec(program)
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, check=True)
    assert b"compiling" not in done.stderr
