"""From a user's request to rounds that are ready to start. Whatever can be refused is refused here."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from estimator.answers import protocol
from estimator.benchmarks import Task
from estimator.benchmarks.builtin import SUITES
from estimator.deeper.order import check_seed
from estimator.deeper.settling import MAX_REPEATS
from estimator.deeper.verdict import Extent
from estimator.errors import InputError
from estimator.readers import read
from estimator.readers.logs.run_note import record_in
from estimator.rounds.backend import BackendModel
from estimator.rounds.baseline import (
    Extension,
    check_baseline,
    check_bos,
    check_logged_prompts,
    check_not_broken,
    decoding_of,
    passes_of,
    prompt_refusal,
    reach_of,
    replaces_hashed_texts,
)
from estimator.rounds.checks import (
    check_same_decoding,
    check_same_model,
    check_same_prompts,
    decoding_in_words,
)
from estimator.rounds.choosing import Choice, choose_questions, choose_suite, choose_tasks
from estimator.rounds.folder import Folder, opened
from estimator.rounds.goals import Items, Tolerance, first_count, ids_to_ask
from estimator.rounds.inheriting import as_baseline_was_asked, inherited_note, with_inherited
from estimator.rounds.keys import OPENAI_ADDRESS, without_secrets
from estimator.rounds.model import Model, Say
from estimator.rounds.model_run import ModelRun
from estimator.rounds.questions import Questions
from estimator.rounds.recheck import check_same_answers
from estimator.rounds.request import ModelFlags, Request
from estimator.rounds.served import BACKENDS, ServedModel
from estimator.rounds.server import CHAT_ROUTE, TEXT_ROUTE, Server
from estimator.rounds.token_limit import settle_generation
from estimator.runs import Run, identity

_OPENAI_CHAT = "openai-chat-completions"
# The harness's own clients, whose models are asked as with --url.
_ROUTES = {backend: route for route, backend in BACKENDS.items()} | {_OPENAI_CHAT: CHAT_ROUTE}


@dataclass(frozen=True)
class PreparedRun:
    """The models to ask, with the candidate last, and how far each benchmark may go."""

    request: Request
    """With what it has inherited from the baseline."""
    model_runs: list[ModelRun]
    limits: dict[str, Extent]
    stored_baseline: Run | None
    """A baseline whose model is not at hand."""
    baselines_questions: Questions | None

    def baseline(self, keep_replies: bool = False) -> Run:
        return self.stored_baseline or self.model_runs[0].run(keep_replies)


def _served(flags: ModelFlags, say: Say) -> ServedModel | None:
    """Return the model if it is behind an OpenAI-compatible address, which is then asked what it serves."""
    arguments = flags.arguments
    if flags.loaded:
        return None
    if flags.url and (secrets := list(filter(identity.is_secret, arguments))):
        raise InputError(
            f"Leave out the argument {secrets[0]}. Put the key in a variable, and name it with {flags.prefix}key-env."
        )
    if flags.url:
        server = Server(flags.url, flags.key_env, flags.prefix, arguments, say)
        return ServedModel(server, arguments | ({"model": flags.model} if flags.model else {}), say, checks_name=True)
    route = _ROUTES.get(str(flags.model))
    address = arguments.get("base_url", f"{OPENAI_ADDRESS}/v1" if flags.model == _OPENAI_CHAT else None)
    if not (route and address):
        return None
    server = Server(str(address), flags.key_env, flags.prefix, arguments, say)
    server.route = route
    return ServedModel(server, arguments, say, checks_name=False)


def _probed(model: ServedModel | BackendModel, questions: Questions) -> Model:
    if isinstance(model, ServedModel):
        model.probe(questions.is_chat, questions.needs_likelihoods)
    else:
        model.probe(questions.needs_likelihoods, has_chat_replies=questions.is_chat and bool(questions.token_limit))
    return model


def _read_baseline(path: Path, request: Request, questions: Questions | None = None) -> Run:
    suite = questions.suite if questions and questions.is_calibrated and questions.suite.key not in SUITES else None
    is_for_verdict = questions is not None  # earlier reads only find out what to ask, and need no replies
    runs, options = [], dict[str, Any](seed=request.order_seed, metric=request.metrics, keep_replies=is_for_verdict)
    if questions and not questions.is_calibrated:
        with suppress(InputError):  # plain logs may hold other tasks too, and be read as a benchmark unless named
            runs = read(path, task=[task.full_task for task in questions.benchmarks], **options)
    runs = runs or read(path, suite=suite, **options)
    if len(runs) > 1:
        raise InputError(f"{path}: it holds {len(runs)} runs. Give the files of one as the baseline.")
    return runs[0]


def _choice(request: Request, prefer_chat: bool) -> Choice:
    """Return what the user named; by default the baseline's tasks, or else the suite that fits the model."""
    prompting = request.prompting
    if prompting.question_file:
        if prompting.num_fewshot or request.metrics:
            raise InputError("A question file takes no --num_fewshot or --metric. Use --prompt and --grader.")
        return choose_questions(prompting.question_file, prompting.grader, prompting.template)
    if prompting.grader or prompting.template is not None:
        raise InputError("--grader and --prompt are for a question file. Give it with --questions.")
    if request.tasks:
        return choose_tasks(request.tasks, prefer_chat)
    if request.suite or not request.baseline:
        return choose_suite(request.suite, prefer_chat)
    if record := record_in(request.baseline):
        if record["settings"]["--suite"] not in (None, *SUITES):
            raise InputError(f"{request.baseline}: it is a run of your own benchmarks. Give their files with --suite.")
        return choose_tasks(record["tasks"], record["settings"]["--suite"] == "chat")
    if _is_new(request.baseline) and request.baseline_model:
        return choose_suite((), prefer_chat)
    baseline = _read_baseline(request.baseline, request)
    benchmarks = [b for b in baseline.tasks.values() if b.key in baseline.benchmarks or b.key in baseline.left_out]
    return choose_tasks([benchmark.full_task for benchmark in benchmarks], baseline.suite.key == "chat")


