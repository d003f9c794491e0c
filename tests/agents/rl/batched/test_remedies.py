"""Each remedy does what it is for."""

import pytest
import torch

import clenvs
from clenvs.agents import Remedy
from clenvs.agents.neural import networks
from tests.agents.online.lifetimes import phases
from tests.agents.rl.batched.tasks import CORRIDOR, LEARNERS, SORTING, arm, played

OFF = [
    {"name": "ewc", "strength": 0, "period": 2},
    {"name": "replay", "strength": 0},
    {"name": "shrink-perturb", "shrink": 0, "perturb": 0, "period": 1},
    {"name": "l2-init", "strength": 0},
    {"name": "cbp", "replacement": 0},
]


@pytest.mark.parametrize("name", LEARNERS)
def test_at_no_strength_they_change_nothing(name):
    plain, remedied = (
        played(SORTING, name, 20, remedies=each).agent.population.networks for each in ((), OFF)
    )
    torch.testing.assert_close(remedied["parameters"], plain["parameters"])


@pytest.mark.parametrize(("name", "own"), [("batch-ppo", {"ent_coef": 0.2}), ("pqn", {})])
def test_replay_and_ewc_keep_a_concept_that_left(name, own):
    def probes(*remedies):
        keywords = {"track_inputs": False, "batch_size": 64, "learning_rate": 0.03, **own}
        terms = {"schedule": phases(62, 56)}
        played = arm(SORTING, name, range(3), terms, probes=4, remedies=remedies, **keywords)
        return played.probes[:, -1].mean(0)

    lost, _ = probes()
    for remedy in {"name": "replay", "replayed": 32}, {"name": "ewc", "period": 30, "strength": 3}:
        kept, learned = probes(remedy)
        assert kept > lost + 0.2
        assert learned > 0.6 or (name, remedy["name"]) == ("batch-ppo", "ewc")


class Kill(Remedy):
    """Stands for a long life: after the first update, no hidden unit is ever active."""

    def after_update(self, update):
        if (first := update.where(update.number == 1)) is not None:
            update.networks["biases"][0].sub_(8 * first)


@pytest.mark.parametrize(
    "remedy",
    [
        None,
        {"name": "redo", "period": 5},
        {"name": "cbp", "replacement": 0.05, "maturity": 10},
        {"name": "shrink-perturb", "shrink": 0.1, "perturb": 0.1, "period": 2},
        {"name": "l2-init", "strength": 0.01},
    ],
)
def test_a_dead_network_learns_again_with_a_remedy_and_not_without(remedy):
    keywords = {"remedies": [Kill, *[remedy] * bool(remedy)], "learning_rate": 0.05}
    played = arm(SORTING, "batch-ppo", range(2), {"schedule": phases(130)}, **keywords)
    reward, dormant = played.rewards[:, -20:].mean(), played.logs["dormant_share"][:, 128].mean()
    assert (reward > 0.7 and dormant < 0.8) if remedy else (reward < 0.4 and dormant == 1)


def test_redo_changes_no_output_and_restarts_the_optimiser_for_its_units_alone():
    class Half(Remedy):
        def before_update(self, update):
            update.networks["biases"][0][..., :8] = -100 * (update.number == 4).all().item()

    def population(*remedies):
        return played(SORTING, "batch-ppo", 9, remedies=[Half, *remedies]).agent.population

    plain, renewed = population(), population({"name": "redo", "period": 4, "threshold": 0})
    inputs = torch.rand(3, 50, 6)
    torch.testing.assert_close(renewed.outputs(inputs), plain.outputs(inputs))
    assert networks.forward(renewed.networks, inputs).hidden[0][..., :8].any()
    means, squares = map(renewed.layers, renewed.networks["optimiser"][:2])
    assert not means[0][..., :8].any()
    assert not means[1][:, :8].any()
    assert means[0][..., 8:].any()
    for own, before in zip(squares[:2], plain.layers(plain.networks["optimiser"][1]), strict=False):
        torch.testing.assert_close(own[:, 0, 0], before.mean((1, 2)), rtol=1e-4, atol=0)


@pytest.mark.parametrize(
    ("hook", "change"),
    [
        ("before_step", lambda u: setattr(u, "gradients", [0 * g for g in u.gradients])),
        ("after_update", lambda u: u.networks["weights"].__setitem__(1, 0 * u.parameters[1])),
    ],
)
def test_what_a_remedy_assigns_takes_effect(hook, change):
    remedy = type("Mine", (Remedy,), {hook: lambda self, update: change(update)})
    plain, held = (played(SORTING, "pqn", 6, remedies=r).agent.population for r in ((), remedy))
    assert plain.networks["weights"][1].any()
    assert not held.networks["weights"][1].any()


class Averaged(Remedy):
    """A user's, which assigns to its state and does not change it in place."""

    def start(self, networks):
        self.context = (networks["biases"][0].clone(),)
        self.count = torch.zeros(len(networks["biases"][0]))

    def after_update(self, update):
        self.context = (update.networks["biases"][0].clone().requires_grad_(),)
        self.count = self.count + 1


@pytest.mark.parametrize("given", [Averaged, Averaged(), f"{__name__}:Averaged"])
def test_a_users_remedy_has_state_for_each_world(given):

    population = played(CORRIDOR, "pqn", 12, range(5), remedies=[given, given]).agent.population
    assert len(set(population.updates)) > 1
    for key in ("count", "1.count"):
        assert population.networks[key][0].tolist() == population.updates.tolist()
    torch.testing.assert_close(
        population.networks["0.context"][0], population.networks["biases"][0]
    )


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"start": lambda self, _: setattr(self, "seen", [])}, "seen would be shared by all"),
        ({"start": lambda self, _: setattr(self, "net", torch.nn.Linear(1, 1))}, "net would be"),
        ({"start": lambda self, _: setattr(self, "pair", (1, []))}, "pair would be"),
        ({"after_update": lambda self, _: setattr(self, "t", 1)}, "t would be shared by all"),
        (
            {"start": Averaged.start, "after_update": lambda self, _: setattr(self, "count", 1)},
            "count must keep the same shape",
        ),
    ],
)
def test_state_that_no_world_owns_is_refused(members, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        played(SORTING, "pqn", 4, remedies=type("Mine", (Remedy,), members))
