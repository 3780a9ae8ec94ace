"""A loaded model, as the rounds see it, and the harness's own backends in that form."""

import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.registry import get_model

from estimator.answers import reasoning
from estimator.errors import InputError, ModelError
from estimator.notices import one_line
from estimator.rounds import keys
from estimator.rounds.quiet import quietly
from estimator.runs import identity

Say = Callable[[str], object]
Likelihood = tuple[float, bool]
"""A log-likelihood, and whether greedy decoding gives that text."""
PROBE_QUESTION = "What is 2 + 3? Answer with the number."
PROBE_TOKENS = 128
PROBE_TEXT = ("The quick brown fox", " jumps over the lazy dog, and then it counts from seventeen down to four.")
# The entry of `Model.identity` that is a measurement, and how far other hardware may move it.
PROBE_LIKELIHOOD, LIKELIHOOD_NOISE = "log-likelihood of a test sentence", 0.01
END_OF_REASONING = "think_end_token"
NOT_SENT = "not sent, since the requests before it failed"
# Every server takes a seed below this.
SEED_RANGE = 2**31


@dataclass
class Receipt:
    """What became of one item's requests."""

    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    error: str | None = None

    def joined(self, later: "Receipt") -> "Receipt":
        """Return the receipt for this one's requests and a later one's."""
        prompt_tokens = sum_of_known([self.prompt_tokens, later.prompt_tokens])
        completion_tokens = sum_of_known([self.completion_tokens, later.completion_tokens])
        return Receipt(later.finish_reason, prompt_tokens, completion_tokens, self.error or later.error)


