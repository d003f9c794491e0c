"""A user's own training runs: lanes that drift together, their probes, and their score."""

import copy
import functools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

import clenvs
from clenvs import ConfigError, Phase, wrappers
from clenvs.wrappers import vector
from clenvs.wrappers.vector import RecordLifetime
from tests.toys import DOORS, Doors, SharedLatest

pytestmark = pytest.mark.filterwarnings("error:these results may be wrong")

FOLDING, MODES = "Toy/Folding-v0", ("next_step", "same_step", "disabled")
BLENDED = {"schedule": [Phase(0, 6), Phase(1, 8, 5), Phase(0, 6)]}


class Folding(Doors):
    """Door 0 ends an instance at once, and any other takes five steps."""

    max_steps = 5

    def action_mask(self):
        return None

    def step(self, action):
        return np.zeros(5), self.rng.random(), action == 0


clenvs.register(FOLDING, Folding)


def door_0(observations, info):
    return np.zeros(len(observations), int)


def make(id=DOORS, lanes=4, mode="same_step", together=True, sync=False, **keywords):
    if sync:
        modes = gym.vector.AutoresetMode[mode.upper()]
        envs = SyncVectorEnv([lambda: gym.make(id, **keywords)] * lanes, autoreset_mode=modes)
    else:
        envs = gym.make_vec(id, lanes, autoreset_mode=mode, **keywords)
    return RecordLifetime(envs, together=together)


def steps(record, policy=door_0):
    """Step all lanes each time until the run is over, and yield each step's info."""
    while not record.finished:
        *_, terminated, truncated, info = record.step(policy(np.zeros(record.num_envs), {}))
        is_disabled = record.metadata["autoreset_mode"] == gym.vector.AutoresetMode.DISABLED
        if is_disabled and (done := terminated | truncated).any():
            record.reset(options={"reset_mask": done})
        yield info


def run(world, seed=None, policy=door_0, **more):
    record = make(world=world, **more)
    record.reset(seed=world * record.num_envs if seed is None else seed)
    list(steps(record, policy))
    return record


def lane_0_folds(observations, info):
    return np.minimum(np.arange(len(observations)), 1)


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_a_lane_that_always_folds_does_not_run_ahead(mode, sync):
    leads = {}
    for together in (True, False):
        record = make(FOLDING, 4, mode, together, sync, world=0)
        record.reset(seed=0)
        leads[together] = max(np.ptp(info["instance"]) for info in steps(record, lane_0_folds))
        assert np.isfinite(record.rewards).all()
    assert leads[True] <= 2  # what the others deal out during one long episode
    assert leads[False] > 40


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("id", "sync"), [(DOORS, False), (DOORS, True), ("CL/Poker-v0", False)])
def test_together_the_same_instances_are_each_played_once(id, sync, mode):
    more = {"id": id, "mode": mode, "sync": sync, "salt": "pepper", "timing": "random", **BLENDED}

    def calling(observations, info):
        return np.ones(len(observations), int)

    together, apart = (run(3, [9, 4, 70, 2], calling, together=t, **more) for t in (True, False))
    np.testing.assert_array_equal(together.rewards, apart.rewards)
    assert together.seeds == [9, 4, 70, 2]
    assert together.steps == apart.steps > together.rewards.size


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("twin", [copy.deepcopy, lambda record: pickle.loads(pickle.dumps(record))])
def test_a_copy_goes_on_dealing_where_it_was(twin, sync):
    record = make(FOLDING, mode="next_step", sync=sync, world=1)
    if sync:
        record.env.env_fns = None
    record.reset(seed=4)
    for _ in zip(range(11), steps(record, lane_0_folds), strict=False):
        pass
    other = twin(record)
    for each in (record, other):
        list(steps(each, lane_0_folds))
    np.testing.assert_array_equal(other.rewards, record.rewards)


@pytest.mark.parametrize("keywords", [BLENDED, {"timing": "random", "salt": "pepper"}], ids=str)
def test_runs_score_as_evaluate_does(keywords):
    class Zero(clenvs.BatchAgent):
        shared = True

        def act(self, observations, info, lanes):
            return door_0(observations, info)

    runs = []
    for world in (5, 2, 7):
        runs.append(make(world=world, **keywords))
        clenvs.add_probes(runs[-1], door_0, 2)
        runs[-1].reset(seed=world * 4)
        list(steps(runs[-1]))
    expected = clenvs.evaluate(DOORS, Zero, [5, 2, 7], lanes=4, probes=2, env_kwargs=keywords)
    for stateless in (runs, door_0, [door_0] * 3, Zero, expected.stateless):
        result = clenvs.score(DOORS, runs, stateless, env_kwargs=keywords)
        assert result.terms == expected.terms
        assert result.metrics == expected.metrics
    for name in ("seeds", "concepts", "retention", "untrained", "drawn_phases"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))
    assert (result.cost.steps, result.cost.seconds) == (expected.cost.steps, None)


