"""Films an agent around the first drift of a lifetime, as a GIF."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from clenvs.core.agent.base import Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import ONE_LANE, Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.files import require_writable
from clenvs.core.env.text.lettering import font
from clenvs.evaluation.play.arena import NativeArena
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.stats.schedules import Schedules

#: The instances filmed on each side of the drift. The last of the new phase follows.
AROUND = 2
#: A longer instance is thinned out to this many frames.
MOST_FRAMES = 100
#: Milliseconds: of an instance's steps together, the bounds on one step, and of its last frame.
PACE, QUICKEST, SLOWEST, PAUSE = 4000, 80, 700, 1200
_BANNER = 30  # pixels


class Film:
    """Checks at once that it can be made, so that a run need not end in a refusal."""

    def __init__(
        self, config: EnvConfig, factory: AgentFactory, seed: int, path: str | os.PathLike[str]
    ) -> None:
        self.config, self.factory, self.seeds = config, factory, np.array([seed])
        if Path(path).suffix.lower() != ".gif":
            raise ConfigError(f"a film's name ends in .gif, and this is {os.fspath(path)!r}")
        if "account" in factory.run_keywords:
            raise ConfigError(
                f"a film plays part of a lifetime again, which {factory.name} would pay for: "
                "the report of a run with --out has its transcripts"
            )
        #: What is said of each instance that is filmed.
        self.captions = self._captions()
        self.path = require_writable(path)

    def write(self) -> None:
        """Play the lifetime as far as is needed, and draw its first lane."""
        frames, durations = [], []
        with closing(NativeArena(self.config, self.seeds)) as arena:
            for instance, actions in self._actions().items():
                caption = f"{self.factory.name}, instance {instance}: {self.captions[instance]}"
                shots = [_captioned(each, caption) for each in _pictures(arena, instance, actions)]
                frames += shots
                each = min(max(PACE // len(shots), QUICKEST), SLOWEST)
                durations += [each] * (len(shots) - 1) + [PAUSE]
        # With one palette for all frames, a frame need only hold what has changed.
        sample = np.concatenate(frames[:: -(-len(frames) // 16)] + frames[-1:])
        palette = Image.fromarray(sample).quantize(255, Image.Quantize.MAXCOVERAGE)
        first, *rest = (
            Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
            for frame in frames
        )
        first.save(self.path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)

    def _captions(self) -> dict[int, str]:
        ((_, own),) = Schedules(self.config.terms.schedule, self.config.phases(self.seeds))
        if not own.arrivals:
            raise ConfigError(f"the schedule {own.name} has no drift to film")
        drift, end = own.starts[own.arrivals[0] : own.arrivals[0] + 2]
        before = dict.fromkeys(range(max(drift - AROUND, 0), drift), "before the drift")
        after = dict.fromkeys(range(drift, min(drift + AROUND, end)), "just after the drift")
        return before | after | {end - 1: after.get(end - 1, "at the end of the new phase")}

    def _actions(self) -> dict[int, list[Array]]:
        taken: dict[int, list[Array]] = {instance: [] for instance in self.captions}
        with closing(ArmRun(self.config, self.factory, self.seeds, stateful=True)) as run:

            def watch(step: Step, lanes: Array) -> None:
                if lanes[0] == 0 and run.played in taken:
                    taken[run.played].append(step.action[:1].copy())

            while run.played <= max(taken):
                run.advance(watch)
        return taken


def _pictures(arena: NativeArena, instance: int, actions: list[Array]) -> Iterator[Array]:
    arena.begin(instance, lanes=ONE_LANE)
    yield arena.picture(0)
    every = -(-len(actions) // MOST_FRAMES)
    for left, action in zip(reversed(range(len(actions))), actions, strict=True):
        arena.step(ONE_LANE, action)
        if left % every == 0:
            yield arena.picture(0)


def _captioned(picture: Array, caption: str) -> Array:
    banner = Image.new("RGB", (picture.shape[1], _BANNER), "#dde3ea")
    ImageDraw.Draw(banner).text((16, _BANNER // 2), caption, "#14181f", font(14), "lm")
    return np.concatenate([np.array(banner), picture])
