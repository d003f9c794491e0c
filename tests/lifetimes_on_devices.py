"""Short lifetimes of each learner that can stay on a device."""

import numpy as np

from clenvs import Phase
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play import placement
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.device_player import DevicePlayer
from clenvs.evaluation.play.env_config import EnvConfig
from tests.devices import COMPILED

POKER, SPECTRUM, SALES, COHORT, FORAGE = COMPILED
SMALL = {"hidden": [8], "n_steps": 4, "batch_size": 8}
ON_POKER = {**SMALL, "n_steps": 8}
REMEDIES = [
    {"name": "replay", "capacity": 24, "replayed": 4},
    {"name": "ewc", "period": 2},
    {"name": "l2-init"},
    {"name": "shrink-perturb", "period": 2},
    {"name": "cbp", "replacement": 0.1, "maturity": 2},
    {"name": "redo", "period": 2, "threshold": 0.5},
    {"name": "experts"},
]
#: The id, the agent, the lanes of a world, and the agent's keywords.
CASES = {
    "pqn-poker": (POKER, "pqn", 4, ON_POKER),
    "pqn-one-lane": (POKER, "pqn", 1, ON_POKER),
    "ppo-poker": (POKER, "batch-ppo", 4, ON_POKER),
    "pqn-forage": (FORAGE, "pqn", 2, {**SMALL, "n_steps": 40, "batch_size": 40}),
    "ppo-spectrum": (SPECTRUM, "batch-ppo", 3, SMALL),
    "ppo-sales": (SALES, "batch-ppo", 3, SMALL),
    "ppo-cohort": (COHORT, "batch-ppo", 3, SMALL),
    **{
        each["name"]: (SPECTRUM, "batch-ppo", 4, {**SMALL, "n_steps": 2, "remedies": [each]})
        for each in REMEDIES
    },
    "all-remedies": (POKER, "pqn", 4, {**ON_POKER, "remedies": REMEDIES}),
    **{f"online-{id[3:-3].lower()}": (id, "online", 1, {}) for id in COMPILED},
    "online-replay": (POKER, "online-replay", 1, {"capacity": 6}),
    "online-ewc": (SPECTRUM, "online-ewc", 1, {"period": 3}),
    "online-cbp": (SALES, "online-cbp", 1, {"hidden": 8, "replacement": 0.1, "maturity": 2}),
    "online-experts": (SPECTRUM, "online-experts", 1, {}),
    "online-kernel": (SPECTRUM, "online-experts", 1, {"kernel_size": 3}),
    "rl2": (POKER, "rl2", 1, {}),
}


def terms(id):
    length = 2 if id == FORAGE else 12 if id == POKER else 7
    return {"schedule": [Phase(0, length), Phase(1, length)]}


def arm_run(case, device, stateful=True, probes=0, seeds=(0, 1, 2)):
    """With no ``device``, on the host."""
    id, agent, lanes, keywords = CASES[case]
    config = EnvConfig(id, terms(id), None, lanes)
    factory = AgentFactory(agent, id, {**keywords, "device": device or "cpu"}, device)
    run = ArmRun(
        config, factory, np.array(seeds), stateful, probes, None, True, placement.player_for
    )
    assert isinstance(run.player, DevicePlayer) == bool(device)
    return run


def finished(run):
    while not run.finished:
        run.advance()
    return run.finish()


def assert_alike(found, expected, tolerance=2e-3):
    close = {"rtol": tolerance, "atol": tolerance}
    np.testing.assert_allclose(found.rewards, expected.rewards, **close)
    if expected.probes is not None:
        np.testing.assert_allclose(found.probes, expected.probes, **close)
    assert found.logs.keys() == expected.logs.keys()
    for name, values in expected.logs.items():
        np.testing.assert_allclose(found.logs[name], values, 10 * tolerance, tolerance, True, name)
    assert np.array_equal(found.costs["steps"], expected.costs["steps"])
    assert found.warnings == expected.warnings == ()
