"""A sound run is left alone, and a worse one gets one conclusion."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

import estimator
from tests.support.logs import rows_of, write_rows
from tests.support.processes import unwrapped
from tests.support.tasks import choice_rows, gate_of, reply_rows, right_on, with_flips, write_tasks

SOUND = right_on(0.8, 400)


def only_estimate(run):
    (estimate,) = run.estimates().values()
    return estimate


def test_ties_from_rounding_are_no_fault(shared, verdicts):
    folder, real = verdicts("bf16_ties"), shared / "results" / "lm-eval" / "two_options"
    for path, other, score in ((folder / "base", folder / "copy", 0.7675), (real, real, 0.6831)):
        estimate = only_estimate(estimator.read(path)[0])
        assert (estimate.codes, estimate.value) == ([], pytest.approx(score, abs=1e-4))
        assert gate_of(path, other).outcome == "within"


@pytest.mark.parametrize("flags", [("--flexible",), ("--metric", "exact_match,flexible-extract")])
def test_format_speaks_of_the_chosen_filter(run, verdicts, flags):
    folder = verdicts("two_filters")
    printed = run(
        "compare", *(folder / name for name in ("base", "copy", "cand")), "--tolerance", 2, "--json", *flags, status=1
    )
    assert [each["gate"]["outcome"] for each in json.loads(printed.out)["candidates"]] == ["within", "worse"]
    assert "[format]" not in printed.err
    assert "the filter strict-match missed it" in run("score", folder / "base").out


def test_both_filters_are_shown_and_kept(run, verdicts, shared, tmp_path):
    (logged,) = estimator.read(verdicts("filter_unnamed"))
    (tmp_path / "table.csv").write_text(run("table", tmp_path / "run", "--format", "csv").out)
    copies = *estimator.read_data(estimator.Scorecard(logged).to_dict()), *estimator.read(tmp_path / "table.csv")
    for card in map(estimator.Scorecard, (logged, *copies)):
        assert (card.estimates["sums_two"].value, card.flexible["sums_two"].value) == pytest.approx((0.4, 0.8))
    run("report", tmp_path / "run", "--out", tmp_path / "report.md")
    assert "flexible, not ranked | 80.0" in (tmp_path / "report.md").read_text()
    printed = unwrapped(run("score", shared / "results" / "lm-eval" / "gsm8k_100").out)
    assert "5.0 by exact_match,strict-match; 88.0 by exact_match,flexible-extract" in printed


def test_unnamed_filters_in_another_order_are_refused_for_that(verdicts):
    path = next(verdicts("filter_unnamed").rglob("samples*"))
    write_rows(path, rows_of(path)[::-1])
    with pytest.raises(estimator.InputError, match="several filters, but the rows do not name theirs"):
        estimator.read(path.parent)


@pytest.mark.parametrize(("lost", "gained"), [(1, 0), (5, 0), (6, 0), (9, 2), (10, 2), (30, 17), (33, 17), (0, 9)])
def test_a_regression_on_whole_logs_is_mcnemars(run, tmp_path, lost, gained):
    base = write_tasks(tmp_path / "base", {"quiz": reply_rows(SOUND)})
    cand = write_tasks(tmp_path / "cand", {"quiz": reply_rows(with_flips(SOUND, lost, gained))})
    is_regression = lost > gained and binomtest(lost, lost + gained).pvalue < 0.05
    printed = run("compare", base, cand, "--fail-on-regression", "--json", status=int(is_regression))
    assert json.loads(printed.out)["regressions"] == ["quiz"] * int(is_regression)


def test_a_broken_run_is_not_cleared_of_a_regression(run, shared):
    healthy, broken = (shared / "faults" / f"{name}.tar.gz" for name in ("healthy", "ties"))
    assert "broken on Winogrande" in run("compare", healthy, broken, "--fail-on-regression", status=4).err


def test_the_shared_damaged_replies_are_worse_and_not_broken(run, verdicts):
    folder = verdicts("damaged_replies")
    printed = run("compare", folder / "base", folder / "cand", "--tolerance", 2, "--json", status=1)
    assert json.loads(printed.out)["gate"]["broken"] == {} and "[too_long]" in printed.err and "8192" not in printed.err


def cut(rows, count, text="I am sorry for the confusion, but as a"):
    lost = {"finish_reason": "length", "exact_match": 0.0}
    return [
        row | lost | {"resps": [[f"{text} {at}"]], "filtered_resps": [f"{text} {at}"]} if at < count else row
        for at, row in enumerate(rows)
    ]


@pytest.mark.parametrize(
    ("baseline", "candidate", "outcome", "broken"),
    [
        (reply_rows(SOUND), cut(reply_rows(SOUND), 24), "within", ()),
        (reply_rows(SOUND), cut(reply_rows(SOUND), 80), "worse", ()),
        (reply_rows(SOUND, limit=1024), cut(reply_rows(SOUND), 24), "undecided", ("cut_off",)),
        (cut(reply_rows(SOUND), 24), cut(reply_rows(SOUND), 24), "undecided", ("cut_off",)),
        (cut(reply_rows(SOUND), 24), reply_rows(SOUND), "undecided", ("cut_off",)),
        (reply_rows(SOUND), cut(reply_rows(SOUND), 24, "<think>Let me see"), "undecided", ("cut_off",)),
    ],
    ids=["a few", "many", "a lower limit", "both", "the baseline", "only the candidate reasons"],
)
def test_replies_at_the_limit_are_the_candidates_own_if_the_baseline_had_room(
    tmp_path, baseline, candidate, outcome, broken
):
    gate = gate_of(
        write_tasks(tmp_path / "base", {"quiz": baseline}), write_tasks(tmp_path / "cand", {"quiz": candidate}), 0.08
    )
    assert (gate.outcome, gate.broken.get("quiz", ())) == (outcome, broken)


@pytest.mark.parametrize("form", ["01/01/{:04}", "{:012}", "{:04x}c8c18000000000000000"])
def test_short_answers_of_one_length_are_not_cut_off(tmp_path, form):
    rows = [
        row
        | {"target": form.format(at), "finish_reason": None}
        | dict.fromkeys(("resps", "filtered_resps"), (form.format(at + 1 - int(row["exact_match"])),))
        for at, row in enumerate(reply_rows(SOUND))
    ]
    assert only_estimate(estimator.read(write_tasks(tmp_path, {"quiz": rows}))[0]).codes == []


def test_a_final_copy_and_its_checkpoint_are_the_best(run, verdicts):
    folder = verdicts("final_copy")
    rows = estimator.tabulate(estimator.read(folder)).rows
    assert [row.card.run.name for row in rows if row.top] == ["checkpoint-2000", "final"]
    assert not any(row.broken for row in rows)
    run("report", folder, "--out", folder / "report.md")
    assert "For the model card of checkpoint-2000" in (folder / "report.md").read_text()


def test_a_run_that_is_clearly_worse_than_any_other_is_not_marked(verdicts):
    runs = estimator.read(verdicts("five_candidates"))
    rows = {row.card.run.name: row for row in estimator.tabulate(runs).rows}
    for run in runs:
        verdicts = {estimator.difference(only_estimate(other), only_estimate(run)).verdict for other in runs}
        assert rows[run.name].best == ("worse" not in verdicts)
    assert not rows["q4"].best and rows["q4"].to_dict()["behind"]["rival"] == "old"


def test_the_rival_that_shows_a_run_to_be_worse_is_found_among_many(tmp_path):
    ids = [int(name.partition(":")[2]) for name in estimator.item_order({"quiz": 1000})]
    good = right_on(0.7, 1000)

    def run_of(name, scores, count):
        rows = [
            row | {"doc_id": at} for at, row in enumerate(choice_rows(scores, weights=len(name) + int(scores.sum())))
        ]
        sizes = {"n-samples": {"quiz": {"original": 1000}}}
        return estimator.read(write_tasks(tmp_path / name, {"quiz": [rows[at] for at in ids[:count]]}, **sizes))[0]

    short = [run_of(f"short{at}", right_on(0.72, 1000, at + 1), 40) for at in range(15)]
    rows = estimator.tabulate([*short, run_of("good", good, 900), run_of("damaged", with_flips(good, 40), 900)]).rows
    assert (rows[-1].best, rows[-1].rival.run.name, rows[-2].best) == (False, "lab/good", True)


def test_fractional_scores_count_as_gained_and_lost(tmp_path):
    scores = np.linspace(0.3, 0.9, 200)
    runs = [
        estimator.read(write_tasks(tmp_path / name, {"quiz": reply_rows(each)}))[0]
        for name, each in (("a", scores), ("b", scores - 0.046))
    ]
    change = estimator.difference(*map(only_estimate, runs))
    assert (change.value, len(change.gained_ids), len(change.lost_ids)) == (pytest.approx(-0.046), 0, 200)
