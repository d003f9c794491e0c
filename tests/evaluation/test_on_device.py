"""The loop that keeps a domain and a learner on a device, against the loop on the host."""

import gc
import json
import pickle
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import clenvs
from clenvs import Phase
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.remedies.l2_init import L2Init
from clenvs.agents.online.learner import Online
from clenvs.agents.rl.batched.rollouts import Rollouts
from clenvs.agents.rl.meta_training import MetaTrainer, Recipe
from clenvs.core.config.errors import DivergenceWarning
from clenvs.evaluation.play import placement
from tests.devices import DEVICES, Tape, taped, traffic, with_graphs
from tests.lifetimes_on_devices import (
    CASES,
    FORAGE,
    POKER,
    SALES,
    SPECTRUM,
    arm_run,
    assert_alike,
    finished,
    terms,
)

cases = pytest.mark.parametrize("case", CASES)


@pytest.fixture
def between_hands(case, monkeypatch):
    """The one way in which the loops differ: on a device, an update waits for the end of a hand."""
    due = Rollouts.due

    def due_between_hands(rollouts, lanes, is_acting=True):
        rollouts.make_room(200)
        worlds = due(rollouts, lanes, is_acting)
        return worlds[[not rollouts.is_open([world]) for world in worlds]]

    if CASES[case][0] == POKER:
        monkeypatch.setattr(Rollouts, "due", due_between_hands)


@pytest.mark.parametrize("device", DEVICES)
@cases
def test_it_plays_learns_and_logs_as_on_the_host(case, device, between_hands):
    probes = int(CASES[case][0] != FORAGE)
    stateful, stateless = (
        [finished(arm_run(case, where, is_stateful, probes)) for where in (device, None)]
        for is_stateful in (True, False)
    )
    assert_alike(*stateful)
    assert_alike(*stateless)
    assert not np.array_equal(stateful[0].rewards, stateless[0].rewards)
    assert case == "rl2" or "loss" in stateful[0].logs


@cases
@pytest.mark.slow
def test_replayed_steps_and_updates_are_those_that_python_makes(case):
    probes, before = int(CASES[case][0] != FORAGE), Tape.replays
    with taped():
        replayed = finished(arm_run(case, "cpu", probes=probes))
    assert Tape.replays - before > replayed.rewards.shape[1]
    assert_alike(replayed, finished(arm_run(case, "cpu", probes=probes)), tolerance=0)


@cases
def test_an_instance_sends_nothing_and_fetches_its_results_once(case):
    run = arm_run(case, "cpu")
    for _ in range(2):  # small tables go to the device when they are first needed
        finished(arm_run(case, "cpu"))
    blank, count = run.player.snapshot(), len(run.schedule)
    with traffic() as counts:
        for instance in range(count):
            run.player.play(instance)
        run.player.restore(blank)
        run.player.play(0, concept=1, remember=False)
    assert counts == {"waits": count + 1}, counts.places


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        (lambda x: float(x[0]), "waits"),
        (lambda x: x[x > 0], "waits"),
        (lambda x: x.nonzero(), "waits"),
        (lambda x: x + torch.ones(2), "transfers"),
        (lambda x: x[[0, 1]], "transfers"),
        (lambda x: x[np.arange(2)], "transfers"),
        (lambda x: x.__setitem__(x.long(), 1), "transfers"),
    ],
)
def test_the_count_sees_each_kind(work, kind):
    values = torch.zeros(2)
    with traffic() as counts:
        work(values)
    assert counts.keys() == {kind}


def test_the_host_loop_is_what_the_count_would_catch():
    player = arm_run("pqn-poker", None).player
    with traffic() as counts:
        steps = player.play(0)[1].max()
    assert counts["waits"] >= steps > 1
    assert counts["transfers"] >= steps


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", ["all-remedies", "online-replay", "online-forage", "rl2"])
@pytest.mark.parametrize("moves", ["device to device", "device to host", "host to device"])
def test_a_checkpoint_goes_on_anywhere(case, moves, device, between_hands):
    first, second = (
        arm_run(case, device if at == "device" else None) for at in moves.split(" to ")
    )
    while first.played <= len(first.schedule) // 2:
        first.advance()
    second.resume(pickle.loads(pickle.dumps(first.checkpoint())))
    resumed = finished(second)
    np.testing.assert_allclose(resumed.rewards, finished(first).rewards, 2e-3, 2e-3)
    assert len(resumed.devices) == len(set(moves.split(" to ")))


@pytest.mark.parametrize("case", ["all-remedies", "online-replay"])
def test_a_world_does_not_depend_on_its_neighbours(case):
    among, alone = (finished(arm_run(case, "cpu", seeds=seeds)) for seeds in ([0, 1, 2], [1]))
    np.testing.assert_allclose(among.rewards[1], alone.rewards[0])


@pytest.mark.parametrize("device", DEVICES)
def test_evaluate_probes_worlds_that_drift_apart_and_keeps_their_agents(device):
    keywords = {"timing": "random", "schedule": [Phase(0, 8), Phase(1, 8)]}
    found, expected = (
        clenvs.evaluate(SPECTRUM, "online", 3, env_kwargs=keywords, probes=2, keep=True, **where)
        for where in ({"device": device}, {"agent_kwargs": {"device": "cpu"}})
    )
    assert found.gain.mean == pytest.approx(expected.gain.mean, abs=1e-3)
    np.testing.assert_allclose(found.retention, expected.retention, atol=1e-3)
    assert expected.devices == ("cpu",)
    assert found.devices[0].startswith(device)
    assert found.devices[0].endswith(", with the domain")
    for result in (found, expected):
        result.agents[1].rekey(0)
    first = gym.make_vec(SPECTRUM).reset(seed=1)
    actions = [result.agents[1].act(*first, np.arange(1)) for result in (found, expected)]
    assert np.array_equal(*actions)


