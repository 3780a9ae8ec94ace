"""A model behind an OpenAI-compatible address.

The harness builds each request and reads each reply. Sending them is done here, since its own client keeps no finish
reason, and loses all replies of a round if one request fails.
"""

import math
import re
import threading
from collections.abc import Callable
from copy import deepcopy
from multiprocessing.pool import ThreadPool
from typing import Any

from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI

from estimator.errors import InputError, ModelError
from estimator.notices import one_line
from estimator.rounds.model import NOT_SENT, PROBE_QUESTION, PROBE_TEXT, PROBE_TOKENS, Model, Receipt, Say
from estimator.rounds.quiet import quietly
from estimator.rounds.server import CHAT_ROUTE, TEXT_ROUTE, RequestError, Server
from estimator.runs import identity

BACKENDS = {CHAT_ROUTE: "local-chat-completions", TEXT_ROUTE: "local-completions"}
# A request may take this long to start, and then be as slow as this.
START_SECONDS, MIN_TOKENS_PER_SECOND = 120, 2
PROBE_SECONDS, PROBE_TRIES = 300, 3
# With waits that double, a server has half a minute to come back.
TRIES_BEFORE_GIVING_UP = 7
# After this many failures in a row beyond the requests in flight, the rest of a round is not sent.
MAX_FAILURES_IN_A_ROW = 4
_WINDOW_IN_ERROR = re.compile(
    r"(?:maximum context length|context (?:size|length|window)|max_model_len|max_total_tokens|at most|must be <=)"
    r"\D{0,20}(\d{3,})",
    re.IGNORECASE,
)


def _total(so_far: int | None, count: Any) -> int | None:
    return (so_far or 0) + count if type(count) is int else so_far


