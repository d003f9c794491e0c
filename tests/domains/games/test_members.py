"""Other people's environments: their hidden state, limits, bounds and physics."""

import copy
import pickle
import re
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from tests.contract import finish, lifetime, same

SEQUENCE, DRIFT = "CL/Sequence-v0", "CL/Drift-v0"
TWO = [{"concept": 0, "instances": 2}, {"concept": 1, "instances": 2}]
IN_TURN = [{"concept": concept, "instances": 1} for concept in (0, 1, 0)]
EMPTY = {"id": "minigrid:MiniGrid-Empty-5x5-v0", "wrappers": ["minigrid.wrappers:ImgObsWrapper"]}


def inner(env):
    return env.unwrapped.lanes.domain.members[0]._current().unwrapped


def length(env, action):
    env.reset(seed=0)
    return next(k for k in range(1, 999) if any(env.step(action)[2:4]))


class Wears(gym.Env):
    """Every step wears it a little, and no reset mends that."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def __init__(self, cut=None, shared=False):
        self.wear, self.pace, self.cut, self.shared = 0.0, 1.0, cut, shared

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.float32([self.wear]), {}

    def step(self, action):
        self.wear, self.steps = self.wear + self.pace, self.steps + 1
        luck = (SHARED if self.shared else self.np_random).random()
        return np.float32([self.wear]), self.wear + action + luck, False, self.steps == self.cut, {}


SHARED = np.random.default_rng(0)
gym.register("Toy/Wears-v0", Wears, max_episode_steps=4)
gym.register("Toy/Limited-v0", lambda: TimeLimit(Wears(), 4))
WEARING = [
    (SEQUENCE, {"envs": ["Toy/Wears-v0"], "schedule": TWO}),
    (DRIFT, {"env": "Toy/Wears-v0", "concepts": [{}, {"pace": 2}], "schedule": TWO}),
]


@pytest.mark.parametrize(("id", "keywords"), WEARING)
def test_state_that_outlives_a_reset_reaches_no_arm_probe_or_checkpoint(id, keywords):
    result = clenvs.evaluate(id, "random", 2, env_kwargs=keywords, probes=1)
    assert np.array_equal(result.stateful, result.stateless)
    assert result.forgetting == (0, 0, 0)
    config, factory = EnvConfig(id, keywords), AgentFactory("random", id)
    first, second = (ArmRun(config, factory, np.arange(2), stateful=True) for _ in "12")
    first.advance()
    second.resume(first.checkpoint())
    while not second.finished:
        second.advance()
    assert np.array_equal(second.arm.rewards, result.stateful)


@pytest.mark.parametrize("member", ["Toy/Wears-v0", "BipedalWalker-v3"])
def test_a_used_environment_its_copy_and_a_new_one_play_alike(member):
    if member.startswith("Bipedal"):
        pytest.importorskip("Box2D")
    used, new = (gym.make(SEQUENCE, envs=[member], max_steps=90, bound=None) for _ in "12")
    last = lifetime(used, 0, 3)[-1]
    assert same(last, finish(new, new.reset(seed=0, options={"instance": 2})))
    start = used.reset()
    twins = copy.deepcopy(used), pickle.loads(pickle.dumps(used))
    rest = finish(used, start)
    assert all(same(rest, finish(twin, start)) for twin in twins)


def test_reuse_keeps_one_environment_and_what_does_not_repeat_is_named():
    with pytest.warns(UserWarning, match="Toy/Wears-v0 plays differently.*leave reuse off"):
        env = gym.make(SEQUENCE, envs=["Toy/Wears-v0"], reuse=True)
    assert lifetime(env, 0, 2)[1][0][0] == 4
    with pytest.warns(UserWarning, match="not paired.*a class or a global"):
        gym.make(SEQUENCE, envs=[{"id": "Toy/Wears-v0", "shared": True}])


@pytest.mark.parametrize(
    ("member", "max_steps", "steps"),
    [
        ("Toy/Wears-v0", None, 4),
        ("Toy/Wears-v0", 3, 3),
        ("Toy/Wears-v0", 9, 9),
        ("Toy/Limited-v0", 9, 9),
        ("MountainCar-v0", 210, 210),
        ({"id": "Toy/Wears-v0", "max_episode_steps": 6}, 9, 6),
    ],
)
@pytest.mark.filterwarnings("error")
def test_max_steps_takes_the_place_of_a_members_limit(member, max_steps, steps):
    assert length(gym.make(SEQUENCE, envs=[member], max_steps=max_steps), 0) == steps
    assert length(gym.make(DRIFT, env=member, concepts=[{}], max_steps=max_steps), 0) == steps


def test_a_limit_out_of_reach_is_named():
    env = gym.make(SEQUENCE, envs=[{"id": "Toy/Wears-v0", "cut": 5}], max_steps=9)
    with pytest.warns(UserWarning, match="Toy/Wears-v0 cuts its episodes short"):
        assert length(env, 0) == 5


@pytest.mark.parametrize(
    ("keywords", "action", "limit"),
    [
        ({"env": "Toy/Wears-v0", "concepts": [{"pace": 60}]}, 0, 100),
        ({"env": "Pendulum-v1", "concepts": [{"max_speed": 99, "m": 0.1}], "max_steps": 9}, [2], 8),
    ],
)
def test_clipping_is_named_and_can_be_turned_off(keywords, action, limit):
    def largest(**more):
        env = gym.make(DRIFT, **keywords, **more)
        env.reset(seed=0)
        steps = range(env.unwrapped.lanes.domain.max_steps)
        return max(abs(env.step(action)[0]).max() for _ in steps)

    with pytest.warns(UserWarning, match=f"{keywords['env']} are clipped.*bound=None") as said:
        assert largest() == limit
    assert len(said) == 1
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*clipped")
        assert largest(bound=None) > limit


def test_box2d_attributes_drift_and_are_copied():
    pytest.importorskip("Box2D")
    concepts = [{}, {"world.gravity": [0, -3], "hull.linearDamping": 2}]
    env = gym.make(DRIFT, env="BipedalWalker-v3", concepts=concepts, schedule=IN_TURN, max_steps=4)
    for k, values in enumerate([(0, -10, 0), (0, -3, 2), (0, -10, 0)]):
        start = env.reset(seed=0, options={"instance": k})
        assert (*inner(env).world.gravity, inner(env).hull.linearDamping) == values
        assert same(finish(copy.deepcopy(env), start), finish(env, start))
    with pytest.raises(clenvs.ConfigError, match=r"can't be copied: .* 'world\.NAME'"):
        gym.make(DRIFT, env="BipedalWalker-v3", concepts=[{"world": 1}])


def heavier(xml, model):
    """The pole at five times its mass, with the inertia that it had."""
    inertial = {"pos": model.body_ipos, "quat": model.body_iquat, "diaginertia": model.body_inertia}
    given = " ".join(f'{k}="{" ".join(map(str, rows[2]))}"' for k, rows in inertial.items())
    tag = f'<inertial mass="{5 * model.body_mass[2]}" {given}/>'
    xml = re.sub(r'(<body name="pole"[^>]*>)', rf"\1{tag}", xml)
    return xml.replace('inertiafromgeom="true"', ""), {"body_mass": model.body_mass * [1, 1, 5]}


def thicker(xml, model):
    sizes = model.geom_size.copy()
    sizes[2, 0] = 0.08
    return xml.replace('size="0.049 0.3"', 'size="0.08 0.3"'), {"geom_size": sizes}


@pytest.mark.parametrize("edit", [heavier, thicker])
def test_a_drifted_mujoco_model_is_the_one_compiled_with_those_values(edit, tmp_path):
    pytest.importorskip("mujoco")
    pytest.importorskip("imageio")
    id, file = "InvertedPendulum-v5", tmp_path / "edited.xml"
    stock = gym.make(id).unwrapped
    xml, values = edit(Path(stock.fullpath).read_text(), stock.model)
    file.write_text(xml)
    concepts = [{}, {f"model.{name}": value for name, value in values.items()}]
    drifted = gym.make(DRIFT, env=id, concepts=concepts, schedule=IN_TURN)
    compiled = gym.make(SEQUENCE, envs=[id, {"id": id, "xml_file": str(file)}], schedule=IN_TURN)
    for k in range(3):
        ours, theirs = (
            [step[0] for step in finish(env, env.reset(seed=None if k else 0))]
            for env in (drifted, compiled)
        )
        assert np.array(ours) == pytest.approx(np.array(theirs), abs=1e-5)
        for name in ("body_mass", "body_subtreemass", "dof_invweight0", "geom_rbound"):
            own, true = (getattr(inner(env).model, name) for env in (drifted, compiled))
            assert own == pytest.approx(true)
        assert (inner(drifted).model.body_mass[2] == stock.model.body_mass[2]) == (k != 1)


def test_minigrid_plays_with_the_line_that_its_error_gives():
    pytest.importorskip("minigrid")
    with pytest.raises(clenvs.ConfigError, match="shows its mission as text") as caught:
        gym.make(SEQUENCE, envs=["MiniGrid-Empty-5x5-v0"])
    assert str(EMPTY).replace("'", '"') in str(caught.value)
    env = gym.make(SEQUENCE, envs=[EMPTY], max_steps=110)
    assert (env.observation_space.shape, length(env, 0)) == ((7, 7, 3), 110)
    assert length(gym.make(SEQUENCE, envs=[EMPTY]), 0) == 100


@pytest.mark.parametrize(
    ("wrapper", "bound", "cause"),
    [
        (3, 1, "must be a 'module:Class'"),
        ("gymnasium.wrappers:FrameStackObservation", 1, "or a function.*stack_size"),
        (gym.Wrapper, np.ones(2), "bound must be a number"),
    ],
)
def test_a_bad_wrapper_or_bound_gets_a_line(wrapper, bound, cause):
    with pytest.raises(clenvs.ConfigError, match=cause):
        gym.make(SEQUENCE, envs=[{"id": "Toy/Wears-v0", "wrappers": [wrapper]}], bound=bound)
