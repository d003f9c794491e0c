"""The docs' code runs, and their links and paths lead somewhere."""

import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import clenvs
from clenvs.cli.main import COMMANDS, make_parser
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
#: For each page with code: what holds of its variables, if the code did what the page says.
OUTCOMES = {
    "README": lambda v: v.envs.num_envs == 1024 and v.result.normalized_reward.low > 0.5,
    "agents": lambda v: v.mine.gain.low > 0 and v.mine.reward.mean < v.theirs.reward.mean,
    "architecture-methods": lambda v: v.result.retention.shape == (1, 5, 5),
    "batch-learners": lambda v: (v.result.logs["weight_norm"] > 1).any(),
    "certificates": lambda v: (
        v.clenvs.examine("stripes", v.Finetune, 1, images=16, **v.quick).verdict() == "none"
    ),
    "codebase": lambda v: v.done and 0 < v.reward < 1,
    "codebase-hard": lambda v: v.done and v.reward == 0 and "Reviewer: " in v.text,
    "cohort": lambda v: v.terminated and abs(v.reward) < 1e-6,
    "concepts": lambda v: Path("curves.png").exists() and v.fresh.unwrapped.clock.world == "fresh",
    "continual-rl": lambda v: v.lead.low > 0 and len(v.results) == 64,
    "database": lambda v: v.done and v.reward == 0 and v.tables.count("\n") > 5,
    "database-hard": lambda v: v.done and v.reward == 0 and "A colleague remarks" in v.feedback,
    "environments": lambda v: v.info["instance"] == 1,
    "experts": lambda v: v.in_use[:, 29::30].tolist() == [[0, 1, 0]] * 2,
    "fair-comparisons": lambda v: (
        v.result.recall.mean > 0 and v.salt not in str(v.result.to_dict())
    ),
    "forage": lambda v: v.view[2, 2, :3].tolist() == [0, 0, 0] and not v.terminated,
    "games": lambda v: v.result.gain.mean == v.result.forgetting.mean == 0,
    "gpu": lambda v: v.rewards.shape == (64,) and v.result.devices == ("cpu, with the domain",),
    "histories": lambda v: len(v.rewards) == 600 and len(v.labels) == len(v.episode) > 600,
    "lanes": lambda v: (
        v.looped.gain.mean > 0
        and v.clenvs.load("results/lanes")[v.ID, "my-ppo"].seeds.tolist() == [0, 1, 2, 3, 4]
        and v.looped.warnings == v.mine.warnings == ()
        and (v.mine.logs["loss"] > 0).any()
    ),
    "libraries": lambda v: (
        v.run.seeds == list(range(16))
        and v.run.finished
        and v.model.num_timesteps == 64
        and [episode.infos["instance"][0] for episode in v.dataset] == [0, 1, 2]
    ),
    "memory": lambda v: v.on_disk.gain.mean != 0 and v.result.cost.counts["calls"] > 120,
    "learners": lambda v: v.result.reward.mean > v.result.stateless_reward.high,
    "methods": lambda v: v.found.accuracy.mean > 0.1,  # twice chance, among 20 classes
    "own-domain": lambda v: v.clenvs.evaluate("Mine/Cafe-v0", "adaptive", 8).recall.mean > 0,
    "poker": lambda v: v.done and v.player.startswith("player_") and not v.env.agents,
    "replies": lambda v: "rows)" in v.tables and "might change the move" in v.refusal,
    "rl": lambda v: (
        v.trained.stateful.shape == (2, 20)
        and v.callback.reports[-1]["steps"] == 2 * 256
        and (v.shrunk.stateful != v.shrunk.stateless).any()
        and v.result.gain.mean == 0
    ),
    "sales": lambda v: v.terminated and 0 < v.reward < 1,
    "spectrum": lambda v: 0 < v.reward == v.rewards["receiver_0"] < 1,
    "streams": lambda v: (
        v.result.final_reward.mean == pytest.approx(0.25, abs=0.1)
        and v.env.reset(seed=0)[0]["images"].shape == (10, 3, 8, 8)
    ),
}


def blocks(page):
    found = re.findall(r"(<!-- not run -->\n+)?```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [code for skipped, code in found if not skipped]


def run_page(page):
    names = {"__name__": f"docs_{page.stem}"}
    for code in blocks(page):
        exec(compile(code, str(page), "exec"), names)
    return names


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SALT", "pepper")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem
)
def test_a_pages_code_runs(page):
    if page.stem == "libraries":
        for package in ("torchrl", "supersuit", "jax"):
            pytest.importorskip(package)
    assert OUTCOMES[page.stem](SimpleNamespace(**run_page(page)))


def test_the_readmes_ten_lines_play_a_published_track(monkeypatch, capsys):
    """Their training takes minutes, so the learner is built, and a published result stands in."""
    stand_in = clenvs.published("continual-rl")["recall-poker", "pqn"]

    def evaluate(id, agent, seeds, lanes, env_kwargs, agent_kwargs):
        config = EnvConfig(id, env_kwargs, lanes=lanes)
        assert (config.terms, seeds) == (stand_in.terms, len(stand_in.seeds))
        Player(config, AgentFactory(agent, config.id, agent_kwargs), stand_in.seeds).close()
        return stand_in

    monkeypatch.setattr(clenvs, "evaluate", evaluate)
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    exec(code, {})
    assert len([line for line in code.splitlines() if line]) == 10
    assert len(capsys.readouterr().out.splitlines()) == 1 + 16


def test_the_readmes_results_are_those_of_the_results_page():
    def headline(page):
        table = (ROOT / page).read_text().split("| domain |")[1].split("\n\n")[0]
        rows = (line.strip("| ").split(" | ") for line in table.splitlines()[2:])
        return {cells[0]: cells[-2:] for cells in rows}

    readme, results = headline("README.md"), headline("docs/results.md")
    assert readme == results
    assert len(readme) == 7


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(r"(?<![\w/.])(?:scripts|agents|clenvs|tests)/[\w/.-]*\w", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_parse(page):
    text = page.read_text().replace("\\\n", " ")
    for command in re.findall(rf"(?:^|`)clenvs ((?:{'|'.join(COMMANDS)}) [^`\n]*)", text, re.M):
        if "[" not in command and not re.search(r"--(seeds|workers) [A-Z]", command):  # a synopsis
            assert make_parser().parse_args(shlex.split(command, comments=True)).execute
