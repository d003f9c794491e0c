"""Measures the table in ``agents/scripted/codebase/odds.py`` on training worlds, and prints it."""

from collections import Counter

import gymnasium as gym

import clenvs  # noqa: F401  (registers the ids)
from clenvs.domains.codebase import flaws, reading

WORLDS, INSTANCES = 150, 25


def main() -> None:
    met, guilty = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    with gym.make("CL/CodebaseText-v0", split="train") as env:
        for seed in range(WORLDS):
            for instance in range(INSTANCES):
                report, _ = env.reset(seed=seed, options={"instance": instance})
                symptom = reading.symptom(report)
                if symptom in ("wrong type", "exception"):
                    continue
                workspace = env.unwrapped.lanes.domain.members[0].workspace
                for _, site, _ in workspace.project.hazards(workspace.report.command):
                    is_bug = site == workspace.bug
                    form = site.form ^ is_bug
                    column = 2 if symptom == "same total" else form ^ (symptom == "too low")
                    met[site.kind, column] += 1
                    guilty[site.kind, column] += is_bug
    for kind in flaws.SWAPS:
        shares = (guilty[kind, column] / met[kind, column] for column in range(3))
        print(f'    "{kind}": {tuple(max(round(10 * share, 1), 0.02) for share in shares)},')


if __name__ == "__main__":
    main()
