"""Start tinyboard, locally or on a Space. The same as `tinyboard serve`."""

import sys

from leaderboard.cli import main

if __name__ == "__main__":
    if status := main(["serve"]):
        sys.exit(status)
    # `gradio app.py` runs this file again after each change, and looks for the new page under this name.
    from leaderboard.ui.server import launched

    demo = launched[-1]
