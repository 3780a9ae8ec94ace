"""The harness's model object for an OpenAI-compatible server. Each response comes with its receipt.

The harness's own client keeps no finish reason, leaves out the BOS token, and loses a whole round if one request fails.
"""

import json
from collections.abc import Mapping
from typing import Any

from lm_eval.api.model import TemplateLM
from lm_eval.models.api_models import JsonChatStr, create_image_prompt

from estimator.answers import protocol, reasoning
from estimator.answers.replies import FAILURE_REASONS
from estimator.errors import InputError
from estimator.notices import one_line
from estimator.readers.logs.values import as_mapping, as_mappings
from estimator.rounds.model import END_OF_REASONING, Likelihood, Model, Receipt
from estimator.rounds.parameters import Parameters, stop_strings
from estimator.rounds.server import CHAT_ROUTE, ITEM_PATIENCE_SECONDS, RETRIES, TEXT_ROUTE, RequestError, Server
from estimator.rounds.tokens import Messages, Tokenizer

LIKELIHOOD_PARAMETERS = {"temperature": 0, "max_tokens": 1, "logprobs": 1, "echo": True}


def choice_in(reply: Mapping[str, Any]) -> Mapping[str, Any]:
    choice = next(iter(as_mappings(reply.get("choices"))), {})
    if not (choice.get("message") or "text" in choice or choice.get("finish_reason")):
        raise RequestError("the reply holds no completion", 200)
    return choice


def text_of(choice: Mapping[str, Any]) -> str:
    """Return a reply's text, without the reasoning that the server has set apart."""
    message = as_mapping(choice.get("message"))
    content = message.get("content") or message.get("refusal") or choice.get("text") or ""
    if isinstance(content, str):
        return content
    return "".join(str(part.get("text") or "") for part in as_mappings(content) if part.get("type", "text") == "text")


def _has_reasoning_apart(choice: Mapping[str, Any]) -> bool:
    message = as_mapping(choice.get("message"))
    parts = as_mappings(message.get("content"))
    return any(map(message.get, ("reasoning", "reasoning_content"))) or any("thinking" in part for part in parts)


def _receipt_of(reply: Mapping[str, Any], finish_reason: str | None = None) -> Receipt:
    counts = map(as_mapping(reply.get("usage")).get, ("prompt_tokens", "completion_tokens"))
    prompt_tokens, completion_tokens = (count if type(count) is int else None for count in counts)
    return Receipt(finish_reason, prompt_tokens, completion_tokens)