def test_a_store_names_the_device(tmp_path):
    clenvs.evaluate(SALES, "online", 2, env_kwargs=terms(SALES), device="cpu").save(tmp_path)
    assert '"cpu, with the domain"' in (tmp_path / "manifest.json").read_text()
    results = clenvs.load(tmp_path)
    (result,) = (results[key] for key in results if key[1] == "online")
    assert result.devices == ("cpu, with the domain",)
    assert result.to_dict()["devices"] == ["cpu, with the domain"]


@pytest.mark.cuda
def test_the_command_line_keeps_the_domain_on_cuda(cli, tmp_path):
    arguments = "run", "sales", "--agent", "online", "--seeds", 4, "--device", "cuda", "--json"
    for more in (), ("--out", tmp_path):
        (device,) = json.loads(cli(*arguments, *more)[1])["devices"]
        assert device == f"cuda ({torch.cuda.get_device_name()}), with the domain"


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("id", [SPECTRUM, SALES])
def test_rl2_plays_other_action_spaces(id, device, tmp_path):
    recipe = Recipe(lanes=4, instances=4, steps=4, minibatches=1, width=8, memory=4)
    trainer = MetaTrainer(id, {}, recipe, 0, torch.device("cpu"))
    next(iter(trainer))
    trainer.network.save(weights := Path(tmp_path, "weights.npz"))
    keywords = {"env_kwargs": terms(id), "agent_kwargs": {"weights": weights}}
    with with_graphs(device):
        found = clenvs.evaluate(id, "rl2", 2, device=device, **keywords)
    np.testing.assert_allclose(
        found.stateful, clenvs.evaluate(id, "rl2", 2, **keywords).stateful, 1e-3
    )


@pytest.mark.parametrize("device", DEVICES)
def test_pictures_go_through_convolutions(device):
    keywords = {"agent_kwargs": {"n_steps": 40}, "env_kwargs": {**terms(FORAGE), "pixels": True}}
    with with_graphs(device):
        found = clenvs.evaluate(FORAGE, "batch-ppo", 2, lanes=2, device=device, **keywords)
    expected = clenvs.evaluate(FORAGE, "batch-ppo", 2, lanes=2, **keywords)
    np.testing.assert_allclose(found.stateful[:, :2], expected.stateful[:, :2], 1e-3)


@pytest.mark.parametrize("case", ["all-remedies", "online-replay", "rl2"])
def test_a_run_that_is_over_frees_the_device_without_the_collector(case):
    gc.disable()
    try:
        run = arm_run(case, "cpu")
        finished(run)
        held = [weakref.ref(each) for each in (run.player._form, run.player._lanes.states)]
        run.close()
        del run
        assert [each() for each in held] == [None, None]
    finally:
        gc.enable()


@pytest.mark.cuda
def test_graphs_outlive_those_of_another_run():
    first, second = arm_run("rl2", "cuda"), arm_run("rl2", "cuda")
    for _ in range(3):
        second.advance()
    expected = finished(first)
    first.close()
    torch.cuda.empty_cache()
    assert_alike(finished(second), expected)


def test_a_learner_that_diverges_is_reported():
    run = arm_run("online-sales", "cpu")
    run.player.agent.networks["biases"][-1] = run.player.agent.networks["biases"][-1].clone()
    run.player.agent.networks["biases"][-1][1] = torch.nan
    run.player.restore((run.player.agent.snapshot(), None))
    with pytest.warns(DivergenceWarning):
        run.advance()
    assert np.isfinite(run.arm.rewards[:, 0]).all()


class Counting(Remedy):
    def after_update(self, update):
        update.log(total=float(update.number.sum()))


class Stronger(L2Init):
    pass


class Mine(Online):
    pass


@pytest.mark.parametrize(
    ("agent", "more", "reason"),
    [
        (Mine, {}, "only batch-ppo, pqn, rl2 and the online learners"),
        ("pqn", {"agent_kwargs": {"n_steps": 4, "remedies": [Counting]}}, "the remedy Counting"),
        ("pqn", {"agent_kwargs": {"n_steps": 4, "remedies": [Stronger]}}, "the remedy Stronger"),
        ("online", {"agent_kwargs": {"horizon": 2}}, "its lanes update at different times"),
        ("online", {"wrappers": [clenvs.wrappers.History]}, "wrappers run on the host"),
    ],
)
def test_what_must_stay_on_the_host_says_why(agent, more, reason, capsys):
    placement._say.cache_clear()
    result = clenvs.evaluate(POKER, agent, 2, env_kwargs=terms(POKER), device="cpu", **more)
    assert result.devices == ("cpu",)
    assert capsys.readouterr().err.count(reason) == 1


def test_a_device_is_given_once():
    with pytest.raises(clenvs.ConfigError, match="device is given twice"):
        clenvs.evaluate(POKER, "online", device="cpu", agent_kwargs={"device": "auto"})