class ServedModel(Model):
    takes_request_seeds = True

    def __init__(self, server: Server, arguments: dict[str, Any], say: Say, must_be_listed: bool) -> None:
        """Ask the server what it serves. That is quick, so a wrong address is found before anything is loaded."""
        super().__init__(BACKENDS[CHAT_ROUTE], arguments, say)
        if secrets := [name for name in arguments if identity.is_secret(name)]:
            raise InputError(
                f"Leave out the argument {secrets[0]}. Put the key in a variable, and name it with --key-env."
            )
        self.server, self._must_be_listed = server, must_be_listed
        server.verify = arguments.get("ca_cert_path") or arguments.get("verify_certificate", True)
        try:
            self._served = server.describe(str(arguments.get("model") or "") or None, must_be_listed)
        except RequestError as error:
            raise server.refusal(error) from None
        self.arguments["model"] = self._served.name
        self.window = self._count("max_length") or self._served.window
        self._chosen_concurrency, self._chosen_timeout = self._count("num_concurrent"), self._count("timeout")
        self.concurrency = self.arguments["num_concurrent"] = self._chosen_concurrency or self._served.concurrency
        self._has_likelihoods = False
        self._last_reply = threading.local()
        self._failures_in_a_row = self._transient_failures = 0

    def _count(self, name: str) -> int | None:
        value = self.arguments.get(name)
        if value is not None and (type(value) is not int or value < 1):
            raise InputError(f"The argument {name} must be a whole number from 1 up.")
        return value

    def fit_timeout(self, token_limit: int | None) -> None:
        self.arguments["timeout"] = self._chosen_timeout or START_SECONDS + (token_limit or 0) // MIN_TOKENS_PER_SECOND

    def _ask_small(self, max_tokens: int, tries: int = PROBE_TRIES) -> dict[str, Any]:
        question: dict[str, Any] = {"prompt": PROBE_QUESTION}
        if self._route == CHAT_ROUTE:
            question = {"messages": [{"role": "user", "content": PROBE_QUESTION}]}
        payload = {"model": self.name, **question, "max_tokens": max_tokens, "temperature": 0}
        return self.server.complete(self._route, payload, self._chosen_timeout or PROBE_SECONDS, tries)

    def _probe_replies(self, token_limit: int) -> dict[str, Any]:
        """Ask a small question. Where the window is unknown, allow the whole limit: a refusal then names the window."""
        try:
            return self._ask_small(PROBE_TOKENS if self.window else token_limit)
        except RequestError as error:
            if self.window or not (match := _WINDOW_IN_ERROR.search(str(error))):
                raise
            self.window = int(match[1])
            return self._ask_small(PROBE_TOKENS)

    def check_likelihoods(self) -> None:
        """Refuse a server that gives no log-likelihoods for a prompt."""
        if self._has_likelihoods:
            return
        payload = {"model": self.name, "prompt": "".join(PROBE_TEXT), "max_tokens": 1, "echo": True, "logprobs": 1}
        try:
            choice = self.server.complete(TEXT_ROUTE, payload, PROBE_SECONDS, PROBE_TRIES)["choices"][0]
        except RequestError as error:
            if error.status is None or error.is_unauthorised:
                raise self.server.refusal(error) from None
            choice = {}
        if len((choice.get("logprobs") or {}).get("token_logprobs") or ()) <= 2:  # just the new token's
            raise InputError(
                f"{self.server.root} gives no log-likelihoods for a prompt, which these tasks need. Use --suite chat "
                "or tasks that generate text, or a server such as vLLM."
            )
        self._has_likelihoods = True

    def probe(self, is_chat: bool, needs_likelihoods: bool, token_limit: int | None) -> None:
        """Choose the route, send one small request, and refuse a server that cannot answer what the tasks ask."""
        self._route = CHAT_ROUTE if is_chat and not needs_likelihoods else TEXT_ROUTE
        self.backend, self.arguments["base_url"] = BACKENDS[self._route], f"{self.server.root}/{self._route}"
        self.fit_timeout(token_limit)
        reply = {}
        try:
            if needs_likelihoods:
                self.check_likelihoods()
            else:
                reply = self._probe_replies(token_limit or PROBE_TOKENS)["choices"][0]
        except RequestError as error:
            raise self.server.refusal(error) from None
        given = {name: str(value) for name, value in self.arguments.items() if name != "max_length"}
        self.identity = {"model": self.name, **identity.answer_changing(given, self.name), **self._served.weights}
        self.arguments |= {"max_length": self.window} if self.window else {}
        self._load()
        if is_chat:
            self._grade_only_conclusions(str((reply.get("message") or {}).get("content") or reply.get("text") or ""))

    def _load(self) -> None:
        kind = LocalChatCompletion if self._route == CHAT_ROUTE else LocalCompletionsAPI
        # Each call is then one request, sent once.
        one_by_one = {"num_concurrent": 1, "max_retries": 1, "batch_size": 1, "auth_token": self.server.key}
        try:
            with quietly(keep_bars=True):
                lm = self.lm = kind(**self.arguments | one_by_one)
        except Exception as error:
            raise InputError(
                f"The harness needs the tokenizer of {self.name} for these tasks, and found none "
                f'({one_line(str(error))}). Install "lm-eval[hf]", and add tokenizer=OWNER/NAME to --model_args.'
            ) from error
        if self._route == TEXT_ROUTE:
            self.window, self.cuts_prompts = lm.max_length, True
        generate, score = lm.generate_until, lm.loglikelihood
        lm.model_call = self._send
        lm.generate_until = lambda requests: self._answer_all(generate, requests, "")
        lm.loglikelihood = lambda requests: self._answer_all(score, requests, (-math.inf, False))

    def _send(self, messages: Any, *, generate: bool = True, gen_kwargs: Any = None) -> dict[str, Any]:
        lm = self.lm
        payload = lm._create_payload(
            lm.create_message(messages),
            generate=generate,
            gen_kwargs=deepcopy(gen_kwargs),
            seed=lm._seed,
            eos=lm.eos_string,
        )
        self._last_reply.content = self.server.complete(self._route, payload, self.arguments["timeout"])
        return self._last_reply.content

    def _answer(self, method: Callable[[list[Any]], Any], request: Any) -> tuple[Any, dict[str, Any] | str]:
        """Return the harness's answer to a request with the server's reply, or None with the cause of the failure."""
        if self._failures_in_a_row >= self.concurrency + MAX_FAILURES_IN_A_ROW:
            return None, NOT_SENT
        try:
            (answer,) = method([request])
        except RequestError as error:
            self._failures_in_a_row += error.is_transient
            self._transient_failures += error.is_transient
            return None, str(error)
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            return None, f"the harness could not read the reply ({type(error).__name__})"
        self._failures_in_a_row = 0
        return answer, self._last_reply.content

    def _answer_all(self, method: Callable[[list[Any]], Any], requests: list[Any], stand_in: Any) -> list[Any]:
        """Answer the requests side by side. A failed one gets `stand_in`, and its receipt says so."""
        answers, self._failures_in_a_row, self._transient_failures = [], 0, 0
        with ThreadPool(self.concurrency) as pool:  # unlike an executor's, its threads do not hold up Ctrl-C
            outcomes = pool.imap(lambda request: self._answer(method, request), requests)
            for request, (answer, reply) in zip(requests, outcomes, strict=True):
                receipt = self.receipts.setdefault((request.task_name, request.doc_id), Receipt())
                answers.append(stand_in if answer is None else answer)
                if isinstance(reply, str):
                    receipt.error = reply
                    continue
                usage = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
                receipt.prompt_tokens = _total(receipt.prompt_tokens, usage.get("prompt_tokens"))
                receipt.completion_tokens = _total(receipt.completion_tokens, usage.get("completion_tokens"))
                if request.request_type == "generate_until":
                    receipt.finish_reason = reply["choices"][0].get("finish_reason")
                self.on_answer(len(answers) / len(requests))
        return answers

    def check_after_round(self, has_failures: bool) -> ModelError | None:
        try:
            if has_failures:
                self._ask_small(1, TRIES_BEFORE_GIVING_UP)
        except RequestError as error:
            return ModelError(f"{self.server.root} has stopped answering ({error}).")
        try:
            weights = self.server.describe(self.name, self._must_be_listed).weights
            is_replaced = any(weights.get(fact, value) != value for fact, value in self._served.weights.items())
        except RequestError:
            return None
        except InputError:
            is_replaced = True
        if is_replaced:
            raise ModelError(
                f"{self.server.root} now serves another model, so this round is dropped. Serve {self.name} again."
            )
        if self._transient_failures >= self.concurrency > 1 and not self._chosen_concurrency:
            self.concurrency = self.arguments["num_concurrent"] = self.concurrency // 2
            self.say(f"Many requests failed, so they now go {self.concurrency} at a time.")
        return None
