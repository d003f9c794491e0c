"""Memories that play alike without memory pay for one stateless arm."""

import json
from types import SimpleNamespace

import duckdb
import pytest

import clenvs
from clenvs.agents.llm.context import ContextAgent
from clenvs.agents.llm.lora import LoraAgent
from clenvs.agents.llm.notepad import NotepadAgent
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config.errors import RunStoppedError
from clenvs.suite import job, runner, sharing
from clenvs.suite.choices import AgentChoice, EnvChoice, Suite
from clenvs.suite.plan import make_plan
from clenvs.suite.store import Store
from tests.agents.llm.tasks import SECRETS, TEXT_AGENTS
from tests.suite.paid import LENGTH, MODEL, PRICES, calls, secrets

pytestmark = pytest.mark.usefixtures("inline")
CONTEXT, NOTEPAD, FACTS, _ = TEXT_AGENTS


@pytest.fixture
def run(tmp_path):
    def run(agents, seeds=(0, 2), out="out", **options):
        chosen = [
            AgentChoice(name, name, {**MODEL, **(agents[name] if isinstance(agents, dict) else {})})
            for name in agents
        ]
        calls.clear()
        return runner.run_suite(Suite([secrets(seeds)], chosen), tmp_path / out, **options)

    return run


def played(store, label):
    """The worlds in which a label paid for its stateless arm."""
    query = f"""SELECT seed FROM '{store}/costs/**/*.parquet'
        WHERE agent = '{label}' AND arm = 'stateless' AND name = 'tokens' AND amount > 0"""
    return sorted(seed for (seed,) in duckdb.sql(query).fetchall())


def total(store):
    query = f"SELECT sum(amount) FROM '{store}/costs/**/*.parquet' WHERE name = 'calls'"
    return duckdb.sql(query).fetchall()[0][0]


def test_four_memories_pay_once_and_have_the_rows_of_their_own_arms(run, tmp_path):
    run(TEXT_AGENTS, (0, 1), out="apart", share=False)
    apart = len(calls)
    run(TEXT_AGENTS, (0, 1))
    assert apart - len(calls) == 3 * LENGTH * (1 + 2)  # an odd world's instance takes two replies
    assert total(tmp_path / "out") == len(calls)
    for table in ("instances", "transcripts", "asides"):
        shared, own = (
            duckdb.sql(f"FROM '{tmp_path / out}/{table}/**/*.parquet' ORDER BY ALL").fetchall()
            for out in ("out", "apart")
        )
        assert shared == own
    results = clenvs.load(tmp_path / "out")
    payer, taker = results[SECRETS, CONTEXT], results[SECRETS, NOTEPAD]
    assert taker.total_cost.dollars == pytest.approx(2 * taker.cost.dollars)
    paid = payer.stateless_costs["dollars"].sum()
    assert taker.total_cost.counts["shared_dollars"] == pytest.approx(paid) != 0
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert manifest["format"] == 1
    assert manifest["envs"][SECRETS]["agents"][NOTEPAD]["stateless_from"] == [CONTEXT]


def test_a_later_command_copies_the_worlds_that_are_there_and_plays_the_rest(run, tmp_path, capsys):
    run([CONTEXT], (4, 0, 2))
    foreseen = run([NOTEPAD], (6, 2, 4), dry_run=True)
    assert foreseen.missing[SECRETS, NOTEPAD] == 3 + 1
    run({NOTEPAD: {"notepad_characters": 90, "concurrency": 1}}, (6, 2, 4))
    assert f"has the stateless arm of {CONTEXT} in 2 worlds" in capsys.readouterr().err
    assert played(tmp_path / "out", NOTEPAD) == [6]
    run([FACTS], (0, 2, 4, 6))
    assert played(tmp_path / "out", FACTS) == []
    run([FACTS], (0, 2, 4, 6), out="alone")
    mixed, alone = (clenvs.load(tmp_path / out) for out in ("out", "alone"))
    assert (mixed[SECRETS, FACTS].stateless == alone[SECRETS, FACTS].stateless).all()
    steps = mixed.transcript(SECRETS, FACTS, 4, "stateless")
    assert steps == alone.transcript(SECRETS, FACTS, 4, "stateless") != []


def test_redoing_the_payer_plays_the_arm_again_and_leaves_the_copies(run, tmp_path):
    run([CONTEXT, NOTEPAD])
    run([CONTEXT, NOTEPAD], redo=[CONTEXT])
    assert len(calls) == 2 * 2 * LENGTH
    assert played(tmp_path / "out", CONTEXT) == [0, 2]
    assert len(clenvs.load(tmp_path / "out")[SECRETS, NOTEPAD].seeds) == 2
    run([NOTEPAD], redo=[NOTEPAD])
    assert played(tmp_path / "out", NOTEPAD) == []
    run([NOTEPAD], redo=[NOTEPAD], share=False)
    assert played(tmp_path / "out", NOTEPAD) == [0, 2]


