"""``online``: a network that goes on training through its lifetime."""

import itertools
import math
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from clenvs.agents.neural import diagnostics, networks, optimisers
from clenvs.agents.neural.heads import Reals, head_for
from clenvs.agents.neural.inputs import Inputs
from clenvs.agents.neural.layout import hidden_sizes, require_room
from clenvs.agents.neural.networks import GUESS_WEIGHT, Activations, Networks, each, is_common
from clenvs.agents.neural.remedies.base import Remedies
from clenvs.agents.neural.sharing import SharedNetworks, gathered
from clenvs.agents.online.base import RATES, BaseModel, find_base
from clenvs.agents.online.monitor import PERIOD, Monitor
from clenvs.agents.online.rollout import Rates, Rollout
from clenvs.agents.online.update import OnlineUpdate
from clenvs.core.agent import logbook
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.kernels.arrays import (
    Numbers,
    as_numbers,
    cast,
    constant,
    library,
    maybe_any,
    zeros,
)
from clenvs.core.kernels.devices import choose_device, send, upload
from clenvs.core.kernels.lane_random import LaneRandom

DEFAULT_HIDDEN = (64,)


class Online(BatchAgent):
    """Learns from ``info["target"]`` where there is one, and by actor-critic elsewhere.

    ``learn`` only takes notes. The update is made when the lane next acts: by then the other lanes
    have finished the instance too, and its data share a transfer with the new observations.

    Args:
        hidden: The units of each hidden layer.
        lr: The share of the error against a target that one step corrects.
        reward_lr: The same for the action taken, at an advantage of typical size.
        hidden_lr: How far a hidden unit moves in a step.
        context_lr: How far a base model's context moves in a step.
        value_lr: The share of its error that the value corrects.
        discount: The discount of generalised advantage estimation.
        trace: Its λ.
        horizon: The most steps of an instance between updates.
        noise: The spread of exploration in a ``Box``, as a share of half its range; or of
            the noise on the context, if the base model has one.
        pretrained: True for the id's own base model, a domain's name for its, or the path of one.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"mps"``.
    """

    run_keywords = ("device", "env_id")
    device_form = "clenvs.agents.online.device:DeviceOnline"

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        hidden: int | Sequence[int] | None = None,
        lr: float | None = None,
        reward_lr: float | None = None,
        hidden_lr: float | None = None,
        context_lr: float | None = None,
        value_lr: float = 0.1,
        discount: float = 0.99,
        trace: float = 0.8,
        horizon: int = 64,
        noise: float | None = None,
        pretrained: bool | str | os.PathLike[str] = False,
        device: str = "auto",
        *,
        env_id: str | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        self.head = head_for(action_space)
        self.inputs = Inputs(observation_space)
        self.device = choose_device(device)
        ends = self.inputs.width, self.head.width + 1  # the last output is the value
        base = None if pretrained is False else find_base(pretrained, *ends, env_id)
        self.pretrained = base is not None
        self.sizes = _sizes(ends, hidden, base)
        weights = sum(map(math.prod, itertools.pairwise(self.sizes)))
        require_room(weights, self.size, f"{weights:,} weights", "hidden", self.device)

        given = {"lr": lr, "reward_lr": reward_lr, "hidden_lr": hidden_lr, "context_lr": context_lr}
        given["noise"] = noise
        rates = RATES | (base.rates if base else {})
        rates |= {k: checks.number(k, rate, 0, 1) for k, rate in given.items() if rate is not None}
        self.hidden_lr, self.context_lr = rates["hidden_lr"], rates["context_lr"]
        # A context has far fewer directions to try than a large Box has.
        in_context = isinstance(self.head, Reals) and self.sizes[0] > ends[0]
        self._jitter = rates["noise"] if in_context else 0.0
        self.head.noise = rates["noise"]
        self.rates = Rates(
            target=rates["lr"] * self.head.reach,
            reward=rates["reward_lr"] * self.head.reach,
            value=checks.number("value_lr", value_lr, 0, 1),
            discount=checks.number("discount", discount, 0, 1),
            trace=checks.number("trace", trace, 0, 1),
            horizon=checks.whole("horizon", horizon, 1),
        )
        self.networks = self._start(base)
        self.rollout = Rollout(self.size, self.inputs.width, self.head.width, base)
        self._chance = LaneRandom(self.seeds)
        self._equip()

    def _equip(self) -> None:
        self._remedies, self._monitor = Remedies(), Monitor(self.size, self.inputs.width)
        self._due: Numbers = np.arange(0)  # the lanes of the update that is being made

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "networks" in state:  # from release 0.1.0
            self.networks = vars(self).pop("networks")
            self._equip()

    @property
    def networks(self) -> Networks:
        """Every world's network, with the state of its optimiser and its remedies."""
        return self._networks.value

    @networks.setter
    def networks(self, value: Networks) -> None:
        self._networks = SharedNetworks(value)

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        lessons = self._lessons(lanes)
        arrays = self._observed(observations, lanes)
        # Up to a point, it is quicker to run idle networks than to gather the others' weights.
        is_few = 3 * len(lanes) <= self.size
        if is_few:
            arrays["acting"] = lanes
        else:
            arrays = {name: _padded(rows, lanes, self.size) for name, rows in arrays.items()}

        sent = send(arrays | lessons, self.device)
        if lessons:
            self._train(sent)
        outputs = self._outputs(sent).cpu().numpy()
        outputs = outputs if is_few else outputs[lanes]
        if not np.isfinite(outputs).all():
            diagnostics.report_divergence(self, lanes[~np.isfinite(outputs).all((1, 2))])
            outputs = np.nan_to_num(outputs, posinf=0, neginf=0)
        return np.asarray(self._choose(outputs, info, lanes))

    def learn(self, step: Step, lanes: Array) -> None:
        if lessons := self._lessons(lanes):  # only if the lanes didn't act in between
            self._train(send(lessons, self.device))
        self._note(step, lanes)

    def snapshot(self) -> tuple[Networks, Rollout]:
        return self._networks.share(), self.rollout.copy()

    def restore(self, state: tuple[Networks, Rollout], lanes: Array | None = None) -> None:
        saved = each(state[0], lambda tensor: tensor.to(self.device))
        lanes = np.arange(self.size)[slice(None) if lanes is None else lanes]
        if len(lanes) == self.size:
            self.networks, self.rollout = saved, state[1].copy()
        elif len(lanes):
            index = torch.as_tensor(lanes, device=self.device)
            self._networks.put(gathered(saved, index), index)
            self.rollout.restore(state[1], lanes)

    def prepare(self, lanes: Numbers, lessons: dict[str, Numbers]) -> dict[str, Numbers]:
        """What an update of these lanes needs. A subclass gets arrays, and may add its own."""
        if not self.pretrained:
            seen = self.rollout.seen[lanes, None, None]
            lessons["shares"] = lessons["present"] / cast(GUESS_WEIGHT + seen, float)
        return lessons

    def update(self, nets: Networks, lessons: dict[str, Tensor]) -> None:
        """On the device, one step of each of ``nets`` in place, from what ``prepare`` gave."""
        flow = networks.forward(nets, lessons["inputs"])
        errors = networks.backward(nets, flow, self.errors(flow[-1], lessons))
        gains = optimisers.gains(nets, errors, self.hidden_lr)
        optimisers.move_context(nets, errors[0], self.context_lr)
        optimisers.descend(nets, flow, errors, gains)
        self.remedy(nets, lessons, flow, gains)
        if "shares" in lessons:
            shares = lessons["shares"]
            networks.track_inputs(nets, lessons["inputs"][:, : shares.shape[1]], shares)

    def errors(self, outputs: Tensor, lessons: dict[str, Tensor]) -> Tensor:
        """The gradient of the loss at the outputs."""
        goals, weights = lessons["goals"], lessons["weights"]
        acting = outputs[..., :-1], lessons["legal"], goals[..., :-1], weights[..., :-1]
        value = weights[..., -1:] * (outputs[..., -1:] - goals[..., -1:])
        return torch.cat([self.head.errors(*acting), value], 2)

    def remedy(
        self, nets: Networks, lessons: dict[str, Tensor], flow: Activations, gains: optimisers.Gains
    ) -> None:
        """What a remedy does after the step, with the activations that led to it."""
        if self._remedies.has("after_update"):
            self._remedies.run("after_update", self._shown(nets, lessons, flow, gains))

    def chance(self, lanes: Numbers) -> LaneRandom:
        """Randomness for an update. It is apart from ``rng``, so that both arms explore alike."""
        self._chance.seeds[:] = self.seeds
        self._chance.rekey(-(1 << 62) - self.rollout.updates)
        return self._chance

    def zeros(self, *shape: int) -> Tensor:
        """Zeros for each world, which take no memory until the first update."""
        return torch.zeros(shape, device=self.device).expand(self.size, *shape)

    def _start(self, base: BaseModel | None) -> Networks:
        def for_all(array: Array) -> Tensor:
            rows = torch.tensor(np.atleast_2d(array), device=self.device)
            return rows.expand(self.size, *rows.shape)

        if base is None:
            drawn = networks.random_weights(self.seeds, self.sizes[:-1])
            weights = [torch.from_numpy(layer).to(self.device) for layer in drawn]
            weights.append(self.zeros(*self.sizes[-2:]))
            biases = [self.zeros(1, units) for units in self.sizes[1:]]
        else:
            weights, biases = list(map(for_all, base.weights)), list(map(for_all, base.biases))
        moments = list(map(for_all, (base or self.inputs).moments))
        unobserved = self.sizes[0] - self.inputs.width
        context = [self.zeros(1, unobserved)] if unobserved else []
        return {
            **dict(zip(networks.PLAYING, (moments, context, weights, biases), strict=True)),
            "powers": [self.zeros(1, 2) for _ in weights[1:]],
            "context_power": [self.zeros(1, 2) for _ in context],
        }

    def _observed(self, observations: Batch, lanes: Numbers) -> dict[str, Numbers]:
        arrays = {"now": self.inputs(observations)[:, None]}
        if self._jitter:
            jitter = self.rng.normal(lanes, self.sizes[0] - self.inputs.width)
            exploring = self.rollout.exploring[lanes, None]
            arrays["jitter"] = (self._jitter * jitter * exploring)[:, None]
        return arrays

    def _outputs(self, sent: dict[str, Tensor]) -> Tensor:
        """Lanes by rows by outputs: the value is in the first row, and the policy in the last."""
        playing, now = {name: self.networks[name] for name in networks.PLAYING}, sent["now"]
        if "acting" in sent:
            index = sent["acting"].long()
            playing = each(
                playing, lambda t: t[: len(index)] if is_common(t) else t.index_select(0, index)
            )
        if self._jitter:  # the value comes from a row without it, or it would bias the advantage
            (context,) = playing["context"]
            playing["context"] = [torch.cat([context, context + sent["jitter"]], 1)]
            now = now.expand(-1, 2, -1)
        return networks.forward(playing, now)[-1]

    def _choose(self, outputs: Numbers, info: Info, lanes: Numbers) -> Numbers:
        rollout, legal = self.rollout, constant(lanes, self.head.legal(info.get("action_mask")))
        rollout.legal[lanes], rollout.value[lanes] = legal, outputs[:, 0, -1]
        exploring = rollout.exploring[lanes, None] & (not self._jitter)
        uniform = self.rng.random(lanes, self.head.width)
        return self.head.choose(outputs[:, -1, :-1], legal, exploring, uniform)

    def _note(self, step: Step, lanes: Numbers, chosen: Numbers = True) -> None:
        done, head = as_numbers(step.done), self.head
        goals, legal = head.goals(step.action), self.rollout.legal[lanes]
        taught = zeros(goals, goals.shape, bool)
        if "target" in step.info and maybe_any(done):
            target = step.info["target"]
            mask = step.info.get("target_mask")
            mask = np.ones(np.shape(target)) if mask is None else mask
            taught = head.covered(mask) & done[:, None]
            goals = library(goals).where(taught, head.goals(target), goals)
        self.rollout.add(
            lanes,
            done,
            chosen,
            inputs=self.inputs(step.observation),
            goals=goals,
            taught=taught,
            legal=legal | (goals != 0),  # a target may be an action that was masked out
            reward=step.reward,
        )

    def _lessons(self, lanes: Array) -> dict[str, Array]:
        """The data of the updates that any of ``lanes`` are due."""
        due = np.sort(self.rollout.due(lanes, self.rates.horizon))
        return self._taken(due) | {"due": due} if len(due) else {}

    def _taken(self, lanes: Numbers) -> dict[str, Numbers]:
        self._due, lessons = lanes, self.rollout.take(lanes, self.rates)
        if logbook.is_heard(self):
            self._monitor.note(lanes, self.rollout.updates[lanes], lessons)
        return self.prepare(lanes, lessons)

    def _train(self, sent: dict[str, Tensor]) -> None:
        is_all = len(self._due) == self.size
        with self._networks.changing(None if is_all else sent["due"].long()) as nets:
            if logbook.is_heard(self):
                self._log_diagnostics(nets, sent)
            self.update(nets, sent)

    def _log_diagnostics(self, nets: Networks, sent: dict[str, Tensor]) -> None:
        (rows,) = diagnostics.is_logged(self.rollout.updates[self._due], PERIOD).nonzero()
        if len(rows):
            measured = self._monitor.measure(self._shown(nets, sent))
            values = diagnostics.finish(measured, upload(rows, self.device))
            BatchAgent.log(self, self._due[rows], **values)

    def _shown(
        self, nets: Networks, lessons: dict[str, Tensor], flow: Any = None, gains: Any = None
    ) -> OnlineUpdate:
        number, log = self.rollout.updates[self._due], partial(BatchAgent.log, self)
        update = OnlineUpdate(nets, self.head, lessons, self._due, number, self.chance, log)
        update.activations, update.gains = flow, gains
        return update


def _padded(rows: Array, lanes: Array, size: int) -> Array:
    padded = np.zeros((size, *rows.shape[1:]), np.float32)
    padded[lanes] = rows
    return padded


def _sizes(ends: tuple[int, int], hidden: Any, base: BaseModel | None) -> list[int]:
    if hidden is None:
        return base.sizes if base else [ends[0], *DEFAULT_HIDDEN, ends[1]]
    layers = hidden_sizes(hidden)
    if base and layers != base.sizes[1:-1]:
        raise ConfigError(f"the pre-trained weights have hidden={base.sizes[1:-1]}, not {layers}")
    return base.sizes if base else [ends[0], *layers, ends[1]]
