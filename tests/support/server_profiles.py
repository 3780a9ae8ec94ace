"""The scripted server as each real one behaves: what it lists, what it refuses, and in which words."""

import threading
import time

from tests.support.scripted_server import ScriptedServer, error, limit_of, prompt_tokens

OPENAI_PARAMETERS = {
    *("model", "messages", "prompt", "max_tokens", "max_completion_tokens", "temperature", "top_p", "seed", "stop"),
    *("frequency_penalty", "presence_penalty", "echo", "logprobs"),
}
PENALTIES = ("frequency_penalty", "presence_penalty")


def _unknown(payload):
    return [name for name in payload if name not in OPENAI_PARAMETERS]


class OpenAI(ScriptedServer):
    names, cap = ("gpt-chat", "gpt-other"), 4096

    def refuse(self, payload):
        if payload["model"] not in self.names:
            return error(404, f"The model `{payload['model']}` does not exist.", code="model_not_found")
        if unknown := _unknown(payload):
            return error(400, f"Unknown parameter: '{unknown[0]}'.", param=unknown[0])
        if not 0 < len(payload.get("stop", "x")) <= 4:
            return error(400, "Invalid 'stop': expected 1 to 4 sequences.", param="stop")
        if limit_of(payload) > self.cap:
            cause = f"max_tokens is too large: {limit_of(payload)}."
            return error(400, f"{cause} This model supports at most {self.cap} completion tokens.", param="max_tokens")
        return None


class OpenAIReasoning(OpenAI):
    names, cap = ("o3", "gpt-5"), 100_000

    def refuse(self, payload):
        if "max_tokens" in payload:
            cause = "Unsupported parameter: 'max_tokens' is not supported with this model."
            return error(400, f"{cause} Use 'max_completion_tokens' instead.", param="max_tokens")
        if payload.get("temperature", 1) != 1:
            cause = "Unsupported value: 'temperature' does not support 0 with this model."
            return error(400, f"{cause} Only the default (1) value is supported.", param="temperature")
        for name in payload.keys() & {"stop", *PENALTIES}:
            return error(400, f"Unsupported parameter: '{name}' is not supported with this model.", param=name)
        return super().refuse(payload)


class Claude(ScriptedServer):
    """Anthropic's compatible endpoint, with a recent model."""

    names = ("claude-a", "claude-b")

    def refuse(self, payload):
        if "temperature" in payload:
            return error(400, "`temperature` is deprecated for this model.", param=None)
        if any(not stop.strip() for stop in payload.get("stop", ())):
            return error(400, "stop_sequences: each stop sequence must contain non-whitespace", param=None)
        return None


class LiteLLM(ScriptedServer):
    """The proxy, in front of Anthropic."""

    names, listing = ("claude",), (("max_input_tokens", 200_000), ("max_output_tokens", 4096))

    def refuse(self, payload):
        if names := [name for name in ("seed", *PENALTIES) if name in payload]:
            cause = f"litellm.UnsupportedParamsError: anthropic does not support parameters: {names}"
        elif unknown := _unknown(payload):
            cause = f"litellm.BadRequestError: AnthropicException - {unknown[0]}: Extra inputs are not permitted"
        elif limit_of(payload) > 4096:
            cause = f"max_tokens: {limit_of(payload)} > 4096, which is the maximum allowed number of output tokens"
        else:
            return None
        return error(400, cause, param="None")


