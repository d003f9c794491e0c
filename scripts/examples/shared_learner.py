"""Monte Carlo control in PyTorch: one learner for all the lanes of a world. See docs/lanes.md."""

import numpy as np
import torch
from torch import nn

import clenvs


class QLearner(clenvs.BatchAgent):
    shared = True

    def __init__(self, observation_space, action_space, seeds, lr=0.001, reward_scale=30.0):
        super().__init__(observation_space, action_space, seeds)
        torch.manual_seed(seeds[0])
        (inputs,), actions = observation_space.shape, action_space.n
        self.q = nn.Sequential(
            nn.BatchNorm1d(inputs, eps=0.01, momentum=None, affine=False),
            *(nn.Linear(inputs, 64), nn.LayerNorm(64), nn.ReLU()),
            *(nn.Linear(64, 64), nn.LayerNorm(64), nn.ReLU()),
            nn.Linear(64, actions),
        ).eval()
        self.optimizer = torch.optim.Adam(self.q.parameters(), lr)
        self.reward_scale, self.steps = reward_scale, []

    @torch.no_grad()
    def act(self, observations, info, lanes):
        q = np.where(info["action_mask"], self.q(torch.as_tensor(observations)).numpy(), -np.inf)
        return self.rng.choice(lanes, np.exp((q - q.max(axis=1, keepdims=True)) / 0.05))

    def learn(self, step, lanes):
        self.steps.append((step, lanes))
        if step.done.all() and sum(len(own) for _, own in self.steps) >= 64:
            to_go, batch = np.zeros(self.size, np.float32), []
            for each, own in reversed(self.steps):
                to_go[own] = each.reward / self.reward_scale + ~each.done * to_go[own]
                batch.append((each.observation, each.action, to_go[own]))
            columns = map(np.concatenate, zip(*batch, strict=True))
            observations, actions, returns = map(torch.as_tensor, columns)
            chosen = self.q.train()(observations).gather(1, actions[:, None])[:, 0]
            loss = nn.functional.mse_loss(chosen, returns)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.q.eval()
            self.steps = []
            self.log(loss=loss)