@pytest.mark.parametrize("lanes", [1, 3])
def test_the_baselines_replay_whatever_seeds_the_lanes_had(tmp_path, lanes):
    runs = [run(world, 100 + 7 * world, lanes=lanes, **BLENDED) for world in range(3)]
    result = clenvs.score(DOORS, runs, door_0, env_kwargs=BLENDED, name="mine")
    np.testing.assert_array_equal(result.heuristic, result.stateful)
    np.testing.assert_array_equal(result.stateless, result.stateful)

    usual = clenvs.evaluate(DOORS, "heuristic", 3, lanes=lanes, env_kwargs=BLENDED)
    assert not np.array_equal(usual.heuristic, result.heuristic)
    keys = [each.save(tmp_path) for each in (usual, result)]
    for key, each in zip(keys, (usual, result), strict=True):
        assert clenvs.load(tmp_path)[key].metrics == each.metrics
        np.testing.assert_array_equal(clenvs.load(tmp_path)[key].concepts, each.concepts)


def test_runs_in_one_world_are_scored_when_the_terms_name_it():
    runs = [run(3, seed) for seed in (0, 4, 8)]
    with pytest.raises(ConfigError, match="several runs are in world 3"):
        clenvs.score(DOORS, runs, door_0)
    result = clenvs.score(DOORS, runs, door_0, env_kwargs={"world": 3})
    expected = clenvs.evaluate(DOORS, "heuristic", 3, lanes=4, env_kwargs={"world": 3})
    assert result.metrics == expected.metrics


def test_a_stateless_run_may_be_in_fresh_worlds():
    fresh = RecordLifetime(vector.StatelessReset(make(world=2).env), together=True)
    fresh.reset(seed=8)
    list(steps(fresh))
    result = clenvs.score(DOORS, run(2), fresh)
    assert result.seeds.tolist() == [2]
    np.testing.assert_allclose(result.stateless[0], fresh.rewards.mean(axis=0))


def test_lanes_of_one_world_are_not_taken_for_lifetimes_in_silence():
    record, keywords = run(0, together=False), {"world": 0}
    for given in (record, record.rewards):
        with pytest.warns(UserWarning, match="4 lifetimes of agent are all of world 0") as caught:
            warned = clenvs.score(DOORS, given, given, env_kwargs=keywords)
        assert caught[0].filename == __file__
        quiet = clenvs.score(DOORS, given, given, env_kwargs=keywords, independent=True)
        assert (len(warned.warnings), quiet.warnings) == (1, ())
        assert warned.metrics == quiet.metrics
        np.testing.assert_array_equal(warned.stateful, record.rewards)


def test_nor_are_the_members_of_a_vector_that_were_recorded_one_by_one():
    envs = SyncVectorEnv([lambda: wrappers.RecordLifetime(gym.make(DOORS, world=0))] * 3)
    envs.reset(seed=0)
    while not all(member.finished for member in envs.envs):
        envs.step(np.zeros(3, int))
    arguments = DOORS, envs.envs, door_0, None, {"world": 0}
    with pytest.warns(UserWarning, match="3 lifetimes of agent are all of world 0"):
        assert clenvs.score(*arguments).warnings
    assert clenvs.score(*arguments, independent=True).warnings == ()


@pytest.mark.parametrize(("seeds", "different"), [((0, 0), 4), ((0, 1), 5)])
def test_runs_that_share_their_luck_are_told_so(seeds, different):
    runs = [run(world, seed) for world, seed in enumerate(seeds)]
    with pytest.warns(UserWarning, match=f"8 lanes have {different} different seeds"):
        assert clenvs.score(DOORS, runs, door_0).warnings


def test_a_run_with_luck_of_its_own_never_becomes_a_stores_baseline(tmp_path):
    result = clenvs.score(DOORS, [run(0, 77)], door_0, name="heuristic")
    np.testing.assert_array_equal(result.stateful, result.heuristic)
    with pytest.raises(ConfigError, match="unchanged baseline's"):
        result.save(tmp_path)


def test_a_run_whose_lanes_drifted_apart_is_told_so():
    apart = run(0, id=FOLDING, policy=lane_0_folds, together=False)
    with pytest.warns(UserWarning, match="did not drift together"):
        assert clenvs.score(FOLDING, [apart], door_0).warnings
    in_step = run(0, id=FOLDING, together=False)
    assert clenvs.score(FOLDING, [in_step], [apart]).warnings == ()


def test_probes_see_the_learner_at_each_phases_end_and_change_nothing():
    def train(probes):
        record = make(world=1, mode="disabled", **BLENDED)
        agent, lanes = clenvs.make_agent(SharedLatest, record), np.arange(4)
        if probes:
            clenvs.add_probes(record, probes(agent), 3)
        np.random.seed(0)  # noqa: NPY002
        seen, info = record.reset(seed=4)
        while not record.finished:
            actions = np.where(np.random.rand(4) < 0.1, 3, agent.act(seen, info, lanes))  # noqa: NPY002
            after, rewards, *ends, info = record.step(actions)
            step = clenvs.Step(seen, actions, rewards, after, *ends, info)
            agent.learn(step, lanes)
            seen, info = record.reset(options={"reset_mask": step.done})
        return clenvs.score(DOORS, record, SharedLatest, env_kwargs=BLENDED)

    def frozen(agent):
        return lambda seen, info: np.full(len(seen), agent.door + 0 * np.random.randint(2))  # noqa: NPY002

    plain, by_function, by_agent = train(None), train(frozen), train(lambda agent: agent)
    for probed in (by_function, by_agent):
        np.testing.assert_array_equal(probed.stateful, plain.stateful)
    assert by_function.retention[0].argmax(axis=1).tolist() == [0, 1, 0]
    assert by_function.forgetting.mean > 0.5
    assert by_agent.retention.min() > 0.8  # it warms up on each concept


