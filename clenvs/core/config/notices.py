"""What a user must hear once, also if it is found in a suite's worker, whose output is lost."""

import sys
import traceback
import warnings
from typing import Any

from clenvs.core.config.errors import SandboxWarning
from clenvs.core.config.escapes import printable

#: All that this process has said. A worker sends it to the command, which says it in turn.
SAID: list[str] = []


def say(*texts: str) -> None:
    """Warn of each, unless this process has done so."""
    for text in texts:
        if text not in SAID:
            warnings.warn(text, SandboxWarning, stacklevel=1)
            SAID.append(text)  # not if the warning is an error: it must stop every try


def show_ours_in_a_line() -> None:
    """In a command: print each of this package's warnings once, without a place in the source."""
    show_others, shown = warnings.showwarning, set()

    def show(message: Any, *details: Any, **more: Any) -> None:
        # The warning's own file is the caller's, so the stack must tell who gave it.
        modules = (
            frame.f_globals.get("__name__", "")
            for frame, _ in traceback.walk_stack(sys._getframe(1))
        )
        giver = next((name for name in modules if name not in ("warnings", "_py_warnings")), "")
        if not giver.startswith("clenvs.") or not isinstance(message, UserWarning):
            show_others(message, *details, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            print("clenvs:", printable(str(message)), file=sys.stderr)

    warnings.showwarning = show


def leave_to_the_command() -> None:
    """In a worker: keep the notices, and print only the other warnings."""
    warnings.simplefilter("ignore", SandboxWarning)
    show_ours_in_a_line()
