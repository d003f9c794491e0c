import json
import sys

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium import spaces

import clenvs
from clenvs.evaluation.histories import episodes
from tests import toys
from tests.histories import assert_replays, instance_rewards, row


class Scribbler(toys.BatchLatest):
    """Writes into all that it is given."""

    def act(self, observations, info, lanes):
        observations[:], info["action_mask"][:] = 7, 0
        return super().act(observations, info, lanes)

    def learn(self, step, lanes):
        super().learn(step, lanes)
        step.next_observation[:], step.reward[:] = 7, 7


class Breaks(toys.First):
    def act(self, observation, info):
        return 1 // (info["instance"] < 5) - 1


class Crowd(clenvs.BatchAgent):
    """Asks in all lanes for the door that paid last in any, or now and then for another."""

    shared, door = True, 0

    def act(self, observations, info, lanes):
        return np.where(self.rng.random(lanes) < 0.3, self.rng.integers(lanes, 4), self.door)

    def learn(self, step, lanes):
        if step.done.any():
            self.door = step.info["target"][step.done][-1]


class Diverges(toys.First):
    def learn(self, step):
        self.log(loss=np.nan)


class Echo(clenvs.Domain):
    """Shows one fixed observation, whatever its space."""

    action_space, max_steps, phase_length = spaces.Box(-1.0, 1.0, (2,)), 2, 1

    def __init__(self, space):
        self.observation_space = space

    def make_world(self, rng):
        return None

    def make_concept(self, world, concept, rng):
        return {}

    def begin(self, parameters, rng):
        self.observation_space.seed(int(rng.integers(1000)))
        return self.observation_space.sample()

    def step(self, action):
        return self.observation_space.sample(), float(action.sum()), False


class Beyond(clenvs.Agent):
    def act(self, observation, info):
        return np.array([5.0, 0.5])


class Says(clenvs.Agent):
    def act(self, observation, info):
        return "☃\0\ud800"


ECHO = "Toy/Echo-v0"
clenvs.register(ECHO, Echo)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_minari_finds_and_loads_what_the_command_wrote(cli, tmp_path, monkeypatch):
    options = "--seeds [4,9] --schedule abrupt --env-arg split=train --env-arg timing=random"
    status, out, _ = cli("histories", toys.DOORS, *options.split(), "--out", tmp_path / "root")
    assert status == 0
    assert "doors-adaptive-v0: 2 episodes" in out
    assert "every step has the oracle's action" in out

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "root"))
    assert list(minari.list_local_datasets()) == ["doors-adaptive-v0"]
    data = minari.load_dataset("doors-adaptive-v0")
    assert data.spec.total_steps == sum(map(len, data))
    assert data.observation_space == toys.Doors.observation_space
    for episode, own in zip(data, data.storage.get_episode_metadata([0, 1]), strict=True):
        assert own["world"] == own["seed"] == [4, 9][episode.id]
        assert_replays(episode, data.recover_environment(), own["seed"])
    made = data.storage.metadata["clenvs"]
    assert (made["env"]["split"], made["env"]["timing"]) == ("train", "random")
    assert made["agent"] == {"name": "adaptive", "revision": 1, "keywords": {}, "privileged": False}
    assert len(minari.combine_datasets([data, data], "twice-v0")) == 4


@pytest.mark.parametrize("agent", ["random", "adaptive", "oracle", toys.BatchLatest, toys.Latest])
def test_the_rewards_are_those_of_evaluate(agent, tmp_path):
    given = {"env_kwargs": {"schedule": "gradual", "timing": "random"}}
    data = clenvs.histories(toys.DOORS, agent, tmp_path, 5, batch_size=2, **given)
    expected = clenvs.evaluate(toys.DOORS, agent, 5, **given).stateful
    np.testing.assert_array_equal([instance_rewards(episode) for episode in data], expected)


