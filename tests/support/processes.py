"""Run the real command line and the real app."""

import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def unwrapped(printed):
    """What a terminal shows, without its line breaks and its alignment."""
    return " ".join(printed.split())


def tinyboard(*arguments, stdin=None, **variables):
    command = [sys.executable, "-m", "leaderboard", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, input=stdin, capture_output=True, text=True)


def eventually(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.05)
    return result


class App:
    """`python app.py` on a free port, with all its files under `folder`."""

    def __init__(self, folder, **variables):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.home, self.uploads, self.log = folder / "home", folder / "uploads", folder / "app.log"
        defaults = {"TINYBOARD_HOME": self.home, "GRADIO_TEMP_DIR": self.uploads, "GRADIO_SERVER_PORT": self.port}
        self._environment = os.environ | {name: str(value) for name, value in (defaults | variables).items()}

    def __enter__(self):
        self.start()
        self.wait_for_rows()
        return self

    def wait_for_rows(self):
        with suppress(urllib.error.HTTPError):  # the board may be out of reach
            self.get("/download/board.csv?search=~")  # it is answered once the rows have loaded

    def start(self):
        """Return as soon as the page is served, when the rows may still be loading."""
        with self.log.open("a") as log:
            command = [sys.executable, "-u", "app.py"]
            self._process = subprocess.Popen(command, cwd=ROOT, env=self._environment, stdout=log, stderr=log)
        self.pid = self._process.pid
        eventually(self._answers, 900)

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, self.log.read_text()
        try:
            return self.get("/gradio_api/startup-events") is not None
        except OSError:
            return False

    def get(self, path):
        return urllib.request.urlopen(self.url + path).read()


def space_variables(repo="owner/board", **more):
    """What a Space's environment holds, with the stand-in Hub as its sign-in provider."""
    return {
        "SYSTEM": "spaces",
        "SPACE_ID": "owner/tinyboard",
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "OAUTH_CLIENT_ID": "client",
        "OAUTH_CLIENT_SECRET": "secret",
        "OAUTH_SCOPES": "openid profile",
        "OPENID_PROVIDER_URL": os.environ["HF_ENDPOINT"],
        "TINYBOARD_REPO": repo,
    } | more
