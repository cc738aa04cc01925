"""`python -m graphssl` is the `graphssl` command."""

import sys

from graphssl.cli import main

if __name__ == "__main__":
    sys.exit(main())
