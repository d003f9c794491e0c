"""``python -m clenvs``."""

import sys

from clenvs.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
