"""`tinyboard run` on real servers with one small model: llama.cpp, LiteLLM's proxy, Ollama and `transformers serve`.

`make real-servers` installs what this needs, apart from those programs.
"""

import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import torch
from tokenizers.processors import TemplateProcessing
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.real_models import MODEL, RUNS, WORK, free_port, gguf, main, repeat_words_flags, served, started
from leaderboard.reports import markdown
from tests.support.logs import rows_of
from tests.support.server_profiles import Vllm

LONG_REPLIES = ("--tasks", "gsm8k", "--num_fewshot", 0, "--gen_kwargs", "max_gen_toks=96", "--keep-going")
PROXY_KEY = ("--key-env", "LITELLM_MASTER_KEY")


def run(folder, *flags):
    """Return the JSON of a run, or None if it was refused, and its lines other than progress."""
    command = [sys.executable, "-m", "leaderboard", "run", "--out", RUNS / folder, "--json", *flags]
    process = subprocess.run(list(map(str, command)), cwd=WORK, capture_output=True, text=True)
    lines = [line for line in process.stderr.splitlines() if " items, " not in line]
    print(f"{folder}: status {process.returncode}", *lines, sep="\n  ", file=sys.stderr, flush=True)
    return json.loads(process.stdout or "null"), "\n".join(lines)


def responses(folder):
    return {row["doc_id"]: row["resps"] for row in rows_of(next((RUNS / folder).glob("samples_*")))}


def proxied(url):
    port, config = free_port(), WORK / "litellm.json"
    backend = {"model": "openai/smol", "api_base": url, "api_key": "none"}
    config.write_text(json.dumps({"model_list": [{"model_name": "smol", "litellm_params": backend}]}))
    command = ["litellm", "--config", config, "--host", "127.0.0.1", "--port", port]
    os.environ[PROXY_KEY[1]] = f"sk-{secrets.token_hex(32)}"
    return started(command, port, "health/liveliness", LITELLM_LOCAL_MODEL_COST_MAP="True")


def ollama(stack):
    """Return the address of an Ollama with the model as `usual`, and without a penalty as `neutral`."""
    port = free_port()
    variables = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": str(WORK / "ollama")}
    url = stack.enter_context(started(["ollama", "serve"], port, **variables))
    template = (
        "{{ if not .System }}<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
        "<|im_end|>\n{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
        "<|im_start|>assistant\n"
    )
    for name, line in (("usual", ""), ("neutral", "PARAMETER repeat_penalty 1")):
        (WORK / "Modelfile").write_text(f'FROM {gguf("f16")}\nTEMPLATE """{template}"""\n{line}\n')
        subprocess.run(
            ["ollama", "create", name], cwd=WORK, env=os.environ | variables, check=True, capture_output=True
        )
    return url


def alike():
    """The same 100 items on each server. llama.cpp's second start has a penalty, which the requests must undo."""
    task, rows, port = repeat_words_flags(), [], free_port()
    serve = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--dtype", "float32", "--port", port]
    with ExitStack() as stack:
        with_penalty, of_ollama = stack.enter_context(served("f16", "--repeat-penalty 1.3")), ollama(stack)
        servers = {
            "llama.cpp": (stack.enter_context(served("f16", "")),),
            "llama.cpp, --repeat-penalty 1.3": (with_penalty,),
            "LiteLLM in front of that": (stack.enter_context(proxied(with_penalty)), *PROXY_KEY),
            "transformers serve": (stack.enter_context(started([*serve, "--host", "127.0.0.1"], port)),),
            "Ollama, repeat_penalty 1": (of_ollama, "--model", "neutral"),
            "Ollama": (of_ollama, "--model", "usual"),
        }
        for number, (name, flags) in enumerate(servers.items()):
            (content, _), (again, _) = (run(f"alike/{number}", "--url", *flags, *task) for _ in range(2))
            same = len([at for at, reply in responses(f"alike/{number}").items() if reply == responses("alike/0")[at]])
            score = content["runs"][0]["benchmarks"]["repeat_words"]["raw"]
            rows.append([name, f"{100 * score:.0f}", str(same), "Yes" if again else "Refused"])
    print(markdown.table(["Server", "Right", "Replies as llama.cpp's", "Carries on"], rows), flush=True)


def shared_window():
    """Five examples and a reply fit a window of 2,048 once, but not four times."""
    flags = ("--tasks", "gsm8k", "--gen_kwargs", "max_gen_toks=96", "--keep-going")
    with served("Q8_0", "--ctx-size 2048", port := free_port()) as url:
        content, _ = run("shared_window", "--url", url, *flags)
    lines = (WORK / f"server-{port}.log").read_text().splitlines()
    failures = sum("send_error" in line and "Context size has been exceeded" in line for line in lines)
    print(f"Requests that overflowed: {failures}. Unanswered: {content['run']['folders'][0]['unanswered']}", flush=True)


