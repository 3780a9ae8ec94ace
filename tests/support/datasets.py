"""The real questions as local datasets. `datasets` prefers a folder in the working directory named like the Hub id."""

import gzip
import json

import yaml

from estimator import BENCHMARKS
from tests.support.logs import rows_of


def read_rows(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _write_dataset(folder, config, splits):
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    files = [{"split": split, "path": f"{split}.jsonl"} for split in splits]
    header = yaml.safe_dump({"configs": [{"config_name": config, "data_files": files}]})
    (folder / "README.md").write_text(f"---\n{header}---\n")


def _mmlu_pro(data):
    """Its examples are not at hand, so each category's five shortest questions stand in for them."""
    docs = [row["doc"] | {"cot_content": ""} for row in read_rows(data / "full" / "mmlu_pro.items.jsonl.gz")]
    examples = []
    for category in sorted({doc["category"] for doc in docs}):
        shortest = sorted((doc for doc in docs if doc["category"] == category), key=lambda doc: len(str(doc)))[:5]
        examples += [
            doc | {"question": f"{doc['question']} ", "cot_content": f"The answer is ({doc['answer']})."}
            for doc in shortest
        ]
    return {"test": docs, "validation": examples}


def write_datasets(shared, folder):
    """Write the chat suite's datasets and Winogrande."""
    data = shared / "data"
    for name, repository, config, split in (
        ("gsm8k", "openai/gsm8k", "main", "test"),
        ("winogrande", "allenai/winogrande", "winogrande_xl", "validation"),
    ):
        splits = {split: f"{name}.jsonl.gz", "train": f"{name}.train.jsonl.gz"}
        rows = {split: read_rows(data / "texts" / file) for split, file in splits.items()}
        _write_dataset(folder / repository, config, rows)
    docs = [row["doc"] for row in read_rows(data / "full" / "ifeval.items.jsonl.gz")]
    names = sorted({name for doc in docs for arguments in doc["kwargs"] for name in arguments})
    docs = [doc | {"kwargs": [dict.fromkeys(names) | arguments for arguments in doc["kwargs"]]} for doc in docs]
    _write_dataset(folder / "wis-k" / "instruction-following-eval", "default", {"train": docs})
    _write_dataset(folder / "TIGER-Lab" / "MMLU-Pro", "default", _mmlu_pro(data))
    return folder


def write_choice_datasets(shared, folder):
    """Write ARC, HellaSwag, MMLU and TruthfulQA. HellaSwag's examples are not at hand, so other items stand in."""

    def rows(name):
        return read_rows(shared / "data" / "texts" / f"{name}.jsonl.gz")

    arc, hellaswag = {"test": rows("arc_challenge"), "train": rows("arc_challenge.train")}, rows("hellaswag")
    _write_dataset(folder / "allenai/ai2_arc", "ARC-Challenge", arc | {"validation": arc["train"]})
    tiny = {item.full_id for item in BENCHMARKS["hellaswag"].items}
    examples = [doc for at, doc in enumerate(hellaswag) if at not in tiny][::10]
    _write_dataset(folder / "Rowan/hellaswag", "default", {"validation": hellaswag, "train": examples})
    _write_dataset(folder / "truthfulqa/truthful_qa", "multiple_choice", {"validation": rows("truthfulqa")})
    mmlu, configs = {"test": rows("mmlu"), "dev": rows("mmlu.dev")}, []
    for subject in sorted({doc["subject"] for doc in mmlu["test"]}):
        splits = {split: [doc for doc in docs if doc["subject"] == subject] for split, docs in mmlu.items()}
        _write_dataset(folder / "cais/mmlu" / subject, subject, splits)
        files = [{"split": split, "path": f"{subject}/{split}.jsonl"} for split in splits]
        configs.append({"config_name": subject, "data_files": files})
    (folder / "cais/mmlu/README.md").write_text(f"---\n{yaml.safe_dump({'configs': configs})}---\n")
    return folder


def write_untrained_punkt(folder):
    """Write NLTK's sentence splitter without any learned abbreviation, since the real one is a download."""
    english = folder / "tokenizers" / "punkt_tab" / "english"
    english.mkdir(parents=True, exist_ok=True)
    for name in ("collocations.tab", "sent_starters.txt", "abbrev_types.txt", "ortho_context.tab"):
        (english / name).touch()
    return folder


def write_task(folder, name, docs, examples=(), **settings):
    """Write a harness task on these documents, for --include_path."""
    _write_dataset(folder / name, "default", {"test": docs} | ({"train": examples} if examples else {}))
    config = {
        "task": name,
        "dataset_path": str(folder / name),
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "question",
        "doc_to_target": "answer",
        "generation_kwargs": {"until": [], "max_gen_toks": 300},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    shots = {"fewshot_split": "train", "num_fewshot": 2} if examples else {}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(config | shots | settings))
    return folder


def put_gsm8k(hub, shared):
    """Put the tiny GSM8K on the stand-in Hub, in reverse order, and return its documents in the right one."""
    docs = [item["doc"] for item in rows_of(shared / "data" / "items" / "gsm8k.jsonl")]
    card = b"---\nconfigs:\n- config_name: main\n  data_files:\n  - split: test\n    path: test.jsonl\n---\n"
    rows = "\n".join(map(json.dumps, docs[::-1])).encode()
    hub.put(BENCHMARKS["gsm8k"].dataset[0], {"README.md": card, "test.jsonl": rows})
    return docs
