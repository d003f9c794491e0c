#!/usr/bin/env bash
# Builds the manual in build/site. Any warning fails it. Arguments go to Sphinx.
source "$(dirname "$0")/venv.sh"
install --editable '.[docs]'
python -m sphinx --conf-dir docs --doctree-dir build/doctrees --fresh-env --fail-on-warning --quiet \
    "$@" . build/site
echo "open build/site/index.html"
