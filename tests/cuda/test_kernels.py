"""The CUDA kernels, as far as they can be checked without a GPU."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import grimp
import gymnasium as gym
import numba
import numpy as np
import pytest
import torch

from clenvs.core.kernels import draw, jit
from clenvs.core.kernels.jit import inlined
from clenvs.core.kernels.lane_random import LaneRandom
from clenvs.core.kernels.records import twin_on
from clenvs.core.kernels.rows import for_rows
from clenvs.wrappers.vector import RecordLifetime
from tests.devices import COMPILED, assert_same, pair, play
from tests.lifetimes_on_devices import arm_run, assert_alike, finished

pytest.importorskip("numba_cuda")
from tests.cuda.emulator import ARCHITECTURES, emulated

ROOT = Path(__file__).parents[2]
LEARNERS = "all-remedies", "ppo-sales", "pqn-forage", "online-poker"


def row_rules():
    """Each domain's turn, and each compiled function of a module that calls ``for_rows``."""
    rules = {gym.make_vec(id).lanes.domain.turn for id in COMPILED}
    inlined_code = inlined(lambda: None).__code__
    for module in grimp.build_graph("clenvs", cache_dir=None).find_modules_that_directly_import(
        for_rows.__module__
    ):
        for each in vars(importlib.import_module(module)).values():
            if getattr(each, "__code__", None) is inlined_code and each.__module__ == module:
                rules.add(each)
    return rules


@pytest.mark.slow
def test_every_kernel_compiles_links_and_computes_what_the_cpu_does(record_property):
    kernels = {}
    with emulated(kernels):
        for id, keywords in [*((id, {}) for id in COMPILED), (COMPILED[-1], {"pixels": True})]:
            envs = pair(id, "cpu", 70, world=3, **keywords)  # more lanes than a block
            host, env = (RecordLifetime(each, together=True) for each in envs)
            assert_same(host.reset(seed=0), env.reset(seed=0))
            while not host.finished:
                play(host, env, 1)
            np.testing.assert_allclose(env.rewards, host.rewards, atol=1e-6)
        arms = {case: finished(arm_run(case, "cpu")) for case in LEARNERS}
        generator = twin_on(LaneRandom([1, 2]), torch.device("cpu"))
        normal = generator.normal(torch.arange(2), 3)
    np.testing.assert_allclose(normal, LaneRandom([1, 2]).normal(np.arange(2), 3))
    for case, arm in arms.items():
        assert_alike(arm, finished(arm_run(case, "cpu")))

    assert kernels.keys() == row_rules()
    names = "".join(
        f"   sm_{major}{minor}: registers, spilled bytes" for major, minor in ARCHITECTURES
    )
    lines = [f"{'CUDA kernel':44}{names}"]
    for rule, own in kernels.items():
        usage = np.max([kernel.usage for kernel in own], 0)
        name = f"{rule.__module__.removeprefix('clenvs.')}.{rule.__name__}"
        lines.append(f"{name:44}" + "".join(f"{most:19},{spilt:14}" for most, spilt in usage))
    record_property("summary", "\n".join([lines[0], *sorted(lines[1:])]))


def test_a_table_in_a_global_would_fail_to_link():
    table = np.arange(20_000.0)

    @inlined
    def look_up(row, out):
        out[row] = table[int(out[row])]

    with emulated({}), pytest.raises(Exception, match="too much global constant data"):
        for_rows(look_up, 1, torch.zeros(1))


@pytest.mark.slow
def test_under_the_simulator_each_domain_matches_the_cpu_across_a_drift():
    done = subprocess.run(
        [sys.executable, "-m", "tests.cuda.simulate"],
        env={**os.environ, "NUMBA_ENABLE_CUDASIM": "1"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == COMPILED, done.stderr


@pytest.mark.skipif(not jit.IS_KNOWN_NUMBA, reason="this release of Numba compiles in its own way")
def test_a_helper_that_was_compiled_for_cuda_still_compiles_for_the_cpu():
    from numba import cuda

    from clenvs.core.kernels.compiler import Pipeline

    def derive(key):
        return draw.derive(key, key)

    for _ in range(2):
        assert numba.njit(derive, pipeline_class=Pipeline, _nrt=False)(3) == derive(3)
        with emulated({}):
            cuda.compile_ptx(derive, (numba.int64,), device=True, cc=ARCHITECTURES[0])
