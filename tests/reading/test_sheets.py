"""Sheets as people keep them: with totals, captions and a row of metrics."""

import json

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator import InputError
from tests.support.runs import as_lists, make_run, plausible_scores

BINARY, FRACTIONS = plausible_scores("arc"), plausible_scores("truthfulqa").round(4)
SIX = {key: np.round(scores, 4).tolist() for key, scores in as_lists(make_run()).items()}
TABLE = pd.DataFrame(SIX)
BOTH = pytest.mark.parametrize("scores", [BINARY, FRACTIONS], ids=["binary", "fractions"])
SUMMARIES = {
    "mean": lambda scores: [f"{np.mean(scores):.6f}"],
    "percentage": lambda scores: [f"{100 * np.mean(scores):.1f}"],
    "sum": lambda scores: [f"{np.sum(scores):.4f}"],
    "sum and mean": lambda scores: [f"{np.sum(scores):.4f}", f"{np.mean(scores):.2%}"],
}
LAYOUTS = {
    "column": lambda items, summaries: "\n".join([*items, *summaries]),
    "column, summary first": lambda items, summaries: "\n".join(["score", *summaries, *items]),
    "row": lambda items, summaries: ";".join([*items, *summaries]),
    "list": lambda items, summaries: json.dumps([*items, *summaries]),
    "named items": lambda items, summaries: (
        "item,score\n"
        + "".join(f"question-{at},{score}\n" for at, score in enumerate(items))
        + "".join(f"Moyenne,{summary}\n" for summary in summaries)
    ),
}


def numbered(scores, *rows):
    return "\n".join(["item,score", *(f"{at},{score}" for at, score in enumerate(scores)), *rows])


def read_one(text, benchmark="truthfulqa"):
    (run,) = estimator.read_text(text, benchmark)
    return run


def notes_of(run, code="skipped"):
    return " ".join(warning.message for warning in run.warnings if warning.code == code)


def assert_is_table(run):
    assert {key: answers.scores.tolist() for key, answers in run.benchmarks.items()} == SIX


@BOTH
@pytest.mark.parametrize("label", ["Average", "ACCURACY", "Full score", "Total (out of 100)", "mean:"])
def test_a_labelled_last_row_is_left_out_with_a_note(scores, label):
    run = read_one(numbered(scores, f"{label},0.123"))
    assert run.benchmarks["truthfulqa"].scores == pytest.approx(scores)
    assert f"line 102 ('{label}')" in notes_of(run)


@BOTH
def test_an_average_never_stands_in_for_a_missing_item(scores):
    with pytest.raises(InputError, match=r"found 99 scores.*Left out as a total or a mean.*line 101 \('Average'\)"):
        read_one(numbered(scores[:99], "Average,0.5"))


@BOTH
@pytest.mark.parametrize("summary", SUMMARIES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_summary_is_known_by_its_value(scores, summary, layout):
    run = read_one(LAYOUTS[layout](list(map(str, scores)), SUMMARIES[summary](scores)))
    assert run.benchmarks["truthfulqa"].scores == pytest.approx(scores)
    assert "Left out as a total or a mean" in notes_of(run)
    with pytest.raises(InputError, match="found 99 scores"):
        read_one(LAYOUTS[layout](list(map(str, scores[:99])), SUMMARIES[summary](scores[:99])))


@pytest.mark.parametrize(
    "scores",
    [[1] * 100, [0] * 100, [0.25] * 100, [1] + [0] * 98 + [1], [0.5, 0.25, 0.75] * 33 + [0.5], [0.3333] * 100],
    ids=["ones", "zeros", "quarters", "sum is one", "mean is an item", "thirds"],
)
def test_an_item_that_happens_to_equal_the_mean_stays(scores):
    run = read_one("\n".join(map(str, scores)))
    assert run.benchmarks["truthfulqa"].scores.tolist() == scores
    assert not notes_of(run)


def test_a_surplus_value_that_sums_up_nothing_is_refused():
    with pytest.raises(InputError, match="found 101 scores"):
        read_one("\n".join(map(str, [*BINARY, 0.123])))


@pytest.mark.parametrize("label", ["Average", "Schnitt"])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_workbook_of_six_with_its_means(tmp_path, label, transposed):
    table = pd.concat([TABLE, TABLE.mean().to_frame(label).T])
    (table.T if transposed else table).to_excel(tmp_path / "scores.xlsx")
    (run,) = estimator.read(tmp_path / "scores.xlsx")
    assert_is_table(run)
    assert "Left out" in notes_of(run)


@pytest.mark.parametrize("label", ["Average", "all four"])
def test_a_row_that_averages_the_models_is_no_model(label):
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(4, 100)), ["a", "b", "c", "full"], dtype=float)
    rows.loc[label] = rows.mean()
    runs = estimator.read_text(rows.rename_axis("model").to_csv(), "arc")
    assert sorted(run.model for run in runs) == ["a", "b", "c", "full"]
    assert "line 6" in " ".join(map(notes_of, runs))


