"""Which Ray cluster a command is to join. This must be known before Ray is imported."""

import os
import sys

from clenvs.core.config.files import user_path

#: ``ray job submit`` sets this for its command.
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def cluster_address(address: str | None, out: str | os.PathLike[str]) -> str | None:
    """``address``, or else that of the Ray job which this command is. None to start a cluster."""
    if JOB_CONFIG not in os.environ:
        return address
    if "working_dir_files" in user_path(out).parts:
        print(
            f"clenvs: {out} is in Ray's copy of --working-dir, which Ray deletes after the job: "
            "to keep the rows, give --out a path outside it",
            file=sys.stderr,
        )
    return address or "auto"
