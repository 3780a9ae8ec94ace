import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack

import datasets
import pytest

from leaderboard.cli import main
from tests.manual.replay import Replay
from tests.support.processes import ROOT, eventually

_ASSIGNMENT = re.compile(r"[A-Z_]+=.*")
# Done or Within, Worse, and Undecided.
_ANSWERED = (0, 1, 4)


class Shell:
    """Runs a page's commands in an empty folder. `tinyboard` runs in this process, which saves its imports.

    Servers listen on free ports, which stand in for the ports that the page names.
    """

    def __init__(self, monkeypatch, capsys, cleanup):
        self._monkeypatch, self._capsys, self._cleanup = monkeypatch, capsys, cleanup
        self._addresses = {}

    def replay(self, port, precision):
        server = Replay(precision)
        self._cleanup.callback(server.server_close)
        self._cleanup.callback(server.shutdown)
        self._addresses[f"127.0.0.1:{port}"] = f"127.0.0.1:{server.server_port}"

    def __call__(self, command):
        for written, real in self._addresses.items():
            command = command.replace(written, real)
        printed = self._run(shlex.split(command, comments=True))
        for written, real in self._addresses.items():
            printed = printed.replace(real, written)
        return printed

    def _run(self, words):
        match words:
            case ["export", *assignments] if all(map(_ASSIGNMENT.fullmatch, assignments)):
                for assignment in assignments:
                    self._monkeypatch.setenv(*assignment.split("=", 1))
                return ""
            case ["tinyboard", "serve", "&"]:
                self._serve()
                return ""
            case ["tinyboard", *arguments]:
                status, printed = main(arguments), self._capsys.readouterr()
                assert status in _ANSWERED, printed.err
                return printed.out
        return subprocess.check_output(words, text=True)

    def _serve(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        variables = os.environ | {"GRADIO_SERVER_PORT": str(port), "PYTHONPATH": str(ROOT)}
        app = subprocess.Popen([sys.executable, "-m", "leaderboard", "serve"], env=variables, stdout=subprocess.DEVNULL)
        self._cleanup.callback(app.wait)
        self._cleanup.callback(app.kill)

        def listens():
            assert app.poll() is None
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        eventually(listens, 300)
        self._addresses["127.0.0.1:7860"] = f"127.0.0.1:{port}"


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ExitStack() as cleanup:
        yield Shell(monkeypatch, capsys, cleanup)
