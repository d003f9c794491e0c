"""The search for one bug on the numeric id, by reading files and trying patches."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from clenvs.agents.scripted.codebase.memory import Facts, Memory, form_key
from clenvs.agents.scripted.codebase.odds import SLIP_SYMPTOMS, odds, unread_odds
from clenvs.domains.codebase.flaws import CONVENTIONAL, SLIPS

#: Steps that a wrong patch costs: apply it, test it and undo it.
_TRIAL = 3
#: A found bug counts as much as this many sites.
_FAULT_WEIGHT = 2.0
#: How much likelier a site is the bug if it differs from memory, or agrees with it: by whether
#: the memory is known to hold in the current concept.
_DIFFERS = {True: 1e3, False: 5.0}
_AGREES = {True: 0.01, False: 0.2}
_CERTAIN = 1e9
#: The chance that a file is not what it was in another version of the project.
_REPLACED = 0.3
#: The weight of a move that says where the rest of the code is.
_BEARINGS = 10.0
#: A patch is submitted untested if it is right with this probability.
_CONFIDENCE = 0.97


class Spot(NamedTuple):
    """A candidate patch."""

    signature: int
    kind: str
    form: int
    #: Whether a file that was read calls its function.
    is_called: bool

    @property
    def key(self) -> tuple[str, Any]:
        return form_key(self.signature, self.kind)


class Page(NamedTuple):
    """What reading a file showed."""

    imports: tuple[Hashable, ...]
    spots: tuple[Spot, ...]

    @property
    def holds(self) -> tuple[tuple[int, str], ...]:
        """What the file is known by. A slip comes and goes, so it doesn't count."""
        return tuple((spot.signature, spot.kind) for spot in self.spots if spot.kind not in SLIPS)


class Move(NamedTuple):
    """Search, read, patch, test, undo or submit. In text, a search has its term as ``file``."""

    tool: str
    file: Any = None
    spot: int = 0


class Option(NamedTuple):
    """A move, the weight of its leading to the bug, and that weight for each step it costs."""

    move: Move
    weight: float
    priority: float


