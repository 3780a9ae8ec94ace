"""Log-likelihoods for the `hf` backend, with each shared prefix read once. It needs torch and transformers.

The harness reads a prompt again for every option, and takes logits at every position. Here a prefix that several
requests share goes into a key-value cache, and their endings follow it side by side. Padding is only ever on the right,
so no mask or position is passed, and the model attends as it would on the whole text.
"""

import inspect
import math
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from estimator.rounds.model import Likelihood, Say, error_line

Tokens = tuple[int, ...]
Request = tuple[Any, list[int], list[int]]
"""As the harness has it: a key, the context and the continuation."""

# A model with any cache loses its fastest attention, which a shorter prefix does not make up for.
MIN_SHARED_TOKENS = 16
# A cached token takes about this share of a new one's memory, while a layer works on a batch.
_CACHED_TOKEN_SHARE = 1 / 8
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
# How far a token's log-likelihood may lie from the harness's, by the precision that the model computes in.
# Most models stay under 1e-5 in float32, but Pythia's large activations round more coarsely.
_ROUNDING = {torch.float64: 1e-4, torch.float32: 2e-3, torch.float16: 0.1}
_COARSEST_ROUNDING = 0.5


class _Costs(NamedTuple):
    call_tokens: int
    """A call of the model takes as long as reading this many more tokens."""
    batch_tokens: int
    """A batch may always have this many."""


_ON_CPU, _ON_ACCELERATOR = _Costs(32, 512), _Costs(256, 2048)


class _FixedPrefix(DynamicCache):  # type: ignore[misc]
    """Puts one cached prefix before every row of a batch, and keeps nothing new."""

    def __init__(self, cache: Any) -> None:
        self.__dict__.update(vars(cache))

    def update(self, keys: Any, values: Any, layer_idx: int, *_: Any, **__: Any) -> tuple[Any, ...]:
        layer = self.layers[layer_idx]
        pairs = ((layer.keys, keys), (layer.values, values))
        return tuple(torch.cat([old.expand(len(new), -1, -1, -1), new], dim=-2) for old, new in pairs)


def _reads_prompt(adapter: Any) -> bool:
    is_activated = getattr(adapter, "alora_invocation_tokens", None)
    return bool(adapter.is_prompt_learning or is_activated or adapter.peft_type == "XLORA")


def _objection(model: Any, is_causal: bool) -> str | None:
    """Say why the model's state after a prefix is more than exact keys and values.

    In bfloat16, rounding may hide that from the check against the harness.
    """
    config = model.config.get_text_config()
    quantisation = getattr(model.config, "quantization_config", None) or {}
    quantisation = quantisation if isinstance(quantisation, dict) else quantisation.to_dict()
    if not is_causal:
        return "it has an encoder"
    is_masked = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    if is_masked or getattr(config, "use_bidirectional_attention", None) in (True, "all"):
        return "its tokens attend to later ones"
    if any(map(_reads_prompt, getattr(model, "peft_config", {}).values())):
        return "its adapter depends on the whole prompt"
    if getattr(model, "_is_stateful", False) or {*(getattr(config, "layer_types", None) or ())} - _ATTENTION_LAYERS:
        return "it has recurrent layers"
    return "its cache is quantised" if quantisation.get("kv_cache_scheme") else None


def _longest_sharing(config: Any) -> float:
    """Return the length past which rotary positions are rescaled, so that a prefix's depend on what follows it."""
    rope = getattr(config, "rope_scaling", None) or {}
    kinds = [each for each in (rope, *rope.values()) if isinstance(each, dict)]
    if not any(each.get("rope_type", each.get("type")) in ("dynamic", "longrope", "su") for each in kinds):
        return math.inf
    originals = (each.get("original_max_position_embeddings") for each in (*kinds, vars(config)))
    return min(filter(None, (*originals, config.max_position_embeddings)))


