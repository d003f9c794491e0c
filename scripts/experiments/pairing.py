"""Checks that `random` has a gain of exactly 0 on Gymnasium's ids and some of MiniGrid's."""

import argparse
import sys

import gymnasium as gym
import numpy as np

import clenvs

FAMILIES = ("classic_control", "toy_text", "box2d", "mujoco")
MINIGRID = ["MiniGrid-Empty-Random-6x6-v0", "MiniGrid-Dynamic-Obstacles-6x6-v0"]
MINIGRID += ["MiniGrid-DoorKey-5x5-v0", "MiniGrid-Fetch-5x5-N2-v0", "BabyAI-GoToLocal-v0"]
#: Probes come between these, so that the two arms meet an instance after different episodes.
SCHEDULE = [{"concept": 0, "instances": 3}, {"concept": 1, "instances": 3}]


def is_paired(id: str, max_steps: int) -> bool:
    member = {"id": id}
    if id in MINIGRID:
        member = {"id": f"minigrid:{id}", "wrappers": ["minigrid.wrappers:FlatObsWrapper"]}
    keywords = {"envs": [member], "schedule": SCHEDULE, "max_steps": max_steps, "bound": None}
    result = clenvs.evaluate("CL/Sequence-v0", "random", 2, env_kwargs=keywords, probes=1)
    print(f"{id:36} reward {result.stateful.mean():10.3f}  gain {result.gain.mean:g}", flush=True)
    return np.array_equal(result.stateful, result.stateless)


if __name__ == "__main__":
    homes = tuple(f"gymnasium.envs.{family}." for family in FAMILIES)
    own = [id for id, spec in gym.registry.items() if str(spec.entry_point).startswith(homes)]
    own.remove("Pusher-v4")  # it needs MuJoCo 2
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=own + MINIGRID)
    parser.add_argument("--max-steps", type=int, default=120)
    args = parser.parse_args()
    unpaired = [id for id in args.ids if not is_paired(id, args.max_steps)]
    sys.exit(f"not paired: {', '.join(unpaired)}" if unpaired else 0)
