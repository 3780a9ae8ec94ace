"""Tell the harness which items to run: as tasks, or as a list for `--samples`."""

import json
from pathlib import Path

from estimator.answers.protocol import CHAT_GENERATION
from estimator.benchmarks import DEFAULT_SUITE, Benchmark, Suite, Task
from estimator.benchmarks.benchmark import version_of
from estimator.benchmarks.files import save_benchmark
from estimator.deeper.order import order_of, tiny_ids
from estimator.errors import InputError
from estimator.harness import TASKS
from estimator.plain import checksum_of
from estimator.resources import home, write_atomically

GROUP, CLASSES = "tinyboard", "tinyboard_tasks.py"


def samples_of(suite: Suite, count: int | None = None, seed: int = 0) -> dict[str, list[int]]:
    """Return by full task the `doc_id`s of each benchmark's tiny items, or of the first `count` of its order.

    They are sorted, since otherwise the harness logs wrong ones.
    """
    doc_ids: dict[str, set[int]] = {}
    for member in suite.members:
        for name in tiny_ids(member) if count is None else order_of(member, seed).ids[:count]:
            task, _, doc_id = name.rpartition(":")
            doc_ids.setdefault(task, set()).add(int(doc_id))
    return {task: sorted(ids) for task, ids in sorted(doc_ids.items())}


def arguments_for(benchmark: Task) -> tuple[str, ...]:
    """Return the arguments of `lm_eval` under which the harness's own full task follows the benchmark's protocol."""
    shots = () if benchmark.shots is None else ("--num_fewshot", str(benchmark.shots))
    return shots + (("--apply_chat_template", "--gen_kwargs", json.dumps(CHAT_GENERATION)) if benchmark.chat else ())


def _write_tasks(benchmark: Benchmark, folder: Path) -> list[str]:
    if DEFAULT_SUITE.holds(benchmark.key, benchmark.digest):
        write_atomically(folder / f"{benchmark.task}.yaml", (TASKS / f"{benchmark.task}.yaml").read_bytes())
        return [benchmark.task]
    file, names = folder / f"{benchmark.key}.json", []
    save_benchmark(benchmark, file)
    for number, full_task in enumerate(sorted({item.task for item in benchmark.items})):
        names.append(benchmark.tiny_task(full_task))
        fields = {"task": names[-1], "benchmark": str(file), "full_task": full_task}
        lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items()]  # JSON is YAML
        lines.append("class: !function tinyboard_tasks.ShrunkTask\n")
        write_atomically(folder / f"{benchmark.key}-{number}.yaml", "".join(lines).encode())
    return names


def tasks_of(suite: Suite) -> Path:
    """Return a folder for `lm_eval --include_path`, in which the group `tinyboard` runs just the suite's items."""
    if suite is DEFAULT_SUITE:
        return TASKS
    folder = home().resolve() / "cache" / "tasks" / checksum_of([version_of(benchmark) for benchmark in suite])
    try:
        names = [name for benchmark in suite for name in _write_tasks(benchmark, folder)]
        write_atomically(folder / CLASSES, (TASKS / CLASSES).read_bytes())
        write_atomically(folder / "_group.yaml", f"group: {GROUP}\ntask: {json.dumps(names)}\n".encode())
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written ({error.strerror}). Set TINYBOARD_HOME to another folder."
        ) from error
    return folder
