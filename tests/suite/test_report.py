import csv
import os
import subprocess
import sys

import numpy as np
import pytest

import clenvs
from clenvs.suite import tables
from clenvs.suite.report import formats, writer
from clenvs.suite.report.bootstrap import aggregate
from clenvs.suite.report.leaderboard import Board, Entry, frontier, make_boards
from tests.suite.browser import opened
from tests.toys import DOORS

pytestmark = pytest.mark.usefixtures("inline")

MARKUP = "<img src=x onerror=alert(1)> $\\frac_ 50%|"


def test_the_overall_interval_covers_with_few_lifetimes():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        below = rng.normal(2, 0.3, (2, 8))
        found = aggregate([(0.5 * each + rng.normal(0, 0.5, 8), each) for each in below]).estimate()
        covered += found.low <= 0.5 <= found.high
    assert 0.93 <= covered / 400 <= 0.99


def test_agents_share_one_reading_of_the_baselines_and_no_array(play, tmp_path, monkeypatch):
    play('"adaptive", "random"', more="seeds = 2")
    play(envs='{ id = "doors", noise = 0.5, label = "noisy" }', more="seeds = 2")
    results, jobs, read_arm = clenvs.load(tmp_path / "out"), [], tables.read_arm
    monkeypatch.setattr(tables, "read_arm", lambda *job: jobs.append(job) or read_arm(*job))
    first = results[DOORS, "adaptive"]
    oracle, first.oracle[:] = first.oracle.copy(), np.nan
    assert np.array_equal(results[DOORS, "random"].oracle, oracle)
    assert len(jobs) == 2 + 2 + 2
    assert np.array_equal(results.result((DOORS, "random"), first.seeds[1:]).oracle, oracle[1:])
    assert not np.array_equal(
        results.result(("noisy", "adaptive"), first.seeds[1:]).oracle, oracle[1:]
    )


def test_the_frontier():
    points = np.array([[0, 3], [1, 1], [2, 2], [3, 0], [2, 1], [0, 2]])
    assert frontier(points) == [0, 2, 3]


def test_ranks_ties_and_who_is_left_out(play, tmp_path):
    twin = '{ name = "tests.toys:Latest", label = "twin" }'
    envs = '"doors", { id = "doors", noise = 0.2 }, { id = "doors", schedule = "short" }'
    play(f'"random", "adaptive", {twin}, "oracle"', envs, "seeds = 8")
    play('"heuristic"', more="seeds = 8")
    results = clenvs.load(tmp_path / "out")
    overall, *domains = make_boards(results)
    assert [(entry.rank, entry.agent, entry.note) for entry in overall.entries] == [
        ("", "oracle", "privileged"),
        ("1=", "adaptive", ""),
        ("1=", "twin", ""),
        ("3", "random", ""),
        ("", "heuristic", f"lacks {DOORS}[noise=0.2]"),
    ]
    assert len(domains) == 3
    alike = [results[board.title, "twin"].normalized_reward.mean for board in domains[:2]]
    assert overall.entries[2].metrics["normalized_reward"].mean == pytest.approx(np.mean(alike))

    header, *rows = list(formats.tables(overall))[1].lines
    assert header == ["rank", "agent", DOORS, f"{DOORS}[noise=0.2]", "overall"]
    assert rows[2][2] == format(results[DOORS, "twin"].normalized_reward)
    assert rows[4][2:] == ["0.000", "-", "-"]


def test_latex_has_minus_signs_and_labels():
    entry = Entry("a-1", 8, {"normalized_reward": clenvs.Estimate(-0.5, -1, 0.25)}, "1")
    text = formats.as_latex([Board("B", "b", "normalized_reward", [entry])])
    assert r"1 & a-1 & \begin{tabular}[t]{@{}r@{}}$-$0.500\\" in text
    assert r"{\scriptsize [$-$1.000, 0.250]}" in text
    assert r"\label{tab:clenvs-1}" in text


