"""Start tinyboard, locally or on a Space. The same as `tinyboard serve`."""

import sys

from leaderboard.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve"]))
