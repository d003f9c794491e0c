"""PPO in one file, in the style of CleanRL: in each drifting world, one learner on many lanes.

python scripts/examples/cleanrl_ppo.py --split train --world 3     # tune here, as often as you like
python scripts/examples/cleanrl_ppo.py --out results/lanes         # then report on the test split
"""

import argparse
import copy

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import clenvs
from clenvs.wrappers.vector import RecordLifetime


class Policy(nn.Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.actor, self.critic = (
            nn.Sequential(
                nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, n)
            )
            for n in (actions, 1)
        )

    def forward(self, seen: torch.Tensor, legal: torch.Tensor) -> tuple[Categorical, torch.Tensor]:
        logits = self.actor(seen).masked_fill(legal == 0, -1e8)
        return Categorical(logits=logits, validate_args=False), self.critic(seen)[..., 0]

    @torch.no_grad()
    def act(self, observations: np.ndarray, info: dict) -> np.ndarray:
        choice, _ = self(torch.as_tensor(observations), torch.as_tensor(info["action_mask"]))
        return choice.sample().numpy()


def update(
    policy: Policy, optimizer: torch.optim.Optimizer, rollout: list, last_value: torch.Tensor
) -> None:
    seen, legal, actions, log_probs, values, rewards, done = map(
        torch.stack, zip(*rollout, strict=True)
    )
    advantages, ahead, later = torch.zeros_like(rewards), 0.0, last_value
    for t in reversed(range(len(rollout))):
        going = 1 - done[t]
        ahead = advantages[t] = rewards[t] + going * later - values[t] + 0.9 * going * ahead
        later = values[t]
    columns = (
        seen,
        legal,
        actions,
        log_probs,
        advantages / (advantages.std() + 1e-8),
        advantages + values,
    )
    columns = [column.flatten(0, 1) for column in columns]
    for _ in range(4):
        for rows in torch.randperm(rewards.numel()).chunk(4):
            seen, legal, action, before, lead, target = (column[rows] for column in columns)
            choice, value = policy(seen, legal)
            ratio = (choice.log_prob(action) - before).exp()
            loss = -torch.minimum(ratio * lead, ratio.clamp(0.8, 1.2) * lead)
            loss += 0.5 * (value - target) ** 2 - 0.02 * choice.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(policy.parameters(), 0.5)
            optimizer.step()


def train(args: argparse.Namespace, env_kwargs: dict, world: int) -> tuple[RecordLifetime, Policy]:
    """One training run, which is one lifetime. Returns its record and its untrained policy."""
    # Same-step autoreset wastes no step between instances.
    envs = gym.make_vec(args.id, args.lanes, autoreset_mode="same_step", world=world, **env_kwargs)
    envs = RecordLifetime(envs, together=True)  # so that no lane meets a drift before the others
    torch.manual_seed(args.seed * args.worlds + world)
    policy = Policy(envs.single_observation_space.shape[0], envs.single_action_space.n)
    untrained = copy.deepcopy(policy)
    if args.probes:
        clenvs.add_probes(envs, policy.act, args.probes)

    optimizer, rollout = torch.optim.Adam(policy.parameters(), args.learning_rate), []
    observations, info = envs.reset(seed=world * args.lanes)  # the instances that evaluate plays
    while not envs.finished:
        seen, legal = torch.as_tensor(observations), torch.as_tensor(info["action_mask"])
        if len(rollout) == args.steps:
            update(policy, optimizer, rollout, policy(seen, legal)[1].detach())
            rollout = []
        with torch.no_grad():
            choice, value = policy(seen, legal)
            action = choice.sample()
        observations, rewards, terminated, truncated, info = envs.step(action.numpy())
        outcome = np.array([rewards / args.reward_scale, terminated | truncated], np.float32)
        rollout.append(
            (seen, legal, action, choice.log_prob(action), value, *torch.as_tensor(outcome))
        )
    return envs, untrained


def main(argv: list[str] | None = None) -> clenvs.Result:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--id", default="CL/Poker-v0", help="any id with discrete actions")
    worlds = parser.add_mutually_exclusive_group()
    worlds.add_argument("--worlds", type=int, default=8, help="each is a training run")
    worlds.add_argument("--world", type=int, help="train in this one alone")
    parser.add_argument("--seed", type=int, default=0, help="of the weights and of exploration")
    parser.add_argument("--split", default="test", help='"train" has no world of "test"')
    parser.add_argument("--stretch", type=float, default=10, help="time to adapt between drifts")
    parser.add_argument("--lanes", type=int, default=64)
    parser.add_argument("--steps", type=int, default=64, help="of each lane, between updates")
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument("--reward-scale", type=float, default=20)
    parser.add_argument("--probes", type=int, default=0, help="after each phase")
    parser.add_argument("--out", help="a store to add the result to")
    parser.add_argument("--label", default="cleanrl-ppo")
    args = parser.parse_args(argv)

    env_kwargs = {"stretch": args.stretch, "split": args.split}
    seeds = range(args.worlds) if args.world is None else [args.world]
    runs, untrained = zip(*(train(args, env_kwargs, world) for world in seeds), strict=True)
    # Wiping this learner before every instance would leave it as it starts, so that is the
    # stateless arm.
    stateless = [policy.act for policy in untrained]
    result = clenvs.score(args.id, runs, stateless, env_kwargs=env_kwargs, name=args.label)
    if args.out:
        result.save(args.out)
    if result.heuristic is not None:
        print(f"lead over the heuristic {(result.stateful - result.heuristic).mean():.3f}")
    print(f"normalized reward {result.normalized_reward}")
    print(f"gain {result.gain}")
    return result


if __name__ == "__main__":
    main()
