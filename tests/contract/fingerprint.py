"""Pins each revision's numbers: ``python -m tests.contract.fingerprint ID [ID ...] [--force]``.

An id has a fingerprint of its domain, one of real play if it is in text, and one for each of its
scripted agents.
"""

import argparse
import json
import zlib
from pathlib import Path

import gymnasium as gym
import numpy as np

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config.registry import agents_for, short_name
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from tests.contract import keywords, lifetime

#: What real play begins an instance with, where the agents that it is taken from never would.
OPENINGS = {
    "CL/SalesText-v0": "SELECT product, sum(units * price) FROM sales GROUP BY 1 ORDER BY 1",
    "CL/CohortText-v0": "SELECT died, sum(months * id) FROM patients GROUP BY 1 ORDER BY 1",
}
#: The instances of a phase in which an id's scripted agents come to differ from each other.
PHASE_LENGTHS = {"CL/Poker-v0": 60, "CL/PokerText-v0": 20, "CL/Spectrum-v0": 20, "CL/Sales-v0": 15}
PHASE_LENGTHS |= {"CL/Cohort-v0": 15, "CL/Database-v0": 8, "CL/Codebase-v0": 8}
PHASE_LENGTHS |= {"CL/DatabaseHard-v0": 8}


def path_of(id, folder=""):
    return Path(__file__).parent / "fingerprints" / folder / f"{short_name(id)}.json"


def pinned(id, folder=""):
    path = path_of(id, folder)
    return json.loads(path.read_text()) if path.exists() else {}


def weigh(value):
    """One number that any change moves, and that rounding on another processor barely does."""
    if isinstance(value, dict):
        return weigh([weigh(part) for part in value.values()])
    if isinstance(value, str):
        return float(zlib.crc32(value.encode()) % 1000)
    flat = np.asarray(value, float).ravel()
    return float(flat @ (1.5 + np.sin(np.arange(flat.size))))


def fingerprint(id):
    with gym.make(id, **keywords(id)) as env:
        traces = lifetime(env, seed=7, instances=6)
        domain = env.unwrapped.lanes.domain
    presets = dict(domain.presets())
    return {
        "revision": domain.revision,
        "revisits": zlib.crc32(repr(presets.pop("revisits")).encode()),
        "presets": zlib.crc32(repr(presets).encode()),  # the others
        "rewards": [sum(step[1] for step in trace[1:]) for trace in traces],
        "observations": [weigh([weigh(step[0]) for step in trace]) for trace in traces],
    }


def good_replies(id):
    """Each instance's replies: the oracle's and the heuristic's in turn."""
    replies = []
    with gym.make(id, **keywords(id)) as env:
        agents = [clenvs.make_agent(name, env, 7) for name in ("oracle", "heuristic")]
        for k in range(6):
            (text, info), done = env.reset(seed=None if k else 7), False
            replies.append([OPENINGS[id]] if id in OPENINGS else [])
            while not done:
                replies[-1].append(agents[k % 2].act(text, info))
                text, _, done, _, info = env.step(replies[-1][-1])
    return replies


def play_fingerprint(id, replies):
    """What a text id makes of replies that it understands. They are pinned with it."""
    with gym.make(id, **keywords(id)) as env:
        texts, rewards = [], []
        for k, own in enumerate(replies):
            first, info = env.reset(seed=None if k else 7)
            steps = [env.step(reply) for reply in own]
            texts.append([first, *(step[0] for step in steps)])
            rewards.append(sum(step[1] for step in steps))
        revision = env.unwrapped.lanes.domain.revision
    return {
        "revision": revision,
        "instructions": zlib.crc32(info["instructions"].encode()),
        "texts": zlib.crc32(repr(texts).encode()),
        "not_understood": repr(texts).count("Not understood"),
        "rewards": rewards,
        "replies": replies,
    }


def scripted(id):
    """The names of an id's scripted agents."""
    homes = ("clenvs.agents.scripted.", "clenvs.agents:Random")
    return [name for name, entry in agents_for(id).items() if str(entry.agent).startswith(homes)]


def agent_fingerprint(id, name):
    """Each lifetime's rewards and steps, over a drift and a return."""
    schedule = [clenvs.Phase(concept, PHASE_LENGTHS.get(id, 3)) for concept in (0, 1, 0)]
    config, factory = EnvConfig(id, keywords(id, schedule=schedule)), AgentFactory(name, id)
    arm = play_arm(config, factory, np.array([7, 8]))
    return {
        "revision": factory.revision,
        "domain_revision": config.terms.revision,
        "rewards": [weigh(rewards) for rewards in arm.rewards],
        "steps": arm.costs["steps"].tolist(),
    }


def differences(was, found):
    """The parts of a fingerprint that have changed."""
    return [
        name
        for name, value in found.items()
        if name not in was
        or not (
            np.shape(value) == np.shape(was[name]) and np.allclose(value, was[name], 1e-5, 1e-6)
            if name in ("rewards", "observations")
            else value == was[name]
        )
    ]


def pin(id, force):
    def checked(what, was, found):
        changed = differences(was, found)
        if changed and not force and not {"revision", "domain_revision"} & set(changed):
            raise SystemExit(f"the numbers of {what} have changed: raise its revision")
        return found if changed else was

    files = {"": checked(id, pinned(id), fingerprint(id))}
    if "Text" in id or "Hard" in id:
        was = pinned(id, "play")
        is_current = was.get("revision") == files[""]["revision"] and not force
        replies = was["replies"] if is_current else good_replies(id)
        files["play"] = checked(id, was, play_fingerprint(id, replies))
    was = pinned(id, "agents")
    files["agents"] = {
        name: checked(f"{name} on {id}", was.get(name, {}), agent_fingerprint(id, name))
        for name in scripted(id)
    }
    for folder, content in files.items():
        path_of(id, folder).write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("ids", nargs="+")
    parser.add_argument(
        "--force", action="store_true", help="rewrite a revision that is unreleased"
    )
    args = parser.parse_args()
    for id in args.ids:
        pin(id, args.force)