def _is_new(path: Path) -> bool:
    """Return whether there is nothing at a path but hidden files."""
    return not path.is_file() and not any(path.glob("[!.]*"))


def _extension_folder(baseline: Path) -> Path:
    """Return the folder for the later items of a baseline that cannot be written to."""
    baseline = Path.cwd() if baseline == Path() else baseline
    return baseline.with_name(f"{baseline.stem if baseline.is_file() else baseline.name}-extended")


def _check_count(flag: str, given: int | None, title: str, needed: dict[str, int]) -> None:
    if given and given < needed[title]:
        raise InputError(f"{title} has no score before its {needed[title]} tiny items. Give {flag} at least that.")


def _most_repeats(request: Request, questions: Questions, task: Task, items: int) -> int:
    """Return how often so many of a task's items may be asked. Only a whole task goes round unless the user says."""
    if not questions.generation(task) or (task.is_question_file and not isinstance(request.goal, Items)):
        return 1
    return request.repeats or (MAX_REPEATS if items == task.size and not isinstance(request.goal, Items) else 1)


def _limits(request: Request, questions: Questions, stored: Run | None, say: Say) -> dict[str, Extent]:
    """Return the most items that each benchmark may get, and how often."""
    calibrated = [benchmark for benchmark in questions.benchmarks if benchmark.count]
    needed = {benchmark.title: first_count(benchmark) for benchmark in calibrated}
    count = request.goal.count if isinstance(request.goal, Items) else None
    if needed:
        # A cap must hold for every benchmark. A count may be raised for some, but not for all.
        _check_count("--max-items", request.max_items, max(needed, key=needed.__getitem__), needed)
        _check_count("--items", count, min(needed, key=needed.__getitem__), needed)
    if count and (longer := [f"{title} gets {items}" for title, items in needed.items() if items > count]):
        say(f"{', '.join(longer)} items, since the tiny ones come first.")
    limits = {}
    for benchmark in questions.benchmarks:
        counts = [len(ids_to_ask(benchmark, request.order_seed)), request.max_items]
        stored_passes = None
        if stored and (answers := stored.benchmarks.get(benchmark.key)):
            counts.append(reach_of(answers, request.order_seed))
            stored_passes = passes_of(answers)
        items = min(filter(None, counts))
        passes = _most_repeats(request, questions, benchmark, items)
        limits[benchmark.key] = Extent(items, min(passes, stored_passes or passes))
    if (request.repeats or 1) > 1 and (once := [b.title for b in questions.benchmarks if not questions.generation(b)]):
        say(f"{', '.join(once)}: each item is asked once, since log-likelihoods are not sampled.")
    return limits


def _recorded_limit(folder: Folder) -> int | None:
    return protocol.token_limit(folder.results["config"]["gen_kwargs"])


def _models_by_folder(request: Request) -> tuple[dict[Path, ModelFlags], Path | None]:
    """Return the models to ask by their folders, the candidate last, and the baseline's path if it is only read."""
    out, baseline, baseline_model = request.out, request.baseline, request.baseline_model
    if not baseline:
        return {out: request.model}, None
    if out.resolve().is_relative_to(baseline.resolve()) or baseline.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out}: it is the baseline's folder, or one lies in the other. Choose another --out.")
    if not baseline_model:
        if _is_new(baseline):
            remedy = "Make it first, or name its model with --baseline-url or --baseline-model."
            raise InputError(f"{baseline}: there is no baseline. {remedy}")
        return {out: request.model}, baseline
    if _is_new(baseline) or record_in(baseline):
        return {baseline: baseline_model, out: request.model}, None
    return {_extension_folder(baseline): baseline_model, out: request.model}, baseline


