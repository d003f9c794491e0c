"""What a learner's ``remedies`` keyword means."""

from collections.abc import Mapping
from typing import Any

from clenvs.agents.neural.remedies.base import Remedy
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import load

REMEDIES = {
    "ewc": "ewc:EWC",
    "replay": "replay:Replay",
    "experts": "experts:Experts",
    "shrink-perturb": "shrink_perturb:ShrinkPerturb",
    "l2-init": "l2_init:L2Init",
    "redo": "redo:ReDo",
    "cbp": "cbp:CBP",
}


def make_remedies(remedies: Any) -> list[Remedy]:
    """Each is a name, a ``"module:Class"`` string, a class, an object, or a table.

    A table has one of the first three under ``name``, beside the remedy's settings.
    """
    if isinstance(remedies, str):
        remedies = [name.strip() for name in remedies.split(",")]
    listed = remedies if isinstance(remedies, list | tuple) else [remedies]
    return [] if remedies is None else [_remedy(each) for each in listed]


def _remedy(given: Any) -> Remedy:
    if isinstance(given, Remedy):
        return given
    settings = dict(given) if isinstance(given, Mapping) else {"name": given}
    if "name" not in settings:
        raise ConfigError(f"a remedy's table needs the key 'name', and this is {given!r}")
    cls = name = settings.pop("name")
    if isinstance(name, str) and name.startswith("{"):
        raise ConfigError(
            """give a remedy's table as quoted JSON: '[{"name": "ewc", "period": 9}]'"""
        )
    if isinstance(name, str) and ":" in name:
        cls = load(name)
    elif isinstance(name, str):
        entry = REMEDIES[checks.one_of("remedy", name.replace("_", "-"), REMEDIES)]
        cls = load(f"clenvs.agents.neural.remedies.{entry}")
    if not (isinstance(cls, type) and issubclass(cls, Remedy)):
        raise ConfigError(f"{name!r} is not a remedy's name, or a clenvs.agents.Remedy")
    checks.keywords(f"setting of {cls.__name__}:", settings, cls, 0)
    return cls(**settings)
