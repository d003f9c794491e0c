"""A pickled environment is its recipe and its position."""

import copy
import io
import pickle
import pickletools

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

from clenvs.core.config import registry
from clenvs.core.config.loading import load
from clenvs.core.env.domain import Outcome
from clenvs.core.env.single import Env
from clenvs.core.env.vector import VectorEnv
from clenvs.domains.poker.domain import Poker
from clenvs.wrappers import RecordLifetime, StatelessReset
from tests.contract import IDS, keywords, same
from tests.released import go_on
from tests.toys import DOORS, Doors

pytestmark = pytest.mark.filterwarnings("error:the domain")


def again(env):
    return pickle.loads(pickle.dumps(env))


def ours_in(data):
    """The classes of ours that a pickle names, and their fields that are private."""
    found = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            found.update([name] * module.startswith(("clenvs", "tests")))
            return super().find_class(module, name)

    Watching(io.BytesIO(data)).load().close()
    texts = {text for _, text, _ in pickletools.genops(data) if isinstance(text, str)}
    return found, {text for text in texts if text.startswith("_") and text != "_"}


@pytest.mark.parametrize("id", [id for id in IDS if id != DOORS])
@pytest.mark.parametrize("size", [None, 3])
def test_a_pickle_names_no_domain_and_no_private_field(id, size):
    env = gym.make_vec(id, size, **keywords(id)) if size else gym.make(id, **keywords(id))
    env.reset(seed=1)
    env.action_space.seed(0)
    env.step(env.action_space.sample())
    classes, private = ours_in(pickle.dumps(env))
    env.close()
    assert classes - {"Text", "Dataset", "Part"} == {
        "VectorEnv" if size else "Env",
        "Lanes",
        "Clock",
        "Schedule",
        "Phase",
    }
    of_libraries = ("__", "_char_", "_np_random", "_reconstruct", "_shape")
    assert not {name for name in private if not name.startswith(of_libraries)}


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("id", ["CL/Poker-v0", "CL/Sales-v0", "CL/PokerText-v0", DOORS])
def test_lanes_at_any_step_of_their_instances_go_on_identically(id, mode):
    kept, pickled = (gym.make_vec(id, 9, autoreset_mode=mode, stretch=0.03) for _ in range(2))
    kept.action_space.seed(0)
    pickled = again(pickled)
    assert same(kept.reset(seed=4), pickled.reset(seed=4))
    for step in range(40):
        pickled, actions = again(pickled), kept.action_space.sample()
        assert same(kept.step(actions), pickled.step(actions))
        if step % 7 == 3:
            some = {"reset_mask": np.arange(9) % 3 == step % 3}
            assert same(kept.reset(options=some), pickled.reset(options=some))


def test_a_probe_and_a_world_that_is_about_to_change_are_kept():
    env = gym.make("CL/Poker-v0")
    env.reset(seed=3)
    env.reset(options={"clenvs.probe": (2, 5)})
    env = RecordLifetime(StatelessReset(env))
    twin = again(env)
    assert same(twin.unwrapped.truth(), env.unwrapped.truth())
    assert go_on(twin, 20) == go_on(env, 20)
    assert np.isfinite(env.rewards).any()
    assert np.array_equal(twin.rewards, env.rewards, equal_nan=True)


@pytest.mark.parametrize("id", ["CL/Poker-v0", "CL/PokerText-v0"])
def test_the_last_hand_outlasts_a_pickle(id):
    env = gym.make(id, record=True)
    env.reset(seed=3)
    go_on(env, 20)
    env.reset()
    assert again(env).unwrapped.hand_history() == env.unwrapped.hand_history()


@pytest.mark.parametrize("opponent", [None, 0, 1])
def test_a_pettingzoo_table_goes_on_identically(opponent):
    kept = pettingzoo.make("aec", "CL/Poker-v0", opponent=opponent, record=True, runouts=3)
    pickled = again(kept)
    kept.reset(seed=1)
    pickled.reset(seed=1)
    rng = np.random.default_rng(0)
    for _ in range(150):
        pickled = again(pickled)
        assert same(kept.last(), pickled.last())
        action = None if kept.last()[2] else int(rng.choice([1, 1, 1, 2, 5, 0]))
        for env in (kept, pickled):
            env.step(action)
            if not env.agents:
                env.reset()
    assert again(pickled).hand_history() == kept.hand_history()
    assert "Poker" not in ours_in(pickle.dumps(kept))[0]


def test_a_domain_that_does_not_go_on_as_pickled_says_so(monkeypatch):
    env = gym.make("CL/Drift-v0", concepts=(concepts := [{"gravity": 5}, {}, {}]))
    env.reset(seed=0)
    env.step(0)
    data = pickle.dumps(env)
    concepts[0]["gravity"] = 50
    with pytest.warns(UserWarning, match="what it was built from has changed"):
        again(env)
    monkeypatch.setattr(type(env.unwrapped.lanes.domain.members[0]), "revision", 3)
    with pytest.warns(UserWarning, match="it had revision 2, and now has 3"):
        pickle.loads(data)


class Paying(Doors):
    """It has a setting that no keyword holds, and that no observation shows."""

    exposed = ("set_bonus",)
    bonus = 0

    def set_bonus(self, bonus):
        self.bonus = bonus

    def step(self, action):
        outcome = Outcome(*super().step(action))
        return outcome._replace(reward=outcome.reward + self.bonus)


@pytest.mark.parametrize("copied", [again, copy.deepcopy])
def test_a_users_domain_keeps_all_its_attributes(copied):
    env = Env(Paying)
    env.reset(seed=0)
    env.set_bonus(100)
    assert copied(env).step(0)[1] == env.step(0)[1] > 50


@pytest.mark.parametrize("id", IDS)
def test_a_users_subclass_of_ours_keeps_them_too(id, monkeypatch):
    domain, _, defaults = registry.ENVS[id]
    mine = type("Mine", (load(domain) if isinstance(domain, str) else domain,), {})
    mine.__module__ = __name__
    monkeypatch.setitem(globals(), "Mine", mine)
    with Env(mine, **defaults | keywords(id)) as env:
        env.reset(seed=0)
        go_on(env, 3)
        env.lanes.domain.note = "mine"
        with again(env) as twin:
            assert twin.lanes.domain.note == "mine"
            assert go_on(twin, 8) == go_on(env, 8)


def test_a_users_images_travel_with_the_pickle(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(120, 4, 4), dtype=np.uint8)
    np.savez(path := tmp_path / "mine.npz", images=pixels, labels=np.arange(120) % 10)
    env = gym.make("CL/SplitMNIST-v0", data=str(path), batch_size=4, standardize=True)
    env.reset(seed=0)
    data = pickle.dumps(env)
    path.unlink()
    assert go_on(again(pickle.loads(data)), 8) == go_on(env, 8)


def test_old_actions_are_let_go(monkeypatch):
    monkeypatch.setattr(Poker, "max_steps", 10**9)
    envs = VectorEnv(Poker, 2)
    envs.reset(seed=0)
    for _ in range(200):
        envs.step([0, 1])
    assert len(envs.lanes.log._steps) < 30
    assert go_on(again(envs), 5) == go_on(envs, 5)
