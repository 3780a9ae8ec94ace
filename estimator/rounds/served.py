"""A model behind an OpenAI-compatible address: what its first requests show, and whether it is still there."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from estimator.answers import protocol
from estimator.errors import InputError, ModelError
from estimator.notices import excerpt
from estimator.readers.logs.values import as_mapping
from estimator.rounds.dispatch import Dispatcher
from estimator.rounds.endpoint import LIKELIHOOD_PARAMETERS, Endpoint, choice_in, text_of
from estimator.rounds.keys import without_secrets
from estimator.rounds.listing import Listing, choices_of, listing_of
from estimator.rounds.model import END_OF_REASONING, PROBE_QUESTION, PROBE_TEXT, Job, Model, Say, request_of
from estimator.rounds.parameters import Parameters, is_named_in, reply_cap_in, window_in
from estimator.rounds.server import CHAT_ROUTE, RETRIES, TEXT_ROUTE, RequestError, Server
from estimator.rounds.throttle import MAX_CONCURRENCY
from estimator.rounds.tokens import Tokenizer
from estimator.runs import identity

BACKENDS = {CHAT_ROUTE: "local-chat-completions", TEXT_ROUTE: "local-completions"}
# A request may take this long to start, and then be as slow as this.
START_SECONDS, MIN_TOKENS_PER_SECOND = 120, 2
# The first request may have to wait for the model to load.
LOADING_SECONDS = 300
# With the client's waits between them, a server has half a minute to come back.
RETRIES_BEFORE_GIVING_UP = 8
# After this many failures in a row, a small request shows whether the server is still there.
MAX_FAILURES_IN_A_ROW = 4
# A reasoning model's slowest replies take about five times the mean, and the other slots need work for that long.
AHEAD_PER_SLOT = 5
# Beyond two requests for each in flight, so many wait in the queue. They keep the server busy during a look.
_SPARE_REQUESTS = 64
# Each time that replies are taken, the server is asked what it serves. A slow answer to that makes it rarer.
_MIN_TAKE_SECONDS, _MAX_TAKE_SECONDS, _TAKE_SECONDS_PER_CHECK = 0.25, 2, 10
_NO_SUCH_MODEL = "no-such-model"
_BRIEF_TOKENS = 16


class ServedModel(Model):
    takes_request_seeds = True

    def __init__(self, server: Server, arguments: dict[str, Any], say: Say, checks_name: bool) -> None:
        """Ask the server what it serves. That is quick, so a wrong address is found before anything is loaded."""
        super().__init__(BACKENDS[CHAT_ROUTE], arguments, say)
        self.server, self._checks_name = server, checks_name
        self._chosen_timeout, self.window = self._count("timeout"), self._count("max_length")
        try:
            self._note_listing(
                listing_of(server, str(arguments.get("model") or arguments.get("pretrained") or "") or None)
            )
        except RequestError as error:
            raise server.refusal(error) from None
        self.arguments["model"] = self._listing.name
        chosen = self._count("num_concurrent")
        server.throttle.start(
            chosen or self._listing.first_concurrency, chosen or self._listing.slots or MAX_CONCURRENCY
        )
        self._dispatcher, self._next_take = Dispatcher(lambda request: self.lm.answer(request), server.throttle), 0.0
        self._was_replaced = False
        self.parameters = Parameters(
            arguments.get("seed", protocol.USUAL_REQUEST_SEED),
            self._count("max_gen_toks") or protocol.DEFAULT_TOKEN_LIMIT,
        )
        self._small_request: tuple[str, dict[str, Any]] | None = None
        """The route and payload of the last small request that the server took."""

    @property
    def pace_in_words(self) -> str | None:
        if (most := self.server.throttle.most) == MAX_CONCURRENCY:
            return "as many requests at a time as it bears"
        return f"up to {most} requests at a time" if most > 1 else None

    def _count(self, name: str) -> int | None:
        value = self.arguments.get(name)
        if value is not None and (type(value) is not int or value < 1):
            raise InputError(f"The argument {name} must be a whole number from 1 up.")
        return value

    def _tighten(self, window: int | None, reply_cap: int | None) -> bool:
        """Take any bound that is lower than the known one, and return whether there was one."""
        before = self.window, self.reply_cap
        self.window = min(filter(None, (window, self.window)), default=None)
        self.reply_cap = min(filter(None, (reply_cap, self.reply_cap)), default=None)
        self.arguments |= {"max_length": self.window} if self.window else {}
        return before != (self.window, self.reply_cap)

    def _note_listing(self, listing: Listing) -> bool:
        self._listing = listing
        return self._tighten(listing.window, listing.reply_cap)

    def _send_small(self, route: str, payload: dict[str, Any], retries: int = RETRIES) -> Mapping[str, Any]:
        timeout = self._chosen_timeout or max(self.arguments.get("timeout", 0), LOADING_SECONDS)
        choice = choice_in(self.server.send(route, payload, timeout, retries))
        self._small_request = route, payload
        return choice

    @property
    def may_share_hardware(self) -> bool:
        return self._listing.may_share_hardware

    def ask_briefly(self, count: int) -> None:
        """Send the small request so many times in a row, for a few tokens each."""
        if self._small_request:
            route, payload = self._small_request
            limits = {name: min(payload[name], _BRIEF_TOKENS) for name in protocol.TOKEN_LIMITS if payload.get(name)}
            for _ in range(count):
                self.server.optional(route, payload | limits, LOADING_SECONDS)

    def _no_such_model(self, cause: str) -> InputError:
        return InputError(
            f"{self.server.root} has no model {excerpt(self.name, 80)} ({cause}). Give {self.server.flag_prefix}model "
            f"one of: {choices_of(self._listing.other_names)}."
        )

    def _check_name(self) -> None:
        """Refuse a name that is not listed if the server answers under any name, and so with another model."""
        if self._checks_name and self._listing.other_names and self._small_request:
            route, payload = self._small_request
            if self.server.optional(route, payload | {"model": _NO_SUCH_MODEL}, LOADING_SECONDS):
                raise self._no_such_model("it answers under any name")
            self._checks_name = False

    def _refusal(self, error: RequestError, settings: Mapping[str, Any] = {}) -> InputError:
        names = sorted(settings, key=lambda name: name == "temperature")  # in a clash, the other one is at fault
        if not error.is_transient and (name := is_named_in(error, names)):
            return self.server.refusal(error, f"Change {name} in --gen_kwargs, or leave it out with {name}=None.")
        if not error.is_transient and settings and is_named_in(error, protocol.TOKEN_LIMITS):
            return self.server.refusal(error, "Give another limit with --gen_kwargs max_gen_toks=N.")
        if self._listing.other_names and not error.is_transient and not error.is_unauthorised:
            return self._no_such_model(str(error))
        return self.server.refusal(error)

    def check_likelihoods(self) -> None:
        """Refuse a server that gives no log-likelihoods for a prompt."""
        if self._small_request:
            return
        payload, cause = {"model": self.name, "prompt": "".join(PROBE_TEXT), **LIKELIHOOD_PARAMETERS}, ""
        try:
            logprobs = as_mapping(self._send_small(TEXT_ROUTE, payload).get("logprobs"))
        except RequestError as error:
            if error.status in (None, 429) or error.is_unauthorised or self._listing.other_names:
                raise self._refusal(error) from None
            logprobs, cause = {}, f" ({error})"
        if len(logprobs.get("token_logprobs") or ()) <= 2:  # just the new token's
            raise InputError(
                f"{self.server.root} gives no log-likelihoods for a prompt{cause}, which these tasks need. Use --suite "
                "chat or tasks that generate text, or a server such as vLLM."
            )
        self._check_name()

    def probe(self, is_chat: bool, needs_likelihoods: bool) -> None:
        """Choose the route and the tokenizer, and refuse a server that cannot give what the tasks ask."""
        self._route = CHAT_ROUTE if is_chat and not needs_likelihoods else TEXT_ROUTE
        self.backend, self.arguments["base_url"] = BACKENDS[self._route], f"{self.server.root}/{self._route}"
        given = {name: str(value) for name, value in self.arguments.items() if name != "max_length"}
        self.identity = {"model": self.name, **identity.answer_changing(given, self.name), **self._listing.weights}
        self.arguments["timeout"] = self._chosen_timeout or START_SECONDS
        tokens = Tokenizer(self.server, self.name, self.arguments)
        if self._route == TEXT_ROUTE:
            self.cuts_prompts = needs_likelihoods or tokens.is_at_hand or self.arguments.get("add_bos_token") is False
        self.lm = Endpoint(self, self.server, self._route, self.parameters, tokens if self.cuts_prompts else None)
        try:
            self.adds_bos = self.cuts_prompts and bool(tokens.added_bos)
            if needs_likelihoods:
                self.check_likelihoods()
                question = [{"role": "user", "content": PROBE_QUESTION}]
                self._check_tokens(tokens.apply_chat_template(question) if is_chat else "")
        except RequestError as error:
            raise self._refusal(error) from None
        if self._route == TEXT_ROUTE:
            self.arguments.setdefault("add_bos_token", True)
        self.lm.may_reason = is_chat or END_OF_REASONING in self.arguments

    def _check_tokens(self, prompt: str) -> None:
        self.answer([job := Job(request_of("loglikelihood", prompt + PROBE_TEXT[0], PROBE_TEXT[1]))])
        if error := job.receipt.error:
            raise InputError(f"{self.server.root} did not score a prompt of tokens ({error}). Check the tokenizer.")

    def _try(self, prompt: Any, settings: Mapping[str, Any]) -> bool:
        """Adapt until the server takes these settings. Return False if it names a lower window or reply cap."""
        while True:
            try:
                choice = self._send_small(self._route, payload := self.lm.payload_for(prompt, settings))
                if not self.lm.withholds_stops_after(choice, payload):
                    self._note_reasoning(text_of(choice) if self.lm.may_reason else "")
                    return True
            except RequestError as error:
                window = window_in(error)
                if self._tighten(window, None if window else reply_cap_in(error)):
                    return False
                if window or not self.parameters.adapt(error, self.parameters.of(settings)):
                    raise self._refusal(error, settings) from None

    def try_settings(self, each: Sequence[Mapping[str, Any]], messages: list[dict[str, str]] | None) -> bool:
        limit = max(protocol.token_limit(settings) or 0 for settings in each)
        self.arguments["timeout"] = self._chosen_timeout or START_SECONDS + limit // MIN_TOKENS_PER_SECOND
        prompt = self.lm.apply_chat_template(messages) if messages else PROBE_QUESTION
        for settings in {json.dumps(settings, default=str): settings for settings in each}.values():
            if not self._try(prompt, settings):
                return False
        self._check_name()
        try:
            listing = listing_of(self.server, self.name, is_loaded=True)
        except RequestError as error:
            raise self._refusal(error) from None
        if self._note_listing(listing):
            return False
        self.identity |= listing.weights
        self.sent = without_secrets(self.parameters.of(each[0]))
        self.decoding = self._listing.penalties | dict.fromkeys(self.parameters.forced.keys() & {"temperature"}, 1)
        return True

    @property
    def adaptations(self) -> list[str]:
        lines = []
        if changes := self.parameters.changes:
            lines.append(f"{self.server.root} refused the usual request, so {self.name} gets {'; '.join(changes)}.")
        for name, value in self._listing.penalties.items():
            lines.append(
                f"Ollama applies a {name} of {value:g} to {self.name}, which no request turns off. To decode as other "
                f"servers do, add `PARAMETER {name} 1` to its Modelfile."
            )
        return lines

    def as_sent(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return self.parameters.as_sent(settings)

    @property
    def _queue_length(self) -> int:
        return 2 * self.server.throttle.concurrency + _SPARE_REQUESTS

    def room(self, answered: int, seconds_per_item: float | None) -> int:
        return max(self._queue_length - self._dispatcher.queued, 0)

    def most_ahead(self, needed: int) -> int:
        ahead = AHEAD_PER_SLOT * self.server.throttle.slots
        return min(ahead, needed) if self.server.has_key else ahead  # requests with a key may well cost money

    def submit(self, jobs: Sequence[Job], is_urgent: bool = False) -> None:
        self._dispatcher.submit(jobs, is_urgent)

    def withdraw(self, jobs: Collection[Job]) -> set[Job]:
        return self._dispatcher.withdraw(jobs)

    @property
    def is_due(self) -> bool:
        arrived = self._dispatcher.arrived
        is_running_out = not self._dispatcher.in_flight or arrived >= self._queue_length / 2
        return bool(arrived) and (is_running_out or time.monotonic() >= self._next_take)

    def take(self) -> list[Job]:
        arrived, start = self._dispatcher.take(), time.monotonic()
        try:
            now = listing_of(self.server, self.name, is_recheck=True) if arrived else self._listing
        except RequestError:
            now = self._listing
        is_unlisted = now.other_names and not self._listing.other_names
        has_other_weights = any(now.weights.get(fact, value) != value for fact, value in self._listing.weights.items())
        self._was_replaced |= bool(is_unlisted) or has_other_weights
        if self._was_replaced:
            raise ModelError(
                f"{self.server.root} now serves another model, so its last replies are dropped. "
                f"Serve {self.name} again."
            )
        pause = min(max(_TAKE_SECONDS_PER_CHECK * (time.monotonic() - start), _MIN_TAKE_SECONDS), _MAX_TAKE_SECONDS)
        self._next_take, self.arguments["num_concurrent"] = time.monotonic() + pause, self.server.throttle.concurrency
        return arrived

    def outage(self, arrived: Sequence[Job]) -> ModelError | None:
        is_giving_up = any(job.is_last_try and job.receipt.error for job in arrived)
        if self._dispatcher.failures_in_a_row >= (1 if is_giving_up else MAX_FAILURES_IN_A_ROW) and self._small_request:
            try:
                self._send_small(*self._small_request, RETRIES_BEFORE_GIVING_UP)
            except RequestError as error:
                state = "keeps limiting the rate" if error.is_rate_limit else "has stopped answering"
                return ModelError(f"{self.server.root} {state} ({error}).")
            self._dispatcher.failures_in_a_row = 0
        return None

    def close(self) -> None:
        self._dispatcher.stop()
        self.server.close()
