"""The search for one bug, whichever id it is played in. A file is a slot or a path."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from clenvs.agents.codebase.memory import Facts, Memory
from clenvs.domains.codebase.flaws import SLIPS

#: Steps that a wrong patch costs: apply it, test it and undo it.
_TRIAL = 3
_SLIP_SHARE = 0.12
#: Sites expected in an unread file: a handler, a module that it imports, and a helper.
_SITES_BY_DEPTH = (1.0, 2.0, 0.6)
#: A found bug counts as much as this many sites.
_FAULT_WEIGHT = 2.0
#: How much likelier a site is the bug if it differs from memory, or agrees with it: by whether
#: the memory is of the current concept.
_DIFFERS = {True: 1e3, False: 5.0}
_AGREES = {True: 0.01, False: 0.2}
_CERTAIN = 1e6
#: A patch is submitted untested if it is right with this probability.
_CONFIDENCE = 0.97


class Spot(NamedTuple):
    """A candidate patch."""

    signature: int
    kind: str
    form: int
    #: Whether a file that was read calls its function.
    is_called: bool


class Page(NamedTuple):
    """What reading a file showed."""

    imports: tuple[Hashable, ...]
    spots: tuple[Spot, ...]

    @property
    def holds(self) -> tuple[int, ...]:
        """What the file is known by. A slip comes and goes, so it doesn't count."""
        return tuple(spot.signature for spot in self.spots if spot.kind not in SLIPS)


class Move(NamedTuple):
    """A tool: search, read, patch, test, undo or submit."""

    tool: str
    file: Any = None
    spot: int = 0


class Investigation:
    """Always takes the step that is likeliest to find the bug, for what it costs."""

    def __init__(self, command: Hashable, memory: Memory) -> None:
        self.command, self.memory = command, memory
        self.evidence: Facts = {}
        self.belief = memory.belief(self.evidence)
        self.pages: dict[Hashable, Page | None] = {}
        #: Files that are not what memory said.
        self.stale: set[Hashable] = set()
        self.cleared: set[int] = set()
        self.patch: Move | None = None
        self.is_confident = False
        self.passed: bool | None = None

    def choose(self) -> Move:
        """The next move. The caller reports what it showed."""
        if self.patch is not None:
            if self.passed is False:
                self.patch = self.passed = None
                return Move("undo")
            return Move("submit" if self.passed or self.is_confident else "test")
        options = list(self._options())
        if not options:
            return Move("test")  # nothing is left to try, and the budget runs out
        _, weight, move = max(options, key=lambda option: option[0])
        if move.tool == "patch":
            self.patch = move
            self.is_confident = weight >= _CONFIDENCE * sum(option[1] for option in options)
        return move

    def found(self, file: Hashable) -> None:
        """The search led to the command's handler."""
        self._note({("handler", self.command): file})

    def read(self, file: Hashable, page: Page | None) -> None:
        """A file was read, or is not there."""
        self.pages[file] = page
        holds = page and page.holds
        if page is None or self.belief.facts.get(("holds", file), holds) != holds:
            self.stale.add(file)
        self._note({("holds", file): holds} | ({("imports", file): page.imports} if page else {}))

    def tested(self, passed: bool) -> None:
        """The tests were run."""
        if self.patch is not None:
            self.passed = passed
            if not passed:
                spot = self._patched()[1]
                self.cleared.add(spot.signature)
                self._note({("form", spot.signature): spot.form})

    def lesson(self, is_solved: bool) -> tuple[Facts, Any]:
        """The instance's facts, and what the file with the bug holds if it was found."""
        if not is_solved or self.patch is None:
            if self.is_confident:
                self.tested(False)
            return self.evidence, None
        faulty, fixed = self._patched()
        forms = {
            ("form", spot.signature): spot.form ^ (spot is fixed)
            for page in filter(None, self.pages.values())
            for spot in page.spots
            if spot.kind not in SLIPS
        }
        return self.evidence | forms, faulty.holds

    def _patched(self) -> tuple[Page, Spot]:
        assert self.patch is not None
        page = self.pages[self.patch.file]
        assert page is not None
        return page, page.spots[self.patch.spot]

    def _note(self, facts: Facts) -> None:
        self.evidence |= facts
        believed = self.belief.facts
        if any(believed.get(key, value) != value for key, value in facts.items()):
            self.belief = self.memory.belief(self.evidence)

    def _fact(self, *key: Any) -> Any:
        return self.evidence[key] if key in self.evidence else self.belief.facts.get(key)

    def _options(self) -> Iterator[tuple[float, float, Move]]:
        """Each move's priority, the weight of its leading to the bug, and the move."""
        handler = self._fact("handler", self.command)
        if ("handler", self.command) not in self.evidence:
            is_lost = handler is None or handler in self.stale
            yield _CERTAIN / 10 if is_lost else 0.0, 9.0 if is_lost else 0.1, Move("search")
        depths = {} if handler is None else {handler: 0}
        for file in (queue := list(depths)):
            for imported in self._fact("imports", file) or ():
                if imported not in depths:
                    depths[imported] = min(depths[file] + 1, 2)
                    queue.append(imported)
        for file, depth in depths.items():
            if file not in self.pages:
                yield self._reading(file, depth)
        for file, page in self.pages.items():
            if page is not None:
                yield from self._patches(file, page, file in depths)

    def _weight(self, holds: Any, sites: float) -> float:
        """How likely the bug is in a file, before a look at it."""
        return max(sites, _SLIP_SHARE) + _FAULT_WEIGHT * self.belief.faults.get(holds, 0)

    def _reading(self, file: Hashable, depth: int) -> tuple[float, float, Move]:
        holds, imports = self._fact("holds", file), self._fact("imports", file)
        sites = _SITES_BY_DEPTH[depth] if holds is None else len(holds)
        weight = self._weight(holds, sites)
        known = sum(("form", signature) in self.belief.facts for signature in holds or ())
        visible = 1 if known == sites else _SLIP_SHARE + (1 - _SLIP_SHARE) * known / sites
        priority = weight * max(visible, 1 / (1 + _TRIAL * sites))
        if (imports is None and depth == 0) or self.stale.intersection(imports or ()):
            priority = weight = max(weight, 9.0)  # it says where the rest of the code is
        return priority, weight, Move("read", file)

    def _patches(
        self, file: Hashable, page: Page, is_reached: bool
    ) -> Iterator[tuple[float, float, Move]]:
        holds, is_any_called = page.holds, any(spot.is_called for spot in page.spots)
        each = self._weight(holds, len(holds)) / max(len(holds), 1) * (1 if is_reached else 0.05)
        for number, spot in enumerate(page.spots):
            if spot.signature in self.cleared:
                continue
            weight, key = each * (1 - _SLIP_SHARE), ("form", spot.signature)
            if spot.kind in SLIPS:
                weight = _CERTAIN
            elif key in self.belief.facts:
                odds = _AGREES if self.belief.facts[key] == spot.form else _DIFFERS
                weight *= odds[key in self.belief.current]
            elif is_any_called and not spot.is_called:
                weight *= 0.02
            yield weight / _TRIAL, weight, Move("patch", file, number)