def test_stable_baselines3_gets_there_too():
    sb3 = pytest.importorskip("stable_baselines3")
    from clenvs.wrappers.sb3 import make_vec_env

    together = functools.partial(RecordLifetime, together=True)
    env = make_vec_env(FOLDING, 4, world=2, wrappers=[together])
    model = sb3.A2C("MlpPolicy", env, seed=8, device="cpu")
    clenvs.add_probes(env.vector, lambda seen, info: model.predict(seen)[0], 1)
    model.learn(10**6, lambda *_: not env.vector.finished)
    result = clenvs.score(FOLDING, [env.vector], door_0)
    assert (result.lanes, result.seeds.tolist(), result.retention.shape) == (4, [2], (1, 5, 3))
    assert result.cost.steps <= model.num_timesteps <= result.cost.steps + 4 * 5


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_a_record_tells_its_autoreset_mode_as_torchrl_asks_for_it(mode, sync):
    assert make(mode=mode, sync=sync, world=0).autoreset_mode.name == mode.upper()


def unfinished():
    record = make(world=0)
    record.reset(seed=0)
    record.step(np.zeros(4, int))
    return record


def twice():
    record = run(0)
    record.reset(seed=4)
    return record


def wrapped():
    record = RecordLifetime(vector.History(make(world=0).env), together=True)
    record.reset(seed=0)
    return record


def with_other_actions():
    return gym.wrappers.vector.TransformAction(
        run(0), lambda actions: actions + 1, single_action_space=gym.spaces.Discrete(3)
    )


def probed_until_pickled():
    record = make(world=0)
    clenvs.add_probes(record, door_0, 1)
    record.reset(seed=0)
    record.step(np.zeros(4, int))
    record = pickle.loads(pickle.dumps(record))
    list(steps(record))
    return record


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make(), "make them with world="),
        (lambda: make(world=0).reset(seed=[1, 1, 2, 3]), "different seed each"),
        (lambda: unfinished().reset(seed=[1, None, None, None]), "all start at once"),
        (lambda: unfinished().reset(options={"instance": 3}), "never jump"),
        (lambda: clenvs.add_probes(unfinished(), door_0, 1), "before the first step"),
        (lambda: clenvs.add_probes(make(world=0), SharedLatest, 1), "being trained"),
        (lambda: clenvs.add_probes(wrapped(), door_0, 1), "which a wrapper changes"),
        (lambda: clenvs.score(DOORS, [vector.History(run(0))], door_0), "own observations"),
        (lambda: clenvs.score(DOORS, [with_other_actions()], door_0), "own actions"),
        (lambda: clenvs.score(DOORS, run(0, together=False), door_0), "even if there is one"),
        (lambda: clenvs.score(DOORS, [run(0)], [object()]), "the untrained policy"),
        (lambda: clenvs.score(DOORS, [run(0)], None), "the untrained policy"),
        (lambda: clenvs.score(DOORS, [run(0)], [run(0).rewards]), "wrappers themselves"),
        (lambda: clenvs.score(DOORS, [probed_until_pickled()], door_0), "lacks probes"),
        (lambda: clenvs.score(DOORS, [unfinished()], door_0), "has no reward for instance"),
        (lambda: clenvs.score(DOORS, [twice()], door_0), "started 2 lifetimes"),
        (lambda: clenvs.score(DOORS, [run(None, 0, together=False)], door_0), "not pinned"),
        (lambda: clenvs.score(DOORS, [run(0), run(1, lanes=2)], door_0), "has 2 lanes"),
        (lambda: clenvs.score(DOORS, [run(0), run(1).env], door_0), "has no RecordLifetime"),
        (lambda: clenvs.score(DOORS, [run(0), run(1, stretch=2)], door_0), "another schedule"),
        (lambda: clenvs.score(DOORS, [run(0)], [run(1)]), "in the same worlds"),
        (lambda: clenvs.score(DOORS, [run(0)], [door_0] * 2), "2 policies, for 1 runs"),
        (lambda: clenvs.score(DOORS, [run(0)], run(0).rewards), "each run is one lifetime"),
        (lambda: clenvs.score(DOORS, [run(0)], door_0, [4]), "which are their seeds"),
        (lambda: clenvs.score(DOORS, [run(0)], door_0, None, {"world": 1}), "another world"),
    ],
)
def test_a_mistake_is_refused(call, message):
    with pytest.raises(ConfigError, match=message):
        call()
