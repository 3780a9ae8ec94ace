"""An OpenAI-compatible server on loopback that replays real answers, and fails as it is told to."""

import json
import re
import threading
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

from estimator.rounds.model import PROBE_QUESTION
from tests.support.chat import reply_of, unpack_healthy
from tests.support.datasets import read_rows
from tests.support.logs import rows_of


class RealAnswers:
    """The healthy chat run's replies. GSM8K's other items are right where a real model's whole run has them right."""

    def __init__(self, shared, folder):
        self.gsm8k = {
            doc["question"]: (at, doc) for at, doc in enumerate(read_rows(shared / "data/texts/gsm8k.jsonl.gz"))
        }
        self.whole_run = pd.read_csv(shared / "data/full/gsm8k_zeroeval.csv.gz", index_col=0).iloc[5].to_numpy()
        self.healthy = unpack_healthy(shared, folder)
        rows = (row for path in self.healthy.glob("samples_*") for row in rows_of(path))
        self.replies = {self.question_in(self._last_message(row)): reply_of(row) for row in rows}

    @staticmethod
    def _last_message(row):
        return json.loads(row["arguments"]["gen_args_0"]["arg_0"][0])[-1]["content"]

    @staticmethod
    def question_in(message):
        return message.removeprefix("Question: ").removesuffix("\nAnswer:")

    def doc_id(self, question):
        return self.gsm8k[question][0]

    def solution(self, question, is_right):
        steps, _, answer = re.sub("<<.*?>>", "", self.gsm8k[question][1]["answer"]).rpartition("#### ")
        return f"{steps}The answer is {int(answer.replace(',', '')) + (not is_right)}."

    def __call__(self, question):
        if question in self.replies or question not in self.gsm8k:
            subject = question[:200].replace("Question:", "")  # that is a stop string
            return self.replies.get(question, f"About {subject} I would say that the answer is (A).")
        return self.solution(question, self.whole_run[self.doc_id(question)] == 1)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    @property
    def protocol_version(self):
        return "HTTP/1.1" if self.server.keeps_alive else "HTTP/1.0"

    def log_message(self, *_):
        pass

    def _respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        outcome = self.server.respond(self.path, self.headers, json.loads(body) if body else None)
        if outcome is None:
            self.close_connection = True
            return
        status, content, *headers = outcome
        self.send_response(status)
        body = json.dumps(content).encode()
        for name, value in (("Content-Type", "application/json"), ("Content-Length", len(body)), *headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = _respond


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


class ScriptedServer(ThreadingHTTPServer):
    """`answer(question)` returns a reply, or a dict with its `content` and `finish_reason`, or a status and a body.

    None drops the connection. `listing` is added to the entry of each model. If it `samples`, `answer` gets the
    request's seed too. It takes any request; each profile in `server_profiles` refuses what its real server does.
    """

    request_queue_size, keeps_alive = 64, False
    names, listing, has_likelihoods = ("lab/chat",), (), False

    def __init__(self, answer, key=None, window=None, samples=False, **facts):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.key, self.window, self.samples = answer, key, window, samples
        self.is_down, self.probe_reply = False, "5"
        vars(self).update(facts)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.probes, self.refused, self.keys_seen, self.headers_seen = [], [], [], set(), set()
        self.queries = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        pass  # a client that was killed

    @property
    def questions(self):
        """How often each question was asked."""
        return Counter(map(question_of, self.requests))

    @property
    def prompts(self):
        return {payload["messages"][-1]["content"]: payload["messages"] for payload in self.requests}

    def respond(self, address, headers, payload):
        path, _, query = address.partition("?")
        self.keys_seen.add(authorization := headers.get("Authorization"))
        self.headers_seen.update(headers.values())
        self.queries.add(query)
        if self.is_down:
            return None
        if self.key and authorization != f"Bearer {self.key}":
            return error(401, f"Incorrect key: {authorization}")
        if path == "/v1/models":
            return 200, {"data": [{"id": name} | dict(self.listing) for name in self.names]}
        if path not in ("/v1/chat/completions", "/v1/completions"):
            return (200, content) if (content := self.other_route(path, payload)) else error(404, "no such route")
        if refusal := self.refuse(payload):
            self.refused.append(payload)
            return refusal
        return self._likelihoods(payload) if payload.get("echo") else self.generate(payload)

    def other_route(self, path, payload):
        return None

    def refuse(self, payload):
        if self.window and prompt_tokens(payload) + limit_of(payload) > self.window:
            return error(400, f"This model's maximum context length is {self.window} tokens.")
        return None

    def finished(self, text, payload):
        """Return the reply's content for the model's text."""
        stops = [stop for stop in payload.get("stop") or () if stop in text]
        return text[: min(map(text.index, stops), default=None)]

    def generate(self, payload):
        if (question := question_of(payload)) == PROBE_QUESTION:
            self.probes.append(payload)
            reply = self.probe_reply
        else:
            self.requests.append(payload)
            reply = self.answer(question, payload.get("seed")) if self.samples else self.answer(question)
        if reply is None or isinstance(reply, tuple):
            return reply
        reply = {"content": self.finished(reply, payload), "finish_reason": "stop"} if isinstance(reply, str) else reply
        said = {"message": {"content": reply["content"]}} if "messages" in payload else {"text": reply["content"]}
        choice = {"index": 0, **said, "finish_reason": reply["finish_reason"]}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens(payload), "completion_tokens": 7}}

    def _likelihoods(self, payload):
        prompt = payload["prompt"]
        tokens = [*prompt.encode()] if isinstance(prompt, str) else prompt[0]
        values = [None, *token_logprobs([*tokens, 0], getattr(self, "weights", 0))[1:]]
        values = values if self.has_likelihoods else values[-1:]
        logprobs = {"token_logprobs": values, "top_logprobs": [{"x": -0.5}] * len(values)}
        return 200, {"choices": [{"index": 0, "text": "", "logprobs": logprobs}]}


def token_logprobs(tokens, weights=0):
    """Each byte is a token, whose log-probability depends on all before it."""
    values, checksum = [], weights
    for token in tokens:
        checksum = zlib.crc32(bytes([token]), checksum)
        values.append(-1 - checksum / 2**32)
    return values


def limit_of(payload):
    return payload.get("max_tokens") or payload.get("max_completion_tokens") or 0


def prompt_tokens(payload):
    return len(json.dumps(payload["messages"])) // 4 if "messages" in payload else len(text_of(payload)) // 4


def text_of(payload):
    prompt = payload["prompt"]
    return prompt if isinstance(prompt, str) else bytes(prompt[0]).decode(errors="replace")


def question_of(payload):
    if "messages" in payload:
        return RealAnswers.question_in(payload["messages"][-1]["content"])
    return text_of(payload).lstrip("\1").rpartition("\n\n")[2]
