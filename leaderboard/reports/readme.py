"""Put today's figures into the README: `python -m leaderboard.reports.readme README.md`."""

import re
import sys
from pathlib import Path

from estimator import load_suite
from leaderboard.reports.accuracy import in_brief

_FIGURES = re.compile(r"(<!-- figures of (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_figures(text: str) -> str:
    return _FIGURES.sub(lambda match: f"{match[1]}{in_brief(load_suite(match[2]))}\n{match[3]}", text)


if __name__ == "__main__":
    readme = Path(sys.argv[1])
    readme.write_text(with_figures(readme.read_text(encoding="utf-8")), encoding="utf-8")
