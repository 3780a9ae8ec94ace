"""Install from a built wheel and from a git URL, each into a clean environment, and use the result away from here."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARY_CHECK = """
import importlib.resources, sys
import estimator
assert estimator.__file__.startswith(sys.prefix), estimator.__file__
assert estimator.estimate([1] * 100, "arc").value > 0.9
for package in ("estimator", "leaderboard"):
    assert importlib.resources.files(package).joinpath("py.typed").is_file(), package
from leaderboard.hosting.deploy import app_files
assert all(file.is_file() for file in app_files().values()) and "data/suites/classic.json" in app_files()
"""


def output(*command: object, **options: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def served_page(command: Path, folder: Path, environment: dict[str, str]) -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen([command, "serve"], cwd=folder, env=environment | {"GRADIO_SERVER_PORT": str(port)})
    try:
        for _ in range(240):
            try:
                return urllib.request.urlopen(f"http://127.0.0.1:{port}/download/board.json").read().decode()
            except OSError:
                assert server.poll() is None, "the server stopped"
                time.sleep(0.5)
        raise TimeoutError("the server did not start")
    finally:
        server.terminate()
        server.wait()


def check_run_asks_for_its_extra(command: Path, options: dict[str, object]) -> None:
    arguments = ["run", "--model", "hf", "--out", "out"]
    refused = subprocess.run([command, *arguments], capture_output=True, text=True, **options)
    assert refused.returncode == 2 and refused.stderr.count("\n") == 1 and '".[run]"' in refused.stderr, refused


def check(source: str, folder: Path) -> None:
    output(sys.executable, "-m", "venv", folder / "venv")
    python, command = folder / "venv/bin/python", folder / "venv/bin/tinyboard"
    output(python, "-m", "pip", "install", "--quiet", "--no-compile", "-c", ROOT / "requirements.lock", source)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "TINYBOARD"))}
    environment = inherited | {"TINYBOARD_HOME": str(folder / "home")}
    options = {"cwd": folder, "env": environment}

    output(python, "-c", LIBRARY_CHECK, **options)
    (folder / "arc.json").write_text(json.dumps([1, 0] * 50))
    report = json.loads(output(command, "score", "arc.json", "--json", **options))
    assert report["runs"][0]["benchmarks"]["arc"]["raw"] == 0.5
    assert (Path(output(command, "tasks", **options).strip()) / "tinyArc.yaml").is_file()
    check_run_asks_for_its_extra(command, options)
    output(command, "submit", "arc.json", "--model", "installed/model", **options)
    rows = json.loads(served_page(command, folder, environment))
    assert {"installed/model", "openai-community/gpt2"} <= {row["model"] for row in rows}
    print(f"Works when installed from {source}")


def check_light(folder: Path) -> None:
    """As the README installs it on a training machine, beside the oldest NumPy."""
    output(sys.executable, "-m", "venv", folder / "venv")
    python, command = folder / "venv/bin/python", folder / "venv/bin/tinyboard"
    output(python, "-m", "pip", "install", "--quiet", "--no-compile", "numpy==1.26.*")
    output(python, "-m", "pip", "install", "--quiet", "--no-deps", ".", "orjson", cwd=ROOT)
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": "", "TINYBOARD_HOME": str(folder / "home")}}
    logs = [ROOT.parent / "shared" / "logs" / name for name in ("gpt2", "smollm2-360m")]
    assert "SmolLM2-360M" in output(command, "score", logs[1], **options)
    assert "within" in output(command, "compare", logs[1], logs[1], "--tolerance", "10", **options)
    for form in ("text", "json", "csv", "markdown"):
        assert "gpt2" in output(command, "table", *logs, "--format", form, **options)
    for suite in ("classic", "chat"):
        assert list(Path(output(command, "tasks", "--suite", suite, **options).strip()).glob("*.yaml"))
    assert output(command, "--version", **options).startswith("tinyboard ")
    output(python, "-c", f"from estimator import *; assert joint(read({str(logs[0])!r})[0].estimates())", **options)
    for arguments in (["serve"], ["export"], ["submit", logs[0]], ["shrink", "matrix.csv", "--items", "10,20"]):
        refused = subprocess.run([command, *arguments], capture_output=True, text=True, **options)
        assert refused.returncode == 2 and refused.stderr.count("\n") == 1 and "pip install" in refused.stderr, refused
    check_run_asks_for_its_extra(command, options)
    print("Scores with NumPy and orjson alone")


with tempfile.TemporaryDirectory() as scratch:
    check_light(Path(scratch, "light"))
    output(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, ROOT)
    check(str(next(Path(scratch).glob("*.whl"))), Path(scratch, "wheel"))
    check(f"git+{ROOT.as_uri()}", Path(scratch, "git"))