def test_an_equivalent_goes_on_from_the_checkpoint_of_one_whose_budget_ran_out(run, tmp_path):
    run([CONTEXT, NOTEPAD], out="whole")
    needed, result = len(calls), clenvs.load(tmp_path / "whole")[SECRETS, CONTEXT]
    half = result.costs["tokens"].sum() + result.stateless_costs["tokens"].sum() / 2
    with pytest.raises(RunStoppedError, match="max_tokens_total"):
        run({CONTEXT: {"max_tokens_total": int(half)}, NOTEPAD: {}})
    assert len(calls) == needed
    run([CONTEXT, NOTEPAD])
    assert calls == []
    assert total(tmp_path / "out") == needed
    assert (clenvs.load(tmp_path / "out")[SECRETS, CONTEXT].stateless == result.stateless).all()


def test_a_copy_that_was_cut_short_is_made_again(run, tmp_path):
    run([CONTEXT, NOTEPAD])
    (files,) = Store(tmp_path / "out").jobs((SECRETS, NOTEPAD), "stateless")
    files["instances"].unlink()  # the last to be written
    run([NOTEPAD])
    assert calls == []
    assert len(clenvs.load(tmp_path / "out")[SECRETS, NOTEPAD].seeds) == 2


def test_a_copy_has_the_stateless_arms_warnings_alone(run, tmp_path, monkeypatch):
    finish = job.ArmRun.finish

    def warn(self):
        arm = finish(self)
        arm.warnings = (f"{self.player.name} is odd with memory={self.stateful}",)
        return arm

    monkeypatch.setattr(job.ArmRun, "finish", warn)
    with pytest.warns(UserWarning, match="is odd"):
        run([CONTEXT, NOTEPAD])
    own, copied = clenvs.load(tmp_path / "out")[SECRETS, NOTEPAD].warnings
    assert own.startswith(NOTEPAD)
    assert copied.endswith(f"{CONTEXT} is odd with memory=False")


def test_workers_wait_for_the_one_that_pays(run, tmp_path, monkeypatch):
    class Wide:
        """Holds as many jobs as it is given, and finishes the last one first."""

        slots = 8

        def __init__(self, workers):
            self.jobs = []
            self.submit = self.jobs.append

        def events(self):
            last = self.jobs.pop()
            return ((last, event) for event in job.work(last))

        def stop(self):
            return iter(())

    monkeypatch.setattr(runner, "LocalEngine", Wide)
    run(TEXT_AGENTS)
    assert [played(tmp_path / "out", name) for name in TEXT_AGENTS] == [[0, 2], [], [], []]


class Mine(NotepadAgent):
    pass


def digest(name, **keywords):
    suite = Suite([secrets()], [AgentChoice("it", name, {"model": "m", **keywords})])
    (pair,) = make_plan(suite, offline=True).pairs
    return sharing.stateless_digest(pair)


@pytest.mark.parametrize(
    "other",
    [
        {"model": "n"},
        {"temperature": 0.5},
        {"max_tokens": 99},
        {"max_prompt_characters": 999},
        {"base_url": "http://127.0.0.1:1/v1"},
        {"extra_body": {"top_p": 0.5}},
        {"chat_template_kwargs": {"enable_thinking": False}},
        PRICES,
    ],
    ids=str,
)
def test_other_options_are_another_arm(other):
    assert digest(CONTEXT, **other) == digest(FACTS, retrieved=3, embedder="e", retries=1, **other)
    assert digest(CONTEXT, **other) != digest(CONTEXT)


def test_what_cant_be_vouched_for_is_not_shared(monkeypatch, tmp_path):
    usual = digest(CONTEXT)
    assert digest(f"{__name__}:Mine") is None
    assert digest("llm-custom", memory="clenvs.agents.llm.context:History") is None
    assert digest(CONTEXT, model=str) is None
    with monkeypatch.context() as patch:
        patch.setattr(ContextAgent, "revision", 99)
        assert digest(CONTEXT) not in (usual, None)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    assert digest(CONTEXT) not in (usual, None)

    (tmp_path / "weights").touch()
    local = {"model": f"hf:{tmp_path}", "temperature": 1.0}
    before = ContextAgent.stateless_settings(local)
    assert before != LoraAgent.stateless_settings(local)
    assert LoraAgent.stateless_settings(local) == LoraAgent.stateless_settings(local | {"rank": 2})
    pair = SimpleNamespace(arms=["stateless"], factory=AgentFactory(CONTEXT, SECRETS, local))
    untrained = sharing.stateless_digest(pair)
    (tmp_path / "weights").write_text("trained")
    assert sharing.stateless_digest(pair) not in (untrained, None)


def test_another_environment_has_an_arm_of_its_own(tmp_path):
    envs = [
        secrets(),
        EnvChoice("padded", SECRETS, {**secrets().keywords, "padding": 2}, secrets().seeds),
    ]
    for env, name in zip(envs, TEXT_AGENTS, strict=False):
        runner.run_suite(Suite([env], [AgentChoice(name, name, MODEL)]), tmp_path)
    assert played(tmp_path, NOTEPAD) == [0, 2]
