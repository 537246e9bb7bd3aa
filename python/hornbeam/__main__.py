"""Runs the command line, as ``python -m hornbeam``."""

import sys

from hornbeam._cli import main

if __name__ == "__main__":
    sys.exit(main())
