"""Take the chosen metadata from a `results*.json`. Keys, paths and prompts stay behind."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from estimator.answers.invocation import Invocation
from estimator.answers.protocol import CHAT_GENERATION, USUAL_REQUEST_SEED, is_sampling, is_sampling_forced
from estimator.notices import one_line
from estimator.readers.files import filenames
from estimator.readers.files.sources import Origin
from estimator.readers.logs import run_note
from estimator.readers.logs.groups import Group, groups_in
from estimator.readers.logs.invocation import DEFAULT_SEEDS, invocation_of
from estimator.readers.logs.setup import CONFIG_KEYS, named_entry, names_in
from estimator.readers.logs.values import as_mapping, number
from estimator.runs import identity
from estimator.runs.identity import Details, concealed, public_name, public_setting

# What the harness makes up for a model that no argument names.
_INVENTED = re.compile(r"[a-z0-9]{8}")
_GENERATION_ARGUMENTS = re.compile(r"max_gen|think|temperature|top_[pk]")
# The harness's own metrics that it averages, unless a task says otherwise.
_MEANS = ("acc", "acc_norm", "exact_match")
# How far a task's figure may lie from the mean of its rows, if it is that mean.
MAX_MEAN_ERROR = 1e-3
_BACKEND_OF_CLASS = {
    "HFLM": "hf",
    "VLLM": "vllm",
    "SGLangLM": "sglang",
    "GGUFLM": "gguf",
    "LocalCompletionsAPI": "local-completions",
    "LocalChatCompletion": "local-chat-completions",
    "OpenAICompletionsAPI": "openai-completions",
    "OpenAIChatCompletion": "openai-chat-completions",
}


@dataclass(frozen=True, eq=False)
class ResultsFile:
    origin: Origin
    model: str | None
    details: Details
    step: int | None
    label: str | None
    file_size: int | None
    settings: dict[str, str]
    generation: dict[str, str]
    """Settings that change generated text only."""
    identity: dict[str, Any]
    """What tells models apart, private paths included. A fact that this harness version does not report is absent."""
    seeds: tuple[str, ...]
    """The harness's, the backend's, the requests', the order's, and any that its folder's name has."""
    request_seed: str | None
    """What the backend sends a server with every request that has no seed of its own."""
    is_sampling_forced: bool
    """Whether the backend or the server samples whatever the settings say."""
    item_marks: dict[str, str]
    """By task, the checksums that `tinyboard run` made of its items."""
    question_file: run_note.QuestionFileNote | None
    time: float | None
    shots: dict[str, int]
    configs: dict[str, dict[str, Any]]
    figures: Mapping[str, Any]
    chat_template: bool | None
    is_chat_endpoint: bool
    system_instruction: bool
    window: int | None
    is_window_chosen: bool
    invocation: Invocation
    sizes: dict[str, int]
    """Each task's number of items, however many were run."""
    counts: dict[str, int]
    """Each task's number of items that were run, where the file tells."""
    groups: dict[str, Group]
    directions: Mapping[str, Any]
    """By task and metric, whether higher is better."""
    has_chat_settings: bool
    """Whether stock tasks were run as `tinyboard items` says for a chat benchmark."""

    def raw_figure(self, task: str, metric: str, *filters: str | None) -> float | None:
        figures = as_mapping(self.figures.get(task))
        value = next((figures[key] for name in (*filters, "none") if (key := f"{metric},{name}") in figures), None)
        return number(value) if isinstance(value, int | float) else None

    def figure(self, task: str, metric: str, filters: tuple[str, ...] = ("strict-match",)) -> float | None:
        value = self.raw_figure(task, metric, *filters)
        return value if value is not None and 0 <= value <= 1 else None

    def lost_logs(self, tasks: Iterable[str], logged: Iterable[str | None]) -> set[str]:
        """Return those of the tasks that were run, but are not among the logged ones."""
        return {task for task in tasks if self.counts.get(task, self.sizes.get(task))} - set(logged)

    def rank_of_metric(self, task: str) -> Callable[[str], int]:
        """Return a key that sorts a task's metrics as its configuration lists them."""
        names = names_in(self.configs.get(task, {}), "metric_list", "metric")
        return lambda name: names.index(name) if name in names else len(names)

    def filters_of(self, task: str) -> list[str]:
        """Return the names of a task's filters, in the order in which the harness applies them."""
        listed = names_in(self.configs.get(task, {}), "filter_list", "name")
        keys = (str(key) for key in as_mapping(self.figures.get(task)))
        return list(dict.fromkeys(map(str, listed or [key.partition(",")[2] for key in keys if "," in key])))

    def metric_facts(self, task: str, metric: str) -> tuple[Any, Any]:
        """Return how a task aggregates a metric, and whether higher is better. Either is None if unknown."""
        entry = named_entry(self.configs.get(task, {}), "metric_list", "metric", metric)
        direction = entry.get("higher_is_better", as_mapping(self.directions.get(task)).get(metric))
        return entry.get("aggregation") or ("mean" if metric in _MEANS else None), direction