def test_each_lane_is_an_episode_that_names_its_world(tmp_path):
    given = {"env_kwargs": {"schedule": "gradual", "timing": "random"}, "lanes": 3}
    data = clenvs.histories(toys.DOORS, Crowd, tmp_path, [2, 7, 4], batch_size=2, **given)
    named = list(data.storage.get_episode_metadata(range(9)))
    assert [(own["lifetime"], own["lane"]) for own in named] == [
        (seed, lane) for seed in (2, 7, 4) for lane in range(3)
    ]
    for episode, own in zip(data, named, strict=True):
        assert_replays(episode, data.recover_environment(world=own["world"]), own["seed"])
        ends = episode.infos["terminated"]
        np.testing.assert_equal(episode.infos["oracle_action"][ends], episode.infos["target"][ends])
    rewards = np.reshape([instance_rewards(episode) for episode in data], (3, 3, -1))
    expected = clenvs.evaluate(toys.DOORS, Crowd, [2, 7, 4], **given).stateful
    np.testing.assert_array_equal(rewards.mean(axis=1), expected)


def test_a_learner_that_diverges_is_reported(cli, tmp_path):
    id = "Toy/Diverging-v0"
    clenvs.register(id, toys.Doors)
    clenvs.register_agent("diverges", Diverges, id)
    options = "--agent", "diverges", "--seeds", 1, "--json"
    _, out, error = cli("histories", id, *options, "--out", tmp_path)
    assert "may have diverged" in error
    assert "may have diverged" in json.loads(out)["warnings"][0]


def test_a_small_buffer_is_written_in_pieces_to_the_same_effect(tmp_path, monkeypatch):
    given = {"env_kwargs": {"stretch": 0.25}}
    whole = clenvs.histories(toys.DOORS, "random", tmp_path / "whole", 3, **given)
    held, flush = [], episodes.Episodes._flush
    monkeypatch.setattr(episodes, "BUFFER_BYTES", 1)
    monkeypatch.setattr(
        episodes.Episodes, "_flush", lambda self: (held.append(self._steps.bytes), flush(self))
    )
    pieces = clenvs.histories(toys.DOORS, "random", tmp_path / "pieces", 3, batch_size=2, **given)
    assert len(held) > 20
    assert max(held) < 2000
    np.testing.assert_equal(list(map(vars, pieces)), list(map(vars, whole)))
    assert pieces.filter_episodes(lambda episode: True).total_steps == whole.total_steps


def test_a_masked_action_is_written_as_played_and_as_chosen(tmp_path):
    (episode,) = clenvs.histories(toys.DOORS, toys.First, tmp_path, 1)
    second_tries = episode.infos["action_mask"][:-1, 0] == 0
    assert second_tries.any()
    assert episode.actions.tolist() == second_tries.astype(int).tolist()
    assert not episode.infos["chosen_action"].any()


def test_poker_replaces_a_masked_action_by_its_own_rule(tmp_path):
    class Unmasked(clenvs.Agent):
        def act(self, observation, info):
            return self.rng.integers(6)

    (episode,) = clenvs.histories("poker", Unmasked, tmp_path, 1, oracle=False)
    chosen = episode.infos["chosen_action"][:-1]
    assert (chosen != episode.actions).sum() > 20
    assert_replays(episode, gym.make("CL/Poker-v0"), 0)
    expected = clenvs.evaluate("poker", Unmasked, 1).stateful[0]
    np.testing.assert_array_equal(instance_rewards(episode), expected)


