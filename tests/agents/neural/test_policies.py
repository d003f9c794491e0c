import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions

from clenvs.agents.neural.policies import ActionValues, clipped_objective, policy_for
from tests.agents.online.lifetimes import ACTIONS


def drawn(actions, rows=6):
    torch.manual_seed(0)
    policy = policy_for(ACTIONS[actions])
    outputs = torch.randn(1, policy.width).expand(rows, -1).clone()
    legal = np.tile(policy.legal([[1, 0, 1]]), (rows, 1))
    uniform = np.random.default_rng(0).random((rows, policy.draws))
    played, goals = policy.sample(outputs.numpy(), legal, uniform)
    assert all(action in policy.space for action in played[:50])
    return policy, outputs, torch.tensor(legal).float(), torch.tensor(goals).float()


def by_pytorch(actions, outputs, legal, goals):
    """Log-probabilities and entropies."""
    if actions == "binary":
        distribution, value = distributions.Bernoulli(logits=outputs), goals
    elif actions == "box":
        distribution = distributions.Normal(outputs[:, :2], (outputs[:, 2:] - 1.5).exp())
        value = goals[:, :2]
    else:
        logits = outputs.masked_fill(legal == 0, -1e9).view(len(outputs), -1, 3)
        distribution = distributions.Categorical(logits=logits)
        value = goals.view_as(logits).argmax(2)
    return distribution.log_prob(value).sum(1, True), distribution.entropy().sum(1, True)


@pytest.mark.parametrize("actions", ACTIONS)
def test_the_clipped_objective_and_its_gradient_are_autograds(actions):
    policy, outputs, legal, goals = drawn(actions, 40)
    own = outputs.clone().requires_grad_()
    log_probs, entropy = by_pytorch(actions, own, legal, goals)
    old, advantages = log_probs.detach() + 0.3 * torch.randn(40, 1), torch.randn(40, 1)
    ratios = (log_probs - old).exp()
    loss = -torch.minimum(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages) - 0.1 * entropy
    found = clipped_objective(policy.likelihood(outputs, legal, goals), old, advantages, 0.2, 0.1)
    torch.testing.assert_close(found, (loss, *torch.autograd.grad(loss.sum(), own)))


@pytest.mark.parametrize("actions", ACTIONS)
def test_draws_follow_the_likelihood_and_scores_its_fisher_information(actions):
    policy, outputs, legal, goals = drawn(actions, 20_000)
    likelihood = policy.likelihood(outputs, legal, goals)
    assert (likelihood.log_probs + likelihood.entropy).mean().abs() < 0.03
    scores = policy.scores(outputs, legal, torch.randn_like(outputs).sign())
    expected = likelihood.log_prob_gradients.square().mean(0)
    torch.testing.assert_close(scores.square().mean(0), expected, rtol=0.1, atol=0.005)


@pytest.mark.parametrize(
    ("exploration", "shares"), [(0, [0, 0.5, 0, 0.5]), (0.3, [0.1, 0.45, 0, 0.45])]
)
def test_action_values_are_greedy_among_legal_actions_and_draw_ties(exploration, shares):
    head = ActionValues(spaces.Discrete(4, start=5))
    values, legal = (np.tile(row, (4000, 1)) for row in (np.float32([0, 1, 9, 1]), [1, 1, 0, 1]))
    uniform = np.random.default_rng(0).random((4000, 2))
    actions, goals = head.sample(values, legal, uniform, exploration)
    assert goals.mean(0) == pytest.approx(shares, abs=0.03)
    assert not goals[:, 2].any()
    assert np.array_equal(actions, 5 + goals.argmax(1))
    assert (head.best(values, legal) == 1).all()