def _earlier_keys(request: Request) -> set[str]:
    """Return the keys of the tasks that the run's folder and its baseline already have answers to."""
    keys = {
        key for path in (request.out, request.baseline) if path for key in (record_in(path) or {}).get("prompts", ())
    }
    if request.baseline and request.baseline.is_file() and request.tasks:
        with suppress(InputError):
            keys.update(_read_baseline(request.baseline, request).benchmarks)
    return keys


def _questions(
    request: Request, served: dict[Path, ServedModel | None], has_chat_template: Callable[[], bool]
) -> Questions:
    """Load the tasks. They go through a chat template wherever the candidate can only be asked that way.

    A question file does wherever the candidate has one, unless its baseline was asked without.
    """
    candidate = served[request.out]
    is_endpoint = candidate.server.route != TEXT_ROUTE if candidate else "chat" in str(request.model.model)
    choice = _choice(request, is_endpoint or request.prompting.apply_chat_template)
    if any(benchmark.is_by_likelihood for benchmark in choice.benchmarks):
        for model in filter(None, served.values()):
            model.check_likelihoods()  # before the datasets are downloaded
    prompting = request.prompting
    if choice.own and not prompting.apply_chat_template:
        follows_baseline = bool(prompting.shots)  # only a baseline fills those in
        is_chat = is_endpoint or choice.own.has_messages or (not follows_baseline and has_chat_template())
        prompting = replace(prompting, apply_chat_template=is_chat)
    questions = Questions(
        choice, prompting, request.metrics, without_secrets(request.model.arguments), _earlier_keys(request)
    )
    is_for_base_models = all(benchmark.chat is False for benchmark in questions.benchmarks)
    takes_text_route = candidate and (questions.needs_likelihoods or is_for_base_models)
    questions.is_chat |= is_endpoint and not takes_text_route
    return questions


def _checked_baseline(path: Path, request: Request, questions: Questions) -> Run:
    if (record := record_in(path)) and (seed := record["settings"]["--seed"]) != request.order_seed:
        raise InputError(
            f"{path}: the baseline follows the order of seed {seed}, not {request.order_seed}. Give that --seed."
        )
    stored = _read_baseline(path, request, questions)
    is_flexible = isinstance(request.goal, Tolerance) and request.goal.flexible
    check_not_broken(stored, path, [benchmark.key for benchmark in questions.benchmarks], is_flexible)
    check_baseline(stored, path, questions, request.order_seed)
    return stored


def _baselines_questions(
    given: Request, request: Request, questions: Questions, stored: Run | None, load: Callable[[Request], Questions]
) -> Questions | None:
    """Return the tasks as the baseline was asked them: the candidate's, but for what the user gave otherwise.

    Refuse a stored baseline that differs in anything more. None stands for one whose texts are not known.
    """
    if not (path := request.baseline):
        return questions
    has_inherited = request is not given
    earlier = as_baseline_was_asked(given) if has_inherited else request
    is_own_folder = not stored or record_in(path)
    # Any other baseline does not tell all its flags, so the user may just have given them again.
    if earlier.prompting != request.prompting and (
        is_own_folder or (stored and prompt_refusal(stored, path, questions))
    ):
        is_only_read = not (is_own_folder or request.baseline_model)
        if stored and is_only_read and replaces_hashed_texts(stored, given.prompting, questions):
            return None
        questions = load(earlier)
    if stored and (refusal := prompt_refusal(stored, path, questions)):
        raise refusal
    return questions


def _settle_generation(model_runs: list[ModelRun], stored: Run | None, request: Request, say: Say) -> None:
    """Give each model its token limit. The candidate's is the baseline's, unless the user gives one."""
    *others, candidate = model_runs
    earlier = {each.folder.path: _recorded_limit(each.folder) for each in others if each.folder.record}
    if stored and request.baseline:
        earlier[request.baseline] = protocol.token_limit(stored.settings)
    if others and others[0].questions is not candidate.questions:
        settle_generation(others.pop().questions, [model_runs[0].model], earlier, say)
    if not others and protocol.token_limit(request.prompting.gen_kwargs):
        earlier = {}
    if candidate.folder.record:
        earlier[candidate.folder.path] = _recorded_limit(candidate.folder)
    settle_generation(candidate.questions, [each.model for each in (*others, candidate)], earlier, say)


