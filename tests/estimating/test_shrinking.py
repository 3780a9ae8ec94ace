"""Benchmarks that users make, and the built-in chat suite."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator import CalibrationError, InputError
from estimator.benchmarks.finder import rows_of_items
from estimator.fitting.shrinking import read_matrix
from estimator.fitting.shrinking.choosing import Training
from tests.support.logs import GREEDY_REPLY, STAMP, greedy, log_path, write_results, write_rows
from tests.support.processes import tinyboard
from tests.support.suites import answers_of, write_benchmark, write_logs, write_matrix


def test_a_subjects_mean_among_the_items_is_never_chosen(tmp_path):
    table = pd.read_csv(path := write_matrix(tmp_path, "short"), index_col=0)
    table.copy().assign(algebra=table.iloc[:, :60].mean(axis=1)).to_csv(path)
    assert "look like means, such as 'algebra'" in read_matrix(path).notes[0]
    chosen = estimator.shrink(path, 10, "short", method="predictive").item_ids
    assert len(chosen) == 10 and not any("algebra" in name for name in chosen)


def test_benchmarks_of_37_and_250_items_go_all_the_way(own_suite, tmp_path):
    suite = ("--suite", *own_suite)
    truths = write_logs(tmp_path / "strong", 1, 500)
    write_logs(tmp_path / "weak", -1, 501)
    (scored,) = json.loads(tinyboard("score", tmp_path / "strong", "--json", *suite).stdout)["runs"]
    assert [len(result["scores"]) for result in scored["benchmarks"].values()] == [37, 250]
    for name, result in scored["benchmarks"].items():
        assert result["value"] == pytest.approx(truths[name], abs=0.1) and result["full"] == pytest.approx(truths[name])
    assert tinyboard("compare", tmp_path / "strong", tmp_path / "weak", "--tolerance", 5, *suite).returncode == 1
    for name in ("strong", "weak"):
        assert tinyboard("submit", tmp_path / name, "--model", name, *suite).returncode == 0
    rows = json.loads(tinyboard("export", *suite).stdout)
    assert [row["model"] for row in rows] == ["strong", "weak"]
    assert rows[0]["average"]["value"] == pytest.approx(scored["average"]["value"])
    assert json.loads(tinyboard("export").stdout) == []
    assert tinyboard("report", tmp_path / "strong", "--out", tmp_path / "report.html", *suite).returncode == 0


@pytest.mark.parametrize("index", [0, 1])
def test_their_intervals_cover_new_models(own_suite, index):
    benchmark, covered = estimator.load_benchmark(own_suite[index]), []
    columns = [int(name.partition("/")[2]) for name in benchmark.item_ids]
    for seed, ability in enumerate(np.linspace(-2, 2, 300), 1000):
        answers = answers_of(benchmark.key, ability, seed)
        estimate = estimator.estimate(answers[columns], benchmark)
        covered.append(estimate.low <= answers.mean() <= estimate.high)
    assert 0.88 <= np.mean(covered) < 1


def test_rows_of_another_version_are_never_mixed_in(own_suite, tmp_path):
    write_logs(tmp_path / "logs", 1, 500, ["short"])
    tinyboard("submit", tmp_path / "logs", "--model", "model", "--suite", own_suite[0])
    other = write_benchmark(tmp_path, "short", method="clustering")
    assert [len(json.loads(tinyboard("export", "--suite", path).stdout)) for path in (own_suite[0], other)] == [1, 0]


def test_the_same_seed_gives_the_same_file_with_no_question_in_it(own_suite, tmp_path):
    content = write_benchmark(tmp_path, "short", method="tracking").read_bytes()
    assert content == own_suite[0].read_bytes() and b"Made-up" not in content


def test_items_and_tasks_name_just_the_chosen_items(own_suite):
    chosen = sorted(int(name.partition("/")[2]) for name in estimator.load_benchmark(own_suite[0]).item_ids)
    assert json.loads(tinyboard("items", own_suite[0]).stdout) == {"short": chosen}
    assert tinyboard("tasks", "--suite", *own_suite).returncode == 0


def test_a_folder_of_full_logs_shrinks_too(tmp_path):
    for seed, ability in enumerate(np.linspace(-2, 2, 40)):
        write_logs(tmp_path / str(seed), ability, seed, ["short"])
        write_results(tmp_path / str(seed), f"org{seed % 10}/model-{seed}")
    benchmark = estimator.shrink(tmp_path, 30, "short", method="tracking")
    (run,) = estimator.read(tmp_path / "20", suite=estimator.load_suite([benchmark]))
    assert run.estimates()["short"].value == pytest.approx(run.benchmarks["short"].full, abs=0.1)


def test_the_stated_errors_of_chosen_and_random_items_hold_on_new_organisations(shared, tmp_path):
    table = pd.read_csv(shared / "data" / "full" / "musr.csv.gz", index_col=0)
    is_new = pd.factorize(table.index.str.partition("/").get_level_values(0))[0] % 4 == 0
    table[~is_new].to_csv(tmp_path / "musr.csv", sep=";")
    tiny, new = (
        estimator.shrink(tmp_path / "musr.csv", 100, "musr", method="predictive"),
        table[is_new].filter(like="musr"),
    )
    estimates = [estimator.estimate(scores, tiny) for scores in new[tiny.item_ids].to_numpy()]
    low, value, high = np.array([(estimate.low, estimate.value, estimate.high) for estimate in estimates]).T
    truths, rng = new.mean(axis=1).to_numpy(), np.random.default_rng(0)
    error = np.abs(value - truths).mean()

    # Random items with the same fit, worked out here on the same split.
    training, scores = Training(read_matrix(tmp_path / "musr.csv"), 0), new.to_numpy()
    draws = (rng.choice(scores.shape[1], 100, replace=False) for _ in range(30))
    random_error = np.mean([np.abs(training.lines(columns)(scores[:, columns]) - truths) for columns in draws])
    stated = {method: figures["error"] for method, figures in tiny.measured["methods"].items()}
    assert (error, random_error) == pytest.approx((stated[tiny.measured["method"]], stated["random"]), rel=0.1)
    assert error < random_error < np.abs(truths - truths.mean()).mean() / 1.9
    assert np.mean((low <= truths) & (truths <= high)) >= 0.9
    assert np.mean(high - low) < 6 * error  # a normal error's 95% interval is 4.9 times its mean size


def test_a_column_of_remarks_is_no_item_and_a_bare_heading_is_refused(tmp_path):
    path = write_matrix(tmp_path, "short")
    clean, table = read_matrix(path), pd.read_csv(path).copy()
    table.assign(Remarks="checked").to_csv(path, index=False)
    assert read_matrix(path).benchmark.item_ids == clean.benchmark.item_ids
    table.head(0).to_csv(path, index=False)
    with pytest.raises(InputError, match="no row"):
        read_matrix(path)


def assert_same_matrix(matrix, clean):
    assert (matrix.benchmark.item_ids, matrix.models.tolist()) == (clean.benchmark.item_ids, clean.models.tolist())
    assert np.array_equal(matrix.scores, clean.scores)


MATRIX_SUMMARIES = {
    "accuracy": lambda table: table.mean(axis=1),
    "Moyenne": lambda table: table.mean(axis=1).round(2),
    "Quote": lambda table: (100 * table.mean(axis=1)).round(1),
    "Summe": lambda table: table.sum(axis=1),
    "Full score": lambda table: table.mean(axis=1) * 0.9,
}


@pytest.mark.parametrize("label", MATRIX_SUMMARIES)
@pytest.mark.parametrize("item_to_a_row", [False, True])
def test_a_summary_is_neither_an_item_nor_a_model(tmp_path, label, item_to_a_row):
    path = write_matrix(tmp_path, "short")
    table = pd.read_csv(path, index_col=0).astype(float).copy().rename(columns=lambda name: name.replace("/", ":"))
    table.to_csv(path)
    clean = read_matrix(path)
    table.loc[label] = MATRIX_SUMMARIES[label](table.T)
    table.insert(7, label, MATRIX_SUMMARIES[label](table))
    (table.T.rename_axis("item") if item_to_a_row else table).to_csv(path)
    matrix = read_matrix(path)
    assert_same_matrix(matrix, clean)
    assert [label in note for note in matrix.notes if note not in clean.notes] == [True, True]


def test_shrink_says_which_summary_it_left_out(tmp_path):
    path = write_matrix(tmp_path, "short")
    clean, table = tinyboard("shrink", path, "--items", "10,20", "--json"), pd.read_csv(path, index_col=0).copy()
    table.assign(accuracy=table.mean(axis=1)).to_csv(path)
    result = tinyboard("shrink", path, "--items", "10,20", "--json")
    assert "'accuracy'" in result.stdout
    for size, expected in zip(json.loads(result.stdout), json.loads(clean.stdout), strict=True):
        assert size | {"notes": []} == expected | {"notes": []}


def test_a_matrix_may_have_a_caption_and_a_row_of_metrics(tmp_path):
    path = write_matrix(tmp_path, "short")
    clean, (heading, *rows) = read_matrix(path), path.read_text().splitlines()
    path.write_text("\n".join(["Benchmark,short", heading, ",acc_norm" * len(clean.benchmark.item_ids), *rows]))
    assert_same_matrix(read_matrix(path), clean)


@pytest.mark.parametrize("text", ["model,item,score\ncafé,a,1\ncafè,a,0\n", "model,é,è\na,1,0\nb,0,0\n"])
def test_names_in_a_matrix_that_are_not_utf8_get_the_remedy(tmp_path, text):
    (tmp_path / "matrix.csv").write_text(text, encoding="cp1252")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_matrix(tmp_path / "matrix.csv")


def test_several_sizes_print_a_table_and_too_few_models_are_refused(tmp_path):
    result = tinyboard("shrink", write_matrix(tmp_path, "short"), "--items", "10,40", "--json")
    assert [(size["items"], size["automatic"]) for size in json.loads(result.stdout)] == [(10, True), (40, True)]
    with pytest.raises(InputError, match="at least"):
        estimator.shrink(write_matrix(tmp_path, "short", organisations=2), 10, "short")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace("0.", "1.", 1), "checksum"),
        (lambda text: text.replace('"format": 1', '"format": 9'), "Upgrade"),
        (lambda text: "[1, 0]", "not a tinyboard benchmark"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(own_suite, tmp_path, edit, cause):
    (tmp_path / "own.json").write_text(edit(own_suite[0].read_text()))
    with pytest.raises(CalibrationError, match=f"own.json.*{cause}"):
        estimator.load_benchmark(tmp_path / "own.json")


def test_logs_find_the_chat_suite_by_themselves(shared, smollm, tmp_path):
    full = shared / "data" / "full"
    truth = pd.read_csv(full / "ifeval.csv.gz", index_col=0).iloc[100]
    items = [json.loads(line) for line in gzip.decompress((full / "ifeval.items.jsonl.gz").read_bytes()).splitlines()]
    rows = [
        {"doc_id": at, "doc": item["doc"], "prompt_level_strict_acc": bool(truth[item["id"]])}
        for at, item in enumerate(items)
    ]
    write_rows(tmp_path / f"samples_ifeval_{STAMP}.jsonl", rows[::-1])
    (tmp_path / f"samples_tinyGSM8k_{STAMP}.jsonl").write_bytes(log_path(smollm, "gsm8k").read_bytes())
    template = {"chat_template": "{{ messages }}", "chat_template_sha": "abc"}
    write_results(tmp_path, "lab/chat", shots={"ifeval": 0}, configs=greedy("ifeval"), **template)
    (run,) = estimator.read(tmp_path)
    estimate = run.estimates()["ifeval"]
    assert (run.suite.key, len(run.benchmarks), run.benchmarks["ifeval"].protocol) == ("chat", 2, "standard")
    assert estimate.tiny.low < run.benchmarks["ifeval"].full < estimate.tiny.high
    assert next(iter(run.benchmarks.values())).scores.sum() == 2  # by the flexible filter


@pytest.mark.parametrize("prefix", ["mmlu_pro", "tiny_mmlu_pro"])
def test_mmlu_pro_is_asked_once_for_each_item_and_joined_from_its_parts(shared, tmp_path, prefix):
    benchmark, parts = estimator.load_benchmark("mmlu_pro"), {}
    for line in gzip.decompress((shared / "data" / "full" / "mmlu_pro.items.jsonl.gz").read_bytes()).splitlines():
        doc = json.loads(line)["doc"]
        parts.setdefault(doc["category"].replace(" ", "_"), []).append(doc)
    asked = {name: rows_of_items(docs, benchmark, f"mmlu_pro_{name}") for name, docs in parts.items()}
    assert sum(map(len, asked.values())) == benchmark.count
    for name, docs in parts.items():
        ids = asked[name] if "tiny" in prefix else range(len(docs))
        rows = [{"doc_id": at, "doc": docs[at], "filter": "custom-extract", "exact_match": 1.0} for at in ids]
        rows = [row | GREEDY_REPLY | {"resps": [[f"Step {row['doc_id']}. The answer is (A)."]]} for row in rows]
        write_rows(tmp_path / f"samples_{prefix}_{name}_{STAMP}.jsonl", rows)
    (run,) = estimator.read(tmp_path)
    assert (run.benchmarks["mmlu_pro"].scores.sum(), run.warnings) == (200, ())
    assert run.benchmarks["mmlu_pro"].full == (None if "tiny" in prefix else 1)
