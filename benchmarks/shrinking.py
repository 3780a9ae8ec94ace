"""`tinyboard shrink` to 100 items, on made-up matrices."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import command, report

SKILLS = 4


def write_matrix(path: Path, models: int, items: int) -> Path:
    rng = np.random.default_rng(0)
    loadings, difficulty = rng.gamma(1, 0.4, (SKILLS, items)), rng.normal(size=items)
    with path.open("w") as file:
        print("model", *(f"task:{at}" for at in range(items)), sep=",", file=file)
        for model in range(models):
            skills = rng.normal() + rng.normal(0, 0.5, SKILLS)
            right = rng.logistic(size=items) < skills @ loadings - difficulty
            print(f"org{model % (models // 4)}/model-{model}", *right.astype(int).tolist(), sep=",", file=file)
    return path


def main() -> None:
    for models, items, limit in ((300, 750, 15), (1_000, 15_000, 300)):
        with tempfile.TemporaryDirectory() as folder:
            matrix = write_matrix(Path(folder, "task.csv"), models, items)
            taken, peak = command("shrink", matrix, "--items", 100, "--out", Path(folder, "task.json"))
        report(f"{models:,} models by {items:,} items", taken, "s", limit)
        report("  memory", peak, "MB", 2000)


if __name__ == "__main__":
    main()
