"""Measures the tables in ``agents/scripted/codebase/odds.py`` on training worlds."""

from collections import Counter

import gymnasium as gym

from clenvs.agents.scripted.codebase.literacy import Report
from clenvs.domains.codebase import flaws, reading
from clenvs.domains.codebase.world import Unit

WORLDS, INSTANCES = 150, 25


def main() -> None:
    met, guilty = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    sizes: dict[tuple[str, str], Counter[int]] = {}
    with gym.make("CL/CodebaseText-v0", split="train") as env:
        for seed in range(WORLDS):
            for instance in range(INSTANCES):
                report, _ = env.reset(seed=seed, options={"instance": instance})
                symptom = reading.symptom(report)
                if symptom in ("wrong type", "exception"):
                    continue
                workspace = env.unwrapped.lanes.domain.members[0].workspace
                if (size := Report.read(report).size) is not None:
                    units = workspace.project.world.units
                    role = next(u.role for u in units if workspace.bug.function in _functions(u))
                    sizes.setdefault((role, workspace.bug.kind), Counter())[size] += 1
                for _, site, _ in workspace.project.hazards(workspace.report.command):
                    is_bug = site == workspace.bug
                    form = site.form ^ is_bug
                    column = 2 if symptom == "same total" else form ^ (symptom == "too low")
                    met[site.kind, column] += 1
                    guilty[site.kind, column] += is_bug
    for kind in flaws.SWAPS:
        shares = (guilty[kind, column] / met[kind, column] for column in range(3))
        print(f'    "{kind}": {tuple(max(round(10 * share, 1), 0.02) for share in shares)},')
    print()
    for (role, kind), counts in sorted(sizes.items()):
        shares = ((counts[size] + 0.5) / (counts.total() + 3) for size in range(6))
        print(f'    ("{role}", "{kind}"): {tuple(max(round(100 * share), 1) for share in shares)},')


def _functions(unit: Unit) -> tuple[str, ...]:
    return unit.name, f"{unit.name}_down", f"{unit.name}_up"


if __name__ == "__main__":
    main()
