"""``experts``: a network for each concept, which the learner tells apart by itself.

After MOLe (Nagabandi et al., 2019) and CN-DPM (Lee et al., 2020), with one expert in use at a time.
"""

import torch
from torch import Tensor

from clenvs.agents.neural.layout import require_room
from clenvs.agents.neural.networks import PLAYING, Networks, zeros
from clenvs.agents.neural.remedies import experts_scores as scoring
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.remedies.experts_gate import Gate, Verdict
from clenvs.agents.neural.remedies.experts_scores import COUNT, LOSS, MEAN, Sample
from clenvs.agents.neural.update import Update
from clenvs.core.config import checks

#: The updates over which an expert's inputs are averaged, and the recent inputs.
PROFILE_SPAN, RECENT_SPAN = 100, 12
#: What a new expert inherits of its inputs and its scores counts as this many updates.
INHERITED = 3


class Experts(Remedy):
    """Goes back to the saved network that fits the new steps, or goes on as a new expert.

    An expert is a network, a profile of its inputs, and its usual scores. The learner trains a
    working copy, which is saved only while nothing suggests a drift. So what is learned between the
    first sign of one and the verdict does not reach the expert that is left.

    A profile is of episodes' first observations. The later ones change with the policy too.

    Args:
        max_experts: The experts that each world keeps.
        threshold: The evidence, in standard deviations, at which an expert is left.
    """

    stays_on_device = True
    #: The parts of the learner's networks that each expert has for itself.
    parts: tuple[str, ...] = PLAYING

    def __init__(self, max_experts: int = 6, threshold: float = 5.0) -> None:
        self.max_experts = checks.whole("max_experts", max_experts, 1, 256)
        self.threshold = checks.positive("threshold", threshold)

    def start(self, networks: Networks) -> None:
        mean = networks["moments"][0]
        self.profile, self.recent = (zeros(mean, 3, mean.shape[2]) for _ in range(2))
        self.usual = zeros(mean, 3, 2)
        self.gate = list(Gate.start(mean, self.max_experts))
        numbers = self.max_experts * sum(t[0].numel() for t in self._working(networks))
        require_room(
            numbers, len(mean), f"{self.max_experts} experts", "max_experts or hidden", mean.device
        )
        self.saved = [zeros(t, self.max_experts, *t.shape[1:]) for t in self._working(networks)]

    def after_update(self, update: Update) -> None:
        gate = Gate(*self.gate)
        sample = Sample.of(self.profiled(update.inputs.float()), update.first)
        counts = torch.stack([gate.current, gate.experts])
        current, experts = counts if update.on_device else counts.cpu()
        update.log(expert=current, experts=experts)

        # Places that no world has filled are scored only where to ask would mean waiting.
        filled = self.max_experts if update.on_device else int(experts.max())
        scores = self._scores(update, sample, max(filled, 1))
        usual, own = self.saved[1][gate.place], scores[gate.place]
        gate.weigh(scores, usual, scoring.spreads(usual, sample))

        has_misfit = sample.rows.sign() * (self.recent[:, COUNT, :1] >= INHERITED)
        scoring.track_usual(self.usual, own, has_misfit)
        scoring.track(self.profile, sample, PROFILE_SPAN)
        scoring.track(self.recent, sample, RECENT_SPAN)

        verdict = gate.choose(self.threshold)
        is_new = verdict.adds[:, None, None]
        # A new expert takes the spreads from before the drift, and the loss as it now is.
        usual[:, MEAN, LOSS] = own[:, LOSS]
        self.usual.copy_(usual.where(is_new, self.usual))
        self.inherit(update.networks, is_new)
        self._exchange(update.networks, gate, verdict)

    def profiled(self, inputs: Tensor) -> Tensor:
        """What a profile sees of observations."""
        return inputs

    def inherit(self, networks: Networks, is_new: Tensor) -> None:
        """Make the working copy a new expert, in some worlds. It keeps the network as it is."""
        self.profile.copy_(self.recent.where(is_new, self.profile))
        for count in (self.profile[:, COUNT:], self.usual[:, COUNT:]):
            count.copy_(count.clamp(max=INHERITED).where(is_new, count))

    def _working(self, networks: Networks) -> list[Tensor]:
        own = [tensor for name in self.parts for tensor in networks.get(name, ())]
        return [self.profile, self.usual, *own]

    def _scores(self, update: Update, sample: Sample, experts: int) -> Tensor:
        """Each saved expert's loss, and its misfit to the inputs: worlds by experts by 2."""
        profiles, _, *tensors = self.saved
        sizes = {name: len(update.networks.get(name, ())) for name in self.parts}
        losses = []
        for expert in range(experts):
            own = (tensor[:, expert] for tensor in tensors)
            losses.append(update.loss({k: [next(own) for _ in range(n)] for k, n in sizes.items()}))
        misfits = scoring.misfits(profiles[:, :experts], self.recent, sample)
        return torch.stack([torch.stack(losses, 1), misfits], 2)

    def _exchange(self, networks: Networks, gate: Gate, verdict: Verdict) -> None:
        """Save the working copy, or load it, or neither."""
        saves, loads = verdict.saves[:, None, None], verdict.returns[:, None, None]
        place = gate.place
        for working, saved in zip(self._working(networks), self.saved, strict=True):
            saved[place] = expert = working.where(saves, saved[place])
            torch.where(loads, expert, working, out=working)
