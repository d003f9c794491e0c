"""``CL/CodebaseText-v0``: list, read, search, edit, test and submit, in words."""

import json
from typing import Any

import numpy as np

from clenvs.core.batches import objects
from clenvs.core.env.text.domain import TextDomain
from clenvs.domains.codebase import wording, writing
from clenvs.domains.codebase.base import CodebaseBase
from clenvs.domains.codebase.commands import READER, Command, parse
from clenvs.domains.codebase.project import ALL_COMMANDS
from clenvs.domains.codebase.rules import BUDGET, ToolError
from clenvs.domains.codebase.world import VISIBLE_SAMPLES


class CodebaseText(CodebaseBase, TextDomain):
    """The worlds and instances of ``Codebase``, with any edit allowed."""

    revision = 2
    instructions = wording.INSTRUCTIONS
    reader = READER
    exposed = (*CodebaseBase.exposed, "tools")
    default_reply = "submit"

    def __init__(self, sandbox: str = "auto") -> None:
        super().__init__(BUDGET)
        self.use_sandbox(sandbox)

    def parameters(self) -> dict[str, Any]:
        """Also the settings and the visible tests' inputs, which only text can read."""
        world, told = self._project().world, super().parameters()
        samples = objects(world.samples[:VISIBLE_SAMPLES])
        return told | {"settings": json.dumps(world.settings), "samples": samples}

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> str:
        super().begin(parameters, rng)
        return f"{wording.report(self.workspace)}\n{wording.status(self.workspace)}"

    def respond(self, reply: str) -> tuple[str, float, bool]:
        workspace = self.workspace
        try:
            output = self._run(parse(reply))
        except ToolError as error:
            output = f"Error: {error}"
        if len(output) > wording.MAX_OUTPUT:
            output = output[: wording.MAX_OUTPUT] + "\n[cut]"
        return f"{output}\n{wording.status(workspace)}".lstrip(), workspace.reward, workspace.done

    def _run(self, command: Command) -> str:
        workspace, argument = self.workspace, command.argument
        match command.tool:
            case "list":
                return "\n".join(workspace.listing(argument or "."))
            case "read":
                return wording.numbered(argument, workspace.read(argument))
            case "search":
                return wording.hits(workspace.search(argument))
            case "edit":
                workspace.edit(
                    argument, command.first, command.last, command.lines, command.is_inline
                )
                return f"Edited {argument}."
            case "write":
                workspace.write(argument, "".join(f"{line}\n" for line in command.lines))
                return f"Wrote {argument}."
            case "undo":
                return f"Undid the latest edit of {workspace.undo()}."
            case "test":
                commands = self._tested(argument)
                return wording.tests(workspace, workspace.test(commands), len(commands))
        workspace.submit()  # what hidden tests print or return is never shown
        return ""

    def _tested(self, name: str) -> tuple[int, ...]:
        """The commands that a name means: one itself, its test file, or a part of either."""
        world = self.workspace.project.world
        part = name.partition("::")[0].removeprefix("./").lower().replace("-", "_")
        paths = [writing.test_path(world, command) for command in world.commands]
        commands = tuple(n for n in ALL_COMMANDS if part in paths[n] or part in ("all", "."))
        if not commands:
            self.workspace.spend()
            raise ToolError(f"No test matches {name}.")
        return commands
