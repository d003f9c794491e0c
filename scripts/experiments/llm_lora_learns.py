"""``llm-lora`` learns a small drifting task: ``python scripts/experiments/llm_lora_learns.py``.

The task is ``scripts/examples/door.py``. The default model is a download of 270 MB, and the run
takes a few minutes on one core.

Its results are in docs/results.md.
"""

import argparse
import hashlib
from pathlib import Path

import torch

import clenvs
from clenvs.agents.llm.local import load_chat
from clenvs.cli.run import print_result
from clenvs.core.config.loading import load_module
from clenvs.core.kernels.devices import choose_device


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

    load_module(str(Path(__file__).parents[1] / "examples/door.py"))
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
