import numpy as np
import pytest
import torch

from clenvs.agents.neural.structure.capacity import CapacityWarning
from clenvs.agents.streams.examples import Examples
from tests.architectures import copies, lifetime, logits, same
from tests.streams import SPLIT


def test_progressive_laterals_learn_and_are_read():
    life = lifetime("progressive").play()
    life.step()
    laterals = life.agent.own(1).laterals
    start = copies(laterals.parameters())
    life.play()
    assert len(laterals) == 2, "into the second layer and into the outputs"
    assert not any(map(torch.equal, start, laterals.parameters()))
    before = logits(life, seen := life.images(1), 1)
    life.agent.own(0).layers[0].weight.zero_()
    assert not torch.allclose(logits(life, seen, 1), before)


def test_expert_gate_needs_no_task_and_reports_its_two_errors_apart():
    life = lifetime("expert-gate", SPLIT, length=15, env={"scenario": "class"}, code=4).play(3)
    assert life.accuracy(0, 1, 2) > 0.95
    agent = life.agent
    assert (agent.reports[-1]["gate_error"], agent.reports[-1]["expert_error"]) == (0, 0)
    observation, labels = next(life.probes(0))
    assert observation["task"] == -1
    examples = Examples(life.images(0), torch.tensor(labels), 0)
    mislabelled = examples._replace(labels=1 - examples.labels)
    assert agent.errors(mislabelled) == {"gate_error": 0, "expert_error": 1}
    agent.own(0).autoencoder[-1].bias.fill_(50)
    assert agent.errors(examples) == {"gate_error": 1, "expert_error": 0}


def test_a_new_expert_starts_from_its_nearest_relative():
    life = lifetime("expert-gate", SPLIT, length=15, code=4).play(2)
    life.agent.lr = 1e-9
    life.step()
    new, relative = (life.agent.own(t).classifier.weights for t in (2, life.agent.relatives[2]))
    assert all(map(torch.allclose, new, relative))


def test_pathnet_keeps_its_size_freezes_the_winner_and_draws_the_rest_anew():
    life = lifetime("pathnet", modules=5, trial=1)
    agent = life.agent
    for _ in range(9):
        life.step()
    winner, first = agent.winner, [layers[0].weight for layers in agent.network.pool]
    before = copies(first)
    life.step()
    assert np.array_equal(agent.paths[0], winner)
    for module, weight in enumerate(first):
        assert agent.frozen[0, module] == (module in winner[0]) != weight.requires_grad
        assert torch.allclose(weight, before[module], atol=0.05) == (module in winner[0])
    assert len({report["parameters"] for report in life.play(2).agent.reports}) == 1


def test_a_tournament_replaces_the_less_accurate_path():
    life = lifetime("pathnet", length=100, modules=50, active=1, population=2, hidden=[4] * 5)
    life.step()
    agent = life.agent
    (loser, winner), paths = agent._rivals, agent.population.copy()
    agent._hits = [0.0] * agent.trial + [1.0] * (agent.trial - 1)
    life.step()
    assert np.array_equal(agent.population[winner], paths[winner])
    assert np.abs((agent.population[loser] - paths[winner] + 25) % 50 - 25).max() <= 2


def test_a_full_pathnet_says_so_and_reuses_frozen_modules():
    life = lifetime("pathnet", SPLIT, length=15, modules=1, active=1).play()
    frozen = copies(life.agent.network.pool.parameters())
    with pytest.warns(CapacityWarning, match="PathNet has run out of capacity at task 1"):
        life.play()
    assert same(frozen, life.agent.network.pool.parameters())
    assert life.accuracy(1) > 0.8
    assert [report["full"] for report in life.agent.reports] == [False, True]