def _check_models(model_runs: list[ModelRun], stored: Run | None, baseline: Path | None) -> None:
    """Refuse a model that is not the one whose answers it would add to."""
    for model_run in model_runs:
        check_same_model(model_run.folder, model_run.model)
    if len(model_runs) < 2:
        return
    model = model_runs[0].model
    if stored and stored.model != (name := identity.public_name(model.name)):
        raise InputError(
            f"{baseline}: it holds the answers of {stored.name}, not of {name}. If both are the same, add --same-model."
        )
    # One address often serves the baseline first and the candidate later, under one name.
    is_alike = model.identity == model_runs[1].model.identity and model_runs[0].questions.asks_as(
        model_runs[1].questions
    )
    if is_alike and (stored or model_runs[0].folder.record):
        raise InputError(
            f"{baseline}: the candidate itself would extend it, since both are named alike. Serve the baseline at "
            "another address or, to compare a model with itself, add --same-model."
        )


def _check_decoding(model_runs: list[ModelRun], stored: Run | None, stored_path: Path | None, say: Say) -> None:
    """Refuse a model that would decode otherwise than its earlier answers, and tell of a candidate that does."""
    for model_run in model_runs:
        if (earlier := model_run.folder.decoding) is not None:
            check_same_decoding(model_run.folder.path, earlier, model_run.model)
    *others, candidate = (model_run.model for model_run in model_runs)
    if stored and stored_path and others:
        check_same_decoding(stored_path, decoding_of(stored), others[0])
    baseline = others[0].decoding if others else decoding_of(stored) if stored else candidate.decoding
    if candidate.sent and baseline != candidate.decoding:
        say(
            f"The baseline decodes with {decoding_in_words(baseline)}, and the candidate with "
            f"{decoding_in_words(candidate.decoding)}. Their difference will not be the models' alone."
        )


def _notes(flags: ModelFlags, folder: Folder, request: Request) -> dict[str, Any]:
    """Return what a folder records of its model besides the identity. It keeps a step or a label that it has."""
    notes = {name: folder.record.get(name) for name in ("step", "label")}
    if flags is request.model:
        if None not in (notes["step"], request.step) and notes["step"] != request.step:
            raise InputError(f"{folder.path}: it holds the answers of step {notes['step']}. Give each step a folder.")
        notes |= {
            name: value for name, value in (("step", request.step), ("label", request.label)) if value is not None
        }
    return notes | {"flags": flags.public}


@contextmanager
def prepared(given: Request, say: Say) -> Iterator[PreparedRun]:
    """Lock the folders, load the tasks and models, and check that all fit together."""
    request = with_inherited(given)
    seed, (flags_by_folder, stored_path) = check_seed(request.order_seed), _models_by_folder(request)
    with ExitStack() as stack:
        folders = {path: stack.enter_context(opened(path)) for path in flags_by_folder}
        served = {path: _served(flags, say) for path, flags in flags_by_folder.items()}
        for model in filter(None, served.values()):
            stack.callback(model.close)

        @cache
        def model_for(path: Path) -> ServedModel | BackendModel:
            flags = flags_by_folder[path]
            return served[path] or BackendModel(str(flags.model), flags.arguments, flags.key_env, say, flags.loaded)

        load = partial(_questions, served=served, has_chat_template=lambda: model_for(request.out).has_chat_template)
        questions = load(request)
        stored = _checked_baseline(stored_path, request, questions) if stored_path else None
        baselines = _baselines_questions(given, request, questions, stored, load)
        asked = dict.fromkeys(folders, baselines or questions) | {request.out: questions}
        limits = _limits(request, questions, None if request.baseline_model else stored, say)
        for path, folder in folders.items():
            check_same_prompts(folder, asked[path], seed)
        if note := inherited_note(given, request, questions):
            say(note)
        if questions.own and request.goal == Items():
            request = replace(request, goal=Items(questions.own.task.size))

        notes = {path: _notes(flags, folders[path], request) for path, flags in flags_by_folder.items()}
        model_runs = [
            ModelRun(_probed(model_for(path), asked[path]), asked[path], folder, seed, notes[path])
            for path, folder in folders.items()
        ]
        if stored_path and stored:
            check_bos(stored, stored_path, model_runs[-1].model)
        if stored_path and stored and baselines:
            check_logged_prompts(stored, stored_path, baselines, model_runs[-1].model, say)
        _settle_generation(model_runs, stored, request, say)
        if not request.is_same_model:
            _check_models(model_runs, stored, request.baseline)
        _check_decoding(model_runs, stored, stored_path, say)
        if stored and request.baseline_model:
            model_runs[0], stored = Extension(model_runs[0], stored), None
        tolerances = {model_runs[-1]: request.goal.tolerance} if isinstance(request.goal, Tolerance) else {}
        for model_run in model_runs:
            where = stored_path if stored_path and isinstance(model_run, Extension) else model_run.folder.path
            check_same_answers(model_run, where, request.is_same_model, tolerances.get(model_run), say)
        yield PreparedRun(request, model_runs, limits, stored, baselines)
