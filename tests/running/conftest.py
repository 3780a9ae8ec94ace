import json
import time

import datasets
import nltk
import pytest

from estimator.rounds import loading, throttle
from tests.support.datasets import write_datasets, write_task, write_untrained_punkt
from tests.support.logs import rows_of
from tests.support.scripted_server import RealAnswers, ScriptedServer
from tests.support.suites import SIZES, doc_of


@pytest.fixture(scope="session")
def workplace(shared, tmp_path_factory):
    """A folder with the real datasets, and made-up tasks under `tasks`."""
    folder = write_datasets(shared, tmp_path_factory.mktemp("datasets"))
    nltk.data.path.insert(0, str(write_untrained_punkt(folder / "nltk")))
    docs = [{"question": f"{number} + 1000", "answer": str(number + 1000)} for number in range(700)]
    write_task(folder / "tasks", "sums", docs[:600], docs[600:])
    made_up = [doc_of("short", at) | {"answer": "yes"} for at in range(SIZES["short"][1])]
    write_task(folder / "tasks", "short", made_up)
    write_task(folder / "tasks", "bare_sums", docs[:600])
    write_task(folder / "tasks", "bleu_sums", docs[:600], metric_list=[{"metric": "bleu", "aggregation": "bleu"}])
    write_task(folder / "tasks", "few_sums", docs[600:620])
    sampling = {"until": [], "max_gen_toks": 300, "do_sample": True, "temperature": 0.6}
    write_task(folder / "tasks", "sampled_sums", docs[:30], generation_kwargs=sampling)
    write_task(folder / "tasks", "thrice_sums", docs[:30], generation_kwargs=sampling, repeats=3)
    stopped = {"until": ["\n\n", "A", "B", "C", "END"], "max_gen_toks": 8}
    write_task(folder / "tasks", "stopped_sums", docs[:30], generation_kwargs=stopped)
    choosing = {"output_type": "multiple_choice", "doc_to_choice": ["yes", "not"], "doc_to_target": 0}
    choosing |= {"metric_list": [{"metric": "acc"}], "generation_kwargs": None}
    own_options = {"doc_to_choice": "{{[answer, answer | reverse]}}"}
    write_task(folder / "tasks", "choices", docs[:60], **choosing)
    write_task(folder / "tasks", "bare_choices", docs[12:42], doc_to_text="", **choosing | own_options)
    for group, by_size in (("all_sums", True), ("mean_sums", False)):
        scores = [{"metric": "exact_match", "weight_by_size": by_size}]
        settings = {"group": group, "task": ["bare_sums", "few_sums"], "aggregate_metric_list": scores}
        (folder / "tasks" / f"{group}.yaml").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="session")
def real_answers(shared, tmp_path_factory):
    return RealAnswers(shared, tmp_path_factory.mktemp("healthy"))


@pytest.fixture(scope="session")
def task_manager(workplace):
    """The harness takes seconds to index its tasks, so all tests share one index."""
    return loading.task_manager(workplace / "tasks", {})


@pytest.fixture
def serve(real_answers):
    servers = []

    def start(answer=real_answers, profile=ScriptedServer, **options):
        servers.append(profile(answer, **options))
        return servers[-1]

    yield start
    for started in servers:
        started.shutdown()
        started.server_close()


@pytest.fixture
def ask(run, workplace, task_manager, monkeypatch):
    """`tinyboard run --json` in this process, with the real harness. It returns the JSON and standard error."""
    monkeypatch.chdir(workplace)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(loading, "task_manager", lambda *_: task_manager)
    monkeypatch.setattr(throttle, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def call(served, out, *flags, status=0):
        model = ["--url", getattr(served, "url", served)] if served else []
        printed = run("run", *model, "--out", out, "--json", *flags, status=status)
        return json.loads(printed.out or "null"), printed.err

    return call


RECHECKED = 20
"""How many stored items a run asks again, if they show no change."""


NOT_AHEAD = ("--max-ahead", 0)
"""For tests that count requests. How many a run asks beyond its need depends on when the replies come."""
ONE_AT_A_TIME = ("--model_args", "num_concurrent=1")


def slowly(answer, seconds=0.02):
    return lambda question: time.sleep(seconds) or answer(question)


def kept_in(folder):
    """Return the rows of the logs, and of the answers that wait for their turn."""
    rows = (row for log in folder.rglob("samples_*") for row in rows_of(log))
    return list({(row["doc_id"], row["filter"], row.get("repeat")): row for row in rows}.values())


def add(question):
    return str(sum(map(int, question.split(" + "))))


def refusal(printed):
    """Return the error, which is the last line on standard error, with nothing on standard output."""
    content, lines = printed
    assert content is None and lines.splitlines()[-1].startswith("error: ")
    return lines.splitlines()[-1]
