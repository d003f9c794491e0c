"""What a user must hear once, also if it is found in a suite's worker, whose output is lost."""

import warnings

from clenvs.core.config.errors import SandboxWarning

#: All that this process has said. A worker sends it to the command, which says it in turn.
SAID: list[str] = []


def say(*texts: str) -> None:
    """Warn of each, unless this process has done so."""
    for text in texts:
        if text not in SAID:
            warnings.warn(text, SandboxWarning, stacklevel=1)
            SAID.append(text)  # not if the warning is an error: it must stop every try


def leave_to_the_command() -> None:
    """In a worker: keep the notices, and print none."""
    warnings.simplefilter("ignore", SandboxWarning)
