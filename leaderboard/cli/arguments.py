"""The commands and their flags."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from estimator import BENCHMARKS, __version__
from estimator.benchmarks.builtin import SUITES
from estimator.deeper.settling import MAX_REPEATS
from estimator.parameters.model import ESTIMATORS
from estimator.question_files.graders import GRADERS

MAX_PROCESSES = 99
_GROUPS = {
    "score and decide": ("run", "score", "compare", "table", "report"),
    "keep a board": ("submit", "amend", "withdraw", "export", "copy", "serve", "deploy"),
    "use lm_eval itself": ("tasks", "items"),
    "make a tiny benchmark": ("shrink", "calibrate", "accuracy"),
}
_WHAT_ITEMS_DECIDE = """\
how many items it takes:
  On the 100 tiny items, even a run with the baseline's very answers passes only
  at a tolerance of 4 to 6 points. For 1 or 2 points, run both models on more:
  `tinyboard run --baseline` goes on until it knows.

"""


def _processes(text: str) -> int:
    if not (text.isdecimal() and 2 <= int(text) <= MAX_PROCESSES):
        raise ArgumentTypeError(f"give a number of processes from 2 to {MAX_PROCESSES}")
    return int(text)


def _points(text: str, what: str = "the drop that you accept") -> float:
    try:
        points = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        points = -1
    if not 0 <= points <= 100:
        raise ArgumentTypeError(f"give {what}, in points from 0 to 100")
    return points


def _width(text: str) -> float:
    return _points(text, "the interval's whole width")


def _from_zero(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError("give a whole number from 0 up")
    return int(text)


def _count(text: str) -> int:
    digits = text.replace(",", "").replace("_", "")
    if not (digits.isdecimal() and int(digits) > 0):
        raise ArgumentTypeError("give a whole number from 1 up")
    return int(digits)


def _no_key(_: str) -> None:
    raise ArgumentTypeError("put the key in a variable, and name that with --key-env")


def _sizes(text: str) -> list[int]:
    sizes = text.replace(",", " ").split()
    if not sizes or not all(size.isdecimal() for size in sizes):
        raise ArgumentTypeError("give a number of items, or several between commas")
    return list(dict.fromkeys(map(int, sizes)))


def _command(commands: Any, name: str, module: str, summary: str, *examples: str, note: str = "") -> ArgumentParser:
    epilog = note + "example:\n" + "\n".join(f"  {example}" for example in examples)
    command: ArgumentParser = commands.add_parser(
        name, description=summary, epilog=epilog, formatter_class=RawDescriptionHelpFormatter
    )
    command.set_defaults(module=module, replies=False)
    return command


def _add_input(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder or an archive; - for pasted text")
    command.add_argument("--benchmark", metavar="NAME", help=f"for scores that name none: {', '.join(BENCHMARKS)}")
    command.add_argument(
        "--undo-interleave",
        type=_processes,
        metavar="N",
        help="restore the order of vectors that N processes wrote rank by rank; --benchmark limits it to one",
    )
    command.add_argument("--run", metavar="LABEL", help="of several runs, take the one with this label")
    _add_label(command)
    _add_suite(command)
    _add_deeper(command)


def _add_seed(command: Any) -> None:
    command.add_argument(
        "--seed", type=int, default=0, metavar="S", help="of the random order of questions; by default 0"
    )


def _add_deeper(command: ArgumentParser) -> None:
    _add_seed(command)
    command.add_argument(
        "--task",
        action="append",
        metavar="TASK",
        help="score just this task, group or subtask, without tiny items; may be repeated",
    )
    command.add_argument(
        "--metric",
        action="append",
        metavar="NAME[,FILTER]",
        help="for tasks without tiny items, in place of their first; in a table, the column of scores; may be repeated",
    )
    command.add_argument("--id-column", metavar="NAME", help="a table's column of ids; dots reach into nested records")


def _add_label(command: ArgumentParser) -> None:
    command.add_argument(
        "--label", action="append", default=[], metavar="TEXT", help="in place of a run's own; one for each run"
    )


def _add_suite(command: Any, also: str = "") -> None:
    command.add_argument(
        "--suite",
        nargs="+",
        action="extend",
        metavar="NAME_OR_FILE",
        help=f"{' or '.join(SUITES)}, or benchmarks by name or as the files that `shrink` wrote{also}",
    )


def _add_calibration(command: ArgumentParser) -> None:
    command.add_argument(
        "--calibration",
        metavar="WHICH",
        help="embedded (the default), official, or the path of the authors' file or of what `calibrate` wrote",
    )


def _add_json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON, with scores as fractions")


def _add_details(command: ArgumentParser) -> None:
    command.add_argument(
        "--details", action="store_true", help="add other estimators and figures, and how they are made"
    )


def _add_scoring(commands: Any) -> None:
    score = _command(
        commands, "score", "scoring", "Estimate full scores from logs, tables or score vectors.",
        "tinyboard score out/", "tinyboard score scores.csv --benchmark arc --json",
    )  # fmt: skip
    _add_input(score)
    _add_calibration(score)
    _add_details(score)
    _add_json(score)

    tasks = _command(
        commands, "tasks", "harness", "Print the folder of the harness plug-in.",
        'lm_eval --include_path "$(tinyboard tasks)" --tasks tinyBenchmarks --model hf --model_args pretrained=gpt2',
    )  # fmt: skip
    _add_suite(tasks)

    items = _command(
        commands, "items", "harness", "Print items as JSON for lm_eval --samples, and say how to run them.",
        "tinyboard items gsm8k --count 500 > items.json", "tinyboard items --task my_task --size 5000 --count 500",
    )  # fmt: skip
    items.add_argument("names", nargs="*", metavar="NAME_OR_FILE", help="benchmarks, or a suite")
    items.add_argument(
        "--count", type=_count, metavar="N", help="the first N of each benchmark's order; by default its tiny items"
    )
    _add_seed(items)
    items.add_argument(
        "--task",
        action="append",
        metavar="TASK",
        help="any harness task, in place of a benchmark; for a group, each subtask",
    )
    items.add_argument("--size", action="append", type=_count, metavar="SIZE", help="that task's number of items")
    items.add_argument("--task-list", action="store_true", help="print the value for lm_eval --tasks instead")
    _add_suite(items)


def _add_how_to_judge(command: Any) -> None:
    command.add_argument(
        "--on", choices=("each", "average"), default="each", help="judge each benchmark (the default), or their mean"
    )
    command.add_argument(
        "--flexible", action="store_true", help="judge by the filter flexible-extract, where a task has it"
    )


def _add_what_to_judge(command: ArgumentParser) -> None:
    _add_how_to_judge(command)
    command.add_argument(
        "--only", nargs="+", action="extend", metavar="NAME", help="judge just these tasks or subtasks"
    )


def _add_model(group: Any, prefix: str) -> None:
    pairs: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "ARGS"}
    group.add_argument(f"--{prefix}url", metavar="URL", help="an OpenAI-compatible address")
    group.add_argument(
        f"--{prefix}model",
        metavar="BACKEND",
        help="a harness backend, such as hf; with an address, the model's name there",
    )
    group.add_argument(f"--{prefix}model_args", f"--{prefix}model-args", help="as for lm_eval", **pairs)
    group.add_argument(f"--{prefix}key-env", metavar="VARIABLE", help="the environment variable that holds the key")


def _add_running(commands: Any) -> None:
    run = _command(
        commands, "run", "running", "Ask a model until it has a score or a verdict.",
        "tinyboard run --url http://127.0.0.1:8080/v1 --out f16",
        "tinyboard run --url http://127.0.0.1:8081/v1 --out q4 --baseline f16 --tolerance 2",
        "tinyboard run --url http://127.0.0.1:8080/v1 --questions support.csv --grader contains --out old",
        "tinyboard run --model hf --model_args pretrained=gpt2 --tasks winogrande --precision 5 --out gpt2",
    )  # fmt: skip
    run.add_argument(
        "--out", type=Path, required=True, metavar="FOLDER", help="for the logs; a run there is carried on"
    )
    run.add_argument(
        "--same-model", action="store_true", help="carry on, although the model's address, name or hardware changed"
    )
    run.add_argument("--step", type=_from_zero, metavar="N", help="the training step, by which runs are ordered")
    run.add_argument("--label", metavar="TEXT", help="what tables and reports call this run")
    _add_details(run)
    _add_json(run)
    run.add_argument("--api-key", "--api_key", type=_no_key, help=SUPPRESS)  # an unknown flag's value would be shown
    _add_model(run.add_argument_group("the model"), "")

    asking = run.add_argument_group("what to ask", "By default as the baseline was, or the suite that fits the model.")
    what = asking.add_mutually_exclusive_group()
    _add_suite(what)
    what.add_argument("--tasks", nargs="+", action="extend", metavar="TASK", help="any harness tasks")
    what.add_argument("--questions", type=Path, metavar="FILE", help="a table of your own questions and answers")
    asking.add_argument("--grader", choices=GRADERS, help="for --questions: how a reply is checked against the answer")
    asking.add_argument("--prompt", metavar="TEMPLATE", help="for --questions: a text with {column} for each cell")
    asking.add_argument("--metric", action="append", metavar="NAME[,FILTER]", help="by default a task's first")
    asking.add_argument("--seed", type=int, metavar="S", help="of the random order of questions; by default 0")
    as_harness = "as for lm_eval"
    asking.add_argument(
        "--num_fewshot", type=_from_zero, metavar="N", help="by default the benchmark's, or the task's own"
    )
    asking.add_argument("--gen_kwargs", nargs="+", action="extend", default=[], metavar="ARGS", help=as_harness)
    asking.add_argument("--system_instruction", metavar="TEXT", help=as_harness)
    asking.add_argument("--include_path", type=Path, metavar="FOLDER", help=as_harness)
    asking.add_argument("--apply_chat_template", action="store_true", help="the chat suite and --url imply it")
    asking.add_argument("--confirm_run_unsafe_code", action="store_true", help=as_harness)

    stopping = run.add_argument_group(
        "when to stop", "By default after the tiny items, or a whole question file. Counts are per task."
    )
    target = stopping.add_mutually_exclusive_group()
    target.add_argument("--items", type=_count, metavar="N", help="after this many items, the tiny ones included")
    target.add_argument(
        "--precision", type=_width, metavar="POINTS", help="once each interval is this wide: 4 is about ±2"
    )
    target.add_argument(
        "--baseline", type=Path, metavar="FOLDER", help="once the gate decides; a folder, or `score --json`'s"
    )
    stopping.add_argument(
        "--tolerance", type=_points, metavar="POINTS", help="the drop that you accept; exits as compare"
    )
    _add_how_to_judge(stopping)
    stopping.add_argument("--max-items", type=_count, metavar="N", help="at the latest after this many items")
    stopping.add_argument(
        "--max-ahead", type=_from_zero, metavar="N",
        help="the most items to ask a server before it is known that they are needed (default: 5 for each slot)",
    )  # fmt: skip
    stopping.add_argument(
        "--repeats", type=_count, metavar="N",
        help="ask each item N times; with --precision or --baseline, a sampled task at most N times "
        f"(default: {MAX_REPEATS})",
    )  # fmt: skip
    stopping.add_argument("--keep-going", action="store_true", help="do not stop because the run is broken")
    _add_model(run.add_argument_group("the baseline's model", "To extend a baseline that is too short."), "baseline-")


def _add_deciding(commands: Any) -> None:
    compare = _command(
        commands, "compare", "deciding", "Judge candidates against a baseline.",
        "tinyboard compare out/bf16 out/q8 out/q4 --tolerance 8", "tinyboard compare old.csv new.csv --tolerance 2",
        "tinyboard compare whole/bf16 whole/q4 --tolerance 1 --on average", note=_WHAT_ITEMS_DECIDE,
    )  # fmt: skip
    compare.add_argument("first", metavar="BASELINE", help="a file, folder or archive with one run, or a row's id")
    compare.add_argument(
        "second",
        nargs="*",
        metavar="CANDIDATE",
        help="the runs to judge; without any, BASELINE is a table, and its first run is judged against",
    )
    compare.add_argument(
        "--tolerance",
        type=_points,
        metavar="POINTS",
        help="exit with 0 if each candidate is shown to be at most this far below the baseline on every task, with 1 "
        "if one is shown to be further below, and with 4 if the data cannot tell",
    )
    _add_what_to_judge(compare)
    compare.add_argument(
        "--fail-on-regression",
        action="store_true",
        help="exit with 1 if a candidate loses more answers than it gains, beyond chance, on any task or on the "
        "average, and with 4 if a run is broken. It passes what it cannot prove worse: --tolerance asks for proof",
    )
    compare.add_argument("--benchmark", metavar="NAME", help="for scores that name none; of logs, only it is compared")
    _add_label(compare)
    _add_suite(compare)
    _add_deeper(compare)
    _add_calibration(compare)
    _add_details(compare)
    _add_json(compare)

    table = _command(
        commands, "table", "deciding", "Show many runs in order of training step, and mark the best.",
        "tinyboard table checkpoints/ --format markdown",
    )  # fmt: skip
    table.add_argument("--format", choices=("text", "json", "csv", "markdown"), default="text", help="by default text")
    report = _command(
        commands, "report", "deciding", "Write a report to share, or a model card's header.",
        "tinyboard report out/bf16 out/q4 --out report.html",
    )  # fmt: skip
    report.add_argument("--out", type=Path, required=True, metavar="FILE", help=".html, .md, or .yaml for a model card")
    report.add_argument("--tolerance", type=_points, metavar="POINTS", help="judge each run against the first given")
    report.add_argument("--replies", action="store_true", help="add the questions that were lost, with both replies")
    _add_what_to_judge(report)
    for command in (table, report):
        _add_input(command)
        _add_calibration(command)
        _add_details(command)


def _add_board(commands: Any) -> None:
    submit = _command(
        commands, "submit", "storing", "Add a run to the board: item scores and metadata, never the logs.",
        "tinyboard submit out/ --model my-org/my-model", "tinyboard submit checkpoints/ --all --to my-org/tinyboard",
    )  # fmt: skip
    _add_input(submit)
    submit.add_argument("--all", action="store_true", help="submit every run in the input")
    submit.add_argument("--model", metavar="NAME", help="the name on the board; by default the one in the logs")
    submit.add_argument("--to", metavar="URL", help="a hosted board's address, or a Space's OWNER/NAME")
    submit.add_argument(
        "--account", metavar="NAME", help="log in there; it asks for TINYBOARD_PASSWORD if that is not set"
    )
    submit.add_argument("--send-token", action="store_true", help="send your Hub token to an address that is no Space")
    submit.add_argument("--dry-run", action="store_true", help="print what would become public, and store nothing")

    amend = _command(
        commands, "amend", "storing", "Change a row's name, label, note, size or full scores.",
        "tinyboard amend 3f2a9c0e51b7d8a46c1e90fb --label Q4_K_M --full arc=61.5",
    )  # fmt: skip
    amend.add_argument("--model", metavar="NAME", help="the name on the board")
    amend.add_argument("--label", metavar="TEXT", help="an empty text removes it")
    amend.add_argument("--size", metavar="SIZE", help="such as 7B or 360M; an empty text removes it")
    amend.add_argument("--full", action="append", default=[], metavar="BENCHMARK=PERCENT", help="may be repeated")
    _add_suite(amend)
    for command in (submit, amend):
        command.add_argument("--note", metavar="TEXT", help="shown on the row's page")
        command.add_argument("--author", metavar="NAME", help="who ran it, on a board without sign-in")

    export = _command(
        commands, "export", "storing", "Print the submissions with their estimates and item scores.",
        "tinyboard export --format csv > board.csv",
    )  # fmt: skip
    export.add_argument("--format", choices=("json", "csv"), default="json", help="by default JSON")
    export.add_argument("--size", metavar="BAND", help="only models of this size, such as 0-3b for under 3 billion")
    export.add_argument(
        "--estimator",
        choices=(*ESTIMATORS, "tiny", "joint"),
        default="value",
        help="by default the figure that the board shows",
    )
    _add_suite(export, "; or any task that has a board")

    withdraw = _command(
        commands, "withdraw", "storing", "Take a row off the board that this machine's settings name.",
        "tinyboard withdraw 3f2a9c0e51b7d8a46c1e90fb",
    )  # fmt: skip
    for command in (amend, withdraw):
        command.add_argument("id", metavar="ID", help="the row's id, as `submit` and `export` print it")

    copy = _command(
        commands, "copy", "storing", "Copy the records that one board lacks from another.",
        "tinyboard copy local my-org/tinyboard-data", "tinyboard copy my-org/tinyboard-data local",
    )  # fmt: skip
    for name in ("source", "target"):
        copy.add_argument(name, metavar=name.upper(), help="local, hub (TINYBOARD_REPO), or a dataset's OWNER/NAME")


def _add_hosting(commands: Any) -> None:
    _add_suite(_command(commands, "serve", "hosting", "Start the app.", "GRADIO_SERVER_PORT=8000 tinyboard serve"))
    deploy = _command(
        commands, "deploy", "hosting", "Create or update a Space and its dataset. It needs a paid Hub plan.",
        "tinyboard deploy my-org/tinyboard --admin my-name --dry-run",
    )  # fmt: skip
    deploy.add_argument("space", metavar="OWNER/NAME", help="the Space")
    deploy.add_argument("--dataset", metavar="OWNER/NAME", help="by default the Space's name followed by -data")
    deploy.add_argument("--admin", action="append", default=[], metavar="ACCOUNT", help="may amend or withdraw any row")
    deploy.add_argument("--dry-run", action="store_true", help="print the steps, and change nothing")


def _add_calibrating(commands: Any) -> None:
    shrink = _command(
        commands, "shrink", "calibrating", "Make a tiny benchmark from many models' results on a whole one.",
        "tinyboard shrink results.csv --items 25,50,100,200",
        "tinyboard shrink results.csv --items 100 --name my_task --out my_task.json",
    )  # fmt: skip
    shrink.add_argument("source", type=Path, metavar="MATRIX_OR_LOGS", help="a table, or a folder of full lm-eval logs")
    shrink.add_argument("--items", type=_sizes, required=True, metavar="N", help="several sizes print their table only")
    shrink.add_argument("--name", metavar="NAME", help="by default the source's")
    shrink.add_argument("--out", type=Path, metavar="FILE", help="where to write the benchmark")
    shrink.add_argument(
        "--questions", type=Path, metavar="FILE", help="lines of id and doc, to find items by their text"
    )
    shrink.add_argument(
        "--metric",
        metavar="KEY",
        help="the metric that the scores are of, as lm-eval logs it: acc, acc_norm, exact_match, …",
    )
    shrink.add_argument(
        "--method",
        metavar="NAME",
        help="stratified, predictive, tracking or clustering; by default, cross-validation picks one of the first two",
    )
    shrink.add_argument(
        "--seed", type=int, default=0, metavar="N", help="for stratified, clustering and the random items"
    )
    _add_json(shrink)

    calibrate = _command(
        commands, "calibrate", "calibrating", "Fit a calibration and measure it.",
        "tinyboard calibrate --responses mmlu=my-runs.csv --out my-calibration",
    )  # fmt: skip
    calibrate.add_argument("--data", type=Path, metavar="FOLDER", help="holds items/, responses/ and full_scores.csv")
    calibrate.add_argument(
        "--responses", action="append", default=[], metavar="BENCHMARK=CSV", help="your own runs; may be repeated"
    )
    calibrate.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="where to write the results")

    accuracy = _command(
        commands, "accuracy", "calibrating", "Print a calibration's measured accuracy as Markdown.",
        "tinyboard accuracy > docs/measurements/accuracy.md",
    )  # fmt: skip
    accuracy.add_argument("folder", type=Path, nargs="?", metavar="FOLDER", help="by default the embedded calibration")
    _add_suite(accuracy)


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="tinyboard",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        epilog="example:\n  tinyboard score out/\n  tinyboard compare --help\n\n"
        "exit status: 1 worse, 2 refused, 3 the store, Hub or model failed, 4 undecided",
        formatter_class=RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"tinyboard {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND", prog=top.prog, help=SUPPRESS)
    for add in (_add_running, _add_scoring, _add_deciding, _add_board, _add_hosting, _add_calibrating):
        add(commands)
    groups = (
        "\n".join([f"{title}:", *(f"  {name:<11}{commands.choices[name].description}" for name in names)])
        for title, names in _GROUPS.items()
    )
    purpose = "Estimate full benchmark scores from a few questions, and decide between models."
    top.description = "\n\n".join([purpose, *groups])
    return top