class Gemini(ScriptedServer):
    names = ("models/gemini-a", "models/gemini-b")

    def refuse(self, payload):
        names = [*_unknown(payload), *payload.keys() & {"seed", "frequency_penalty"}]
        causes = (f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.' for name in names)
        return (400, [error(400, "\n".join(causes))[1]]) if names else None


class Mistral(ScriptedServer):
    """On Azure, with a model that thinks."""

    def refuse(self, payload):
        names = [*_unknown(payload), *payload.keys() & {"seed"}]
        causes = [{"loc": ["body", name], "msg": "Extra inputs are not permitted"} for name in names]
        return (422, {"detail": causes}) if names else None

    def finished(self, text, payload):
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Is it 7?"}]}
        return [thinking, {"type": "text", "text": super().finished(text, payload)}]


class OpenRouter(ScriptedServer):
    names = ("openai/gpt-chat", "lab/chat")
    listing = (("context_length", 128_000), ("top_provider", {"max_completion_tokens": 16_384}))

    def refuse(self, payload):
        if limit_of(payload) >= 16:
            return None
        raw = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 8 instead."
        return error(400, "Provider returned error", metadata={"raw": raw})


class HubRouter(ScriptedServer):
    """It takes a policy or a provider after a name."""

    names = ("lab/chat", "lab/other")

    def refuse(self, payload):
        is_known = payload["model"].partition(":")[0] in self.names
        return None if is_known else error(400, f"The requested model '{payload['model']}' does not exist.")


class Vllm(ScriptedServer):
    """Each byte is a token. The model's own files name a penalty, which spoils its answers."""

    listing, has_likelihoods = (("owned_by", "vllm"), ("max_model_len", 32_768)), True
    bos, has_tokenizer_info = "\1", False

    def template(self, messages):
        return self.bos + "".join(f"<{message['role']}>{message['content']}" for message in messages) + "<assistant>"

    def detokenized(self, payload):
        return {"prompt": bytes(payload["tokens"]).decode()}

    def other_route(self, path, payload):
        if path == "/tokenize" and "messages" in payload:
            return {"tokens": [*self.template(payload["messages"]).encode()]}
        if path == "/tokenize":
            return {"tokens": [*(self.bos * payload.get("add_special_tokens", True) + payload["prompt"]).encode()]}
        if path == "/detokenize":
            return self.detokenized(payload)
        return {"eos_token": "\2"} if path == "/tokenizer_info" and self.has_tokenizer_info else None

    def refuse(self, payload):
        return super().refuse(payload) if payload["model"] in self.names else error(404, "The model does not exist.")

    def finished(self, text, payload):
        return super().finished(text, payload) if payload.get("repetition_penalty") == 1 else "Something else."


class Sglang(Vllm):
    listing = (("owned_by", "sglang"), ("max_model_len", 32_768))

    def detokenized(self, payload):
        text = bytes(payload["tokens"]).decode()
        return {"text": text.replace("\1", "") if payload.get("skip_special_tokens", True) else text}

    def refuse(self, payload):
        return None


class LlamaCpp(ScriptedServer):
    """Started with a --repeat-penalty. With `is_shared`, as without --parallel, four slots share its window."""

    listing, n_ctx, is_shared = (("meta", {"size": 1}),), 4096, True

    def __init__(self, *arguments, **options):
        self.in_flight, self.most_in_flight, self._lock = {}, 0, threading.Lock()
        super().__init__(*arguments, **options)

    def other_route(self, path, payload):
        properties = {"total_slots": 4, "default_generation_settings": {"n_ctx": self.n_ctx}, "model_path": "a.gguf"}
        return {"/props": properties, "/tokenize": {"tokens": []}}.get(path)

    def finished(self, text, payload):
        return super().finished(text, payload) if payload.get("repeat_penalty") == 1 else "Something else."

    def generate(self, payload):
        with self._lock:
            self.in_flight[id(payload)] = own = {"tokens": prompt_tokens(payload) + limit_of(payload)}
            self.most_in_flight = max(self.most_in_flight, len(self.in_flight))
            if self.is_shared and sum(each["tokens"] for each in self.in_flight.values()) > self.n_ctx:
                for each in self.in_flight.values():
                    each["failed"] = True
        time.sleep(0.05)
        with self._lock:
            del self.in_flight[id(payload)]
        if "failed" in own:
            self.refused.append(payload)
            return error(500, "Context size has been exceeded.")
        return super().generate(payload)


class Ollama(ScriptedServer):
    """It tells its window only once the model is loaded, and never refuses a prompt that is too long."""

    size = None
    names, n_ctx, digest, version, parameters = ("chat:latest",), 4096, "aa", "0.33.0", ""
    loaded_as = None
    """Another model with the same weights, which was loaded first, with a shorter window."""

    def other_route(self, path, payload):
        own = {"name": self.names[0], "digest": self.digest, "size": self.size, "details": {"parameter_size": "8B"}}
        loaded = [{"name": "small:latest", "details": {"parameter_size": "1B"}, "context_length": 256}]
        if self.loaded_as:
            loaded += [
                own | {"name": self.loaded_as, "digest": "ff", "context_length": self.n_ctx if self.probes else 256}
            ]
        elif self.probes:
            loaded += [own | {"context_length": self.n_ctx}]
        routes = {"tags": {"models": [own]}, "ps": {"models": loaded}, "version": {"version": self.version}}
        return (routes | {"show": {"parameters": self.parameters}}).get(path.removeprefix("/api/"))


class TransformersServe(ScriptedServer):
    """It leaves the stop string that matched in the reply."""

    def refuse(self, payload):
        unknown = set(_unknown(payload))
        return (422, {"detail": f"Unexpected fields in the request: {unknown}"}) if unknown else None

    def finished(self, text, payload):
        ends = [text.index(stop) + len(stop) for stop in payload.get("stop", ()) if stop in text]
        return text[: min(ends, default=None)]