class SharedPrefixes:
    """Stands in for an `HFLM`'s `_loglikelihood_tokens`, and leaves to that whatever sharing would change."""

    def __init__(self, lm: Any, name: str, say: Say) -> None:
        self._lm, self._name, self._say, self._plain = lm, name, say, lm._loglikelihood_tokens
        self._costs = _ON_CPU if lm.device.type == "cpu" else _ON_ACCELERATOR
        self._longest = _longest_sharing(lm.model.config.get_text_config())
        self._longest_checked = {False: 0, True: 0}
        """By whether the request followed a cached prefix."""
        inner = getattr(lm.model, "get_base_model", lambda: lm.model)()  # an adapter passes its arguments on
        self._parameters = inspect.signature(getattr(inner, "_orig_mod", inner).forward).parameters
        if objection := _objection(lm.model, lm.backend == "causal"):
            self._give_up(objection)

    def _give_up(self, cause: str) -> None:
        self._longest = 0
        self._say(f"{self._name} reads a prompt once for each option, as in lm-eval, since {cause}.")

    def _row(self, request: Request) -> Tokens:
        """Return what the model reads for a request. As in the harness, the start is cut off one that is too long."""
        return (*request[1], *request[2])[-(self._lm.max_length + 1) : -1]

    def _logits(self, rows: Sequence[Tokens], cache: Any, count: int) -> Any:
        """Return the logits of a batch at its last `count` positions."""
        lm, width = self._lm, max(map(len, rows))
        tokens = torch.tensor([row + row[-1:] * (width - len(row)) for row in rows], device=lm.device)
        options = {"cache" if "cache" in self._parameters else "past_key_values": cache, "use_cache": cache is not None}
        options |= {"logits_to_keep": count} if "logits_to_keep" in self._parameters else {}
        with torch.autocast(lm.device.type, lm.mixed_precision_dtype, enabled=lm.mixed_precision_dtype is not None):
            return lm.model(input_ids=tokens, **options).logits[:, -count:]

    def _split(self, rows: list[Tokens], starts: dict[Tokens, int], cached: int) -> Iterator[tuple[int, list[Tokens]]]:
        """Group sorted rows by the length of a prefix that is worth caching, and yield the others with `cached`."""
        groups, others = [rows], []
        while groups:
            group = groups.pop()
            common = len(os.path.commonprefix([group[0], group[-1]]))
            shared = min(common, *map(starts.__getitem__, group))
            if len(group) == 1:
                others += group
            elif shared - cached >= max(MIN_SHARED_TOKENS, self._costs.call_tokens / (len(group) - 1)):
                yield shared, group
            else:
                groups += [[*part] for _, part in groupby(group, lambda row: row[common : common + 1])]  # noqa: B023
        yield cached, others

    def _batches(self, rows: list[Tokens], cached: int, most_tokens: int) -> Iterator[list[Tokens]]:
        """Put rows together, the longest first, while their padding costs less than another call."""
        batch: list[Tokens] = []
        for row in sorted(rows, key=len, reverse=True):
            if batch and (
                (len(batch) + 1) * (len(batch[0]) - cached * (1 - _CACHED_TOKEN_SHARE)) > most_tokens
                or len(batch[0]) - len(row) > self._costs.call_tokens
            ):
                yield batch
                batch = []
            batch.append(row)
        if batch:
            yield batch

    def _read(
        self, rows: list[Tokens], starts: dict[Tokens, int], cache: Any, most_tokens: int
    ) -> Iterator[tuple[Tokens, bool, Any]]:
        """Yield each row, whether it followed a prefix, and its logits from its start on. All begin with the cache."""
        cached = cache.get_seq_length() if cache is not None else 0
        for shared, group in self._split(rows, starts, cached):
            if shared > cached:
                # Without a config it keeps every position, also in a sliding layer, and so can be cut back.
                longer = cache if cached else DynamicCache()
                self._logits([group[0][cached:shared]], longer, 1)
                yield from self._read(group, starts, longer, most_tokens)
                if cached:
                    cache.crop(cached - shared)
                continue
            for batch in self._batches(group, cached, most_tokens):
                first, prefix = min(map(starts.__getitem__, batch)), _FixedPrefix(cache) if cached else None
                logits = self._logits([row[cached:] for row in batch], prefix, len(batch[0]) - first)
                for row, of_row in zip(batch, logits, strict=True):
                    yield row, bool(cached), of_row[starts[row] - first : len(row) - first]

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _shared(self, requests: dict[int, Request], rows: dict[int, Tokens]) -> dict[bool, dict[int, Likelihood]]:
        """Return the results, by whether they followed a cached prefix."""
        by_row: dict[Tokens, list[int]] = {}
        for at in requests:
            by_row.setdefault(rows[at], []).append(at)
        starts = {row: len(row) - max(len(requests[at][2]) for at in same) for row, same in by_row.items()}
        batch_size = self._lm.batch_size if isinstance(self._lm.batch_size, int) else 1
        most_tokens = max(self._costs.batch_tokens, batch_size * max(map(len, by_row)))
        found: dict[bool, dict[int, Likelihood]] = {False: {}, True: {}}
        for row, has_prefix, logits in self._read(sorted(by_row), starts, None, most_tokens):
            logprobs = torch.log_softmax(logits, -1, dtype=self._lm.softmax_dtype)
            for at in by_row[row]:
                ending = torch.tensor(requests[at][2], device=logprobs.device)
                own = logprobs[-len(ending) :]
                total, is_greedy = own.gather(1, ending[:, None]).sum(), (own.argmax(-1) == ending).all()
                found[has_prefix][at] = float(total), bool(is_greedy)
        return found

    def _disagreement(self, request: Request, found: Likelihood) -> str | None:
        """Score a request as the harness does, and say by how much that differs if rounding does not explain it."""
        ((expected, _),) = self._plain([request], disable_tqdm=True, override_bs=1)
        dtypes = [self._lm.model.dtype, self._lm.mixed_precision_dtype, self._lm.softmax_dtype]
        dtypes += [torch.bfloat16] * hasattr(self._lm.model, "_original_forward")  # a trainer's mixed precision
        rounding = max(_ROUNDING.get(dtype, _COARSEST_ROUNDING) for dtype in dtypes if dtype)
        if abs(found[0] - expected) <= rounding * math.sqrt(len(request[2]) + 1) or found[0] == expected:
            return None
        return f"sharing it changed a log-likelihood by {abs(found[0] - expected):.2g}"

    def _checked(self, requests: dict[int, Request], rows: dict[int, Tokens]) -> dict[int, Likelihood]:
        """Share prefixes, and return nothing if that fails or differs.

        A fault may show only past some length, so the longest and the shortest request are checked whenever none
        before was as long.
        """
        try:
            found = self._shared(requests, rows)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            self._give_up(f"it cannot go on from a cached prefix ({error_line(error)})")
            return {}
        for has_prefix, results in found.items():
            by_length = sorted(results, key=lambda at: len(rows[at]))
            if results and (longest := len(rows[by_length[-1]])) > self._longest_checked[has_prefix]:
                self._longest_checked[has_prefix] = longest
                for at in {by_length[-1], by_length[0]}:
                    if cause := self._disagreement(requests[at], results[at]):
                        self._give_up(cause)
                        return {}
        return found[False] | found[True]

    def __call__(self, requests: list[Request], **options: Any) -> list[Likelihood]:
        rows = dict(enumerate(map(self._row, requests)))
        fitting = {at: each for at, each in enumerate(requests) if 0 < len(each[2]) <= len(rows[at]) <= self._longest}
        found = self._checked(fitting, rows) if fitting else {}
        if others := [at for at in rows if at not in found]:
            found |= zip(others, self._plain([requests[at] for at in others], **options), strict=True)
        return [found[at] for at in rows]