def test_a_long_table_with_a_mean_under_each_benchmark():
    rows = [
        f"full,{key},{at},{score}" for key, scores in SIX.items() for at, score in [*enumerate(scores), ("Mean", 1)]
    ]
    (run,) = estimator.read_text("\n".join(["model,benchmark,position,score", *rows]))
    assert_is_table(run)
    assert run.model == "full"


@pytest.mark.parametrize("caption", ["Model{0}acme/x", "model:{0}acme/x", "Model: acme/x", "Model | acme/x"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_a_line_above_the_headings_names_the_model(caption, separator):
    top = f"My results\n{caption.format(separator)}\nShots{separator}25\n\n"
    (run,) = estimator.read_text(top + TABLE.to_csv(sep=separator))
    assert_is_table(run)
    assert run.model == "acme/x"


@pytest.mark.parametrize(
    "body",
    [numbered(BINARY), "\n".join(map(str, ["score", *BINARY])), ",".join(map(str, BINARY))],
    ids=["numbered", "column", "row"],
)
def test_lines_above_one_vector_name_its_model_and_benchmark(body):
    (run,) = estimator.read_text("Model,acme/x\nBenchmark,ARC\n" + body)
    assert run.model == "acme/x"
    assert run.benchmarks["arc"].scores == pytest.approx(BINARY)


METRICS = {
    "arc": "acc_norm",
    "gsm8k": "exact_match",
    "hellaswag": "acc_norm",
    "mmlu": "acc",
    "truthfulqa": "mc2",
    "winogrande": "acc",
}


@pytest.mark.parametrize("index", [False, True])
def test_a_row_of_metrics_under_the_headings(index):
    table = TABLE.set_axis(pd.MultiIndex.from_tuples((key, METRICS[key]) for key in SIX), axis=1)
    (run,) = estimator.read_text("Model,acme/x\n" + table.to_csv(index=index))
    assert_is_table(run)
    assert (run.model, notes_of(run), notes_of(run, "metric")) == ("acme/x", "", "")


def test_of_two_metrics_under_a_merged_heading_the_benchmarks_own_is_read(tmp_path):
    columns = {("ARC", "acc"): 1 - BINARY, ("ARC", "acc_norm"): BINARY}
    columns |= {("Winogrande", "acc"): BINARY, ("Winogrande", "acc_norm"): 1 - BINARY}
    pd.DataFrame(columns).to_excel(tmp_path / "scores.xlsx")
    (run,) = estimator.read(tmp_path / "scores.xlsx")
    assert [answers.scores.tolist() for answers in run.benchmarks.values()] == [BINARY.tolist()] * 2
    assert "'ARC acc', 'Winogrande acc_norm'" in notes_of(run)


def test_scores_under_another_metric_get_a_warning():
    (run,) = estimator.read_text(
        pd.DataFrame({("ARC", "acc_norm"): BINARY, ("Winogrande", "acc_norm"): BINARY}).to_csv()
    )
    assert "Winogrande are headed 'acc_norm', but it is scored by acc" in notes_of(run, "metric")
    assert "ARC" not in notes_of(run, "metric")


@pytest.mark.parametrize("decimals", [2, 3])
def test_a_mean_that_is_rounded_further_than_the_items_is_no_item(decimals):
    with pytest.raises(InputError, match="found 99 scores"):
        read_one("\n".join(map(str, [*FRACTIONS[:99], FRACTIONS[:99].mean().round(decimals)])))


def test_a_run_beside_runs_of_zeros_is_not_their_sum():
    table = pd.DataFrame([BINARY, 0 * BINARY, 0 * BINARY], pd.Index(["a", "b", "c"], name="model"))
    assert [run.model for run in estimator.read_text(table.to_csv(), "arc")] == ["a", "b", "c"]


def long_table(names, benchmarks=("arc", "arc"), columns=("model", "benchmark", "position", "score")):
    rows = [(name, key, at, x) for name, key in zip(names, benchmarks, strict=True) for at, x in enumerate(BINARY)]
    return pd.DataFrame(rows, columns=["model", "benchmark", "position", "score"])[list(columns)].to_csv(index=False)


TWO_MODELS = {
    "long": long_table,
    "long, no positions": lambda names: long_table(names, columns=("model", "benchmark", "score")),
    "a benchmark each": lambda names: long_table(names, ("arc", "winogrande")),
    "wide": lambda names: pd.DataFrame([BINARY] * 2, pd.Index(names, name="model")).to_csv(),
    "json": lambda names: json.dumps({name: {"arc": BINARY.tolist()} for name in names}, ensure_ascii=False),
}


@pytest.mark.parametrize("layout", TWO_MODELS)
@pytest.mark.parametrize(
    ("names", "encoding"), [(("café", "cafè"), "cp1252"), (("Bär-7B", "Bör-7B"), "cp1252"), (("эл1", "ты1"), "cp1251")]
)
def test_names_that_differ_only_in_bytes_that_are_not_utf8_get_the_remedy(tmp_path, layout, names, encoding):
    path = tmp_path / "arc.txt"
    for readable in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text(TWO_MODELS[layout](names), encoding=readable)
        assert {run.model for run in estimator.read(path)} == set(names)
    path.write_text(TWO_MODELS[layout](names), encoding=encoding)
    with pytest.raises(InputError, match=r"arc.txt: the file is not UTF-8.*Save it as UTF-8"):
        estimator.read(path)


@pytest.mark.parametrize("layout", TWO_MODELS)
def test_names_that_stay_distinct_are_read_without_their_accents(tmp_path, layout):
    (tmp_path / "arc.txt").write_text(TWO_MODELS[layout](["café", "caf"]), encoding="cp1252")
    assert {run.model for run in estimator.read(tmp_path / "arc.txt")} == {"caf\ufffd", "caf"}


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "cp850"])
def test_a_no_break_space_after_a_score_is_a_space_in_any_encoding(tmp_path, encoding):
    (tmp_path / "arc.csv").write_text(numbered(f"{score}\xa0" for score in BINARY), encoding=encoding)
    (run,) = estimator.read(tmp_path / "arc.csv")
    assert run.benchmarks["arc"].scores.tolist() == BINARY.tolist()


@pytest.mark.parametrize("text", ["1\n0\nébène\n1\n", '{"modèle": {"arc é": [1, 2]}}', "[1, 0, é é: ]"])
def test_an_error_about_bytes_that_are_not_utf8_can_be_printed(tmp_path, text):
    (tmp_path / "arc.txt").write_text(text, encoding="cp1252")
    with pytest.raises(InputError) as error:
        estimator.read(tmp_path / "arc.txt")
    assert str(error.value).isprintable()
