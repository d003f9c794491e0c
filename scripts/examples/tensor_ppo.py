"""PPO on tensors: the lanes, the rollout and the learner all stay on one device.

python scripts/examples/tensor_ppo.py --device cpu
python scripts/examples/tensor_ppo.py --device cuda --lanes 16384
"""

import argparse
import copy

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

import clenvs
from clenvs.wrappers.vector import RecordLifetime

GAE_LAMBDA, CLIP, ENTROPY, EPOCHS, MINIBATCHES = 0.9, 0.2, 0.02, 2, 4


class ActorCritic(nn.Sequential):
    def __init__(self, inputs: int, actions: int) -> None:
        hidden = nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()
        super().__init__(*hidden, nn.Linear(64, actions + 1))

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The actions' log-probabilities, and the values."""
        outputs = super().forward(observations)
        return outputs[..., :-1].masked_fill(masks == 0, -1e8).log_softmax(-1), outputs[..., -1]

    @torch.no_grad()
    def act(self, observations: np.ndarray, info: dict) -> np.ndarray:
        """For ``score``, which plays the stateless arm on arrays."""
        log_probs, _ = self(torch.tensor(observations), torch.tensor(info["action_mask"]))
        return sample(log_probs).numpy()


def sample(log_probs: Tensor) -> Tensor:
    """By the Gumbel trick."""
    return (log_probs - torch.empty_like(log_probs).exponential_().log()).argmax(-1)


@torch.no_grad()
def collect(envs: RecordLifetime, network: ActorCritic, now: tuple, args: argparse.Namespace):
    """A rollout, as columns with a row for each step; and what the lanes show after it."""
    steps, values, rewards, goes_on = [], [], [], []
    for _ in range(args.steps):
        log_probs, value = network(*now)
        actions = sample(log_probs)[:, None]
        steps.append((*now, actions, log_probs.gather(1, actions)))
        observations, reward, terminated, truncated, info = envs.step(actions[:, 0])
        now = observations, info["action_mask"]
        values.append(value)
        rewards.append(reward.float() / args.reward_scale)
        goes_on.append(~(terminated | truncated))
    returns = [network(*now)[1]]
    values.append(returns[0])
    for step in reversed(range(args.steps)):
        later = values[step + 1].lerp(returns[0], GAE_LAMBDA)
        returns.insert(0, rewards[step] + goes_on[step] * later)
    targets, baselines = torch.cat(returns[:-1]), torch.cat(values[:-1])
    advantages = (targets - baselines) / ((targets - baselines).std() + 1e-8)
    return [*map(torch.cat, zip(*steps, strict=True)), advantages, targets], now


def improve(network: ActorCritic, optimizer: torch.optim.Optimizer, rollout: list[Tensor]) -> None:
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(rollout[0]), device=rollout[0].device).chunk(MINIBATCHES):
            observations, masks, actions, old, advantages, targets = (own[rows] for own in rollout)
            log_probs, values = network(observations, masks)
            ratios = (log_probs.gather(1, actions) - old).exp()[:, 0]
            gains = torch.minimum(
                ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages
            )
            entropy = -(log_probs.exp() * log_probs).sum(1)
            optimizer.zero_grad()
            ((values - targets).square() / 2 - gains - ENTROPY * entropy).mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()


def main(argv: list[str] | None = None) -> clenvs.Result:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--id", default="CL/Poker-v0", help="or CL/Forage-v0")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--world", type=int, default=0)
    parser.add_argument("--stretch", type=float, default=5, help="time to adapt between drifts")
    parser.add_argument("--lanes", type=int, default=256)
    parser.add_argument("--steps", type=int, default=16, help="of each lane, between updates")
    parser.add_argument("--learning-rate", type=float, default=3e-3)
    parser.add_argument("--reward-scale", type=float, default=20)
    args = parser.parse_args(argv)

    terms = {"stretch": args.stretch}
    placed = {"autoreset_mode": "same_step", "world": args.world, "device": args.device}
    envs = RecordLifetime(gym.make_vec(args.id, args.lanes, **terms, **placed), together=True)
    torch.manual_seed(args.world)
    untrained = ActorCritic(envs.single_observation_space.shape[0], envs.single_action_space.n)
    network = copy.deepcopy(untrained).to(envs.unwrapped.device)
    optimizer = torch.optim.Adam(network.parameters(), args.learning_rate)

    observations, info = envs.reset(seed=args.world * args.lanes)
    now = observations, info["action_mask"]
    while not envs.finished:  # the one place where the host waits for the device
        rollout, now = collect(envs, network, now, args)
        improve(network, optimizer, rollout)

    result = clenvs.score(args.id, [envs], [untrained.act], env_kwargs=terms, name="tensor-ppo")
    print(f"gain {result.gain}")
    return result


if __name__ == "__main__":
    main()
