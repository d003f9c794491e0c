import multiprocessing
import pickle
import threading

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.core.kernels.threads import LIGHT, Threads
from tests.contract import same

BATCHED = ["CL/Poker-v0", "CL/Spectrum-v0", "CL/Sales-v0", "CL/Cohort-v0"]
LANES = 3 * LIGHT + 1


def play(envs, steps=6):
    envs.action_space.seed(0)
    return [envs.reset(seed=5), *(envs.step(envs.action_space.sample()) for _ in range(steps))]


@pytest.mark.parametrize(
    ("count", "rows", "parts"), [(1, 99, 1), (3, 100, 3), (8, 25, 2), (2, 0, 1)]
)
def test_every_row_is_worked_once_and_each_part_has_its_own_thread(count, rows, parts):
    worked, workers = np.zeros(rows, int), set()

    def work(part):
        worked[part] += 1
        workers.add(threading.get_ident())

    Threads(count).spread(work, rows, least=10)
    assert (worked == 1).all()
    assert len(workers) == parts


@pytest.mark.parametrize("failing", [0, 50])
def test_an_error_in_any_thread_reaches_the_caller_and_the_threads_go_on(failing):
    with pytest.raises(ZeroDivisionError):
        Threads(2).spread(lambda part: 1 / (part.start - failing), 100)
    parts = []
    Threads(2).spread(parts.append, 100)
    assert sorted(part.start for part in parts) == [0, 50]


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("id", BATCHED)
def test_threads_change_no_result(id, mode):
    one, three = (gym.make_vec(id, LANES, autoreset_mode=mode, threads=n) for n in (1, 3))
    steps = 6 if mode == "next_step" else 2
    assert same(play(one, steps), play(pickle.loads(pickle.dumps(three)), steps))


@pytest.mark.parametrize(("id", "bad"), [("CL/Spectrum-v0", 2), ("CL/Sales-v0", np.nan)])
@pytest.mark.parametrize("lane", [0, LANES - 1])
def test_a_bad_action_in_any_thread_changes_no_lane(id, bad, lane):
    envs = gym.make_vec(id, LANES, threads=2)
    envs.reset(seed=0)
    actions = np.zeros(envs.action_space.shape, envs.action_space.dtype)
    actions[lane, -1] = bad
    with pytest.raises(ValueError, match="action") as caught:
        envs.step(actions)
    assert caught.value.row == lane
    assert not envs.clock.cursors["steps"].any()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_threads_of_its_own():
    envs = gym.make_vec("CL/Poker-v0", LANES, threads=2)
    expected = play(envs)

    def child():
        assert same(play(envs), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


def test_threads_are_no_part_of_a_results_terms():
    one, two = (
        clenvs.evaluate("sales", "random", 70, env_kwargs={"schedule": "short", "threads": n})
        for n in (1, 2)
    )
    assert one.terms == two.terms
    assert np.array_equal(one.stateful, two.stateful)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "two", 10**6])
def test_a_bad_number_of_threads_is_named(threads):
    with pytest.raises(clenvs.ConfigError, match="threads"):
        gym.make_vec("CL/Poker-v0", 2, threads=threads)
