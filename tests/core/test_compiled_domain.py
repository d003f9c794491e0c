import subprocess
import sys

import gymnasium as gym
import pytest

from tests.contract import same

SCHEDULE = [{"concept": 0, "instances": 3}, {"concept": 1, "instances": 6, "blend": 4}]


@pytest.mark.parametrize("world", [None, 7, "fresh"])
@pytest.mark.parametrize("limit", [12, 2])
def test_one_pass_equals_the_separate_passes(world, limit):
    # Recording hands adds to `step`, which rules the one pass out.
    both = [
        gym.make_vec("CL/Poker-v0", 32, schedule=SCHEDULE, world=world, record=record)
        for record in (False, True)
    ]
    assert [envs.lanes.takes_turns for envs in both] == [True, False]
    for envs in both:
        envs.lanes.domain.max_steps = limit
    assert same(*(envs.reset(seed=1) for envs in both))
    both[0].action_space.seed(0)
    truncations = 0
    for _ in range(80):
        actions = both[0].action_space.sample()
        fast, slow = (envs.step(actions) for envs in both)
        assert same(fast, slow)
        assert (both[0].clock.cursors == both[1].clock.cursors).all()
        truncations += fast[3].sum()
    assert fast[-1]["instance"].min() > 9
    assert bool(truncations) == (limit == 2)


def test_another_process_finds_the_loops_in_the_cache(pytestconfig):
    program = "import gymnasium as g; e = g.make('clenvs:CL/Poker-v0'); e.reset(seed=0); e.step(1)"
    exec(program)
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, check=True)
    assert b"compiling" not in done.stderr
