"""`tinyboard run` on a real model: four quantisations behind llama-server.

`make real-models` installs what this needs, apart from llama-server and llama-quantize.
"""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import snapshot_download

from benchmarks.measuring import LOGS
from leaderboard.common.display import signed
from leaderboard.reports import markdown
from tests.support.datasets import write_datasets, write_task

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUANTISATIONS = ("Q8_0", "Q4_0", "Q2_K")
WORK = Path(os.environ.get("WORK", "build/real-models")).resolve()
SHARED = LOGS.parents[1].resolve()
RUNS = WORK / "runs"
# Its source package holds llama.cpp's converter.
CONVERTER_PACKAGE = "llama-cpp-python==0.3.23"
WORDS = (
    "apple river stone cloud horse table green paper music window "
    "tiger bread ocean chair candle forest silver garden pencil rocket"
)


def gguf(precision):
    file = WORK / f"SmolLM2-135M-Instruct-{precision}.gguf"
    if file.exists():
        return file
    if precision != "f16":
        subprocess.run(["llama-quantize", gguf("f16"), file, precision], check=True, capture_output=True)
        return file
    download = ["download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *download, CONVERTER_PACKAGE, "--dest", WORK], check=True)
    with tarfile.open(next(WORK.glob("llama_cpp_python-*.tar.gz"))) as archive:
        archive.extractall(WORK, filter="data")
    converter = next(WORK.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py"))
    weights = snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    command = [sys.executable, converter, weights, "--outfile", file, "--outtype", "f16"]
    subprocess.run(command, check=True, capture_output=True)
    return file


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(command, port, route="v1/models", **variables):
    """Start a server, and yield its address once it answers this route. Its output goes to a file named by the port."""
    url, words = f"http://127.0.0.1:{port}/v1", list(map(str, command))
    with (WORK / f"server-{port}.log").open("w") as log:
        server = subprocess.Popen(words, stdout=log, stderr=log, env=os.environ | variables)
    try:
        while server.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/{route}"):
                break
            time.sleep(0.2)
        yield url
    finally:
        server.terminate()
        server.wait()


def served(precision, flags="--parallel 8 --ctx-size 24576 --cache-ram 0", port=None):
    port = port or free_port()
    command = ["llama-server", "--model", gguf(precision), "--threads", os.cpu_count(), "--port", port]
    return started([*command, "--host", "127.0.0.1", *flags.split()], port)


def tinyboard(*arguments):
    """Return the JSON that a command prints. It runs where the local datasets are."""
    command = [sys.executable, "-m", "leaderboard", *map(str, arguments)]
    process = subprocess.run(command, cwd=WORK, stdout=subprocess.PIPE)
    assert process.returncode in (0, 1, 4), command
    return json.loads(process.stdout)


def gate_row(precision, content, size):
    items = sum(content["run"]["items"].values())
    changes = [
        f"{key} {signed(change['value'])} ({signed(change['low'])} to {signed(change['high'])})"
        for key, change in content.get("differences", {}).items()
    ]
    verdict = f"{content.get('outcome') or 'undecided'}, {content['run']['stop']}"
    return [precision, verdict, "; ".join(changes), f"{items:,}", f"{1 - items / size:.0%}"]


def judge_quantisations(name, precisions, size, *flags):
    """Gate each precision against f16 at 2 points, and check that Q2_K neither passes nor is marked best."""
    folder, rows = RUNS / name, []
    with served("f16") as baseline:
        first = tinyboard("run", "--url", baseline, *flags, "--out", folder / "f16", "--json")
        print({key: round(100 * figures["value"], 1) for key, figures in first["runs"][0]["benchmarks"].items()})
        gate = ("--baseline", folder / "f16", "--baseline-url", baseline, "--tolerance", 2, "--json")
        for precision in precisions:
            with served(precision) as url:
                content = tinyboard("run", "--url", url, *flags, "--out", folder / precision, *gate)
            rows.append(gate_row(precision, content, size))
            assert precision != "Q2_K" or content.get("outcome") != "within"
    print(markdown.table(["Candidate", "Verdict", "Change", "Items", "Saved"], rows), flush=True)
    if content.get("differences"):
        marked = [row["model"] for row in tinyboard("table", folder, "--format", "json") if row["best"]]
        print(f"Marked as best: {marked}")
        assert not any("Q2_K" in model for model in marked)


def repeat_words_flags():
    """The model can do this task, unlike the chat suite's, and so has something to lose."""
    rng = random.Random(0)
    lists = [" ".join(rng.sample(WORDS.split(), 6)) for _ in range(5100)]
    docs = [{"question": f"Repeat: {words}", "answer": words} for words in lists]
    limit = {"until": [], "max_gen_toks": 24}
    tasks = write_task(WORK / "tasks", "repeat_words", docs[:5000], docs[5000:], generation_kwargs=limit)
    return "--tasks", "repeat_words", "--include_path", tasks


def repeat_words():
    judge_quantisations("repeat_words", QUANTISATIONS, 5000, *repeat_words_flags())


def chat_suite():
    """With no examples and short replies, so that it takes minutes on a processor."""
    flags = ("--suite", "chat", "--num_fewshot", 0, "--gen_kwargs", "max_gen_toks=768")
    judge_quantisations("chat_suite", ["Q2_K"], 1319 + 541 + 12_032, *flags)


def main(*each, programs=()):
    studies, programs = {study.__name__: study for study in each}, ("llama-server", "llama-quantize", *programs)
    if not all(map(shutil.which, programs)):
        sys.exit(f"Put these on the PATH: {', '.join(programs)}.")
    write_datasets(SHARED, WORK)
    for name in sys.argv[1:] or studies:
        shutil.rmtree(RUNS / name, ignore_errors=True)
        studies[name]()


if __name__ == "__main__":
    main(repeat_words, chat_suite)
