import codecs

import pytest

from clenvs import ConfigError
from clenvs.suite.overrides import with_keywords
from clenvs.suite.plan import make_plan
from clenvs.suite.spec import BUILTIN, read_suite
from tests.toys import DOORS

CLEAN = """envs = [{ id = "Toy/Doors-v0", schedule = "short" }]
agents = ["adaptive"]
seeds = 4
"""


def meaning(path):
    pairs = make_plan(read_suite(path)).pairs
    return [(p.key, p.env_identity(), p.agent_identity(), p.env.seeds.tolist()) for p in pairs]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.upper().encode(),
        CLEAN.replace("[", "").replace("]", "").encode(),
        CLEAN.replace("= 4", "= 4.0").replace(DOORS, "doors").encode(),
        CLEAN.replace("= 4", "= [0, 1, 2, 3]").encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "clean.toml").write_text(CLEAN)
    (tmp_path / "saved.toml").write_bytes(saved)
    assert meaning(tmp_path / "saved.toml") == meaning(tmp_path / "clean.toml")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"more": "seed = 4"}, "unknown key 'seed'; did you mean 'seeds'"),
        ({"more": 'seeds = "many"'}, "seeds must be a whole number"),
        ({"more": "probes = -1"}, "probes must be"),
        ({"envs": ""}, "envs is missing or empty"),
        ({"envs": '"dors"'}, "envs: unknown environment 'dors'; did you mean 'doors'"),
        ({"envs": "{ noise = 1 }"}, "envs: each table needs one key 'id'"),
        ({"envs": '{ id = "doors", nois = 1 }'}, "keyword 'nois'; did you mean 'noise'"),
        ({"agents": '"adaptive", "orcale"'}, "agents: orcale: unknown agent"),
        ({"more": "seeds =\xa04"}, r"in 'seeds =\xa04'"),
        ({"agents": r'{ name = "random", label = "a\nb" }'}, "can't hold a control character"),
        ({"agents": "3"}, "agents: expected a table, not 3"),
        ({"agents": '"random", "random"'}, "agents: 'random' is there twice"),
        ({"agents": '{ name = "random", size = 1 }'}, "argument of random: 'size'"),
        ({"agents": '{ name = "random", grid = { size = [] } }'}, "grid: size needs"),
        ({"agents": '{ name = "random", label = "oracle" }'}, "the unchanged baseline's"),
    ],
)
def test_a_wrong_file_gets_one_line_before_any_work(cli, write_suite, tmp_path, parts, message):
    status, _, err = cli("suite", write_suite(**parts), "--out", tmp_path / "out")
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
    assert "suite.toml: " in err
    assert not (tmp_path / "out").exists()


def test_grids_labels_and_files_beside_the_suite(write_suite, tmp_path):
    (tmp_path / "two.json").write_text('{"phases": [{"concept": 0, "instances": 2}]}')
    agents = '{ name = "mine.py:Logged", label = "log", grid = { folder = ["a", "b"] } }'
    plan = make_plan(
        read_suite(write_suite(agents, '"doors", { id = "doors", schedule = "two.json" }'))
    )
    listed = [pair for pair in plan.pairs if pair.listed]
    envs, labels = (DOORS, f"{DOORS}[schedule=two.json]"), ("log[folder=a]", "log[folder=b]")
    assert [pair.key for pair in listed] == [(env, label) for env in envs for label in labels]
    assert len(listed[-1].config.terms.schedule) == 2


def test_a_dry_run_lists_the_work_and_the_skipped_pairs(cli, write_suite, tmp_path):
    suite = write_suite('"adaptive", "parrot"', '"doors", "password"')
    status, out, _ = cli("suite", suite, "--out", tmp_path / "out", "--dry-run")
    lines = [line.split() for line in out.splitlines()]
    assert status == 0
    assert [DOORS, "adaptive", "8"] in lines
    assert [DOORS, "oracle", "4"] in lines
    assert f"skipped parrot on {DOORS}: {DOORS} has no agent 'parrot'" in out
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "name", [name for name in BUILTIN if name not in ("continual-rl", "agents")]
)
def test_a_built_in_suite_covers_the_six_domains(name):
    plan = make_plan(read_suite(name))
    assert len({pair.env.id for pair in plan.pairs}) == 6
    assert not plan.broken
    assert not plan.skipped


def test_only_the_built_in_suite_agents_needs_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="needs a model"):
        with_keywords(read_suite("agents"), {})
    (tmp_path / "agents").write_text('envs = ["poker"]\nagents = ["random"]')
    assert [agent.name for agent in with_keywords(read_suite("agents"), {}).agents] == ["random"]
