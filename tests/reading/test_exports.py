"""What tinyboard wrote reads back whole, also after a chat or a spreadsheet."""

import csv
import io
import json

import pandas as pd
import pytest

import estimator
from estimator import InputError, Scorecard
from estimator.readers.exports.cells import MAX_CELL
from tests.support.deeper import drawn_scores, start_of, write_deeper_log, write_task_log
from tests.support.tasks import right_on


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    """One run with deeper ARC items, a task of 30,000 items, and part of another."""
    folder = write_deeper_log(shared, tmp_path_factory.mktemp("run"), "arc", start_of(drawn_scores("arc"), "arc", 400))
    scores = {f"results:{at}": x for at, x in enumerate(right_on(0.6, 30_000))} | {f"Part:{at}": 1 for at in range(20)}
    return write_task_log(folder, scores, 30_000, "lab/deep")


def figures(path):
    (run,) = estimator.read(path)
    return {key: each for key, each in Scorecard(run).to_dict().items() if key != "warnings"}


@pytest.mark.parametrize("around", ["{}", "```json\n{}```", "Here it is:\r\n\r\n```\r\n{}\r\n```\r\nThanks"])
def test_json_in_a_code_fence(run, folder, tmp_path, around):
    (tmp_path / "pasted").write_text(around.replace("{}", run("score", folder, "--json").out))
    assert figures(tmp_path / "pasted") == figures(folder)


def as_excel_keeps_it(text):
    rows = list(csv.reader(io.StringIO(text)))
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row)
    return pd.DataFrame([[cell[:MAX_CELL] for cell in row] for row in rows])


SAVED = {
    "semicolons": lambda grid, path: grid.to_csv(path, sep=";", header=False, index=False, encoding="utf-8-sig"),
    "unicode text": lambda grid, path: grid.to_csv(path, sep="\t", header=False, index=False, encoding="utf-16"),
    "workbook": lambda grid, path: grid.to_excel(path.open("wb"), header=False, index=False, startrow=1),
    "titled": lambda grid, path: path.write_text(
        "Our runs\n\n" + pd.concat([grid[:1].map(str.upper), grid[1:]]).to_csv(header=False, index=False)
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_that_went_through_a_spreadsheet(run, folder, tmp_path, form):
    SAVED[form](as_excel_keeps_it(run("table", folder, "--format", "csv").out), tmp_path / "saved")
    assert figures(tmp_path / "saved") == figures(folder)


def test_a_boards_csv_holds_a_large_task(run, folder, tmp_path):
    run("submit", folder)
    SAVED["semicolons"](as_excel_keeps_it(run("export", "--format", "csv").out), tmp_path / "board.csv")
    exported, given = (figures(path)["deeper"] for path in (tmp_path / "board.csv", folder))
    assert len(exported) == len(given) and all(entry in exported for entry in given)


def test_a_cell_that_was_cut_or_left_out_is_the_cause(run, folder, tmp_path):
    table = pd.read_csv(io.StringIO(run("table", folder, "--format", "csv").out))
    cut = json.dumps(figures(folder)["deeper"])[:MAX_CELL]
    for changed, cause in (
        (table.drop(columns="deeper answers +2"), r"the column 'deeper answers \+2' is missing"),
        (table.assign(**{"deeper answers": cut}), "a spreadsheet cut the cell under 'deeper answers' off at 32,767"),
    ):
        with pytest.raises(InputError, match=f"line 2: {cause}"):
            estimator.read_text(changed.to_csv(index=False))


def test_reworded_headings_are_the_cause(run, folder):
    heading, rows = run("table", folder, "--format", "csv").out.split("\n", 1)
    with pytest.raises(InputError, match="line 1: a table of tinyboard's whose headings were changed"):
        estimator.read_text(f"{heading.replace('_', ' ').title()}\n{rows}")


def test_part_of_a_benchmark(run, shared, tmp_path):
    logs = shared / "results" / "lm-eval" / "gsm8k_100"
    (tmp_path / "table.csv").write_text(run("table", logs, "--format", "csv").out)
    assert figures(tmp_path / "table.csv") == figures(logs)


def test_a_table_with_its_own_ids_is_a_baseline(run, shared, tmp_path):
    tables = shared / "faults" / "tables"
    expected = run("compare", tables / "old.csv", tables / "new.csv", "--json").out
    for command in (("score", "--json"), ("table", "--format", "csv"), ("table", "--format", "json")):
        (tmp_path / "kept").write_text(run(command[0], tables / "old.csv", *command[1:]).out)
        assert run("compare", tmp_path / "kept", tables / "new.csv", "--json").out == expected
