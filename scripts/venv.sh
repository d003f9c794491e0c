# Sourced by demo.sh and test.sh: goes to the checkout, and makes and activates .venv there.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
python="${PYTHON:-python3}"
"$python" -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "clenvs needs Python 3.11 or later: set PYTHON")'
[ -x .venv/bin/pip ] || "$python" -m venv .venv
source .venv/bin/activate

# Installs with pip, unless the same was installed since pyproject.toml last changed.
install() {
    local stamp=".venv/installed-$(echo "$*" | cat - pyproject.toml | cksum | cut -d' ' -f1)"
    [ -e "$stamp" ] || { echo "installing $*" >&2 && pip install --quiet "$@" && touch "$stamp"; }
}
