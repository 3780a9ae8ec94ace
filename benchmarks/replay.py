"""Put the prompts of a real harness log to another model, and write its answers as a log. Needs torch and transformers.

    python -m benchmarks.replay MODEL OUT [--bits 4] [--tasks tinyArc ...]

The harness reads an item's prompt once for each option. Here it is read once, which a small machine can afford.
"""

import argparse
import copy
import json
import os
import re
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

SOURCE = Path(os.environ.get("SHARED", "../shared")) / "logs" / "gpt2"
TASKS = ["tinyTruthfulQA", "tinyWinogrande", "tinyMMLU", "tinyArc", "tinyHellaswag", "tinyGSM8k"]
GROUP = 32
NEW_TOKENS = 256
BATCH = 10
ANSWERS = {"strict-match": r"#### (-?[0-9.,]+)", "flexible-extract": r"-?[$0-9.,]{2,}|-?[0-9]+"}


def quantise(model, bits):
    """Round each group of weights in the blocks to the nearest of 2**bits levels."""
    for layer in model.base_model.modules():
        if isinstance(layer, torch.nn.Linear):
            groups = layer.weight.data.view(-1, GROUP)
            low = groups.amin(1, keepdim=True)
            step = (groups.amax(1, keepdim=True) - low).clamp(min=1e-12) / (2**bits - 1)
            groups.copy_(((groups - low) / step).round() * step + low)


class Model:
    def __init__(self, name, bits):
        self.network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left", truncation_side="left")
        self.tokenizer.pad_token = self.tokenizer.eos_token
        self.window = self.network.config.max_position_embeddings
        if bits:
            quantise(self.network, bits)

    def _tokens(self, text):
        return self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids

    def likelihoods(self, context, endings):
        before = self._tokens(context)
        afters = [self._tokens(context + ending)[len(before) :] for ending in endings]
        before = before[-(self.window + 1 - max(map(len, afters))) :]
        read = self.network(torch.tensor([before]), use_cache=True, logits_to_keep=1)
        for after in afters:
            logits = read.logits[0]
            if len(after) > 1:
                rest = self.network(torch.tensor([after[:-1]]), past_key_values=copy.deepcopy(read.past_key_values))
                logits = torch.cat([logits, rest.logits[0]])
            yield float(logits.log_softmax(-1)[range(len(after)), after].sum())

    def replies(self, prompts, stops):
        room = {"truncation": True, "max_length": self.window - NEW_TOKENS}
        batch = self.tokenizer(prompts, return_tensors="pt", padding=True, **room)
        written = self.network.generate(
            **batch, max_new_tokens=NEW_TOKENS, do_sample=False, stop_strings=stops[:1], tokenizer=self.tokenizer
        )
        texts = self.tokenizer.batch_decode(written[:, batch.input_ids.shape[1] :], skip_special_tokens=True)
        return [re.split("|".join(map(re.escape, stops)), text)[0] for text in texts]


def choose(model, row):
    requests = [(request["arg_0"], request["arg_1"]) for request in row["arguments"].values()]
    contexts = dict.fromkeys(context for context, _ in requests)
    logprobs = np.array(
        [x for context in contexts for x in model.likelihoods(context, [b for a, b in requests if a == context])]
    )
    doc, answers = row["doc"], [[str(value), "False"] for value in logprobs]
    if "mc2_targets" in doc:
        shares = np.exp(logprobs - logprobs.max())
        score = {"acc": float(shares @ doc["mc2_targets"]["labels"] / shares.sum())}
    elif "sentence" in doc:
        lengths = [doc["sentence"].index("_") + len(doc[option]) for option in ("option1", "option2")]
        score = {"acc_norm": float((logprobs / lengths).argmax() == int(doc["answer"]) - 1)}
    else:
        score = {"acc_norm": float((logprobs / [len(end) - 1 for _, end in requests]).argmax() == int(row["target"]))}
    return row | {"resps": [[answer] for answer in answers], "filtered_resps": answers} | score


def solve(model, rows):
    requests = [row["arguments"]["gen_args_0"] for row in rows if row["filter"] == "strict-match"]
    prompts, stops = [request["arg_0"] for request in requests], requests[0]["arg_1"]["until"]
    replies = [text for at in range(0, len(prompts), BATCH) for text in model.replies(prompts[at : at + BATCH], stops)]
    for row in rows:
        reply = replies[row["doc_id"]]
        matches = re.findall(ANSWERS[row["filter"]], reply) or ["[invalid]"]
        answer = matches[0 if row["filter"] == "strict-match" else -1]
        right = re.sub("[,$]", "", answer) == row["target"].rpartition("#### ")[2].replace(",", "")
        yield row | {"resps": [[reply]], "filtered_resps": [answer], "exact_match": float(right)}


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--bits", type=int)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    given = parser.parse_args()
    model = Model(given.model, given.bits)
    given.out.mkdir(parents=True, exist_ok=True)

    (path,) = SOURCE.glob("results_*")
    results = json.loads(path.read_bytes())
    arguments = {"pretrained": given.model} | ({"quantization": f"{given.bits}-bit"} if given.bits else {})
    config = {"model": "hf", "model_args": arguments, "model_num_parameters": model.network.num_parameters()}
    of_model = {"results": {}, "config": config, "model_name": given.model, "max_length": model.window}
    (given.out / path.name).write_text(json.dumps({key: results[key] for key in ("n-shot", "configs")} | of_model))
    for task in given.tasks:
        (path,) = SOURCE.glob(f"samples_{task}_2*")
        rows = list(map(json.loads, path.read_bytes().splitlines()))
        answered = solve(model, rows) if "exact_match" in rows[0] else (choose(model, row) for row in rows)
        (given.out / path.name).write_text("".join(json.dumps(row) + "\n" for row in answered))
        print(given.model, task, flush=True)


if __name__ == "__main__":
    main()
