#!/usr/bin/env bash
# Installs clenvs with all extras in .venv and runs the tests. Arguments go to pytest, and
# `-m slow` runs the few that are otherwise left out.
source "$(dirname "$0")/venv.sh"
# The version that the results were measured with. A PyTorch that is there already is kept.
pip show --quiet torch 2>/dev/null || install torch==2.13.0
install --editable '.[dev]'
python -m compileall -q clenvs agents wrappers # for the many processes that the tests start
exec python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m "not slow" "$@"