def is_results(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("results"), Mapping) and "doc_id" not in value


def _word(value: Any) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(r"\w[\w.+/-]{0,79}", value, re.ASCII) else None


def _count(value: Any, most: int) -> int | None:
    return value if type(value) is int and 0 <= value <= most else None


def _sample_counts(content: Mapping[str, Any], which: str) -> dict[str, int]:
    given = ((task, as_mapping(counts).get(which)) for task, counts in as_mapping(content.get("n-samples")).items())
    return {str(task): count for task, count in given if _count(count, 2**31) is not None}  # type: ignore[misc]


def _arguments(given: Any) -> dict[str, str]:
    if isinstance(given, str):
        pairs = (pair.split("=", 1) for pair in given.split(",") if "=" in pair)
        return {key.strip(): value.strip() for key, value in pairs}
    return {str(key): str(value) for key, value in as_mapping(given).items()}


def _public(settings: Mapping[str, Any]) -> dict[str, str]:
    return dict([public_setting(name, value) for name, value in settings.items()][: identity.MAX_SETTINGS])


def _name(content: Mapping[str, Any], arguments: Mapping[str, str]) -> str | None:
    given = [name for key in identity.NAME_ARGUMENTS if (name := arguments.get(key))]
    logged = content.get("model_name")
    if isinstance(logged, str) and logged and (logged in given or not _INVENTED.fullmatch(logged)):
        return logged
    return given[0] if given else None


def _backend_and_object_name(content: Mapping[str, Any], config: Mapping[str, Any]) -> tuple[str, str | None]:
    """Return the backend and, for a run of `simple_evaluate` on a model object, the name that the object gave.

    In place of the backend, the harness then writes the name or path of a transformers model, or else the class.
    """
    given, source = config.get("model"), content.get("model_source")
    is_object = source == "CUSTOM" or config.get("model_args", "") is None or "/" in str(given)
    if not is_object or not isinstance(given, str):
        return _word(given) or _word(source) or "", None
    if given in _BACKEND_OF_CLASS or given in _BACKEND_OF_CLASS.values():
        return _BACKEND_OF_CLASS.get(given, given), None
    return ("hf", given) if "model_num_parameters" in config or "/" in given else (_word(given) or "", None)


