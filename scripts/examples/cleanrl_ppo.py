"""PPO in one file, in the style of CleanRL: in each drifting world, one learner on many lanes.

python scripts/examples/cleanrl_ppo.py --split train --world 3     # tune here, as often as you like
python scripts/examples/cleanrl_ppo.py --out results/lanes         # then report on the test split
"""

import argparse
import copy

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import clenvs
from clenvs.wrappers.vector import RecordLifetime

GAE_LAMBDA, CLIP, ENT_COEF, EPOCHS, MINIBATCHES = 0.9, 0.2, 0.02, 4, 4


class Policy(nn.Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.actor, self.critic = (
            nn.Sequential(
                nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, n)
            )
            for n in (actions, 1)
        )

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
        logits = self.actor(observations).masked_fill(masks == 0, -1e8)
        return Categorical(logits=logits, validate_args=False), self.critic(observations)[..., 0]

    @torch.no_grad()
    def act(self, observations: np.ndarray, info: dict) -> np.ndarray:
        dist, _ = self(torch.as_tensor(observations), torch.as_tensor(info["action_mask"]))
        return dist.sample().numpy()


def update(policy: Policy, optimizer: torch.optim.Adam, rollout: list, next_value: Tensor) -> None:
    *steps, values, rewards, dones = map(torch.stack, zip(*rollout, strict=True))
    advantages, gae = torch.zeros_like(rewards), 0.0
    for t in reversed(range(len(rollout))):  # episodes are short, so there is no discount
        alive = 1 - dones[t]
        gae = advantages[t] = rewards[t] + alive * next_value - values[t] + GAE_LAMBDA * alive * gae
        next_value = values[t]
    columns = *steps, advantages / (advantages.std() + 1e-8), advantages + values
    batch = [column.flatten(0, 1) for column in columns]
    for _ in range(EPOCHS):
        for rows in torch.randperm(rewards.numel()).chunk(MINIBATCHES):
            obs, masks, actions, old_log_probs, advantage, returns = (each[rows] for each in batch)
            dist, value = policy(obs, masks)
            ratio = (dist.log_prob(actions) - old_log_probs).exp()
            loss = -torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            loss += 0.5 * (value - returns) ** 2 - ENT_COEF * dist.entropy()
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
        obs, masks = torch.as_tensor(observations), torch.as_tensor(info["action_mask"])
        if len(rollout) == args.steps:
            update(policy, optimizer, rollout, policy(obs, masks)[1].detach())
            rollout = []
        with torch.no_grad():
            dist, values = policy(obs, masks)
            actions = dist.sample()
        observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
        outcome = np.array([rewards / args.reward_scale, terminated | truncated], np.float32)
        rollout.append(
            (obs, masks, actions, dist.log_prob(actions), values, *torch.tensor(outcome))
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
    stateless = [policy.act for policy in untrained]  # what wiping the learner would leave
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
