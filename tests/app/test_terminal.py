"""What the terminal and a report say first, and how little else."""

import json
import re
from dataclasses import replace

import pytest
import yaml

import estimator
from estimator import Details, Run
from estimator.decisions.baseline import likely_baseline
from leaderboard.cli import main
from leaderboard.cli.arguments import parser
from leaderboard.cli.terminal import WIDTH, table
from leaderboard.reports.model_card import model_card_snippet, model_index
from tests.support.deeper import drawn_scores, start_of, write_deeper_log
from tests.support.processes import unwrapped
from tests.support.runs import make_run, own_run
from tests.support.tasks import reply_rows, right_on, with_flips, write_tasks

SOUND = right_on(0.8, 400)
FIGURES = re.compile(r" (\d+\.\d) +(\d+\.\d) +([-+]\d+\.\d) ")


@pytest.fixture
def quantised(tmp_path):
    """Write a run of a served file that lost so many answers, and return its folder."""

    def write(name, megabytes, lost=0):
        record = {"model": {"file size": megabytes and megabytes * 10**6}}
        model, rows = f"Meta-Llama-3.1-8B-Instruct-{name}.gguf", reply_rows(with_flips(SOUND, lost))
        return write_tasks(tmp_path / name, {"quiz": rows}, model, tinyboard=record)

    return write


def test_the_verdict_is_first_and_its_one_table_adds_up(run, smollm, gpt2):
    printed = run("compare", smollm, gpt2, "--tolerance", 2, status=1).out
    assert unwrapped(printed).startswith(
        "Worse than the tolerance: openai-community/gpt2 loses more than 2 points against HuggingFaceTB/SmolLM2-360M "
        "on ARC. Task Baseline Candidate Change"
    )
    rows = [list(map(float, row)) for row in FIGURES.findall(printed)]
    assert len(rows) == 7 and all(round(after - before, 1) == change for before, after, change in rows)
    assert printed.count("95% interval") == 1
    assert not any(words in printed for words in ("clearly", "Recovery", "ikelihood", "Bonferroni", "Calibration"))


def test_both_runs_are_shown_on_the_items_that_they_share(run, shared, tmp_path):
    scores = drawn_scores("arc")
    first = start_of(scores, "arc", 300)
    whole = write_deeper_log(shared, tmp_path / "a", "arc", dict.fromkeys(scores, 0.0) | first)
    part = write_deeper_log(shared, tmp_path / "b", "arc", first, "lab/copy")
    ((before, after, change),) = FIGURES.findall(run("compare", whole, part).out)
    assert (
        before == after
        and change == "+0.0"
        and float(before) > 40 > 100 * estimator.read(whole)[0].estimates()["arc"].value
    )
    figures = json.loads(run("compare", whole, part, "--json").out)["differences"]["arc"]
    assert f"{100 * figures['baseline']:.1f}" == before and figures["recovery"] == pytest.approx(100)


@pytest.mark.parametrize("flags", [[], ["--details"]])
def test_nothing_but_a_command_is_wider_than_100_columns(run, shared, smollm, gpt2, flags):
    minerva = [shared / "results" / "lm-eval" / f"minerva_math_{name}" for name in "ab"]
    commands = [
        ("compare", smollm, gpt2),
        ("compare", smollm, gpt2, smollm),
        ("table", smollm, gpt2),
        ("score", smollm),
    ]
    for command in [*commands, ("compare", *minerva), ("table", shared / "faults" / "checkpoints.tar.gz")]:
        lines = [line for line in run(*command, *flags).out.splitlines() if " " in line.strip()]
        assert [line for line in lines if len(line) > WIDTH and not line.startswith("  tinyboard ")] == []


def test_a_table_that_is_too_wide_loses_no_cell_and_no_name_is_cut_to_another():
    names = ["a" * 60 + "-x/same", "b" * 60 + "-y/same"]
    rows = [["Run", *(f"column-{at}" for at in range(20))]]
    rows += [[name, *(f"{number}.{at}" for at in range(20))] for number, name in enumerate(names)]
    laid_out = table(rows)
    assert max(map(len, laid_out.splitlines())) <= WIDTH and {cell for row in rows for cell in row} == {
        *laid_out.split()
    }


def test_a_warning_that_runs_share_is_said_once(run, smollm, gpt2, tmp_path):
    run("report", smollm, gpt2, "--out", tmp_path / "report.md")
    texts = run("compare", smollm, gpt2).err, run("score", smollm, gpt2).out, (tmp_path / "report.md").read_text()
    for text in map(unwrapped, texts):
        assert text.count("outside the range") == 1 and "HellaSwag, MMLU (HuggingFaceTB/SmolLM2-360M)" in text
    assert run("table", smollm, gpt2).err.count("outside the range") == 1
    assert "HellaSwag, MMLU (both runs):" in run("compare", smollm, smollm).err


