"""Pins each revision's numbers: ``python -m tests.contract.fingerprint ID [ID ...] [--force]``."""

import argparse
import json
import zlib
from pathlib import Path

import gymnasium as gym
import numpy as np

from clenvs.core.registry import short_name
from tests.contract import keywords, lifetime


def path_of(id):
    return Path(__file__).parent / "fingerprints" / f"{short_name(id)}.json"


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
    return {
        "revision": domain.revision,
        "presets": zlib.crc32(repr(domain.presets()).encode()),
        "rewards": [sum(step[1] for step in trace[1:]) for trace in traces],
        "observations": [weigh([weigh(step[0]) for step in trace]) for trace in traces],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("ids", nargs="+")
    parser.add_argument(
        "--force", action="store_true", help="rewrite a revision that is unreleased"
    )
    args = parser.parse_args()
    for id in args.ids:
        found, path = fingerprint(id), path_of(id)
        pinned = json.loads(path.read_text()) if path.exists() else {"revision": 0}
        if pinned["revision"] == found["revision"] and pinned != found and not args.force:
            parser.error(f"the numbers of {id} have changed: raise its revision")
        path.write_text(json.dumps(found, indent=1) + "\n")
