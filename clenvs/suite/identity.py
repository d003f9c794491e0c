"""All that decides an environment's or an agent's rows, as the manifest holds it."""

import json
from typing import Any

from clenvs.core.agent.declarations import hidden_revisions
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config.loading import is_ours, loaded
from clenvs.suite import sources
from clenvs.suite.spec import default_label

#: The keys that ``of_code`` gives.
CODE = ("class", "files", "inputs")


def of_agent(factory: AgentFactory, name: str, probes: int) -> dict[str, Any]:
    """The identity of the agent that a user calls ``name``."""
    cls = factory.cls
    keywords = {k: v for k, v in factory.keywords.items() if k not in cls.incidental}
    # An entry's module is left out, since a file may be moved.
    name = cls.__qualname__ if ":" in name else default_label(name)
    identity = {"name": name, "revision": factory.revision, "keywords": keywords, "probes": probes}
    identity |= {f"{base}'s revision": own for base, own in hidden_revisions(cls).items()}
    return plain(identity | of_code(cls, keywords))


def of_code(named: str | type, keywords: dict[str, Any]) -> dict[str, Any]:
    """The user's code behind a name, which may since have been registered to another class."""
    cls = loaded(named)
    own = {} if is_ours(cls) else {"class": cls.__qualname__}
    inputs = sources.input_digests(cls, keywords)
    return {
        **own,
        "files": sources.digests(cls, keywords),
        **({"inputs": inputs} if inputs else {}),
    }


def plain(data: dict[str, Any]) -> dict[str, Any]:
    """The data as it will read back from the manifest."""
    return dict(json.loads(json.dumps(data, default=str)))


def difference(stored: dict[str, Any], ours: dict[str, Any]) -> str | None:
    """The first setting that differs, in words."""
    if ("revision" in ours) and stored.get("saved") != ours.get("saved"):
        return f"they were {'saved from a result' if stored.get('saved') else 'run by a command'}"
    for key in {**stored, **ours}:
        before, now = stored.get(key), ours.get(key)
        if before == now:
            continue
        if key == "files" and isinstance(before, dict) and isinstance(now, dict):
            name = next(name for name in {**before, **now} if before.get(name) != now.get(name))
            return f"{name} has been edited"
        if key == "inputs" and "files" in ours:
            # A file that one of them lacks is of the run's own making, or was never hashed.
            common = sorted((before or {}).keys() & (now or {}).keys())
            if changed := [name for name in common if stored[key][name] != ours[key][name]]:
                return f"the files of {changed[0]} have changed"
            continue
        if isinstance(before, dict) and isinstance(now, dict):
            return difference(before, now) or f"the {key} differ"
        if key == "salt_digest":
            return "the salt differs"
        if key == "timing" and None in (before, now) and "random" in (before, now):
            before, now = before or "fixed", now or "fixed"
        if key == "lanes" and "phases" in ours:
            before, now = before or 1, now or 1
        if key == "phases":
            return "the schedule's phases differ"
        was, is_now = ("not set" if each is None else repr(each) for each in (before, now))
        return f"{key} was {was} and is now {is_now}"
    return None
