"""`tinyboard table` and `report` on a folder of checkpoints. Needs the real logs."""

import tempfile
from pathlib import Path

from benchmarks.measuring import LOGS, command, report


def write_checkpoints(folder: Path, count: int) -> Path:
    for step in range(count):
        checkpoint = folder / f"checkpoint-{500 * step}"
        checkpoint.mkdir(parents=True)
        for path in LOGS.glob("samples*"):
            (checkpoint / path.name).write_bytes(path.read_bytes())
        results = next(LOGS.glob("results*"))
        (checkpoint / results.name).write_text(
            results.read_text().replace("HuggingFaceTB/SmolLM2-360M", f"run/{checkpoint.name}")
        )
    return folder


def main() -> None:
    figures = {}
    for count in (3, 20, 200):
        with tempfile.TemporaryDirectory() as folder:
            checkpoints = write_checkpoints(Path(folder, "run"), count)
            for name, options in (("table", ()), ("report", ("--out", Path(folder, "report.html")))):
                figures[name, count], peak = command(name, checkpoints, *options)
                report(f"A {name} of {count} checkpoints of six tasks", figures[name, count], "s")
                report("  memory", peak, "MB")
    report("A table of 200 against 20 takes", figures["table", 200] / figures["table", 20], "times as long", 12)


if __name__ == "__main__":
    main()
