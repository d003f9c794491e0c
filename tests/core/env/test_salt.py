import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.core.env.salt import digest, salted
from tests.toys import DOORS, Doors


def cursor(seed=0, **keywords):
    env = gym.make(DOORS, **keywords)
    env.reset(seed=seed)
    return env.unwrapped.clock.cursors[0]


def test_the_hash_is_hmac_sha256():
    # printf 'luck 7' | openssl dgst -sha256 -hmac pepper
    assert salted("pepper", "luck", np.array([7])).tolist() == [0xE8F499FCE8FCACFF >> 1]
    assert digest("pepper") == "2f3842251389d3ad"


@pytest.mark.parametrize("world", [None, 3, "fresh"])
def test_a_salt_changes_the_world_and_the_luck(world):
    plain, one, same, other = (cursor(world=world, salt=salt) for salt in (None, "a", "a", "b"))
    assert one == same
    for field in ("world", "key"):
        assert len({plain[field], one[field], other[field]}) == 3


def test_whoever_recovers_one_seed_learns_nothing_of_the_others():
    own = cursor(salt="a")
    assert own["luck_seed"] != own["world_seed"]
    thief = cursor(seed=int(own["luck_seed"]))
    assert thief["key"] == own["key"]
    assert thief["world"] != own["world"]

    fresh = cursor(salt="a", world="fresh")
    assert cursor(seed=int(fresh["luck_seed"]), world="fresh")["world"] != fresh["world"]

    clocks = []
    for seed, salt in ((0, "a"), (own["luck_seed"], None), (own["world_seed"], None), (0, None)):
        env = gym.make(DOORS, timing="random", stretch=50, salt=salt)
        env.reset(seed=int(seed))
        clocks.append(env.unwrapped.clock)
    assert all(clock.schedule_of(0) != clocks[0].schedule_of(0) for clock in clocks[1:])


@pytest.mark.parametrize("salt", [271828, b"271828", ["271828"], "", " "])
def test_a_bad_salt_is_refused_and_not_repeated(salt):
    with pytest.raises(clenvs.ConfigError, match="salt") as refusal:
        clenvs.evaluate(DOORS, "random", 1, env_kwargs={"salt": salt})
    assert "271828" not in str(refusal.value)


def test_a_users_domain_keeps_keywords_of_these_names():
    class Soup(Doors):
        def __init__(self, salt=0.0, timing="late"):
            super().__init__()
            self.recipe = salt, timing

        def settings(self):
            return {"recipe": self.recipe}

    clenvs.register("Toy/Soup-v0", Soup)
    env = gym.make("Toy/Soup-v0", salt=0.5, timing="early").unwrapped
    assert env.public_settings == {"recipe": (0.5, "early")}
    assert (env.clock.salt, env.clock.timing) == (None, "fixed")
