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
            return self.replies.get(question, f"About {question[:200]} I would say that the answer is (A).")
        return self.solution(question, self.whole_run[self.doc_id(question)] == 1)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        outcome = self.server.respond(self.path, self.headers.get("Authorization"), json.loads(body) if body else None)
        if outcome is None:
            return  # the connection is dropped
        status, content, *headers = outcome
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = _respond


class ScriptedServer(ThreadingHTTPServer):
    """`answer(question)` returns a reply, or a dict with its `content` and `finish_reason`, or a status and a body.

    None drops the connection. `listing` is added to the entry of each model. If it `samples`, `answer` gets the
    request's seed too.
    """

    request_queue_size = 64

    def __init__(
        self, answer, names=("lab/chat",), key=None, window=None, listing=(), has_likelihoods=False, samples=False
    ):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.names, self.key, self.window, self.listing = answer, names, key, window, dict(listing)
        self.has_likelihoods, self.is_down, self.probe_reply = has_likelihoods, False, "5"
        self.samples = samples
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys_seen = [], set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        pass  # a client that was killed

    @property
    def questions(self):
        """How often each question was asked."""
        return Counter(RealAnswers.question_in(payload["messages"][-1]["content"]) for payload in self.requests)

    @property
    def prompts(self):
        return {payload["messages"][-1]["content"]: payload["messages"] for payload in self.requests}

    def respond(self, path, authorization, payload):
        self.keys_seen.add(authorization)
        if self.is_down:
            return None
        if self.key and authorization != f"Bearer {self.key}":
            return 401, {"error": {"message": f"Incorrect key: {authorization}"}}
        if path == "/v1/models":
            return 200, {"data": [{"id": name} | self.listing for name in self.names]}
        if path == "/v1/chat/completions":
            return self._chat(payload)
        if path == "/v1/completions":
            return self._completion(payload)
        if path == "/tokenizer_info" and self.has_likelihoods:
            return 200, {"eos_token": "\0"}
        if path == "/tokenize":
            return 200, {"tokens": list(payload["prompt"].encode())}
        return 404, {"error": "no such route"}

    def _chat(self, payload):
        question = RealAnswers.question_in(payload["messages"][-1]["content"])
        prompt_tokens = len(json.dumps(payload["messages"])) // 4
        if self.window and prompt_tokens + payload.get("max_tokens", 0) > self.window:
            return 400, {"error": {"message": f"This model's maximum context length is {self.window} tokens."}}
        if question == PROBE_QUESTION:
            reply = self.probe_reply
        else:
            self.requests.append(payload)
            reply = self.answer(question, payload["seed"]) if self.samples else self.answer(question)
        if reply is None or isinstance(reply, tuple):
            return reply
        reply = {"content": reply, "finish_reason": "stop"} if isinstance(reply, str) else reply
        choice = {"index": 0, "message": {"content": reply["content"]}, "finish_reason": reply["finish_reason"]}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 7}}

    def _completion(self, payload):
        """Each byte is a token, whose log-probability depends on all before it."""
        prompt = payload["prompt"]
        tokens = prompt.encode() if isinstance(prompt, str) else bytes(prompt[0])
        values = [-1 - zlib.crc32(tokens[: at + 1]) / 2**32 for at in range(len(tokens) + 1)]
        values = values if self.has_likelihoods else values[-1:]
        logprobs = {"token_logprobs": values, "top_logprobs": [{"x": -0.5}] * len(values)}
        return 200, {"choices": [{"index": 0, "text": "", "logprobs": logprobs}]}
