"""A server that gives the replies which a real model gave on llama.cpp. `record.py` records them."""

import gzip
import json
from pathlib import Path

from tests.support.scripted_server import ScriptedServer, error

SLOTS, WINDOW = 8, 512


def recording_of(precision):
    return Path(__file__).parent / "replies" / f"{precision}.json.gz"


class Replay(ScriptedServer):
    def __init__(self, precision):
        recording = json.loads(gzip.decompress(recording_of(precision).read_bytes()))
        self.replies = recording["replies"]
        super().__init__(self._reply, names=[recording["model"]], listing={"meta": {"size": recording["size"]}})

    def _reply(self, question):
        if question not in self.replies:
            return error(400, "No reply to this question was recorded.")
        content, finish_reason = self.replies[question]
        return {"content": content, "finish_reason": finish_reason}

    def other_route(self, path, payload):
        properties = {
            "total_slots": SLOTS,
            "default_generation_settings": {"n_ctx": WINDOW},
            "model_path": self.names[0],
        }
        return properties if path == "/props" else None
