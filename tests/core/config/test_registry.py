import subprocess
import sys

import gymnasium as gym
import pytest

import clenvs
from clenvs import ConfigError
from clenvs.core.config.registry import resolve_id
from tests.toys import BARE, DOORS, BatchLatest, Doors, Latest, own_loop


def python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout


def test_importing_the_package_and_its_command_line_loads_nothing_heavy():
    heavy = "{'torch', 'numba', 'duckdb', 'matplotlib', 'scipy', 'pyarrow', 'pandas'}"
    code = f"import sys, clenvs.cli.main as m; m.make_parser(); print({heavy} & set(sys.modules))"
    assert python(code) == "set()\n"


def test_a_prefixed_id_needs_no_import():
    assert (
        python("import gymnasium; print(gymnasium.make('clenvs:CL/Poker-v0').spec.id)")
        == "CL/Poker-v0\n"
    )


@pytest.mark.parametrize("name", [DOORS, "doors", "Doors-v0", "toy/doors", f"tests.toys:{DOORS}"])
def test_spellings_of_an_id(name):
    assert resolve_id(name) == DOORS


def test_an_id_like_no_other_may_lack_its_import():
    with pytest.raises(ConfigError, match=r"choose from poker.*--import"):
        resolve_id("xyzzy")


@pytest.mark.parametrize(
    ("agent", "keywords", "message"),
    [
        ("adaptve", {}, "did you mean 'adaptive'"),
        ("tests.toys:Latst", {}, "did you mean 'Latest'"),
        ("nowhere:Agent", {}, "no module 'nowhere'"),
        ("nowhere.py:Agent", {}, "no file"),
        ("tests.toys:Doors", {}, "not a clenvs.Agent"),
        (clenvs.Agent, {}, "must define act"),
        (Latest, {"rate": 1}, "unknown argument of Latest: 'rate'"),
    ],
)
def test_a_wrong_agent(agent, keywords, message):
    with pytest.raises(ConfigError, match=message):
        clenvs.make_agent(agent, gym.make(DOORS), **keywords)


def test_an_agent_of_another_id_says_where_it_belongs():
    with pytest.raises(ConfigError, match="Toy/Bare-v0 has no agent 'oracle', which is for"):
        clenvs.make_agent("oracle", gym.make(BARE))


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    (tmp_path / "needs_torch.py").write_text("import torch")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(ConfigError, match="torch is missing: install the extra 'learn'"):
        clenvs.make_agent(f"{tmp_path}/needs_torch.py:Agent", gym.make(DOORS))


def test_keywords_reach_a_base_class_and_settings_reach_who_asks():
    class Base(Latest):
        def __init__(self, observation_space, action_space, seed, settings, rate=1):
            super().__init__(observation_space, action_space, seed)
            self.given = settings, rate

    class Child(Base):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

    env = gym.make(DOORS, noise=0.5)
    assert clenvs.make_agent(Child, env, rate=2).given == ({"noise": 0.5}, 2)
    with pytest.raises(ConfigError, match="did you mean 'rate'"):
        clenvs.make_agent(Child, env, rat=2)


def test_an_agent_may_keep_any_keywords_for_itself():
    class Open(Latest):
        def __init__(self, observation_space, action_space, seed, **options):
            super().__init__(observation_space, action_space, seed)
            self.options = options

    assert clenvs.make_agent(Open, gym.make(DOORS), colour=1).options == {"colour": 1}


def test_a_constructor_that_skips_the_base_class_is_told_so():
    class Hasty(Latest):
        def __init__(self, observation_space, action_space, seed):
            pass

    with pytest.raises(ConfigError, match=r"must call super\(\).__init__"):
        clenvs.make_agent(Hasty, gym.make(DOORS))


def test_a_batch_agent_serves_a_single_environment_and_an_agent_a_vector():
    env = gym.make(DOORS)
    assert own_loop(env, clenvs.make_agent(BatchLatest, env), 1) == own_loop(
        env, clenvs.make_agent(Latest, env), 1
    )
    assert clenvs.make_agent(Latest, gym.make_vec(DOORS, 3)).size == 3


def test_an_instance_that_never_ends_is_truncated():
    class Endless(Doors):
        max_steps = 3

        def step(self, action):
            return [0] * 5, 1.0, False

    clenvs.register("Toy/Endless-v0", Endless)
    env = gym.make("Toy/Endless-v0")
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]
