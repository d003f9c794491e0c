"""``CL/Codebase-v0``: discrete actions, over features of what was seen."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.domains.codebase import flaws, layout, reading, wording
from clenvs.domains.codebase.base import CodebaseBase
from clenvs.domains.codebase.layout import FOLLOW, GO, LIST, OPEN, PATCH, SEARCH, SUBMIT, TEST, UNDO
from clenvs.domains.codebase.project import Verdict
from clenvs.domains.codebase.rules import BUDGET
from clenvs.domains.codebase.world import ENTRIES, FOLDERS

#: Moves that run no tool are free, but only this many in a row.
FREE_MOVES = 2


class Codebase(CodebaseBase):
    """Find and fix one bug. One patch is applied at a time, and stays until it is undone."""

    max_steps = (FREE_MOVES + 1) * BUDGET

    def __init__(self, sandbox: str = "auto") -> None:
        self.use_sandbox(sandbox)
        self.observation_space = spaces.Box(0.0, 1.0, (layout.SIZE,), np.float32)
        self.action_space = spaces.Discrete(layout.ACTIONS)

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> Array:
        super().begin(parameters, rng)
        self.folder, self.free_moves = 0, 0
        self.opened: int | None = None  # a slot, as are the next four
        self.found: int | None = None
        self.links: list[int] = []
        self.read: dict[int, str] = {}
        self.missing: set[int] = set()
        self.listed: set[int] = set()
        self.tried: set[int] = set()  # signatures
        self.is_patched = False
        self.seen = np.zeros(1, layout.OBSERVATION)
        self.seen["command"][0, self.workspace.report.command] = 1
        symptom = reading.symptom(wording.report(self.workspace))
        self.seen["symptom"][0, reading.SYMPTOMS.index(symptom)] = 1
        self._show_tree()
        return self.seen.view(np.float32).copy()

    def step(self, action: int) -> tuple[Array, float, bool]:
        workspace, used = self.workspace, self.workspace.used
        if action in (SUBMIT, TEST):
            self._show_tests(workspace.test() if action == TEST else workspace.submit())
        elif action == UNDO or action >= PATCH:
            self._edit(action)
        else:
            self._explore(action)
            self._show_tree()
        self.free_moves = self.free_moves + 1 if workspace.used == used else 0
        self.seen["started"], self.seen["used"] = 1, workspace.used / BUDGET
        return self.seen.view(np.float32).copy(), workspace.reward, workspace.done

    def action_mask(self) -> Array:
        mask = np.zeros(layout.ACTIONS, np.int8)
        mask[TEST] = not self.seen["failed"][0] and not self.seen["passed"][0]
        if self.is_patched:
            mask[SUBMIT] = mask[UNDO] = 1
            return mask
        mask[SEARCH], mask[LIST] = self.found is None, self.folder not in self.listed
        if self.free_moves < FREE_MOVES:
            mask[GO:OPEN] = 1
            mask[GO + self.folder] = 0
        first = self.folder * ENTRIES
        mask[OPEN:FOLLOW] = [self._may_open(slot) for slot in range(first, first + ENTRIES)]
        mask[FOLLOW : FOLLOW + len(self.links)] = [self._may_open(slot) for slot in self.links]
        if self.opened is not None:
            mask[PATCH : PATCH + len(flaws.patches(self.read[self.opened]))] = 1
        mask[TEST] |= not mask.any()
        return mask

    def describe(self) -> str:
        workspace = self.workspace
        parts = [wording.report(workspace)]
        if self.opened is not None:
            path = workspace.project.paths[self.opened]
            parts.append(wording.numbered(path, workspace.source(path) or ""))
            parts += [
                f"patch {number}, line {site.line + 1}: {site.replacement.strip()}"
                for number, site in enumerate(flaws.patches(self.read[self.opened]))
            ]
        return "\n".join([*parts, wording.status(workspace)])

    def _may_open(self, slot: int) -> bool:
        if slot in self.read:
            return slot != self.opened and self.free_moves < FREE_MOVES
        return slot not in self.missing

    def _explore(self, action: int) -> None:
        workspace, project = self.workspace, self.workspace.project
        if action == SEARCH:
            command = project.world.commands[workspace.report.command]
            hits = (reading.routed(path, line) for path, _, line in workspace.search(command))
            self.found = project.slots[next(filter(None, hits))]
            self._link([self.found])
        elif action == LIST:
            workspace.spend()
            self.listed.add(self.folder)
            first = self.folder * ENTRIES
            self.missing.update(set(range(first, first + ENTRIES)) - project.paths.keys())
        elif action < OPEN:
            self.folder, self.opened = action - GO, None
        elif action < FOLLOW:
            self._open(self.folder * ENTRIES + action - OPEN)
        else:
            self._open(self.links[action - FOLLOW])

    def _open(self, slot: int) -> None:
        workspace = self.workspace
        self.folder, self.opened = slot // ENTRIES, slot
        if slot not in workspace.project.paths:
            workspace.spend()
            self.missing.add(slot)
            self.opened = None
        elif slot not in self.read:
            self.read[slot] = workspace.read(workspace.project.paths[slot])
        self._link(self._imported())

    def _imported(self) -> list[int]:
        if self.opened is None:
            return []
        project = self.workspace.project
        paths = reading.imported(project.paths[self.opened], self.read[self.opened])
        return [project.slots[path] for path in paths]

    def _link(self, slots: list[int]) -> None:
        """Add links. If there are too many, the oldest of the others give way."""
        links = list(dict.fromkeys(self.links + slots))
        dropped = [slot for slot in links if slot not in slots][: max(len(links) - layout.LINKS, 0)]
        self.links = [slot for slot in links if slot not in dropped]

    def _edit(self, action: int) -> None:
        self.is_patched = action != UNDO
        if self.is_patched:
            assert self.opened is not None
            source = self.read[self.opened]
            site = flaws.patches(source)[action - PATCH]
            self.workspace.write(self.workspace.project.paths[self.opened], site.applied(source))
            self.tried.add(site.signature)
            self.seen["patches"]["tried"][0, action - PATCH] = 1
        else:
            self.workspace.undo()
        self.seen["patched"] = self.is_patched
        self.seen["passed"] = self.seen["failed"] = self.seen["failing"] = 0

    def _show_tests(self, verdict: Verdict) -> None:
        self.seen["passed"], self.seen["failed"] = verdict.passed, not verdict.passed
        self.seen["failing"] = 0
        self.seen["failing"][0, [failure.command for failure in verdict.failures]] = 1

    def _show_tree(self) -> None:
        seen, imported = self.seen[0], self._imported()
        slots = range(self.folder * ENTRIES, (self.folder + 1) * ENTRIES)
        is_listed = self.folder in self.listed
        seen["folder"] = [folder == self.folder for folder in range(FOLDERS)]
        seen["listed"] = is_listed
        seen["exists"] = [
            s not in self.missing if is_listed else s in self.read or s in self.links for s in slots
        ]
        seen["read"] = [slot in self.read for slot in slots]
        seen["open"] = [slot == self.opened for slot in slots]
        seen["links"][: len(self.links)] = [
            (1, s / (FOLDERS * ENTRIES), s in self.read, s == self.found, s in imported)
            for s in self.links
        ]
        seen["patches"] = 0
        if self.opened is not None:
            sources = list(self.read.values())
            for row, site in enumerate(flaws.patches(self.read[self.opened])):
                seen["patches"][row] = (
                    *(1, _one_hot(site.kind), site.form, site.signature / layout.SIGNATURES),
                    *(reading.is_called(site.function, sources), site.signature in self.tried),
                )


@functools.cache
def _one_hot(kind: str) -> Array:
    return np.array([kind == each for each in flaws.KINDS], np.float32)
