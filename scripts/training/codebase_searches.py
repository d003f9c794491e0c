"""Finds the terms in ``agents/scripted/codebase/searches.py`` on training worlds."""

import gymnasium as gym
import numpy as np

from clenvs.agents.scripted.codebase import idioms
from clenvs.domains.codebase.vocabulary import SUBJECTS
from clenvs.domains.codebase.wording import MAX_HITS

WORLDS = 24
#: A term's most characters, and the least share of the projects in which its hits must fit.
LONGEST, FITTING = 10, 0.8


def lines_of(subject):
    variants = (each for idiom in idioms.IDIOMS for each in idioms.variants(subject, idiom))
    return sorted({idioms.literal(line) for variant in variants for line in variant.lines})


def candidates(env):
    """The terms that fit, but for any that finds only a part of what another does."""
    projects = []
    for seed in range(WORLDS):
        env.reset(seed=seed)
        files = env.unwrapped.files()
        last = list(files).index("README.md")  # only the tests come after it
        projects.append("".join(list(files.values())[: last + 1]).lower().split("\n"))
    lines, other = lines_of(SUBJECTS[0]), "\n".join(lines_of(SUBJECTS[1]))
    parts = {
        line[start : start + length]
        for line in lines
        for start in range(len(line))
        for length in range(2, LONGEST + 1)
    }
    found = {}
    for term in sorted(parts, key=lambda term: (-len(term), term)):
        if term.strip() and "\n" not in term and term in other:
            hits = np.array([sum(term in line for line in project) for project in projects])
            if np.mean(hits <= MAX_HITS) >= FITTING:
                found.setdefault(frozenset(line for line in lines if term in line), term)
    return [term for own, term in found.items() if not any(own < more for more in found)]


def main():
    with gym.make("CL/CodebaseText-v0", split="train") as env:
        print("|".join(candidates(env)))


if __name__ == "__main__":
    main()
