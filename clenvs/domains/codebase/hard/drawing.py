"""Draws an instance: the ticket, a map of the project, the open file, and the budget."""

import textwrap

from clenvs.core.batches import Array
from clenvs.domains.codebase.drawing import editor
from clenvs.domains.codebase.hard import wording
from clenvs.domains.codebase.hard.generator.layout import SHARED_MODULES
from clenvs.domains.codebase.hard.generator.vocabulary import LAYERS
from clenvs.domains.codebase.hard.workspace import BUDGET, Workspace
from clenvs.domains.parts.canvas import AMBER, BLUE, BOLD, GREEN, GRID, INK, PANEL, RED, Canvas


def picture(workspace: Workspace) -> Array:
    """A 640 by 400 image of what the agent has seen and done. It shows no bug and no rule."""
    canvas = Canvas()
    for row, line in enumerate(textwrap.wrap(" ".join(workspace.task.text.split()), 100)[:3]):
        canvas.text((12, 15 + 15 * row), line, AMBER, 11)
    _map(canvas, workspace)
    path, first = workspace.visited[-1] if workspace.visited else ("", 1)
    before, source = (files.get(path, "") for files in (workspace.original, workspace.files))
    editor(canvas, path, before, source, first)
    _progress(canvas, workspace)
    return canvas.pixels()


def _map(canvas: Canvas, workspace: Workspace) -> None:
    """A square for each module, a row for each kind of record: blue if read, green if edited."""
    world, layout, shared = workspace.project.world, workspace.project.layout, list(SHARED_MODULES)
    rows = [(e.table, [f"{e.noun}.{layer}" for layer in LAYERS]) for e in world.entities]
    rows += [("" if n else "shared", shared[n:][: len(LAYERS)]) for n in range(0, len(shared), 7)]
    colours = {path: BLUE for path, _ in workspace.visited} | dict.fromkeys(workspace.edits, GREEN)
    canvas.box((8, 58), (156, 346), PANEL, 6)
    canvas.text((16, 70), workspace.project.package, INK, face=BOLD)
    for row, (label, modules) in enumerate(rows):
        y = 90 + 17 * row
        canvas.text((14, y), label[:12], INK, 9)
        for column, module in enumerate(modules):
            x = 80 + 10 * column
            canvas.box((x, y - 4), (x + 8, y + 4), colours.get(layout.path(module), GRID), 2)


def _progress(canvas: Canvas, workspace: Workspace) -> None:
    if workspace.verdict:
        news, is_good = wording.feedback(workspace), workspace.is_accepted
    elif workspace.tested:
        news, is_good = wording.tests(workspace.tested).split("\n")[0], workspace.tested.passed
    else:
        news, is_good = "", True
    for row, line in enumerate(textwrap.wrap(news, 116, max_lines=2)):
        canvas.text((12, 357 + 13 * row), line, GREEN if is_good else RED, 10)
    canvas.box((12, 383), (300, 391), GRID)
    canvas.box((12, 383), (12 + 288 * workspace.spent / BUDGET, 391), BLUE)
    canvas.text((630, 387), wording.status(workspace).strip("[]"), INK, anchor="rm")
