"""``CL/CodebaseHard-v0``: fix bugs and add features, by house rules that are written nowhere."""

import functools
import json
import random
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.escapes import encodable
from clenvs.core.env.text.domain import ToolDomain
from clenvs.core.env.text.tools import Call
from clenvs.domains.codebase.base import Sandboxed
from clenvs.domains.codebase.hard import wording
from clenvs.domains.codebase.hard.commands import READER
from clenvs.domains.codebase.hard.conventions import house_rules
from clenvs.domains.codebase.hard.project import Project, project_of
from clenvs.domains.codebase.hard.workspace import BUDGET, COMMAND_COST, Workspace
from clenvs.domains.codebase.rules import ToolError, entries
from clenvs.domains.codebase.wording import MAX_OUTPUT, hits


class CodebaseHard(Sandboxed, ToolDomain):
    """Each odd concept refactors the one before it, and each even one changes its rules."""

    phase_length = 24
    short_length = 30
    window = 6
    audit_worlds = 16
    audit_fresh_instances = 12
    exposed = ("containment", "files", "tools")

    reader = READER
    instructions = wording.INSTRUCTIONS
    default_reply = "submit"

    def __init__(self, sandbox: str = "auto") -> None:
        super().__init__(BUDGET // COMMAND_COST)
        self.use_sandbox(sandbox)

    def files(self) -> dict[str, str]:
        """The project as it is now, by path. It is for analysis, and costs nothing."""
        return self.workspace.files

    def parameters(self) -> dict[str, Any]:
        """The convention that each rule asks for, and the healthy ``files`` but tests, as JSON."""
        return self._rules() | {"files": _as_json(self._project())}

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> str:
        self.workspace = Workspace(self._project(), self._rules(), int(rng.integers(1 << 62)))
        return f"{self.workspace.task.text}\n{wording.status(self.workspace)}"

    def execute(self, call: Call) -> tuple[str, float, bool]:
        workspace = self.workspace
        if call.name == "submit":
            workspace.submit()
            output = wording.feedback(workspace)
        else:
            written = "".join(_texts(call.arguments))
            try:
                if encodable(written) != written:
                    raise ToolError("A text has half of a surrogate pair.")
                output = self._output(call.name, **call.arguments)
            except ToolError as error:
                output = f"Error: {error}"
            output = encodable(output[:MAX_OUTPUT]) + ("\n[cut]" if output[MAX_OUTPUT:] else "")
            workspace.spend(len(encodable(written).encode()), len(output.encode()))
        return f"{output}\n{wording.status(workspace)}", workspace.reward, workspace.done

    def luck(self) -> dict[str, Any]:
        return {"task": self.workspace.task.kind, "path": self.workspace.task.path}

    def picture(self) -> Array:
        from clenvs.domains.codebase.hard.drawing import picture

        return picture(self.workspace)

    def _output(self, tool: str, /, path: str = ".", **given: Any) -> str:
        workspace = self.workspace
        match tool:
            case "list":
                return "\n".join(entries(workspace.files, path))
            case "read":
                lines = workspace.read(path, given.get("first", 1), given.get("last"))
                return "\n".join([f"{path}:", *(f"{number:3}| {line}" for number, line in lines)])
            case "search":
                return hits(workspace.search(given["pattern"], path))
            case "edit":
                workspace.edit(path, given["changes"])
                return f"Edited {path}."
            case "patch":
                return f"Patched {', '.join(workspace.patch(given['diff']))}."
            case "write":
                workspace.write({path: given["content"]})
                return f"Wrote {path}."
            case "run":
                return workspace.run(given["code"]).rstrip("\n") or "It printed nothing."
            case "test":
                return wording.tests(workspace.test(given.get("name", "")))
        workspace.undo()
        return "Undid the latest change."

    def _project(self) -> Project:
        return project_of(
            int(self.cursor["world"]), (int(self.cursor["concept"]) + 1) // 2, self.mode
        )

    def _rules(self) -> dict[str, str]:
        rng = random.Random(f"{int(self.cursor['world'])} rules")
        return house_rules(rng, int(self.cursor["concept"]) // 2)


@functools.lru_cache(maxsize=Sandboxed.max_worlds)
def _as_json(project: Project) -> str:
    return json.dumps(project.sources)


def _texts(value: Any) -> list[str]:
    """Every text among a call's arguments."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts(part)]
    return [value] if isinstance(value, str) else []
