"""The arena that writes down all that is played in it."""

import copy
from collections import Counter
from typing import Any

import numpy as np

from clenvs.core.agent.base import Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import FEEDBACK_KEYS, Array, Batch, Info, gather
from clenvs.evaluation.histories.columns import as_played, blank, column, only
from clenvs.evaluation.histories.episodes import Episodes
from clenvs.evaluation.histories.oracle import ShadowOracle
from clenvs.evaluation.play.arena import NativeArena, ScoredStep
from clenvs.evaluation.play.env_config import EnvConfig


class RecordingArena(NativeArena):
    """Adds each lane's steps to its episode. All lanes play the instances in order, once each."""

    def __init__(
        self, config: EnvConfig, seeds: Array, oracle: AgentFactory | None, episodes: Episodes
    ) -> None:
        super().__init__(config, seeds)
        self._episodes, self._last_instance = episodes, len(config.terms.schedule) - 1
        self._oracle = oracle and ShadowOracle(oracle, self.lanes, self.lanes.clock.cursors["seed"])
        #: How many steps have the oracle's action, and how many of those are off its path.
        self.labelled: Counter[str] = Counter()
        #: What the lanes still playing were shown: a copy, since an agent may write into its own.
        self._shown: tuple[Batch, Info]

    def begin(
        self, instance: int | Array, concept: int | None = None, lanes: Array | None = None
    ) -> tuple[Batch, Info]:
        start = super().begin(instance, concept, lanes)
        self._shown = copy.deepcopy(start)
        if self._oracle:
            self._oracle.begin(int(instance))
        return start

    def step(self, playing: Array, actions: Any) -> ScoredStep:
        observations, info = self._shown
        chosen = self.lanes.validate(actions, len(playing))
        played = as_played(self.lanes, playing, chosen)
        labels = self._oracle and self._oracle.label(observations, info, playing)

        result = super().step(playing, played)
        step = Step(observations, played, result[1], result[0], *result[2:5])
        infos = {**self._place(playing), **self._outcome(step)}
        if "action_mask" in info:
            infos |= {
                "action_mask": np.array(info["action_mask"], np.int8),
                "chosen_action": chosen,
            }
        if self._oracle and labels:
            self._oracle.follow(step, labels, playing)
            self.labelled.update(
                known_steps=int(labels.known.sum()),
                off_path_steps=int((labels.known & ~labels.on_path).sum()),
            )
            infos |= {
                "oracle_action": column(self.action_space, labels.action),
                "oracle_known": labels.known,
                "oracle_path": labels.on_path,
            }
        self._write(step, infos, playing)

        going = np.flatnonzero(~step.done)
        carried = {key: rows for key, rows in step.info.items() if key not in FEEDBACK_KEYS}
        self._shown = gather(step.next_observation, going), gather(carried, going)
        return result

    def close(self) -> None:
        super().close()
        if self._oracle:
            self._oracle.close()

    def _place(self, lanes: Array) -> Info:
        cursors = self.lanes.clock.cursors
        return {name: cursors[name][lanes] for name in ("instance", "concept", "drift")}

    def _outcome(self, step: Step) -> Info:
        """How a step ended an instance, if it did."""
        space, count = self.action_space, len(step.reward)
        no_target = np.zeros((count, *(space.shape or ())), np.int8)
        return {
            "terminated": np.array(step.terminated, bool),
            "truncated": np.array(step.truncated, bool),
            "feedback": only(column(self.observation_space, step.next_observation), step.done),
            "target": column(space, step.info.get("target", blank(space, count))),
            "target_mask": np.array(step.info.get("target_mask", no_target), np.int8),
        }

    def _write(self, step: Step, infos: Info, lanes: Array) -> None:
        is_over = step.done & (infos["instance"] == self._last_instance)
        self._episodes.add(
            lanes,
            column(self.observation_space, step.observation),
            infos,
            column(self.action_space, step.action),
            np.array(step.reward, np.float64),
            is_over,
        )
        if len(rows := np.flatnonzero(is_over)):
            # Minari wants an info for the last observation too, though no step follows it.
            ended = gather(infos, rows)
            last = only(ended, np.zeros(len(rows), bool)) | self._place(lanes[rows])
            if "action_mask" in last:
                last["action_mask"][:] = step.info["action_mask"][rows]
            self._episodes.end(lanes[rows], ended["feedback"], last)