class Investigation:
    """Always takes the step that is likeliest to find the bug, for what it costs."""

    def __init__(self, command: Hashable, symptom: str, memory: Memory) -> None:
        self.command, self.symptom, self.memory = command, symptom, memory
        self.evidence = dict(memory.certain)
        self.belief = memory.belief(self.evidence)
        self.pages: dict[Hashable, Page | None] = {}
        #: Files that are what memory said, and that are not.
        self.familiar: set[Hashable] = set()
        self.stale: set[Hashable] = set()
        self.tried: set[int] = set()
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
        best = max(options, key=lambda option: option.priority)
        if best.move.tool != "patch":
            return best.move
        spot = self._spot(best.move)[1]
        # A convention may just have changed, and a stranger may only look like a known function.
        is_safe = spot.key not in self.belief.facts or (
            spot.kind not in CONVENTIONAL and best.move.file in self.familiar
        )
        self.is_confident = best.weight == _CERTAIN or (
            is_safe and best.weight >= _CONFIDENCE * sum(option.weight for option in options)
        )
        self.patch = best.move
        return best.move

    def note(self, facts: Facts) -> None:
        """Take in what has been established."""
        self.evidence |= facts
        believed = self.belief.facts
        if any(believed.get(key, value) != value for key, value in facts.items()):
            self.belief = self.memory.belief(self.evidence)

    def read(self, file: Hashable, page: Page | None) -> None:
        """A file was read, or is not there."""
        self.pages[file] = page
        holds = page and page.holds
        if page is None or self.belief.facts.get(("holds", file), holds) != holds:
            self.stale.add(file)
        elif ("holds", file) in self.belief.facts:
            self.familiar.add(file)
        self.note({("holds", file): holds} | ({("imports", file): page.imports} if page else {}))
        # There is only one bug, so two sites that agree on a convention are both right.
        votes = Counter(
            (spot.key, spot.form) for spot in self._swaps() if spot.kind in CONVENTIONAL
        )
        self.note({key: form for (key, form), count in votes.items() if count > 1})

    def tested(self, passed: bool) -> None:
        """The tests were run."""
        if self.patch is not None:
            self.passed = passed
            if not passed:
                spot = self._spot(self.patch)[1]
                self.tried.add(spot.signature)
                self.note({spot.key: spot.form})

    def lesson(self, is_solved: bool) -> tuple[Facts, Any]:
        """The instance's facts, and what the file with the bug holds if it was found."""
        if not is_solved or self.patch is None:
            if self.is_confident:
                self.tested(False)
            return self.evidence, None
        faulty, fixed = self._spot(self.patch)
        forms = {spot.key: spot.form ^ (spot is fixed) for spot in self._swaps()}
        return self.evidence | forms, faulty.holds

    def _spot(self, patch: Move) -> tuple[Page, Spot]:
        page = self.pages[patch.file]
        assert page is not None
        return page, page.spots[patch.spot]

    def _swaps(self) -> list[Spot]:
        pages = filter(None, self.pages.values())
        return [spot for page in pages for spot in page.spots if spot.kind not in SLIPS]

    def _fact(self, key: tuple[str, Any]) -> Any:
        return self.evidence[key] if key in self.evidence else self.belief.facts.get(key)

    def _options(self) -> Iterator[Option]:
        handler = self._fact(("handler", self.command))
        if ("handler", self.command) not in self.evidence:
            is_lost = handler is None or handler in self.stale
            yield Option(Move("search"), *((_BEARINGS, _BEARINGS) if is_lost else (0.1, 0.0)))
        depths = {} if handler is None else {handler: 0}
        for file in (queue := list(depths)):
            for imported in self._fact(("imports", file)) or ():
                if imported not in depths:
                    depths[imported] = min(depths[file] + 1, 2)
                    queue.append(imported)
        for file, depth in depths.items():
            if file not in self.pages:
                yield self._reading(file, depth)
        for file, page in self.pages.items():
            if page is not None:
                yield from self._patches(file, page, 1 if file in depths else 0.05)

    def _fragility(self, holds: Any) -> float:
        return 1 + _FAULT_WEIGHT * self.belief.faults.get(holds, 0) / max(len(holds), 1)

    def _reading(self, file: Hashable, depth: int) -> Option:
        holds, imports = self._fact(("holds", file)), self._fact(("imports", file))
        if (imports is None and depth == 0) or self.stale.intersection(imports or ()):
            return Option(Move("read", file), _BEARINGS, _BEARINGS)
        if holds is None or self.symptom in SLIP_SYMPTOMS:
            weight = unread_odds(self.symptom, depth) * self._fragility(holds or ())
            is_plain = self.symptom in SLIP_SYMPTOMS
            return Option(Move("read", file), weight, weight if is_plain else weight / (1 + _TRIAL))
        # A slip now and then passes for a swap, and another version's file may hold other code.
        is_current = ("holds", file) in self.belief.current or ("holds", file) in self.evidence
        weight = 0.02 if is_current else _REPLACED * unread_odds(self.symptom, depth)
        priority = weight if is_current else weight / (1 + _TRIAL)
        for signature, kind in holds:
            healthy = self._fact(form_key(signature, kind))
            forms = (0, 1) if healthy is None else (1 - healthy,) * 2
            own = sum(odds(self.symptom, kind, form) for form in forms) / 2 * self._fragility(holds)
            weight += own
            priority += own if healthy is not None else own / (1 + _TRIAL)
        return Option(Move("read", file), weight, priority)

    def _patches(self, file: Hashable, page: Page, relevance: float) -> Iterator[Option]:
        relevance *= self._fragility(page.holds)
        is_any_called = any(spot.is_called for spot in page.spots)
        for number, spot in enumerate(page.spots):
            if spot.signature in self.tried:
                continue
            if spot.kind in SLIPS or self.evidence.get(spot.key) == 1 - spot.form:
                weight = _CERTAIN
            elif spot.key in self.evidence:
                weight = 1e-6
            else:
                weight = relevance * odds(self.symptom, spot.kind, spot.form)
                if spot.key in self.belief.facts:
                    factors = _AGREES if self.belief.facts[spot.key] == spot.form else _DIFFERS
                    is_lasting = spot.kind not in CONVENTIONAL and file in self.familiar
                    weight *= factors[is_lasting or spot.key in self.belief.current]
                elif is_any_called and not spot.is_called:
                    weight *= 0.02
            yield Option(Move("patch", file, number), weight, weight / _TRIAL)
