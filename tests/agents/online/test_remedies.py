import numpy as np
import pytest
import torch

from clenvs.agents.neural.heads import head_for
from tests.agents.online.lifetimes import ACTIONS, CUES, phases, played, rewards

BOX = {"actions": "box", "schedule": phases(20, 20)}


@pytest.mark.parametrize(
    ("name", "knob"),
    [("online-replay", "strength"), ("online-ewc", "strength"), ("online-cbp", "replacement")],
)
def test_a_remedy_changes_the_weights_unless_its_strength_is_0(name, knob):
    def weights(name, **keywords):
        return played(CUES, name, 20, env_kwargs=BOX, **keywords).agent.networks["weights"]

    plain = weights("online")
    torch.testing.assert_close(weights(name, **{knob: 0}), plain)
    assert (weights(name)[-1] - plain[-1]).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("name", "keywords"), [("online-replay", {"strength": 2}), ("online-ewc", {"period": 20})]
)
def test_replay_and_ewc_keep_more_of_a_concept_that_left(name, keywords):
    schedule = [*phases(80, 20), {"concept": 0, "instances": 3}]
    env_kwargs = {"actions": "box", "schedule": schedule}
    plain = rewards(CUES, "online", range(8), env_kwargs)[:, -3:].mean()
    assert rewards(CUES, name, range(8), env_kwargs, **keywords)[:, -3:].mean() > plain + 0.05


def test_no_strength_makes_ewc_overshoot():
    assert rewards(CUES, "online-ewc", range(3), BOX, strength=1e12, period=5).min() > -1


@pytest.mark.parametrize("actions", ["discrete", "multi", "binary"])
def test_scores_have_the_fisher_information_as_their_covariance(actions):
    head = head_for(ACTIONS[actions])
    outputs, legal = torch.linspace(-1, 1, head.width), torch.tensor(head.possible)
    signs = torch.cartesian_prod(*[torch.tensor([-1.0, 1.0])] * head.width)
    scores = head.scores(outputs.expand_as(signs), legal, signs)
    fisher = torch.autograd.functional.jacobian(lambda z: head.predict(z, legal), outputs)
    torch.testing.assert_close(scores.T @ scores / len(signs), fisher)


def test_the_reservoir_samples_the_whole_lifetime():
    player = played(CUES, "online-replay", 0, range(24), BOX, capacity=5)
    seen = []
    for instance in range(21):
        player.play(instance, watch=lambda step, _: seen.append(step.observation["noise"][:, 0]))
    kept = player.agent.networks["reservoir"][0][:, :, 2].numpy()
    is_kept = (np.array(seen[:20])[..., None] == kept).any(2)  # instances by worlds
    assert (is_kept.sum(0) == 5).all()
    assert is_kept[:10].mean() == pytest.approx(0.25, abs=0.07)


def test_cbp_revives_dead_units():
    def dead_units(name):
        player = played(CUES, name, 2, env_kwargs=BOX, hidden=32)
        player.agent.networks["biases"][0][:, :, :8] = -100
        for instance in range(2, 60):
            player.play(instance)
        return (player.agent.networks["biases"][0] < -50).sum().item()

    assert (dead_units("online"), dead_units("online-cbp")) == (3 * 8, 0)


@pytest.mark.parametrize(
    ("name", "knob"), [("online-ewc", "strength"), ("online-cbp", "replacement")]
)
def test_a_setting_may_be_changed_after_the_start(name, knob):
    player = played(CUES, name, 0, env_kwargs=BOX)
    setattr(player.agent, knob, 0)
    for instance in range(20):
        player.play(instance)
    plain = played(CUES, "online", 20, env_kwargs=BOX).agent
    torch.testing.assert_close(player.agent.networks["weights"], plain.networks["weights"])
