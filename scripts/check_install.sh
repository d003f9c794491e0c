#!/usr/bin/env bash
# Installs the last commit from a wheel and from a git URL, and runs it outside the checkout.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
python3 -m venv venv
source venv/bin/activate

# With links checked out as text files, as on Windows.
git clone --quiet --config core.symlinks=false "$checkout" source
pip wheel --quiet --no-deps --wheel-dir wheels ./source
for package in wheels/*.whl "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"; do
    pip install --quiet "$package"
    python -c '
import importlib.util, clenvs.wrappers.vector
assert not any(map(importlib.util.find_spec, ("agents", "wrappers", "tests", "scripts", "torch")))'
    clenvs run poker --schedule short --seeds 4 --out store --redo adaptive >/dev/null
    clenvs report store >/dev/null
    python -c 'import clenvs; assert clenvs.published("continual-rl")'
    clenvs suite quick --dry-run >/dev/null
    pip uninstall --quiet --yes clenvs
    echo "runs when installed from $package"
done
