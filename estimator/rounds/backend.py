"""A model in this process: any backend of the harness, or a model that the caller has loaded."""

import copy
import random
import re
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from lm_eval.api.registry import get_model

from estimator.errors import InputError, ModelError
from estimator.rounds import keys
from estimator.rounds.model import (
    PROBE_LIKELIHOOD,
    PROBE_QUESTION,
    PROBE_TEXT,
    PROBE_TOKENS,
    Job,
    Model,
    Say,
    request_of,
)
from estimator.runs import identity

# Rounds double in size, up to what fits these limits. A round is all that a crash can lose.
FIRST_ROUND_ITEMS, MAX_ROUND_ITEMS, ROUND_SECONDS = 8, 200, 60


def _kind_at(place: tuple[Job, int]) -> str:
    return place[0].requests[place[1]].request_type


class BackendModel(Model):
    """Any backend of the harness, such as hf or vllm."""

    works_in_rounds = True

    def __init__(
        self, backend: str, arguments: dict[str, Any], key_variable: str | None, say: Say, loaded: Any = None
    ) -> None:
        """Load the backend, unless its object is given as `loaded`. A copy of that is used, with the same weights."""
        super().__init__(backend, arguments, say)
        self._round: list[Job] = []
        address = next((str(value) for name, value in arguments.items() if keys.ADDRESS_ARGUMENT.search(name)), None)
        self._address = address or keys.OPENAI_ADDRESS
        key = keys.key_for(self._address, key_variable)
        self._key, self._secrets = key or (address and keys.NO_KEY), list(keys.secrets_in([arguments, {"key": key}]))
        try:
            with self.in_use(keep_bars=True):
                defaults = {"batch_size": 1, "device": "cuda:0"}
                self.lm = copy.copy(loaded) if loaded else get_model(backend).create_from_arg_obj(defaults | arguments)
        except ImportError as error:
            extra = ".[hf]" if backend == "hf" else f"lm-eval[{re.split('[^a-z]', backend)[0]}]"
            remedy = f'Install it, usually with: pip install "{extra}"'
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

    @property
    def has_chat_template(self) -> bool:
        return bool(getattr(getattr(self.lm, "tokenizer", None), "chat_template", None))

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
                    "chat template, use --suite classic, or questions that are no lists of messages."
                ) from error
            self._note_reasoning(reply)
            generate = self.lm.generate_until
            self.lm.generate_until = lambda requests: [self.cut_reasoning(reply) for reply in generate(requests)]

    def room(self, answered: int, seconds_per_item: float | None) -> int:
        fitting = int(ROUND_SECONDS / seconds_per_item) if seconds_per_item else MAX_ROUND_ITEMS
        return 0 if self._round else max(min(answered + FIRST_ROUND_ITEMS, fitting, MAX_ROUND_ITEMS), 1)

    def submit(self, jobs: Sequence[Job], is_urgent: bool = False) -> None:
        self._round += jobs

    def withdraw(self, jobs: Collection[Job]) -> set[Job]:
        withdrawn, self._round = set(self._round) & set(jobs), [job for job in self._round if job not in jobs]
        return withdrawn

    @property
    def is_due(self) -> bool:
        return bool(self._round)

    @contextmanager
    def _seeded(self, seed: int | None) -> Iterator[None]:
        """Draw a round's replies from this seed, if any, since most backends take none with each request."""
        usual = getattr(self.lm, "_seed", None)
        if seed is not None:
            self.lm._seed = seed
            if torch := sys.modules.get("torch"):
                torch.manual_seed(seed)
        try:
            yield
        finally:
            self.lm._seed = usual

    def take(self) -> list[Job]:
        """Answer the round, and return its jobs."""
        jobs, self._round, start = self._round, [], time.monotonic()
        places = sorted(((job, at) for job in jobs for at in range(len(job.requests))), key=_kind_at)
        try:
            with self.in_use(), self._seeded(jobs[0].seed if jobs else None):
                for kind, same_kind in groupby(places, _kind_at):
                    asked = list(same_kind)
                    responses = getattr(self.lm, kind)([job.requests[at] for job, at in asked])
                    for (job, at), response in zip(asked, responses, strict=True):
                        job.responses[at] = response
        except Exception as error:
            raise ModelError(f"The harness failed on {self.name} ({self.reason(error)}).") from error
        for job in jobs:
            job.seconds = (time.monotonic() - start) / len(jobs)
        return jobs