def test_several_candidates_make_one_table_that_names_the_smallest_to_pass(run, quantised, tmp_path):
    sizes = {"Q4_K_M": (4920, 6), "Q2_K": (3180, 80), "Q8_0": (8540, 0), "Q5_K_M": (5730, 2)}
    paths = [quantised("F16", 16070), *(quantised(name, *facts) for name, facts in sizes.items())]
    printed = run("compare", *paths, "--tolerance", 2, status=1).out
    assert "The smallest that passes is Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf (4.92 GB)." in unwrapped(printed)
    rows = [line.split() for line in printed.splitlines() if FIGURES.search(line)]
    assert [(row[0], row[1], row[-1]) for row in rows] == [
        ("...Q4_K_M.gguf", "4.92", "within"),
        ("...Q2_K.gguf", "3.18", "worse"),
        ("...Q8_0.gguf", "8.54", "within"),
        ("...Q5_K_M.gguf", "5.73", "within"),
    ]
    content = json.loads(run("compare", *paths, "--tolerance", 2, "--json", status=1).out)
    assert content["smallest"].endswith("Q4_K_M.gguf") and content["candidates"][1]["file_size"] == 3_180_000_000
    for name in ("report.md", "card.yaml"):
        run("report", *paths, "--tolerance", 2, "--out", tmp_path / name)
        assert 'name: "Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf"' in (tmp_path / name).read_text()


def test_no_candidate_is_called_the_smallest_without_a_size_or_a_pass(run, quantised, tmp_path):
    baseline, unsized, sized, worse = (
        quantised("F16", 900),
        quantised("a", None),
        quantised("b", 500),
        quantised("c", 9, 80),
    )
    (saved := tmp_path / "b.json").write_text(run("score", sized, "--json").out)
    assert "smallest" not in run("compare", baseline, unsized, worse, "--tolerance", 2, status=1).out
    assert "The smallest known file that passes" in unwrapped(
        run("compare", baseline, unsized, saved, "--tolerance", 2).out
    )


def test_each_candidates_row_is_of_the_task_that_fails_it(run, tmp_path):
    def folder(name, **lost):
        return write_tasks(tmp_path / name, {key: reply_rows(with_flips(SOUND, lost.get(key, 0))) for key in "ab"})

    printed = run("compare", folder("old"), folder("x", a=2, b=60), folder("y", a=4), "--tolerance", 2, status=1).out
    assert "lab/x b 80.0 65.0 -15.0 exact 400 worse lab/y a 80.0 79.0 -1.0 exact 400 within" in unwrapped(printed)


def test_the_model_card_is_the_candidates_even_if_the_baseline_scores_higher(run, smollm, gpt2, tmp_path):
    for name in ("report.md", "card.yaml"):
        run("report", smollm, gpt2, "--out", tmp_path / name)
        assert re.findall(r'- name: "(.*)"', (tmp_path / name).read_text()) == ["openai-community/gpt2"]


def test_a_model_card_calls_only_an_estimate_so_and_states_another_protocol(shared, tmp_path):
    scores = drawn_scores("arc")
    (whole,) = estimator.read(write_deeper_log(shared, tmp_path / "a", "arc", scores))
    (part,) = estimator.read(write_deeper_log(shared, tmp_path / "b", "arc", start_of(scores, "arc", 300)))
    part = part.with_answers(replace(part.benchmarks["arc"], shots=0, chat_template=True))
    for card in map(estimator.Scorecard, (whole, own_run("lab/model", SOUND))):
        assert "stimate" not in model_index(card, "http://board") + model_card_snippet(card, None)
    results = [
        yaml.safe_load(model_index(estimator.Scorecard(run)))["model-index"][0]["results"][0] for run in (whole, part)
    ]
    assert [[metric["type"] for metric in result["metrics"]] for result in results] == [
        ["acc_norm"],
        ["estimated_acc_norm", "estimated_acc_norm_low", "estimated_acc_norm_high"],
    ]
    assert [result["dataset"]["name"] for result in results] == [
        "ARC, on all 1,172 questions",
        "ARC, estimated from 300 of 1,172 questions, 201 at random; non-standard protocol: 0 shots instead of 25, a "
        "chat template",
    ]


