"""A program that was written against a release keeps working."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from clenvs import ConfigError, moved
from clenvs.cli.main import make_parser
from clenvs.core.config import registry
from clenvs.domains.sales.domain import Sales
from tests.contract import keywords
from tests.released import find, signature

#: The inner workings that later ones replaced. None was exported or documented.
REPLACED = {
    "clenvs.agents.scripted.poker.odds": "CHECKSUM",
    "clenvs.core.compiled_domain": "loops",
    "clenvs.domains.cohort.rules": "score study",
    "clenvs.domains.poker.domain": "TABLE",
    "clenvs.domains.poker.strength": "CHECKSUM STARTING_EQUITY",
    "clenvs.domains.sales.rules": "reveal score visit",
    "clenvs.domains.spectrum.rules": "reveal scan score",
    "clenvs.evaluation.agent_check": "Trace",
}


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("*/api.json")), ids=lambda p: p.parent.name
)
def api(request):
    return json.loads(request.param.read_text())


def fault(released, thing):
    """Why some call that fitted the ``released`` signature would not fit ``thing``, if so."""
    names = {}
    exec(f"def released({released.replace('=', '=0')}): pass", names)
    before = inspect.signature(names["released"]).parameters.values()
    now = inspect.signature(thing)
    places = [p.name for p in before if p.kind < p.VAR_POSITIONAL]
    by_keyword = [p for p in before if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    by_place = [p.name for p in before if p.kind is p.POSITIONAL_ONLY]
    required = {p.name: 0 for p in by_keyword if p.default is p.empty}
    try:
        now.bind(*by_place, **required)
        now.bind(*by_place, **{p.name: 0 for p in by_keyword})
    except TypeError as error:
        return str(error)
    if [p.name for p in now.parameters.values() if p.kind < p.VAR_POSITIONAL][
        : len(places)
    ] != places:
        return "the order has changed"
    open_ends = {p.kind for p in before} & {
        inspect.Parameter.VAR_KEYWORD,
        inspect.Parameter.VAR_POSITIONAL,
    }
    return None if open_ends <= {p.kind for p in now.parameters.values()} else "it takes less"


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        (lambda a, b=0, new=0, *, c=0, other=0, **more: 0, True),
        (lambda a, b, *, c=0, **more: 0, False),
        (lambda b=0, a=0, *, c=0, **more: 0, False),
        (lambda a, *, b=0, c=0, **more: 0, False),
        (lambda a, b=0, *, c=0, new, **more: 0, False),
        (lambda a, b=0, *, c=0: 0, False),
    ],
)
def test_a_changed_signature_is_noticed(now, fits):
    assert (fault(signature(lambda a, b=1, *, c=None, **more: 0), now) is None) == fits


def test_what_was_offered_takes_the_same_arguments(api):
    things = {name: find(name) for name in api["signatures"]}
    faults = {name: was and fault(was, things[name]) for name, was in api["signatures"].items()}
    assert {name: each for name, each in faults.items() if each} == {}


def test_every_module_still_has_its_names(api):
    modules = {name: names for name, names in api["modules"].items() if "__main__" not in name}
    gone = {
        module: " ".join(name for name in names.split() if not hasattr(find(module), name))
        for module, names in modules.items()
    }
    assert {module: names for module, names in gone.items() if names} == REPLACED


def test_commands_keep_their_flags(api):
    commands = make_parser()._subparsers._group_actions[0].choices
    for name, flags in api["flags"].items():
        assert set(flags.split()) <= commands[name]._option_string_actions.keys()


def test_ids_keep_their_short_names_agents_and_specs(api):
    for id, agents in api["agents"].items():
        assert registry.resolve_id(id[3:-3].lower()) == id
        assert set(agents.split()) <= registry.agents_for(id).keys()
        spec = gym.envs.registration.EnvSpec.from_json(json.dumps(api["specs"][id]))
        spec.kwargs.update(keywords(id))
        with gym.make(spec) as env:
            assert env.reset(seed=0)[1]["instance"] == 0
        assert find(spec.vector_entry_point) is find(gym.spec(id).vector_entry_point)


def test_an_old_path_gives_the_very_object_of_the_new():
    for old, new in moved.MOVED.items():
        if old[0].islower():
            assert find(f"clenvs.{old}") is find(f"clenvs.{new}"), old


def test_old_paths_work_in_every_form_of_import_and_hide_no_mistake(pytestconfig):
    program = """
import clenvs
assert issubclass(clenvs.core.errors.RunStoppedError, RuntimeError)
from clenvs.evaluation.setting import *
assert Setting("poker").traits.window == 30
from clenvs.core import clock
from clenvs.core.agent import Step
from clenvs.core.env import *
from clenvs.core.batches import *
assert Env and Transition and stack
from clenvs.domains.one_step import chart
import clenvs.domains.sql.result
assert clenvs.domains.sql.result.Result.__module__ == "clenvs.domains.parts.sql.result"
assert not hasattr(clenvs.core, "nothing") and not hasattr(clock, "nothing")
import clenvs.domains.sql.nothing
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert done.stderr.endswith("No module named 'clenvs.domains.sql.nothing'\n")


@pytest.mark.parametrize(("old", "new"), [("pose", "begin"), ("score", "step")])
def test_a_hook_that_is_no_longer_called_is_refused_with_its_successor(old, new):
    with pytest.raises(ConfigError, match=f"Mine.{old} would never be called: override {new}"):
        type("Mine", (Sales,), {old: lambda *arguments: 0})
