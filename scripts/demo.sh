#!/usr/bin/env bash
# Installs clenvs in .venv and runs the quick suite, or the clenvs command that is given.
source "$(dirname "$0")/venv.sh"
install --editable .
[ $# -gt 0 ] || set -- suite quick --out results/quick
exec clenvs "$@"