class Endpoint(TemplateLM):  # type: ignore[misc]
    MULTIMODAL = True

    def __init__(
        self, model: Model, server: Server, route: str, parameters: Parameters, tokens: Tokenizer | None
    ) -> None:
        """Join a model to its route. Without `tokens`, prompts go as text."""
        super().__init__()
        self._model, self._server, self._route, self._parameters = model, server, route, parameters
        self._tokens: Any = tokens
        self.may_reason = False
        """Whether replies are a chat model's, and so may hold reasoning."""

    @property
    def eot_token_id(self) -> int:
        return self._tokens.start_token

    @property
    def tokenizer_name(self) -> str:
        return ""

    def tok_encode(self, string: str, add_special_tokens: bool | None = None) -> list[int]:
        return self._tokens.encode(string, add_special_tokens)

    def apply_chat_template(self, chat_history: Messages, add_generation_prompt: bool = True) -> Any:
        if self._route == CHAT_ROUTE:
            return JsonChatStr(json.dumps(chat_history, ensure_ascii=False))
        return self._tokens.apply_chat_template(chat_history, add_generation_prompt)

    def chat_template(self, _: bool) -> str:
        return "" if self._route == CHAT_ROUTE else self._tokens.chat_template

    def _cut_to_window(self, tokens: list[int], new_tokens: int) -> list[int]:
        return tokens[-max(window - new_tokens, 1) :] if (window := self._model.window) else tokens

    def payload_for(self, prompt: Any, settings: Mapping[str, Any], media: Any = None) -> dict[str, Any]:
        """Return the request that generates a reply."""
        parameters = self._parameters.of(settings)
        if self._route == CHAT_ROUTE:
            messages = json.loads(prompt.prompt)
            images = media and media["visual"][: self._model.arguments.get("max_images", 1)]
            asked = {"messages": create_image_prompt(images, messages) if images else messages}
        elif self._tokens:
            new_tokens = (protocol.token_limit(parameters) or 0) + 1
            asked = {"prompt": [self._cut_to_window(self.tok_encode(prompt), new_tokens)]}
        else:
            asked = {"prompt": prompt}
        return {"model": self._model.name, **asked, **parameters}

    def _send(self, route: str, payload: Mapping[str, Any]) -> dict[str, Any]:
        return self._server.send(route, payload, self._model.arguments["timeout"], RETRIES, ITEM_PATIENCE_SECONDS)

    def withholds_stops_after(self, choice: Mapping[str, Any], payload: Mapping[str, Any]) -> bool:
        """Send no more stop strings if they went to a model that reasons, and return whether that was so."""
        if not (self.may_reason and "stop" in payload):
            return False
        is_inside = END_OF_REASONING in self._model.arguments or reasoning.is_opened_in(text_of(choice))
        if is_inside or _has_reasoning_apart(choice):
            self._parameters.sends_stops = False
            return True
        return False

    def _generate(self, request: Any) -> tuple[str, Receipt]:
        reply = self._send(self._route, payload := self.payload_for(*request.args))
        choice = choice_in(reply)
        text, reason = text_of(choice), "error" if choice.get("error") else choice.get("finish_reason")
        if str(reason).lower().startswith(FAILURE_REASONS):
            raise RequestError(f"the server withheld the reply ({one_line(str(reason))})", 400)
        if self.withholds_stops_after(choice, payload):
            return self._generate(request)
        if self.may_reason:
            text = self._model.cut_reasoning(text.lstrip() if _has_reasoning_apart(choice) else text)
        # A server takes few stop strings or none, and some leave the one that matched in the reply.
        stops = [] if self.may_reason and reasoning.is_opened_in(text) else stop_strings(request.args[1])
        ends = [text.index(stop) for stop in stops if stop in text]
        return text[: min(ends, default=None)], _receipt_of(reply, "stop" if ends else reason)

    def _loglikelihood_tokens(self, requests: list[Any], **_: Any) -> list[tuple[Likelihood, Receipt]]:
        ((_, context, ending),) = requests
        tokens = self._cut_to_window(context + ending, 1)
        reply = self._send(TEXT_ROUTE, {"model": self._model.name, "prompt": [tokens], **LIKELIHOOD_PARAMETERS})
        logprobs, span = choice_in(reply)["logprobs"], slice(max(len(tokens) - len(ending), 1), len(tokens))
        if len(logprobs["token_logprobs"]) not in (len(tokens), len(tokens) + 1):
            raise RequestError("the reply has not one log-probability for each token", 400)
        values, tops = logprobs["token_logprobs"][span], logprobs["top_logprobs"][span]
        is_greedy = all(value == max(top.values()) for value, top in zip(values, tops, strict=True))
        return [((sum(values), is_greedy), _receipt_of(reply))]

    def generate_until(self, requests: list[Any]) -> list[tuple[str, Receipt]]:
        return list(map(self._generate, requests))

    def loglikelihood(self, requests: list[Any]) -> list[tuple[Likelihood, Receipt]]:
        return super().loglikelihood(requests, disable_tqdm=True)

    def answer(self, request: Any) -> tuple[Any, Receipt]:
        """Send one request of any kind. Raises RequestError if it gets no usable reply."""
        try:
            return getattr(self, request.request_type)([request])[0]
        except (InputError, RequestError):
            raise
        except Exception as error:
            raise RequestError(f"the reply could not be read ({type(error).__name__})", 400) from error

    def loglikelihood_rolling(self, requests: list[Any]) -> list[float]:
        raise InputError("A server is not asked for the perplexity of whole texts. Use --model hf, or another task.")
