"""Trains stock PPO against one poker opponent, and compares it with the heuristic.

python scripts/train_ppo.py
"""

import argparse
import time

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import clenvs
from clenvs.evaluation.intervals import mean_estimate
from clenvs.wrappers.sb3 import make_vec_env
from clenvs.wrappers.vector import RecordLifetime

LANES = 256


def main(argv: list[str] | None = None) -> clenvs.Result:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--id", default="CL/Poker-v0")
    parser.add_argument("--world", type=int, default=0)
    parser.add_argument("--split", default="test")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--lifetimes", type=int, default=128, help="played after training")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)

    # `world` gives every lane the same opponent. Without it, each lane's seed would pick its own.
    setting = {"world": args.world, "split": args.split, "schedule": "stationary"}
    envs = VecNormalize(make_vec_env(args.id, LANES, **setting), norm_obs=False, clip_reward=100)
    model = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda left: 2e-3 * max(left, 0),
        n_steps=32,
        batch_size=1024,
        n_epochs=4,
        gamma=1.0,
        ent_coef=0.01,
        seed=args.seed,
        device="cpu",
    )
    start = time.process_time()
    model.learn(args.steps)
    print(f"trained for {model.num_timesteps:,} steps in {time.process_time() - start:.0f} CPU s")

    # Other seeds than those of training deal other cards in the same world.
    played = RecordLifetime(gym.make_vec(args.id, args.lifetimes, **setting))
    observations, _ = played.reset(seed=args.seed + LANES)
    while not played.finished:
        observations, *_ = played.step(model.predict(observations, deterministic=True)[0])
    # A frozen policy has no memory to wipe, so both arms are the same.
    result = clenvs.score(args.id, played, played, env_kwargs=setting, name="ppo")
    print(f"reward {result.reward}, heuristic {result.heuristic_reward}")
    print(f"lead over the heuristic {mean_estimate((result.stateful - result.heuristic).mean(1))}")
    print(f"normalized reward {result.normalized_reward}")
    return result


if __name__ == "__main__":
    main()
