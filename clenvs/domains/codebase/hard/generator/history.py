"""What earlier changes left behind: each rival log and each rival mark, about as often."""

import random
from string import Template

from clenvs.domains.codebase.hard.conventions import RIVALS
from clenvs.domains.codebase.hard.generator import vocabulary
from clenvs.domains.codebase.hard.generator.world import FIRST_NEW_TICKET, World

#: The entries of each log, and the fixes that were marked in each way.
_ENTRIES, _MARKS = 8, 14


class History:
    """A world's past. It is drawn apart from the house rules and the bugs, and tells of neither."""

    def __init__(self, world: World) -> None:
        rng = random.Random(f"{world.seed} history")
        tickets = [world.ticket(n) for n in rng.sample(range(100, FIRST_NEW_TICKET), 2 * _MARKS)]
        fixable = [word for word, unit in world.units.items() if unit.spellings]
        marked = rng.sample(fixable, 2 * _MARKS)
        #: The line above a function, by its word.
        self.marks = {
            word: f'@$tag("{ticket}")'
            if number % 2
            else f"# {ticket}: {rng.choice(vocabulary.PAST_COMMENTS)}"
            for number, (word, ticket) in enumerate(zip(marked, tickets, strict=True))
        }
        #: By module.
        self.revisions = {world.units[word].module: 1 for word in fixable}
        for word in rng.sample(fixable, _MARKS):
            self.revisions[world.units[word].module] += 1
        self.build = _MARKS + rng.randint(-3, 3)
        self.logs = _logs(world, rng)


def _logs(world: World, rng: random.Random) -> dict[str, str]:
    paths = [world.names[key] for key in RIVALS["log"]]
    # No underline, which an edit's block would take for its marker.
    logs = {path: ["# Changes" if path.endswith(".md") else "Changes", ""] for path in paths}
    numbers = sorted(rng.sample(range(100, FIRST_NEW_TICKET), _ENTRIES * len(logs)))
    for _ in range(_ENTRIES):
        for path in rng.sample(paths, len(paths)):
            change = Template(rng.choice(vocabulary.PAST_CHANGES))
            entry = change.substitute(command=rng.choice(world.commands).name)
            logs[path].append(f"* {world.ticket(numbers.pop())}: {entry}")
    return {path: "\n".join(lines) + "\n" for path, lines in logs.items()}
