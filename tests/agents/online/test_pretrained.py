import importlib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import clenvs
from clenvs.agents.online.base import FOLDER, find_base
from clenvs.agents.online.learner import Online
from clenvs.core.config.errors import IncompatibleError
from tests.agents.online.lifetimes import phases, rewards
from tests.toys import DOORS

SCRIPTS = Path(__file__).parents[3] / "scripts"


class Dial(clenvs.Domain):
    """One hidden number sets all twenty values of the best action. Only reward tells of it."""

    observation_space = spaces.Box(0.0, 1.0, (1,))
    action_space = spaces.Box(-1.0, 1.0, (20,))

    def make_concept(self, world, concept, rng):
        return {"best": rng.uniform(-0.8, 0.8) * np.linspace(-1, 1, 20)}

    def begin(self, parameters, rng):
        self.best = parameters["best"]
        return rng.random(1)

    def step(self, action):
        return [0.0], -np.square(action - self.best).mean(), True


class Centre(clenvs.Agent):
    def act(self, observation, info):
        return np.zeros(20)


class Told(clenvs.Agent):
    privileged = True

    def act(self, observation, info):
        return self.told["best"]


DIAL = "Toy/Dial-v0"
clenvs.register(DIAL, Dial)
clenvs.register_agent("heuristic", Centre, DIAL)
clenvs.register_agent("oracle", Told, DIAL)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "dial.npz"
    options = "--worlds 48 --instances 4 --hidden 16 --context 2 --steps 200 --device cpu"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SCRIPTS / "training")
        patch.setattr("sys.argv", ["", DIAL, "--out", str(path), *options.split()])
        importlib.import_module("pretrain_online").main()
    return path


def test_the_stateless_arm_is_the_base_model_which_plays_like_the_heuristic(base):
    terms = {"schedule": phases(6)}
    stateless = rewards(DIAL, "online", range(4), terms, False, pretrained=base, noise=0)
    frozen = dict.fromkeys(("reward_lr", "hidden_lr", "context_lr", "noise"), 0)
    kept = rewards(DIAL, "online", range(4), terms, pretrained=base, **frozen)
    assert stateless == pytest.approx(kept, abs=1e-6)
    heuristic = clenvs.evaluate(DIAL, "heuristic", 4, env_kwargs=terms).stateful
    assert stateless == pytest.approx(heuristic, abs=0.02)


@pytest.mark.parametrize("name", ["online", "online-replay", "online-ewc", "online-cbp"])
def test_a_learner_finds_a_new_worlds_context_from_reward(base, name):
    earned = rewards(DIAL, name, range(6), {"schedule": phases(100)}, pretrained=base)
    assert earned[:, -20:].mean() > earned[:, :3].mean() / 2  # rewards are below 0


@pytest.mark.cuda
def test_cuda_plays_a_base_model_as_the_cpu_does(base):
    cpu, gpu = (
        rewards(DIAL, "online", range(4), {"schedule": phases(12)}, pretrained=base, device=device)
        for device in ("cpu", "cuda")
    )
    assert gpu == pytest.approx(cpu, abs=1e-3)


@pytest.mark.parametrize("name", ["poker", "spectrum", "sales", "cohort", "database", "codebase"])
def test_each_domain_finds_its_own_weights(name):
    with gym.make(f"CL/{name.title()}-v0") as env:
        agent = clenvs.make_agent("online", env, pretrained=True, device="cpu").batch
    own = np.load(FOLDER / f"{name}.npz")["weight0"]
    assert np.array_equal(agent.networks["weights"][0][0], own)


def test_another_id_with_the_same_spaces_gets_pokers_weights_only_by_name():
    clenvs.register("Toy/Lookalike-v0", "clenvs.domains.poker.domain:Poker")
    env = gym.make("Toy/Lookalike-v0")
    with pytest.raises(IncompatibleError, match="no pre-trained weights come for Toy/Lookalike"):
        clenvs.make_agent("online", env, pretrained=True)
    named = clenvs.make_agent("online", env, pretrained="poker", device="cpu").batch
    by_hand = Online(env.observation_space, env.action_space, [0], pretrained=True, device="cpu")
    for agent in (named, by_hand):
        own = np.load(FOLDER / "poker.npz")["weight0"]
        assert np.array_equal(agent.networks["weights"][0][0], own)


def test_the_weights_still_fit_cohorts_rules():
    result = clenvs.evaluate("cohort", "online", 8, agent_kwargs={"pretrained": True})
    assert result.gain.low > 0
    assert result.stateless_reward.mean > result.heuristic_reward.mean / 2


@pytest.mark.parametrize(
    ("id", "keywords", "error", "message"),
    [
        (
            DOORS,
            {"pretrained": True},
            IncompatibleError,
            "no pre-trained weights come for Toy/Doors",
        ),
        (
            DOORS,
            {},
            IncompatibleError,
            "has 1 inputs and 21 outputs, but these spaces need 5 and 5",
        ),
        (DIAL, {"hidden": 8}, clenvs.ConfigError, r"have hidden=\[16\], not \[8\]"),
        (DIAL, {"pretrained": 3}, clenvs.ConfigError, "true, false or the path"),
        (DIAL, {"pretrained": "none.npz"}, clenvs.ConfigError, "can't read the weights none.npz"),
    ],
)
def test_weights_that_dont_fit_get_one_line(base, id, keywords, error, message):
    with pytest.raises(error, match=message):
        clenvs.make_agent("online", gym.make(id), **{"pretrained": base, **keywords})


@pytest.mark.parametrize("kept", [0, 3, 500])
def test_a_cut_off_file_gets_one_line(base, tmp_path, kept):
    (tmp_path / "cut.npz").write_bytes(base.read_bytes()[:kept])
    with pytest.raises(clenvs.ConfigError, match=r"cut\.npz is not a file of weights"):
        find_base(tmp_path / "cut.npz", 1, 21)


def test_a_row_of_the_table_is_what_evaluate_gives(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS / "experiments")
    script = importlib.import_module("learners_table")
    row = script.Arm("sales", 0.05, 3)
    cells = script.line(row, [script.play(arm, 0) for arm in script.needs(row)]).split(" | ")
    result = clenvs.evaluate("sales", "online", 3, env_kwargs={"stretch": 0.05})
    assert cells[4] == f"{result.reward.mean:.3f}"
    assert cells[5].strip("*") == script.shown(result.gain, 3)
