import math

import numpy as np
import pytest

import clenvs
from clenvs.agents.streams.finetune import Finetune
from clenvs.agents.streams.fourier import Fourier
from clenvs.core.agent.certificate import upper_limit
from clenvs.evaluation.certificates.carg import Gaps
from clenvs.evaluation.certificates.examination import Claim, Examination, Lifetime
from clenvs.evaluation.play.env_config import EnvConfig
from tests import images, toys
from tests.streams import SPLIT, STRIPES, phases

QUICK = {"schedule": phases(0, 1, 2, length=4), "batch_size": 256, "size": 8, "bandwidth": 2}
QUICK["noise"] = 0.2


def examine(agent, env=(), **keywords):
    options = {"env_kwargs": {**QUICK, **dict(env)}, "agent_kwargs": {"device": "cpu", **keywords}}
    return clenvs.examine(STRIPES, agent, 1, images=512, **options)


def claiming(base, bounds):
    return type("Claimant", (base,), {"certify": lambda self: bounds})


def test_a_method_that_lies_is_caught():
    found = examine(claiming(Finetune, {0: 0.01, 1: 0.01}), hidden=16, lr=0.05)
    assert found.verdict() == found.verdict(1.0) == "refuted"
    assert [(claim.phase, claim.task) for claim in found.claims] == [(1, 0), (2, 0), (2, 1)]
    assert found.refuted[0].flips > found.refuted[0].right / 2


@pytest.mark.parametrize(
    ("bounds", "verdict"),
    [({0: 0, 1: 0}, "holds"), ({0: 1, 1: 1}, "too loose"), ({0: 0}, "none"), (None, "none")],
)
def test_the_verdict_on_a_method_that_never_forgets(bounds, verdict):
    found = examine(claiming(Fourier, bounds))
    assert found.verdict() == verdict
    assert found.accuracy.mean == 1


@pytest.mark.parametrize("bounds", [{0: math.nan}, {0: -0.1}, {0: "low"}, [0.0]])
def test_a_malformed_certificate_is_the_agents_error(bounds):
    with pytest.raises(clenvs.AgentError, match="must map tasks to bounds"):
        examine(claiming(Fourier, bounds))


def test_a_certificate_has_only_the_counted_memory():
    class Hoarder(Fourier):
        not_memory = (*Fourier.not_memory, "hoard")
        hoard = None

        def train(self, batch):
            self.hoard = batch
            super().train(batch)

        def certify(self):
            return dict.fromkeys(self.ended, 0.5 if self.hoard is None else 0.0)

    assert {claim.bound for claim in examine(Hoarder).claims} == {0.5}


def test_held_out_examples_give_an_honest_bound_on_heavy_forgetting():
    found = examine("finetune", hidden=16, lr=0.05, holdout=100)
    assert (found.verdict(), found.stores_examples) == ("too loose", True)
    assert found.claims[0].bound >= found.claims[0].flips / found.claims[0].right > 0.5


def test_margins_certify_class_means_while_groups_lie_apart_and_store_no_example():
    clear, blurred = (examine("frozen-ncm", {"noise": n}, holdout=100) for n in (0.2, 5))
    assert (clear.verdict(0.3), clear.stores_examples) == ("holds", False)
    assert clear.memory_bytes < 100 * 8 * 8 * 4
    assert all(c.bound > c.flips / c.right > 0.1 for c in blurred.claims)


@pytest.mark.parametrize("name", ["frozen-ncm", "frozen-ridge"])
def test_structure_certifies_a_frozen_method_that_is_told_the_task(name):
    claims = examine(name, {"scenario": "task", "noise": 5}).claims
    assert [(claim.bound, claim.flips) for claim in claims] == [(0, 0)] * 3


def test_accuracy_is_final_reward_and_no_image_counts_twice():
    env = {**images.small(), "batch_size": 10, "schedule": phases(0, 1)}
    options = {"env_kwargs": env, "agent_kwargs": {"hidden": 8, "holdout": 5, "device": "cpu"}}
    found = clenvs.examine(SPLIT, "replay", 1, **options)
    result = clenvs.evaluate(SPLIT, "replay", 1, **options)
    assert found.accuracy.mean == pytest.approx(result.final_reward.mean)
    assert found.memory_bytes == pytest.approx(result.cost.memory_bytes, rel=0.01)
    assert found.claims[0].right == round(20 * result.retention[0, 0, 0])


def test_only_streams_have_certificates():
    with pytest.raises(clenvs.ConfigError, match="certificates are for image streams"):
        clenvs.examine(toys.DOORS, "random")


def method(name, accuracy, bound=None, flips=0, size=100, stores=False, role="method", claims=1):
    made = [] if bound is None else [Claim(0, 1, 0, bound, flips, 1000)] * claims
    return Examination(name, role, [Lifetime(accuracy, size, made, 0, stores)])


def test_limits_are_corrected_for_the_number_of_claims():
    one, many = (method("a", 1, bound=0.005, flips=11, claims=count) for count in (1, 20))
    assert (one.verdict(), many.verdict()) == ("refuted", "too loose")
    assert many.least_tolerance == pytest.approx(upper_limit(11, 1000, 0.05 / 20))


def test_carg_by_hand(tmp_path):
    methods = [
        method("joint", 0.99, 0.0, size=9000, stores=True, role="upper bound"),
        method("control", 1.0, 0.0, role="control"),
        method("replay", 0.9, 0.05, size=1000, stores=True),
        method("liar", 0.6, 0.0, flips=500),
        method("frozen", 0.25, 0.01, size=10),
    ]
    gaps = Gaps(EnvConfig(STRIPES).terms, 0.02, {each.agent: each for each in methods})
    assert gaps.carg.mean == pytest.approx(0.99 - 0.25)
    assert gaps.carg_exemplar_free.mean == pytest.approx(0.6 - 0.25)
    assert gaps.gap(tolerance=0.05).mean == pytest.approx(0.99 - 0.9)
    assert gaps.gap(memory_bytes=1000).mean == pytest.approx(0.9 - 0.25)
    assert gaps.gap(tolerance=0.005) is None
    steps = gaps.plot(tmp_path / "carg.png").axes[0].patches[0].get_data()
    np.testing.assert_allclose(steps.values, [np.nan, 0.74, 0.09])
    np.testing.assert_allclose(steps.edges, [0.001, 0.01, 0.05, 1])