def new_weights():
    """Behind the proxy, which reports no file, the server starts again with the same weights or with others."""
    port, rows = free_port(), []
    with proxied(f"http://127.0.0.1:{port}/v1") as url:
        for task, flags in (("words", repeat_words_flags()), ("long", LONG_REPLIES)):
            for slots in ("", "--parallel 1"):
                folder, outcomes = f"new_weights/{task}{len(slots)}", []
                for precision, runs in (("f16", 3), ("f16", 2), ("Q8_0", 1), ("Q4_0", 1)):
                    with served(precision, slots, port):
                        for _ in range(runs):
                            content, lines = run(folder, "--url", url, *PROXY_KEY, *flags)
                            asked = content and content["run"]["folders"][0]["items_rechecked"]
                            outcomes.append(
                                f"on, {asked}" if content else f"refused, {lines.split(': of ')[1].split()[0]}"
                            )
                rows.append(
                    [task, slots or "default", "; ".join(outcomes[1:3]), "; ".join(outcomes[3:5]), *outcomes[5:]]
                )
    print(markdown.table(["Task", "Slots", "Same process", "Started again", "Q8_0", "Q4_0"], rows), flush=True)


class RealVllm(Vllm):
    """vLLM's routes around a real model. As there, token ids are used as they come."""

    listing, lock = (("max_model_len", 8192),), threading.Lock()

    def other_route(self, path, payload):
        if path == "/tokenize" and "messages" in payload:
            text = self.tokenizer.apply_chat_template(payload["messages"], add_generation_prompt=True, tokenize=False)
            return {"tokens": self.tokenizer.encode(text, add_special_tokens=False)}
        if path == "/tokenize":
            special = payload.get("add_special_tokens", True)
            return {"tokens": self.tokenizer.encode(payload["prompt"], add_special_tokens=special)}
        return {"prompt": self.tokenizer.decode(payload["tokens"])} if path == "/detokenize" else None

    def _likelihoods(self, payload):
        prompt = payload["prompt"]
        tokens = self.tokenizer.encode(prompt) if isinstance(prompt, str) else prompt[0]
        with self.lock, torch.no_grad():
            table = self.model(torch.tensor([tokens])).logits[0].log_softmax(-1)
        tops = table.max(-1).values.tolist()
        values = [None, *table[range(len(tokens) - 1), tokens[1:]].tolist(), tops[-1]]
        logprobs = {"token_logprobs": values, "top_logprobs": [None, *({"x": top} for top in tops)]}
        return 200, {"choices": [{"text": "", "logprobs": logprobs}]}


def bos():
    """The model's own tokenizer adds no BOS token, so a copy of it does, as Gemma's and Llama's do."""
    folder, rows = WORK / "with-bos", []
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"),
        AutoTokenizer.from_pretrained(MODEL),
    )
    first = (tokenizer.bos_token, tokenizer.bos_token_id)
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(f"{first[0]} $A", special_tokens=[first])
    model.save_pretrained(folder), tokenizer.save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert tokenizer.encode("A")[0] == first[1]
    url = RealVllm(None, model=model, tokenizer=tokenizer).url
    ways = {"The server's": "", "tokenizer=": f"tokenizer={folder}", "add_bos_token=False": "add_bos_token=False"}
    for template in ((), ("--apply_chat_template",)):
        flags, name = ("--tasks", "winogrande", "--num_fewshot", 1, *template), f"bos/{len(template)}"
        run(f"{name}-hf", "--model", "hf", "--model_args", f"pretrained={folder},dtype=float32", *flags)
        for number, (way, arguments) in enumerate(ways.items()):
            run(f"{name}-{number}", "--url", url, "--model_args", arguments, *flags)
            by_hf, by_url = responses(f"{name}-hf"), responses(f"{name}-{number}")
            pairs = (pair for at in by_hf for pair in zip(by_hf[at], by_url[at], strict=True))
            gap = max(abs(float(one[0][0]) - float(other[0][0])) for one, other in pairs)
            rows.append([way, "Yes" if template else "No", f"{gap:.1g}"])
            assert gap < 1e-3 or "False" in arguments
    print(markdown.table(["Tokenizer", "Chat template", "Largest difference from hf"], rows), flush=True)


if __name__ == "__main__":
    main(alike, shared_window, new_weights, bos, programs=("ollama", "litellm"))
