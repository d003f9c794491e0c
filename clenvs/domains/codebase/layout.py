"""The numeric id's actions and observation."""

import numpy as np

from clenvs.domains.codebase.flaws import KINDS
from clenvs.domains.codebase.reading import SYMPTOMS
from clenvs.domains.codebase.world import COMMANDS, ENTRIES, FOLDERS

LINKS, PATCHES = 8, 5

SUBMIT, TEST, UNDO, SEARCH, LIST = range(5)
#: The first of a run of actions: one for each folder, entry, link and patch.
GO = LIST + 1
OPEN = GO + FOLDERS
FOLLOW = OPEN + ENTRIES
PATCH = FOLLOW + LINKS
ACTIONS = PATCH + PATCHES

#: A signature is shown as a fraction, which float32 holds exactly.
SIGNATURES = 2**24

_F = np.float32
#: A module that a search or an import has pointed to.
LINK = np.dtype(
    [
        ("present", _F),
        ("slot", _F),  # as a share of all slots
        ("read", _F),
        ("found", _F),  # by the search
        ("imported", _F),  # by the open module
    ]
)
#: A candidate patch of the open module.
CANDIDATE = np.dtype(
    [
        ("present", _F),
        ("kind", _F, len(KINDS)),
        ("form", _F),
        ("signature", _F),
        ("called", _F),  # a module read in this instance calls the function
        ("tried", _F),
    ]
)
#: ``observation.view(OBSERVATION)[0]`` names the parts of an observation.
OBSERVATION = np.dtype(
    [
        ("command", _F, COMMANDS),
        ("symptom", _F, len(SYMPTOMS)),
        ("started", _F),  # an action has been taken
        ("used", _F),  # as a share of the budget
        ("folder", _F, FOLDERS),
        ("listed", _F),
        ("exists", _F, ENTRIES),  # in this folder, as far as is known
        ("read", _F, ENTRIES),
        ("open", _F, ENTRIES),
        ("links", LINK, LINKS),
        ("patches", CANDIDATE, PATCHES),
        ("patched", _F),
        ("passed", _F),  # the latest tests, if nothing was edited since
        ("failed", _F),
        ("failing", _F, COMMANDS),
    ]
)
SIZE = OBSERVATION.itemsize // 4