@pytest.fixture
def store(play, tmp_path):
    agents = f"{{ name = 'adaptive', label = '{MARKUP}' }}, 'parrot'"
    play(agents, '{ id = "doors", probes = 1 }, "password"')
    return tmp_path / "out"


def test_exports(cli, store):
    status, out, _ = cli("report", store, "--export", "all")
    assert (status, MARKUP in out) == (0, True)
    with (store / "export" / "leaderboard.csv").open() as file:
        line = next(csv.DictReader(file))
    assert line["agent"] == MARKUP
    assert float(line["gain_low"]) == clenvs.load(store)[DOORS, MARKUP].gain.low
    assert (
        r"\<img src=x onerror=alert(1)\> \$\\frac\_ 50%\|"
        in (store / "export/leaderboard.md").read_text()
    )
    assert (
        r"\$\textbackslash{}frac\_ 50\%\textbar{}" in (store / "export/leaderboard.tex").read_text()
    )
    for suffix, magic in (("pdf", b"%PDF"), ("png", b"\x89PNG")):
        assert [path.read_bytes()[:4] for path in store.glob(f"export/*.{suffix}")] == [magic] * 3


def test_a_folder_that_is_no_store(cli, tmp_path):
    assert cli("report", tmp_path)[::2] == (
        2,
        f"clenvs: {tmp_path} is not a store: it has no manifest.json\n",
    )


def test_a_read_only_store_prints_its_leaderboard_and_reports_elsewhere(
    play, cli, tmp_path, pytestconfig, monkeypatch
):
    play()
    store = tmp_path / "out"
    before = sorted([store, *store.rglob("*")])
    for path in before:
        path.chmod(0o555)
    # Root may write anywhere, until it gives up that right.
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    command = [*as_user * (os.geteuid() == 0), sys.executable, "-m", "clenvs", "report", store]
    refused = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    monkeypatch.setattr(writer, "charts", lambda *_, **__: [])  # they take seconds
    status, out, _ = cli("report", store, "--to", tmp_path / "mine", "--export", "csv")
    for path in before:
        path.chmod(0o755)
    assert format(clenvs.load(store)[DOORS, "adaptive"].normalized_reward) in refused.stdout
    assert (refused.returncode, refused.stderr) == (
        2,
        f"clenvs: can't write {store}/report.html; clenvs report --to FOLDER writes elsewhere\n",
    )
    assert (status, out.startswith(refused.stdout)) == (0, True)
    assert "adaptive" in (tmp_path / "mine/report.html").read_text()
    assert "adaptive" in (tmp_path / "mine/export/leaderboard.csv").read_text()
    assert sorted([store, *store.rglob("*")]) == before


def test_a_tilde_is_the_home_folder(play, cli, tmp_path, monkeypatch):
    play()
    monkeypatch.setattr(writer, "charts", lambda *_, **__: [])  # they take seconds
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert cli("report", "~/out")[1].endswith(f"report: {tmp_path}/out/report.html\n")
    assert cli("report", "~/out", "--to=~/new")[1].endswith(f"{tmp_path}/new/report.html\n")
    assert writer.write_report("~/out", to="~/a").files == [tmp_path / "a/report.html"]
    assert not (tmp_path / "~").exists()
    status, _, err = cli("report", "~/out", "--to", "suite.toml")
    assert (status, "can't write" in err) == (2, True)


def test_the_page_draws_in_a_browser_and_shows_markup_as_text(cli, store):
    cli("report", store)
    with opened(store / "report.html") as page:
        widths = page.eval_on_selector_all("img", "images => images.map(each => each.naturalWidth)")
        assert len(widths) == 3
        assert min(widths) > 500
        assert MARKUP in page.inner_text("#board-1 table")
        page.fill("#instance", "1")
        page.click("#memory summary")
        assert page.inner_text("#memory pre").startswith("I remember <b>")
        assert "</script>" in page.inner_text("#stateful")
        assert page.title() == "clenvs report: out"
