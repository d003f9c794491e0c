"""``llm-lora`` learns a small drifting task: ``python scripts/experiments/llm_lora_learns.py``.

One of four colours opens a door, and which one changes without notice. The default model is a
download of 270 MB, and the run takes a few minutes on one core.
"""

import argparse
import hashlib
import re

import torch

import clenvs
from clenvs.agents.llm.local import load_chat
from clenvs.cli.run import print_result
from clenvs.core.env.text.domain import TextDomain
from clenvs.core.kernels.devices import choose_device

COLOURS = ("red", "green", "blue", "yellow")


class Door(TextDomain):
    """The first colour in a reply is the guess. Every other reply is simply wrong."""

    instructions = "Reply with one word."
    window = 4

    def __init__(self):
        super().__init__(max_moves=1)

    def make_world(self, rng):
        return rng.permutation(COLOURS)

    def make_concept(self, world, concept, rng):
        return {"colour": str(world[concept % len(COLOURS)])}

    def begin(self, parameters, rng):
        self.colour = parameters["colour"]
        return f"Which key opens the door: {', '.join(rng.permutation(COLOURS))}?"

    def respond(self, reply):
        guesses = re.findall("|".join(COLOURS), reply.lower())
        return f"The {self.colour} key opens the door.", float(guesses[:1] == [self.colour]), True


class Heuristic(clenvs.Agent):
    """No guess is better than another, so this is the best play without memory."""

    def act(self, observation, info):
        return str(self.rng.choice(COLOURS))


class Oracle(clenvs.Agent):
    privileged = True

    def act(self, observation, info):
        return self.told["colour"]


def digest(network):
    """A hash of every weight."""
    hashed = hashlib.sha256()
    for weights in network.state_dict().values():
        hashed.update(weights.cpu().flatten().view(torch.uint8).numpy())
    return hashed.hexdigest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--phase", type=int, default=12, help="instances in each of two phases")
    args = parser.parse_args()

    clenvs.register("Example/Door-v0", Door)
    clenvs.register_agent("heuristic", Heuristic, "Example/Door-v0")
    clenvs.register_agent("oracle", Oracle, "Example/Door-v0")
    network = load_chat(args.model, choose_device(args.device), args.dtype)[1]
    before = digest(network)
    result = clenvs.evaluate(
        "Example/Door-v0",
        "llm-lora",
        args.seeds,
        env_kwargs={"schedule": [clenvs.Phase(0, args.phase), clenvs.Phase(1, args.phase)]},
        agent_kwargs={
            "model": f"hf:{args.model}",
            "device": args.device,
            "dtype": args.dtype,
            "max_tokens": 4,
        },
    )
    print_result(result)
    print("gain in each phase:", *result.phase_gains)
    print("the base weights are", "unchanged" if digest(network) == before else "CHANGED")


if __name__ == "__main__":
    main()
