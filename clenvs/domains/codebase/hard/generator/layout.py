"""A layout: where a world's modules are, and what its functions are called."""

import random
from typing import NamedTuple

from clenvs.domains.codebase.hard.generator import vocabulary
from clenvs.domains.codebase.hard.generator.core import CORE
from clenvs.domains.codebase.hard.generator.rivals import ERROR_CLASSES, RIVAL_MODULES
from clenvs.domains.codebase.hard.generator.world import World

SHARED_MODULES = CORE | RIVAL_MODULES
_SCHEMES = ("{table}.{layer}", "{layer}.{table}", "{layer}.{noun}_{layer}", "apps.{table}.{layer}")
_RENAMED_SHARE = 0.25


class Layout(NamedTuple):
    """One arrangement of a world's code. All of them behave alike."""

    root: str
    #: The dotted name of each module.
    modules: dict[str, str]
    #: For each word of the texts, its name; and the module that defines it, if one does.
    names: dict[str, str]
    homes: dict[str, str]
    #: Whether functions of records are called through their module.
    is_qualified: bool

    def path(self, module: str) -> str:
        return f"{self.root}{self.modules[module].replace('.', '/')}.py"

    @property
    def manifest(self) -> str:
        """The path of the file that lists commands."""
        return f"{self.path('manifest').rpartition('/')[0]}/{self.names['manifest']}"


def make_layout(world: World, refactorings: int) -> Layout:
    """The layout after that many refactorings. Each moves modules and renames functions."""
    rng, lasting = random.Random(f"{world.seed} {refactorings}"), random.Random(world.seed)
    layers = {}
    for layer, words in vocabulary.LAYERS.items():
        options = words.split()
        layers[layer] = options[(lasting.randrange(len(options)) + refactorings) % len(options)]
    scheme, folders = rng.choice(_SCHEMES), rng.sample(vocabulary.CORE_FOLDERS.split(), 3)
    modules = {
        f"{entity.noun}.{layer}": scheme.format(noun=entity.noun, table=entity.table, layer=name)
        for entity in world.entities
        for layer, name in layers.items()
    }
    names, homes = world.names | ERROR_CLASSES, {}
    for key, module in SHARED_MODULES.items():
        name = lasting.choice(module.names.split())
        is_on_top = key in ("app", "settings", "build")
        modules[key] = name if is_on_top else f"{rng.choice(folders)}.{name}"
        for word in module.defines.split():
            names.setdefault(word, word)
            homes[word] = key
    for word, unit in world.units.items():
        usual = lasting.randrange(len(unit.names))
        names[word] = unit.names[(usual + (rng.random() < _RENAMED_SHARE)) % len(unit.names)]
        homes[word] = unit.module
    modules = {key: f"{world.package}.{name}" for key, name in modules.items()}
    return Layout(world.root, modules, names, homes, lasting.random() < 0.5)