def test_an_agent_that_writes_into_its_arguments_changes_no_record(tmp_path):
    data = clenvs.histories(toys.DOORS, Scribbler, tmp_path, 2)
    assert_replays(data[1], gym.make(toys.DOORS), 1)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 255, (40, 40, 3), np.uint8),  # which Minari would make a JPEG of
        spaces.Discrete(5, start=-2),
        spaces.MultiBinary((2, 3)),
        spaces.Dict(a=spaces.MultiDiscrete([3, 4]), b=spaces.Dict(c=spaces.Text(5))),
        spaces.Tuple([spaces.Discrete(3), spaces.Dict(a=spaces.Box(0.0, 1.0, (2,)))]),
    ],
    ids=lambda space: type(space).__name__,
)
def test_any_space_comes_back_exactly(space, tmp_path):
    data = clenvs.histories(ECHO, Beyond, tmp_path, 1, env_kwargs={"space": space})
    (episode,), env = data, gym.make(ECHO, space=space)
    assert data.observation_space == space
    assert data.env_spec is None
    np.testing.assert_equal(row(episode.observations, 0), env.reset(seed=0)[0])
    np.testing.assert_equal(row(episode.observations, 1), env.step(episode.actions[0])[0])
    assert episode.actions[0].tolist() == [1.0, 0.5]
    assert episode.infos["truncated"][:4].tolist() == [False, True, False, True]


def test_a_space_that_minari_lacks_is_refused(tmp_path):
    space = spaces.Sequence(spaces.Discrete(2))
    with pytest.raises(clenvs.ConfigError, match="Minari can't store Sequence"):
        clenvs.histories(ECHO, Beyond, tmp_path, 1, env_kwargs={"space": space})
    assert not list(tmp_path.iterdir())


def test_characters_that_hdf5_lacks_are_escaped_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="backslash escape"):
        data = clenvs.histories("spectrumtext", Says, tmp_path, 1, env_kwargs={"schedule": "short"})
    assert set(data[0].actions) == {"☃\\x00\\ud800"}
    assert "MARK" in data.storage.metadata["clenvs"]["instructions"]


def test_a_salt_is_played_and_never_written(cli, tmp_path):
    options = "--seeds 1 --json --env-arg salt=pepper"
    _, out, _ = cli("histories", toys.DOORS, *options.split(), "--out", tmp_path)
    data = minari.MinariDataset(json.loads(out)["path"])
    assert_replays(data[0], gym.make(toys.DOORS, salt="pepper"), 0)
    assert not any(b"pepper" in content for content in [out.encode(), *files(tmp_path).values()])
    assert json.loads(out)["env"]["salt_digest"]
    assert data.env_spec is None  # it would make other worlds


def test_a_data_set_is_never_overwritten_and_may_have_neighbours(cli, tmp_path):
    command = "histories", toys.DOORS, "--out", tmp_path
    assert cli(*command, "--seeds", 1)[0] == 0
    before = files(tmp_path)
    status, _, error = cli(*command, "--seeds", 2)
    assert (status, files(tmp_path)) == (2, before)
    assert "doors-adaptive-v0 exists already" in error
    assert cli(*command, "--seeds", 2, "--name", "mine/doors-v1")[0] == 0
    assert before.items() < files(tmp_path).items()
    assert minari.MinariDataset(tmp_path / "mine/doors-v1/data").spec.namespace == "mine"


def test_a_run_that_fails_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(episodes, "BUFFER_BYTES", 1)
    with pytest.raises(clenvs.AgentError, match="instance 5"):
        clenvs.histories(toys.DOORS, Breaks, tmp_path, 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--name doors", "name looks like"),
        ("--name ../doors-v0", "name looks like"),
        ("--batch-size 0", "batch_size"),
        ("--lanes 0", "lanes"),
        ("--lanes 2", "can't be one learner for 2 lanes"),
        ("--agent-arg colour=1", "colour"),
        ("--out file", "can't write the data set in"),
    ],
)
def test_a_mistake_is_one_line(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    status, _, error = cli("histories", toys.DOORS, "--out", "root", *options.split())
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert not (tmp_path / "root").exists()


@pytest.mark.parametrize("package", ["minari", "h5py"])
def test_a_missing_extra_is_named(cli, tmp_path, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    status, _, error = cli("histories", toys.DOORS, "--out", tmp_path)
    assert status == 2
    assert f"{package} is missing: install the extra 'minari'" in error
