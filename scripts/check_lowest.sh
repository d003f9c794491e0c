#!/usr/bin/env bash
# Installs the base at the lower bounds in pyproject.toml, and runs tests there. Arguments go to
# pytest, in place of a selection that reaches each dependency.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export NUMBA_CACHE_DIR="$scratch/kernels" # another Numba would overwrite the checkout's
python3 -m venv "$scratch/venv"
source "$scratch/venv/bin/activate"

python - >"$scratch/lowest.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    print("\n".join(tomllib.load(file)["project"]["dependencies"]).replace(">=", "=="))
PYTHON
pip install --quiet --no-compile --only-binary :all: -r "$scratch/lowest.txt" hypothesis psutil pytest

[ $# -gt 0 ] || set -- tests/core/config tests/core/env/text tests/wrappers tests/evaluation/stats \
    tests/domains/parts/sql/test_sandbox.py tests/domains/spectrum/test_parallel.py \
    tests/suite/test_report.py tests/cli/test_commands.py
python -m pytest --quiet --disable-warnings "$@"