def _prompting(content: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    template = content.get("chat_template") or content.get("chat_template_sha")
    instruction = content.get("system_instruction") or content.get("system_instruction_sha")
    seed = config.get("fewshot_seed")
    prompting = {
        "system_prompt": instruction and concealed(instruction),
        "chat_template": template and concealed(template),
        "fewshot_seed": seed if type(seed) is int and seed != DEFAULT_SEEDS["fewshot_seed"] else None,
    }
    return {name: value for name, value in prompting.items() if value or (value == 0 and name == "fewshot_seed")}


def read_results(content: Mapping[str, Any], origin: Origin) -> ResultsFile:
    config, record = as_mapping(content.get("config")), as_mapping(content.get(run_note.KEY))
    arguments = _arguments(config.get("model_args"))
    backend, object_name = _backend_and_object_name(content, config)
    name = _name(content, arguments) or object_name or None
    sha = _word(config.get("model_sha")) or identity.cached_revision(name or "")
    revision = _word(config.get("model_revision")) or _word(arguments.get("revision"))
    dtype = _word(str(config.get("model_dtype") or arguments.get("dtype") or "").removeprefix("torch."))
    dtype = None if dtype == "auto" else dtype
    quantised = [f"{bits}-bit" for bits in (4, 8) if arguments.get(f"load_in_{bits}bit", "").lower() == "true"]

    settings = identity.answer_changing(arguments, name)
    generation = {key: settings.pop(key) for key in list(settings) if _GENERATION_ARGUMENTS.search(key)}
    generation |= _arguments(config.get("gen_kwargs"))
    # The plug-in's chat tasks have these settings built in, so they make no other run.
    if has_chat_settings := generation.get("until") == "[]":
        generation = dict(pair for pair in generation.items() if pair not in _arguments(CHAT_GENERATION).items())
    given = settings.pop("window", "")
    window = _count(content.get("max_length"), 10**9) or (int(given) if re.fullmatch(r"\d{1,9}", given) else None)
    # Hashed already, so these are not hidden again.
    prompting = {key: str(value).lower() for key, value in _prompting(content, config).items()}
    if (question_file := run_note.question_file_in(record)) and question_file.prompts:
        prompting["prompt"] = question_file.prompts
    optional = {key: value for key, value in (("window", window), ("backend", backend)) if value}
    paths = [arguments.get(key) for key in ("peft", "lora_local_path", "subfolder", "gguf_file")]
    if (step := _count(record.get("step"), 10**12)) is None:
        step = identity.step_in([*paths, name, arguments.get("revision"), revision, origin.folders])
    facts: dict[str, Any] = {
        "name": public_name(name) if identity.cached_revision(name or "") and name else name,
        "revision": revision or "main",
        "sha": sha,
        "dtype": dtype,
        # Where the harness does not say what it used, asking for something differs from not asking.
        "asked_dtype": None if config.get("model_dtype") else [dtype],
        "asked_window": None if content.get("max_length") else [window],
        "step": [step],
        "settings": {key: value.lower() if len(value) < 6 else value for key, value in settings.items()} | prompting,
    }

    configs = {str(task): as_mapping(task_config) for task, task_config in as_mapping(content.get("configs")).items()}
    shots = {task: task_config.get("num_fewshot") for task, task_config in configs.items()}
    shots |= as_mapping(content.get("n-shot"))
    versions = as_mapping(content.get("versions"))
    of_tasks = [as_mapping(each.get("generation_kwargs")) for each in configs.values()]
    samples = any(map(is_sampling, [generation, *of_tasks]))  # otherwise a folder's seed is likelier that of training
    seeds = [
        *re.findall(r"(?i)(?<![^/])seed[-_= ]?(\d+)(?![^/])", origin.folders if samples else ""),
        *(config.get(name, usual) for name, usual in DEFAULT_SEEDS.items()),
        *(each.get("seed") for each in (arguments, generation)),
        as_mapping(record.get("settings")).get("--seed") or None,
        *sorted({str(each.get("seed")) for each in of_tasks} - {"None"}),
    ]
    stamp, date = filenames.stamp_of(origin.path), content.get("date")
    # An API's template is logged as "". Releases too old to log their version wrote that without a template too.
    is_endpoint = "chat" in backend.lower() or (content.get("chat_template") == "" and "lm_eval_version" in content)
    has_template = "chat_template" in prompting or is_endpoint
    # What `simple_evaluate` returns lacks the keys that tell of a template.
    is_template_told = has_template or "lm_eval_version" not in content or "model_source" in content
    if has_template and (any(shots.values()) or not shots):  # otherwise there are no turns to tell apart
        facts["multiturn"] = bool(content.get("fewshot_as_multiturn"))
        prompting |= {"multiturn": "true"} if facts["multiturn"] else {}
    sends_seed = backend.endswith("completions") and "seed" in (as_mapping(record.get("sent")) or ["seed"])
    return ResultsFile(
        origin=origin,
        model=public_name(name) if name else None,
        details=Details(
            revision=sha or revision,
            precision=quantised[0] if quantised else dtype,
            parameters=_count(config.get("model_num_parameters"), 10**15) or None,
            harness_version=_word(content.get("lm_eval_version")),
        ),
        step=step,
        label=one_line(str(record.get("label") or ""), 80) or None,
        file_size=_count(as_mapping(record.get("model")).get("file size"), 10**15) or None,
        settings=_public(settings | optional) | prompting,
        generation=_public(generation),
        identity={key: value for key, value in (facts | optional).items() if value is not None},
        seeds=tuple(map(str, seeds)),
        request_seed=arguments.get("seed", str(USUAL_REQUEST_SEED)) if sends_seed else None,
        is_sampling_forced=is_sampling_forced(backend, name) or "temperature" in as_mapping(record.get("decoding")),
        item_marks={key: marks for key, marks in as_mapping(record.get("item_marks")).items() if type(marks) is str},
        question_file=question_file,
        time=filenames.time_of(stamp) if stamp else date if isinstance(date, int | float) else None,
        shots={task: count for task, value in shots.items() if (count := _count(value, 1000)) is not None},
        configs={
            task: {key: task_config[key] for key in CONFIG_KEYS if key in task_config}
            | {"version": versions.get(task, as_mapping(task_config.get("metadata")).get("version"))}
            for task, task_config in configs.items()
        },
        figures=content["results"],
        chat_template=has_template if is_template_told else None,
        is_chat_endpoint=is_endpoint,
        system_instruction="system_prompt" in prompting,
        window=window,
        is_window_chosen=bool(given),
        invocation=invocation_of(
            content,
            config,
            backend=backend,
            model_args=arguments or ({"pretrained": object_name} if object_name else {}),
            gen_kwargs=_arguments(config.get("gen_kwargs")),
            revision=sha or _word(arguments.get("revision")),
            has_template=has_template,
        ),
        sizes={task: size for task, size in _sample_counts(content, "original").items() if size},
        counts=_sample_counts(content, "effective"),
        groups=groups_in(content),
        directions=as_mapping(content.get("higher_is_better")),
        has_chat_settings=has_chat_settings and has_template,
    )
