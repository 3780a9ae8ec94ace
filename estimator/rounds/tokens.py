"""A served model's tokens, as the harness's `hf` backend would make them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from estimator.errors import InputError
from estimator.notices import one_line
from estimator.rounds.server import RETRIES, RequestError, Server

_SAMPLE = [{"role": "user", "content": "Hello there."}]
Messages = list[dict[str, str]]


class Tokenizer:
    """Asks the server, as vLLM and SGLang allow. Where that fails, or a tokenizer is named, it uses transformers."""

    def __init__(self, server: Server, name: str, arguments: Mapping[str, Any]) -> None:
        self._server, self._name, self._arguments = server, name, arguments
        self._adds_special_tokens = arguments.get("add_bos_token") is not False

    def _ask(self, route: str, **content: Any) -> dict[str, Any]:
        return self._server.send(route, {"model": self._name, **content}, retries=RETRIES)

    @cached_property
    def _is_on_server(self) -> bool:
        request = {"model": self._name, "prompt": _SAMPLE[0]["content"]}
        return "tokenizer" not in self._arguments and bool(self._server.optional("/tokenize", request).get("tokens"))

    @property
    def is_at_hand(self) -> bool:
        """Whether there is one without looking for it by the model's name."""
        return self._is_on_server or "tokenizer" in self._arguments

    @cached_property
    def _local(self) -> Any:
        options = {name: self._arguments[name] for name in ("revision", "trust_remote_code") if name in self._arguments}
        options |= {"add_bos_token": True} if self._arguments.get("add_bos_token") else {}
        try:
            from transformers import AutoTokenizer

            return AutoTokenizer.from_pretrained(self._arguments.get("tokenizer", self._name), **options)
        except Exception as error:
            raise InputError(
                f"These tasks need the tokenizer of {self._name}. {self._server.root} does not give what they need of "
                f"it, and it did not load here ({one_line(str(error))}). Run `pip install transformers`, and add "
                f"tokenizer=OWNER/NAME to {self._server.flag_prefix}model_args."
            ) from error

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        if self._is_on_server:
            return list(self._ask("/tokenize", prompt=text, add_special_tokens=add_special_tokens)["tokens"])
        return self._local.encode(text, add_special_tokens=add_special_tokens)

    @cached_property
    def added_bos(self) -> list[int]:
        """The tokens that are put before every text."""
        text = _SAMPLE[0]["content"]
        whole, plain = self._encode(text, self._adds_special_tokens), self._encode(text, False)
        return whole[: whole.index(plain[0])] if plain[0] in whole else []

    def encode(self, text: str, add_special_tokens: bool | None = None) -> list[int]:
        """Return a text's tokens. By default the BOS token comes first, unless a chat template has put it there."""
        tokens = self._encode(text, self._adds_special_tokens if add_special_tokens is None else add_special_tokens)
        count = len(self.added_bos)
        return tokens[count:] if tokens[: 2 * count] == 2 * self.added_bos else tokens

    @cached_property
    def start_token(self) -> int:
        """What stands for an empty prompt: the BOS token, or else the EOS token."""
        if self._is_on_server:
            told = self._server.optional("/tokenizer_info")
            if tokens := self.added_bos or self._encode(told.get("bos_token") or told.get("eos_token") or "", False):
                return tokens[0]
        return self._local.eos_token_id if self._local.bos_token_id is None else self._local.bos_token_id

    def _chat_on_server(self, messages: Messages, **options: bool) -> tuple[str, list[int]]:
        tokens = self._ask("/tokenize", messages=messages, **options)["tokens"]
        reply = self._ask("/detokenize", tokens=tokens, skip_special_tokens=False)
        return reply.get("prompt") or reply["text"], tokens

    @cached_property
    def _has_template_on_server(self) -> bool:
        """Whether the server applies its template, and the text of that gives the same tokens again."""
        try:
            text, tokens = self._chat_on_server(_SAMPLE, add_generation_prompt=True) if self._is_on_server else ("", [])
        except (RequestError, LookupError):
            return False
        return bool(tokens) and self._encode(text, False) == tokens

    def apply_chat_template(self, messages: Messages, add_generation_prompt: bool = True) -> str:
        options = {"add_generation_prompt": add_generation_prompt, "continue_final_message": not add_generation_prompt}
        if self._has_template_on_server:
            return self._chat_on_server(messages, **options)[0]
        if not self._local.chat_template:
            raise InputError(f"{self._name} has no chat template. Leave out --apply_chat_template.")
        return self._local.apply_chat_template(messages, tokenize=False, **options)

    @cached_property
    def chat_template(self) -> str:
        """The template or, since a server does not give that, what it makes of a sample."""
        sample = self.apply_chat_template(_SAMPLE)
        return sample if self._has_template_on_server else str(self._local.chat_template)
