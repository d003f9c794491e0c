"""Language-model agents on real weights, for a few instances of two text ids.

    python scripts/experiments/llm_real_weights.py
    python scripts/experiments/llm_real_weights.py --model NAME --base-url URL --tools

It shows that the parts work together. So few instances say nothing of which agent is better.

SmolLM2-1.7B-Instruct is tuned for tool calls, but its own chat template has none. These commands
convert it with llama.cpp's script, and serve it through a running Ollama with one that has:

    hf download HuggingFaceTB/SmolLM2-1.7B-Instruct --local-dir smollm2 --exclude 'onnx/*'
    python llama.cpp/convert_hf_to_gguf.py smollm2 --outtype q8_0 --outfile smollm2.gguf
    cp scripts/experiments/smollm2.Modelfile Modelfile && ollama create smollm2
"""

import argparse

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig, seed_array

AGENTS = ["llm-context", "llm-notepad", "llm-memory", "llm-playbook"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--base-url", help="an OpenAI-compatible server that has the model")
    parser.add_argument("--tools", action="store_true", help="offer the ids' commands as tools")
    parser.add_argument("--agents", nargs="+", help='names, or "stateless" (default: all)')
    parser.add_argument("--ids", nargs="+", default=["CL/PokerText-v0", "CL/DatabaseText-v0"])
    parser.add_argument("--instances", type=int, default=2)
    parser.add_argument("--max-tokens", type=int, default=16)
    args = parser.parse_args()

    keywords = {"model": args.model, "max_tokens": args.max_tokens, "tools": args.tools}
    if args.base_url:  # greedy, as a local model is
        keywords |= {"base_url": args.base_url, "temperature": 0, "concurrency": 1, "timeout": 3600}
    else:
        keywords |= {"dtype": "bfloat16"}
    trains = [] if args.base_url or args.tools else ["llm-lora"]
    for id in args.ids:
        config = EnvConfig(id, {"schedule": [clenvs.Phase(0, args.instances)]})
        for label in args.agents or [*AGENTS, *trains, "stateless"]:
            # With an empty memory the agents send the same prompts, so one such arm serves all.
            stateful = label != "stateless"
            factory = AgentFactory(label if stateful else AGENTS[0], id, keywords)
            arm = play_arm(config, factory, seed_array(1), stateful)
            counts = ", ".join(f"{each[0]:,.0f} {name}" for name, each in arm.costs.items())
            print(f"{id} {label}: reward {arm.rewards.mean():.2f}; {counts}", flush=True)


if __name__ == "__main__":
    main()
