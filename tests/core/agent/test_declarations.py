import gymnasium as gym
import pytest

import clenvs
from clenvs.core.agent.account import Account
from clenvs.core.agent.declarations import RUN_KEYWORDS, revision_of, run_keywords_of
from clenvs.core.config import checks, registry
from clenvs.core.config.loading import load
from tests.toys import DOORS, First


class Naming(First):
    def __init__(self, *args, settings=None, account=None, device="phone"):
        super().__init__(*args)
        self.given = settings, account, device


class Declaring(Naming):
    run_keywords = ("account",)


class Passing(Declaring):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


class Adding(Declaring):
    def __init__(self, *args, settings, **kwargs):
        super().__init__(*args, settings=settings, **kwargs)


class Closing(Declaring):
    def __init__(self, *args):
        super().__init__(*args)


@pytest.mark.parametrize(
    ("cls", "keywords"),
    [
        (Naming, {"settings", "account", "device"}),
        (Declaring, {"account"}),
        (Passing, {"account"}),
        (Adding, {"settings", "account"}),
        (Closing, set()),
    ],
)
def test_an_agent_gets_what_it_declares_or_else_what_it_names(cls, keywords):
    assert run_keywords_of(cls) == keywords
    settings = {"noise": 0.1} if "settings" in keywords else None
    account = Account() if "account" in keywords else None
    assert clenvs.make_agent(cls, gym.make(DOORS)).given == (settings, account, "phone")


@pytest.mark.parametrize(
    ("base", "declared", "message"),
    [
        (Naming, "device", "must be a tuple"),
        (Naming, ("setings",), "did you mean 'settings'"),
        (First, ("device",), "its constructor does not name"),
    ],
)
def test_a_wrong_declaration_is_named(base, declared, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        clenvs.evaluate(DOORS, type("Mine", (base,), {"run_keywords": declared}))


def test_our_agents_declare_all_that_they_take():
    entries = {entry.agent for own in registry.AGENTS.values() for entry in own.values()}
    for cls in (load(entry) for entry in entries if str(entry).startswith("clenvs.")):
        taken = set(RUN_KEYWORDS) & set(checks.keywords_of(cls, 3)[0])
        assert set(getattr(cls, "run_keywords", ())) == taken == run_keywords_of(cls), cls


@pytest.mark.parametrize("own", ["main", None, property(lambda self: 7), lambda self: 7])
def test_a_revision_that_means_something_else_is_left_alone(own):
    cls = type("Mine", (First,), {"revision": own})
    assert revision_of(cls) == 1
    assert vars(cls)["revision"] is own
