"""The oracle's actions, against oracles that are asked in a loop of the test's own."""

import gymnasium as gym
import minari
import numpy as np
import pytest

import clenvs
from tests import toys
from tests.contract import BRIEF
from tests.histories import instance_rewards, row


class Counter(clenvs.Agent):
    """Tries door 1 and then door 2, and starts again only when it has seen an instance end."""

    tries = 0

    def act(self, observation, info):
        self.tries += 1
        return self.tries

    def learn(self, step):
        if step.done:
            self.tries = 0


class Masked(clenvs.Agent):
    """Asks for door 0 whether or not that has been tried."""

    def act(self, observation, info):
        return 0


class Fails(clenvs.Agent):
    def act(self, observation, info):
        raise KeyError("door")


class Mumbler(clenvs.Agent):
    def act(self, observation, info):
        return ["call", "call", "hmm"][self.rng.integers(3)]


class Asker(clenvs.Agent):
    def act(self, observation, info):
        return "SELECT 1"


def doors_with(oracle):
    id = f"Toy/Doors{oracle.__name__}-v0"
    clenvs.register(id, toys.Doors)
    clenvs.register_agent("oracle", oracle, id)
    return id


def assert_labels_are_the_oracles(episode, id, seed, **env_kwargs):
    """A new oracle is led through each instance, and asked wherever a label is known."""
    env, infos, done = gym.make(id, **env_kwargs), episode.infos, True
    for t, action in enumerate(episode.actions):
        if done:
            observation, info = env.reset(seed=None if t else seed)
            oracle, on_path = clenvs.make_agent("oracle", env, seed), True
        assert infos["oracle_path"][t] == on_path
        assert infos["oracle_known"][t] or not on_path
        label = row(infos["oracle_action"], t)
        if infos["oracle_known"][t]:
            np.testing.assert_equal(label, oracle.act(observation, info))
        else:
            assert not label
        on_path = on_path and np.array_equal(label, action)
        observation, _, terminated, truncated, info = env.step(action)
        done = terminated or truncated
    env.close()


@pytest.mark.parametrize(
    ("name", "agent", "share_off_path"),
    [
        ("Poker", "random", (1, 1)),
        ("PokerText", "heuristic", (1, 1)),
        ("PokerText", Mumbler, (0.2, 0.9)),
        ("Database", "heuristic", (1, 1)),
        ("Database", "random", (0.05, 0.95)),
        ("DatabaseText", "heuristic", (0, 0)),
        ("Codebase", "heuristic", (0, 0)),
        ("CodebaseText", "heuristic", (0, 0)),
        ("SalesText", Asker, (0, 0)),
    ],
)
def test_off_its_path_the_oracle_is_asked_only_where_it_can_know(
    name, agent, share_off_path, tmp_path
):
    id, given = f"CL/{name}-v0", {"schedule": BRIEF, "stretch": 8 if "Poker" in name else 1}
    episode = clenvs.histories(id, agent, tmp_path, 2, env_kwargs=given)[1]
    assert_labels_are_the_oracles(episode, id, 1, **given)
    off_path = ~episode.infos["oracle_path"][:-1]
    low, high = share_off_path
    assert off_path.any()
    assert low <= episode.infos["oracle_known"][:-1][off_path].mean() <= high
    if agent is Mumbler:
        is_lost = [text.startswith("Not understood") for text in episode.observations]
        assert not episode.infos["oracle_known"][is_lost].any()


@pytest.mark.parametrize("form", ["", "Text"])
@pytest.mark.parametrize("name", ["Poker", "Spectrum", "Sales", "Cohort", "Database", "Codebase"])
def test_the_oracles_own_history_is_labelled_with_its_own_actions(name, form, tmp_path):
    id = f"CL/{name}{form}-v0"
    for episode in clenvs.histories(id, "oracle", tmp_path, 2, env_kwargs={"schedule": BRIEF}):
        assert episode.infos["oracle_known"][:-1].all()
        for t, action in enumerate(episode.actions):
            np.testing.assert_equal(row(episode.infos["oracle_action"], t), action)


def test_the_labels_follow_the_drift_and_leave_the_agent_alone(tmp_path):
    labelled = clenvs.histories(toys.DOORS, "random", tmp_path / "with", 3)
    bare = clenvs.histories(toys.DOORS, "random", tmp_path / "without", 3, oracle=False)
    for episode, twin in zip(labelled, bare, strict=True):
        assert_labels_are_the_oracles(episode, toys.DOORS, episode.id)
        assert len(set(episode.infos["oracle_action"][:-1])) == 3
        np.testing.assert_equal(episode.actions, twin.actions)
        np.testing.assert_equal(instance_rewards(episode), instance_rewards(twin))
        assert not any(key.startswith("oracle") for key in twin.infos)


def test_an_oracle_with_memory_is_not_believed_off_its_path_and_starts_each_instance_anew(tmp_path):
    id = doors_with(Counter)
    (episode,) = clenvs.histories(id, "random", tmp_path, 1, env_kwargs={"stretch": 3})
    assert_labels_are_the_oracles(episode, id, 0, stretch=3)
    assert set(episode.infos["oracle_action"]) == {0, 1, 2}
    np.testing.assert_equal(episode.infos["oracle_known"], episode.infos["oracle_path"])


def test_a_masked_answer_of_the_oracles_is_written_as_it_would_be_played(tmp_path):
    (episode,) = clenvs.histories(doors_with(Masked), toys.First, tmp_path, 1)
    assert episode.actions.any()
    np.testing.assert_equal(episode.infos["oracle_action"][:-1], episode.actions)


def test_an_oracle_that_raises_is_named_and_not_the_agent(tmp_path):
    with pytest.raises(clenvs.AgentError, match=r"^the oracle raised KeyError.*--no-oracle"):
        clenvs.histories(doors_with(Fails), "random", tmp_path, 1)


def test_the_command_says_where_labels_are_missing(cli, tmp_path):
    options = "--agent", "random", "--seeds", 1, "--out", tmp_path
    assert "Toy/Bare-v0 has no oracle" in cli("histories", toys.BARE, *options)[1]
    assert "infos['oracle_known'] marks them" in cli("histories", doors_with(Counter), *options)[1]


def test_the_command_counts_the_labels_off_the_oracles_path(cli, tmp_path):
    options = "--agent", "random", "--seeds", 3, "--batch-size", 2, "--out", tmp_path
    _, out, _ = cli("histories", toys.DOORS, *options)
    data = minari.MinariDataset(tmp_path / "doors-random-v0/data")
    off_path = sum((~episode.infos["oracle_path"][:-1]).sum() for episode in data)
    assert f"\n{off_path} are in states that its own play would not have reached" in out