def sum_of_known(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def error_line(error: Exception) -> str:
    return one_line(f"{type(error).__name__}: {error}", 300)


class Model:
    """What the rounds need of any model. A subclass loads it."""

    lm: Any
    """The harness's model object."""
    identity: dict[str, Any]
    """The facts that must stay the same for answers to go into one folder."""
    window: int | None = None
    reply_cap: int | None = None
    """The most new tokens that a request may ask for, apart from the window."""
    cuts_prompts = False
    """Whether the harness shortens a prompt that does not fit the window. Otherwise the request fails."""
    adds_bos = False
    """Whether a server's prompts get a BOS token, which the harness's own client leaves out."""
    takes_request_seeds = False
    """Whether each request may carry a seed in its settings."""

    def __init__(self, backend: str, arguments: dict[str, Any], say: Say) -> None:
        self.backend, self.arguments, self.say = backend, keys.without_secrets(arguments), say
        self.details: dict[str, Any] = {}
        """What the backend reports of the weights, for the results file."""
        self.sent: dict[str, Any] = {}
        """The parameters that a server's first request went with."""
        self.decoding: dict[str, Any] = {}
        """The generation settings that hold whatever a task says."""
        self.receipts: dict[tuple[str, int], Receipt] = {}
        """By task and place in the round."""
        self.on_answer: Callable[[float], object] = lambda share: None
        """Called with the share of the round that is done, where the backend tells."""

    @property
    def name(self) -> str:
        return next(
            (str(self.arguments[key]) for key in identity.NAME_ARGUMENTS if key in self.arguments), self.backend
        )

    @property
    def concurrency(self) -> int:
        return 1

    @property
    def adaptations(self) -> list[str]:
        """Lines on how it is asked otherwise than the tasks say."""
        return []

    @contextmanager
    def in_use(self, keep_bars: bool = False) -> Iterator[None]:
        """Surround any call of the harness on this model."""
        with quietly(keep_bars):
            yield

    @contextmanager
    def seeded(self, seeds: Mapping[tuple[str, int], int]) -> Iterator[None]:
        """Draw a round's replies from these seeds, by task and place.

        The harness would send the same seed every time, and so get the same reply. A backend that takes no seed with
        each request gets the first for the whole round.
        """
        if not seeds:
            yield
            return
        generate, usual, copies = self.lm.generate_until, getattr(self.lm, "_seed", None), Counter[Any]()

        def with_seed(request: Any) -> Any:
            place = request.task_name, request.doc_id
            copies[place] += 1  # a task's own `repeats` sends a request several times
            settings = request.args[1] | {"seed": (seeds[place] + copies[place] - 1) % SEED_RANGE}
            return replace(request, arguments=(request.args[0], settings, *request.args[2:]))

        self.lm._seed = next(iter(seeds.values()))
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self.lm._seed)
        if self.takes_request_seeds:
            self.lm.generate_until = lambda requests: generate(list(map(with_seed, requests)))
        try:
            yield
        finally:
            self.lm._seed, self.lm.generate_until = usual, generate

    def reason(self, error: Exception) -> str:
        """Return a backend's error as one line that may be shown."""
        return error_line(error)

    def try_settings(self, each: Sequence[Mapping[str, Any]], messages: list[dict[str, str]] | None) -> bool:
        """Ask a small question, in these messages if any, with each task's generation settings.

        Return False if that showed a lower window or reply cap, to which the settings must first be fitted.
        """
        return True

    def as_sent(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return a request's generation settings with any change that the model needed."""
        return dict(settings)

    def check_after_round(self, has_failures: bool) -> ModelError | None:
        """Return an error if the model has stopped answering. Raise one if it has been replaced by another."""
        return None

    def cut_reasoning(self, reply: str, is_probe: bool = False) -> str:
        """Return the reply without its reasoning. The first reply that closes any sets the marker for the run."""
        if END_OF_REASONING not in self.arguments and (marker := reasoning.closing_marker(reply)):
            # A tag such as </analysis> may also be part of an answer.
            if not (is_probe or reasoning.is_opened_in(reply) or "think" in marker.lower()):
                return reply
            self.arguments[END_OF_REASONING] = marker
            self.say(f"{self.name} has its reasoning inside the reply. Only what follows {marker} is graded.")
        marker = self.arguments.get(END_OF_REASONING)
        return reply.rpartition(marker)[2].lstrip() if isinstance(marker, str) and marker in reply else reply

    def _note_reasoning(self, probe_reply: str) -> None:
        self.cut_reasoning(probe_reply, is_probe=True)
        if END_OF_REASONING not in self.arguments and reasoning.is_opened_in(probe_reply):
            self.say(f"{self.name} has its reasoning inside the reply. Only what follows its end will be graded.")


def request_of(kind: str, *arguments: Any) -> list[Any]:
    return [Instance(kind, {}, arguments, 0, ("probe", 0, 1))]


class BackendModel(Model):
    """Any backend of the harness, such as hf or vllm."""

    def __init__(self, backend: str, arguments: dict[str, Any], key_variable: str | None, say: Say) -> None:
        super().__init__(backend, arguments, say)
        address = next((str(value) for name, value in arguments.items() if keys.ADDRESS_ARGUMENT.search(name)), None)
        self._address = address or keys.OPENAI_ADDRESS
        key = keys.key_for(self._address, key_variable)
        self._key, self._secrets = key or (address and keys.NO_KEY), list(keys.secrets_in([arguments, {"key": key}]))
        try:
            with self.in_use(keep_bars=True):
                self.lm = get_model(backend).create_from_arg_obj({"batch_size": 1, "device": "cuda:0"} | arguments)
        except ImportError as error:
            extra = re.sub(r"\W.*", "", backend)
            remedy = f'Install it, usually with: pip install "lm-eval[{extra}]"'
            raise InputError(f"The backend {backend} lacks a package ({self.reason(error)}). {remedy}") from error
        except Exception as error:
            raise InputError(
                f"{self.name} did not load ({self.reason(error)}). Check the backend and its arguments."
            ) from error
        with self.in_use():
            self.details = getattr(self.lm, "get_model_info", dict)()
        self.takes_request_seeds = backend.startswith("vllm")
        is_remote = hasattr(self.lm, "base_url")
        if not is_remote or getattr(self.lm, "tokenized_requests", False):
            self.window, self.cuts_prompts = getattr(self.lm, "max_length", None), True
        self.identity = {"backend": backend, "model": self.name}
        self.identity |= identity.answer_changing(
            {name: str(value) for name, value in self.arguments.items()}, self.name
        )
        self.identity |= {name: str(self.arguments[name]) for name in ("dtype", "revision") if name in self.arguments}
        # The commit is left out, since it is unknown offline.
        self.identity |= {name: str(value) for name, value in self.details.items() if not name.endswith("_sha")}

    @contextmanager
    def in_use(self, keep_bars: bool = False) -> Iterator[None]:
        with keys.environment_for(self._address, self._key), super().in_use(keep_bars):
            yield

    def reason(self, error: Exception) -> str:
        return keys.without_keys(f"{type(error).__name__}: {error}", self._secrets)

    def probe(self, needs_likelihoods: bool, has_chat_replies: bool) -> None:
        """Send a small request of each kind, and refuse a model that cannot answer what the tasks ask."""
        random.seed(0)
        if needs_likelihoods and type(self.lm).__name__ == "HFLM" and self.lm.logits_cache:
            from estimator.rounds.prefixes import SharedPrefixes

            self.lm._loglikelihood_tokens = SharedPrefixes(self.lm, self.name, self.say)
        try:
            with self.in_use():
                # It also tells weights apart that were saved over each other.
                self.identity[PROBE_LIKELIHOOD] = float(
                    self.lm.loglikelihood(request_of("loglikelihood", *PROBE_TEXT))[0][0]
                )
        except Exception as error:
            if needs_likelihoods:
                raise InputError(
                    f"{self.name} gave no log-likelihoods ({self.reason(error)}), which these tasks need. Use --suite "
                    "chat, or a backend such as hf or vllm."
                ) from error
        if has_chat_replies:
            try:
                with self.in_use():
                    prompt = self.lm.apply_chat_template([{"role": "user", "content": PROBE_QUESTION}])
                    settings = {"until": [], "max_gen_toks": PROBE_TOKENS, "do_sample": False, "temperature": 0.0}
                    (reply,) = self.lm.generate_until(request_of("generate_until", prompt, settings))
            except Exception as error:
                raise InputError(
                    f"{self.name} did not answer a small chat request ({self.reason(error)}). For a model without a "
                    "chat template, use --suite classic."
                ) from error
            self._note_reasoning(reply)
            generate = self.lm.generate_until
            self.lm.generate_until = lambda requests: [self.cut_reasoning(reply) for reply in generate(requests)]