@pytest.mark.parametrize(
    ("other", "baseline"),
    [
        ({"details": Details(precision="4-bit"), "date": 1}, {"details": Details(precision="bfloat16"), "date": 2}),
        ({"model": "m-Q4_K_M.gguf"}, {"model": "m-Q8_0.gguf"}),
        ({"model": "lab/m-AWQ", "date": 1}, {"date": 2}),
        ({"label": "gptq_public"}, {"label": "fp16"}),
        ({"place": ("runs", "q8", "results.json")}, {"place": ("runs", "f16", "results.json")}),
        ({"settings": {"adapter": "tuned"}, "date": 1}, {"date": 2}),
        ({"step": 2000, "date": 1}, {"step": 500, "date": 2}),
        ({"date": 2}, {"date": 1}),
    ],
)
def test_the_baseline_is_the_original_the_earlier_step_or_the_earlier_date(other, baseline):
    runs = [replace(Run("lab/m", {}), **facts) for facts in (other, baseline)]
    assert (likely_baseline(runs), likely_baseline(runs[::-1])) == (1, 0)


def test_a_report_on_one_folder_judges_against_the_original(run, quantised, tmp_path):
    quantised("A-Q4_0", 100, lost=80), quantised("B-F16", 400)
    printed = unwrapped(run("report", tmp_path, "--tolerance", 2, "--out", tmp_path / "report.md").out)
    assert "Q4_0.gguf loses more than 2 points against Meta-Llama-3.1-8B-Instruct-B-F16.gguf" in printed


def test_the_help_lists_every_command_once_with_the_daily_ones_first(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    listed = re.findall(r"^  ([a-z]+)  +[A-Z]", capsys.readouterr().out, re.MULTILINE)
    (commands,) = (action.choices for action in parser()._actions if action.dest == "command")
    assert sorted(listed) == sorted(commands) and listed[:3] == ["run", "score", "compare"]


def test_a_tables_first_run_is_the_baseline_whatever_its_step(run, tmp_path):
    rows = (
        f"q{at},{one:g},{other:g}" for at, (one, other) in enumerate(zip(SOUND, with_flips(SOUND, 120), strict=True))
    )
    (path := tmp_path / "both.csv").write_text("\n".join(["id,prod/checkpoint-2000,new/checkpoint-500", *rows]))
    printed = (
        run("compare", path, "--tolerance", 3, status=1),
        run("report", path, "--tolerance", 3, "--out", tmp_path / "r.md"),
    )
    for each in printed:
        assert each.out.startswith("Worse than the tolerance: new/checkpoint-500 loses")


def test_the_verdict_on_several_says_what_was_judged_and_what_an_average_hides(run, tmp_path):
    def folder(name, lost=0, gained=0):
        scores = {"a_long_name_for_code": with_flips(SOUND, lost), "chat": with_flips(SOUND, gained=gained)}
        return write_tasks(tmp_path / name, {key: reply_rows(each) for key, each in scores.items()})

    paths = folder("base"), folder("x", lost=60, gained=60), folder("y")
    printed = unwrapped(run("compare", *paths, "--tolerance", 2, "--on", "average").out)
    assert printed.startswith(
        "2 of 2 candidates are within 2 points of lab/base on the average of a_long_name_for_code and"
    )
    assert "lab/x: It loses more than the tolerance on a_long_name_for_code, but only the average" in printed
    assert "of lab/base on chat: " in unwrapped(run("compare", *paths, "--tolerance", 2, "--only", "chat").out)
    printed = run("compare", *paths, "--tolerance", 2, status=1).out
    assert "lab/x, on a_long_name_for_code 80.0 65.0 -15.0 exact 400 worse" in unwrapped(printed)


def test_a_broken_run_is_not_cleared_by_a_headline_or_a_model_card(run, shared, tmp_path):
    healthy, broken, cut = (shared / "faults" / f"{name}.tar.gz" for name in ("healthy", "ties", "wrong_format"))
    headline = unwrapped(run("compare", healthy, healthy, broken).out.partition("\n\n")[0])
    assert "A run is broken" in headline and "Some tasks were not compared" in headline
    (logged,) = estimator.read(cut)
    card = estimator.Scorecard(logged.with_answers(*make_run(benchmarks=["arc"]).benchmarks.values()))
    assert "GSM8K score" not in model_index(card) and "ARC score" in model_index(card)
    assert model_index(card).endswith("broken there: GSM8K (format)\n")
    assert "broken on every task" in run("report", cut, "--out", tmp_path / "card.yaml", status=2).err


def test_the_best_run_is_not_said_to_score_highest_beside_a_broken_one_that_does(run, tmp_path):
    rows = reply_rows(SOUND)
    rows[::10] = [row | {"resps": [[""]], "filtered_resps": [""], "exact_match": 0} for row in rows[::10]]
    broken = write_tasks(tmp_path / "broken", {"quiz": rows})
    low, lower = (write_tasks(tmp_path / f"lost{n}", {"quiz": reply_rows(with_flips(SOUND, n))}) for n in (100, 200))
    assert run("table", low, lower).out.startswith("lab/lost100 has the highest score, and every other run")
    assert run("table", low, broken).out.startswith("lab/lost100 ranks first.")
