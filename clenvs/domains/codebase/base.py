"""What the ids share: all have the sandbox, and two have the same worlds and instances."""

from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.env.domain import Domain
from clenvs.domains.codebase import project, sandbox
from clenvs.domains.codebase.rules import Workspace


class Sandboxed(Domain):
    """A domain that runs a project's code in the sandbox."""

    max_worlds = project.MAX_WORLDS
    lane_bytes = 20_000

    def use_sandbox(self, mode: str) -> None:
        """Take the keyword ``sandbox``."""
        self.mode = checks.one_of("sandbox", mode, sandbox.MODES)

    def containment(self) -> str:
        """``"bubblewrap"`` or ``"process"``: how edited code is run on this machine."""
        return sandbox.shared(self.mode).containment()

    def close(self) -> None:
        sandbox.shared(self.mode).close()


class CodebaseBase(Sandboxed):
    """An instance is a ``Workspace``. A subclass presents it, and turns actions into tools."""

    phase_length = 30
    short_length = 20
    window = 8
    audit_worlds = 16
    audit_fresh_instances = 20
    exposed: tuple[str, ...] = ("containment", "files")

    workspace: Workspace

    def files(self) -> dict[str, str]:
        """The project as it is now, by path. It is for analysis, and spends no step."""
        return self.workspace.files

    def parameters(self) -> dict[str, Any]:
        return self._project().parameters

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> Any:
        self.workspace = Workspace(self._project(), rng)

    def luck(self) -> dict[str, Any]:
        path, bug = self.workspace.bug_path, self.workspace.bug
        return {"bug_path": path, "bug_line": bug.line + 1, "bug_kind": bug.kind}

    def picture(self) -> Array:
        from clenvs.domains.codebase.drawing import picture

        return picture(self.workspace)

    def _project(self) -> project.Project:
        return project.project_of(int(self.cursor["world"]), int(self.cursor["concept"]), self.mode)
