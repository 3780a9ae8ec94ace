"""`tinyboard run` against each real server's profile."""

import json
import random
import time

import pytest

import estimator
from estimator.rounds import server as server_module
from estimator.rounds.model import PROBE_QUESTION
from tests.running.conftest import add, kept_in, refusal
from tests.support import server_profiles as real
from tests.support.logs import rows_of
from tests.support.processes import unwrapped
from tests.support.scripted_server import error, question_of, token_logprobs

GSM8K, SUMS, STOPPED = ("--tasks", "gsm8k"), ("--tasks", "sums"), ("--tasks", "stopped_sums")
SEED, STOP, LIMIT = "no seed", "no stop strings", "max_completion_tokens for max_tokens"
# Each with the name to ask for, and what the run must say that it changed.
PROFILES = {
    real.OpenAI: ("gpt-chat", []),
    real.OpenAIReasoning: ("o3", [LIMIT, "temperature 1", STOP]),
    real.Claude: ("claude-a", ["no temperature", STOP]),
    real.LiteLLM: ("claude", [SEED]),
    real.Gemini: ("gemini-a", [SEED]),
    real.Mistral: ("lab/chat", [SEED]),
    real.OpenRouter: ("openai/gpt-chat", ["a limit of at least 16 tokens"]),
    real.HubRouter: ("lab/chat:cheapest", []),
    real.Vllm: ("lab/chat", []),
    real.Sglang: ("lab/chat", []),
    real.LlamaCpp: ("lab/chat", []),
    real.Ollama: ("chat", []),
    real.TransformersServe: ("lab/chat", []),
}


def results_in(folder):
    return json.loads(next(folder.glob("results_*")).read_bytes())


def rows_in(folder):
    return rows_of(next(folder.glob("samples_*")))


def figures_in(content):
    (figures,) = content["runs"][0]["benchmarks"].values()
    return figures


def parameters_of(payload):
    return {name: value for name, value in payload.items() if name not in ("model", "messages", "seed")}


@pytest.mark.parametrize("profile", PROFILES, ids=lambda profile: profile.__name__)
def test_each_server_gives_the_models_score_and_what_was_sent_is_recorded(ask, serve, tmp_path, profile):
    def goes_on(question):
        return add(question) + ("\n\nNext" if int(add(question)) % 2 else "END")

    (name, changes), server = PROFILES[profile], serve(goes_on, profile)
    content, lines = ask(server, tmp_path, *STOPPED, "--model", name)
    figures, sent, is_forced = figures_in(content), results_in(tmp_path)["tinyboard"]["sent"], "temper" in str(changes)
    assert (figures["raw"], figures["sampled"], set(server.questions.values())) == (1, is_forced, {1})
    assert figures["departures"] == ["chat_endpoint", *["forced_sampling"] * is_forced]
    assert all(payload["messages"] == server.probes[0]["messages"] for payload in server.refused)
    for payload in (server.probes[-1], *server.requests):
        assert parameters_of(payload) == parameters_of(sent) and ("seed" in payload) == ("seed" in sent)
    told = [line.partition(" gets ")[2].rstrip(".") for line in lines.splitlines() if "refused the usual" in line]
    assert [change.partition(" (")[0] for line in told for change in line.split("; ")] == changes
    logged = rows_in(tmp_path)[0]["arguments"]["gen_args_0"]["arg_1"]
    assert logged.get("temperature", 0) == sent.get("temperature")
    assert logged["max_gen_toks"] == sent.get("max_tokens", 8)


def test_a_forced_temperature_gives_each_repeat_a_seed_and_the_gate_names_it(ask, serve, run, tmp_path):
    ask(serve(add), tmp_path / "a", *SUMS)
    (tmp_path / "a.json").write_text(run("score", tmp_path / "a", "--json").out)
    for baseline in ("a", "a.json"):
        server, gate = serve(add, real.OpenAIReasoning), ("--baseline", tmp_path / baseline, "--tolerance", 30)
        content, lines = ask(server, tmp_path / f"b-{baseline}", "--model", "o3", *gate)
        assert "The baseline decodes with the tasks' own settings, and the candidate with temperature 1" in lines
        assert "also differ in the decoding" in content["gate"]["reason"]
        assert len({payload["seed"] for payload in server.requests}) == len(server.requests)


def test_two_servers_that_force_the_temperature_are_not_said_to_differ(ask, serve, tmp_path):
    ask(serve(add, real.Claude), tmp_path / "a", *SUMS, "--model", "claude-a")
    gate = ("--baseline", tmp_path / "a", "--tolerance", 30)
    content, lines = ask(serve(add, real.OpenAIReasoning), tmp_path / "b", "--model", "o3", *gate)
    assert "models' alone" not in lines + content["gate"]["reason"]


def test_greedy_and_forced_answers_never_share_a_folder(ask, serve, tmp_path):
    ask(serve(add, names=["o3"]), tmp_path, *SUMS, "--items", 10)
    printed = ask(serve(add, real.OpenAIReasoning), tmp_path, *SUMS, "--model", "o3", "--same-model", status=2)
    assert "now decodes with temperature 1" in refusal(printed)


def test_repeats_count_on_a_server_that_takes_no_seed(ask, serve, tmp_path):
    rng = random.Random(0)
    server = serve(lambda question: add(question) if rng.random() < 0.97 else "0", real.LiteLLM)
    content, lines = ask(server, tmp_path, "--tasks", "sampled_sums", "--repeats", 4)
    assert figures_in(content)["repeats"] == 4 and "copy" not in lines
    assert not any("seed" in row["arguments"]["gen_args_0"]["arg_1"] for row in rows_in(tmp_path))


def test_the_harnesss_openai_client_is_not_sampled_for_a_digit_in_the_name(ask, serve, tmp_path):
    server = serve(add, names=["Qwen2.5"])
    model = ("--model", "openai-chat-completions", "--model_args", f"model=Qwen2.5,base_url={server.url}")
    assert not figures_in(ask(None, tmp_path, *model, *STOPPED)[0])["sampled"]
    assert {payload["temperature"] for payload in server.requests} == {0}


def test_a_users_own_parameter_is_never_dropped(ask, serve, tmp_path):
    server, flags = serve(add, real.TransformersServe), (*STOPPED, "--gen_kwargs")
    assert "Change repetition_penalty in" in refusal(ask(server, tmp_path, *flags, "repetition_penalty=1.2", status=2))
    assert "with top_k=None" in refusal(ask(server, tmp_path, *flags, "top_k=5", status=2))
    ask(server, tmp_path, *flags, "top_k=None")
    ask(other := serve(add), tmp_path / ".b", *flags, "repetition_penalty=1.2")
    assert other.requests[0]["repeat_penalty"] == other.requests[0]["repetition_penalty"] == 1.2


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("top_p=0.9", "`temperature` and `top_p` cannot both be specified for this model."),
        ("temperature=1.5", "temperature: range: 0..1"),
        ("max_gen_toks=20", "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_the_users_own_choice_is_named_and_the_temperature_left_alone(ask, serve, tmp_path, setting, words):
    server = serve(add)
    server.refuse = lambda _: error(400, words)
    remedy = refusal(ask(server, tmp_path, *STOPPED, "--gen_kwargs", setting, status=2)).rpartition("). ")[2]
    assert setting.partition("=")[0] in remedy and len({payload["temperature"] for payload in server.refused}) == 1


@pytest.mark.parametrize("is_apart", [False, True])
@pytest.mark.parametrize("shows_at_first", [False, True])
def test_a_stop_string_does_not_end_a_models_reasoning(ask, serve, tmp_path, is_apart, shows_at_first):
    def generate(payload):
        if (question := question_of(payload)) == PROBE_QUESTION and not shows_at_first:
            return 200, {"choices": [{"message": {"content": "5"}}]}
        answer = "5" if question == PROBE_QUESTION else add(question)
        text = server.finished(f"<think>Let me see.\n\nIt is so.</think>\n\n{answer}\n\nMore?", payload)
        thought, _, content = text[7:].partition("</think>")
        message = {"reasoning_content": thought, "content": content} if is_apart else {"content": text}
        return 200, {"choices": [{"message": message, "finish_reason": "stop"}]}

    server = serve()
    server.generate = generate
    assert figures_in(ask(server, tmp_path, *STOPPED)[0])["raw"] == 1


def test_a_refusal_that_names_nothing_or_everything_leaves_the_temperature_alone(ask, serve, tmp_path):
    for name, words in (("nothing", lambda _: "Bad request"), ("everything", json.dumps)):
        server = serve(add)
        server.refuse = lambda payload, words=words: error(400, words(payload)) if "repeat_penalty" in payload else None
        assert not figures_in(ask(server, tmp_path / name, *STOPPED)[0])["sampled"]


@pytest.mark.parametrize(("profile", "name"), [(real.OpenAI, "gpt-chat"), (real.LiteLLM, "claude")])
def test_a_cap_on_the_reply_is_not_taken_for_the_window(ask, serve, tmp_path, profile, name):
    server, flags = serve(profile=profile), (*GSM8K, "--model", name)
    for chosen in (("--gen_kwargs", "max_gen_toks=5000"),) * 2 + ((),):
        assert "at most 4,096 tokens" in ask(server, tmp_path / "b", *flags, *chosen)[1]
    assert {payload["max_tokens"] for payload in server.requests} == {4096}
    assert results_in(tmp_path / "b")["config"]["model_args"].get("max_length") in (None, 200_000)
    ask(serve(), tmp_path / "a", *GSM8K)
    gate = ("--baseline", tmp_path / "a", "--tolerance", 2)
    assert "max_gen_toks=4096" in refusal(ask(server, tmp_path / "c", *flags, *gate, status=2))


@pytest.mark.parametrize(
    "words",
    [
        "`max_tokens` must be less than or equal to `2048`",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 2048]",
        "maxOutputTokens value of 8192 but the supported range is from 1 (inclusive) to 2049 (exclusive).",
    ],
)
def test_a_cap_is_read_in_other_words_too(ask, serve, tmp_path, words):
    server = serve()
    server.refuse = lambda payload: error(400, words) if payload["max_tokens"] > 2048 else None
    ask(server, tmp_path, *GSM8K)
    assert {payload["max_tokens"] for payload in server.requests} == {2048} and server.probes[0]["repeat_penalty"] == 1


def test_a_name_need_not_be_listed_unless_the_server_answers_under_any(ask, serve, tmp_path):
    ask(server := serve(add, real.HubRouter), tmp_path / "a", *STOPPED, "--model", "lab/chat:provider")
    assert {payload["model"] for payload in server.requests} == {"lab/chat:provider"}
    for profile in (real.HubRouter, real.LlamaCpp, real.Sglang):
        message = refusal(ask(server := serve(add, profile), tmp_path / "b", *STOPPED, "--model", "lab/cat", status=2))
        assert "has no model 'lab/cat'" in message and "one of: 'lab/chat'" in message and not server.requests


@pytest.mark.parametrize(
    "refused",
    [
        {"content": None, "finish_reason": "content_filter"},
        {"content": "10", "finish_reason": "content_filter"},
        {"content": "", "finish_reason": "content_filter: PROHIBITED_CONTENT"},
        (200, {"choices": [{"message": {"content": "10"}, "finish_reason": None, "error": {"code": 502}}]}),
        error(400, "The prompt was filtered.", code="content_filter"),
        error(403, "Your input was flagged."),
        error(429, "Request too large for gpt-chat on tokens per min."),
        error(429, "Slow down."),
    ],
    ids=range(8),
)
def test_one_refused_item_is_unanswered_and_the_gate_still_decides(ask, serve, tmp_path, monkeypatch, refused):
    monkeypatch.setattr("estimator.rounds.endpoint.ITEM_PATIENCE_SECONDS", 0.05)
    first = estimator.item_order({"sums": 600})[0]
    ask(serve(add), tmp_path / "a", *SUMS)
    server = serve(lambda item: refused if item == f"{first[5:]} + 1000" else add(item), real.OpenRouter)
    content, lines = ask(server, tmp_path / "b", "--model", "lab/chat", "--baseline", tmp_path / "a", "--tolerance", 20)
    assert content["run"]["folders"][0]["unanswered"] == [first] and "no answer came for 1 item" in lines
    assert (content["differences"]["sums"]["value"], content["run"]["items"]) == (0, {"sums": 100})


def limited(server, count, seconds, *headers):
    """Let `count` requests through in each span of `seconds`."""
    start, passed = time.monotonic(), []

    def refuse(_):
        span = (time.monotonic() - start) // seconds
        return (*error(429, "Rate limit reached."), *headers) if passed.count(span) >= count else passed.append(span)

    server.refuse = refuse
    return server


@pytest.mark.parametrize("flags", [(), ("--model_args", "num_concurrent=16")], ids=["found", "given"])
def test_a_rate_limit_slows_the_run_and_loses_no_item(ask, serve, tmp_path, flags):
    # At the tests' first wait of a millisecond, a second is as long as eight minutes are otherwise.
    server = limited(serve(add), 12, 1)
    content, lines = ask(server, tmp_path, *STOPPED, *flags)
    assert figures_in(content)["deep"]["items"] == 30 and lines.count("limits the rate") == 1
    assert 0 < len(server.refused) < 60


def test_no_request_goes_before_the_time_that_the_server_asks_for(ask, serve, tmp_path):
    server = limited(serve(add), 20, 1, ("Retry-After", "1"))
    content, _ = ask(server, tmp_path, *STOPPED, "--model_args", "num_concurrent=4")
    assert figures_in(content)["deep"]["items"] == 30 and len(server.refused) <= 4


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (error(429, "You exceeded your current quota.", code="insufficient_quota"), "current quota"),
        ((*error(429, "Daily limit."), ("Retry-After", "80000")), "keeps limiting the rate"),
        (error(429, "Slow down."), "keeps limiting the rate"),
    ],
    ids=["quota", "a day", "for ever"],
)
def test_a_limit_that_does_not_lift_ends_the_run_with_its_answers(ask, serve, tmp_path, monkeypatch, failure, cause):
    monkeypatch.setattr("estimator.rounds.endpoint.ITEM_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(server_module.Server.send, "__defaults__", (*server_module.Server.send.__defaults__[:3], 0.2))
    server = serve(add)
    server.refuse = lambda _: failure if len(server.requests) >= 8 else None
    assert cause in refusal(ask(server, tmp_path, *STOPPED, status=3))
    assert len(kept_in(tmp_path)) == len(server.requests) >= 8


@pytest.mark.parametrize(("is_shared", "concurrency", "most_failures"), [(True, 1, 4), (False, 4, 0)])
def test_four_slots_are_filled_only_as_far_as_their_window_allows(
    ask, serve, tmp_path, is_shared, concurrency, most_failures
):
    server = serve(add, real.LlamaCpp, n_ctx=512, is_shared=is_shared)
    content, _ = ask(server, tmp_path, "--tasks", "bare_sums", "--items", 60)
    assert figures_in(content)["deep"]["items"] == 60 and len(server.refused) <= most_failures
    assert results_in(tmp_path)["config"]["model_args"]["num_concurrent"] == concurrency <= server.most_in_flight


@pytest.mark.parametrize("loaded_as", [None, "parent:latest"])
def test_ollamas_window_and_digest_are_read(ask, serve, tmp_path, loaded_as):
    short = serve(profile=real.Ollama, n_ctx=512, loaded_as=loaded_as)
    assert "window of 512 tokens is too short" in refusal(
        ask(short, tmp_path, *GSM8K, "--model_args", "max_length=9000", status=2)
    )
    ask(server := serve(profile=real.Ollama, loaded_as=loaded_as), tmp_path, *GSM8K)
    assert 2048 < server.probes[-1]["max_tokens"] == server.requests[0]["max_tokens"] < 4096
    server.size = 4_920_000_000  # a folder that did not record it carries on
    assert ask(server, tmp_path, *GSM8K, "--items", 110)[0]["runs"][0]["file_size"] == server.size
    server.digest = "bb"
    assert "its digest was 'aa', and is now 'bb'" in refusal(ask(server, tmp_path, *GSM8K, status=2))


@pytest.mark.parametrize(
    ("facts", "penalty"),
    [
        ({"version": "0.24.0"}, "1.1"),
        ({"version": "0.24.0", "loaded_as": "parent:latest"}, "1.1"),
        ({"parameters": 'stop    "x"\nrepeat_penalty    1.05'}, "1.05"),
        ({"version": "0.24.0", "parameters": "repeat_penalty 1"}, None),
    ],
)
def test_a_penalty_that_no_request_turns_off_is_recorded_and_the_gate_names_it(ask, serve, tmp_path, facts, penalty):
    content, lines = ask(serve(add, real.Ollama, **facts), tmp_path / "a", *SUMS)
    assert estimator.read(tmp_path / "a")[0].settings.get("repeat_penalty") == penalty
    assert ("PARAMETER repeat_penalty 1" in lines) == bool(penalty)
    printed = ask(serve(add), tmp_path / "a", *SUMS, "--same-model", status=2 * bool(penalty))
    assert ("now decodes with the tasks' own" in printed[1]) == bool(penalty)
    content, lines = ask(serve(add), tmp_path / "b", "--baseline", tmp_path / "a", "--tolerance", 30)
    assert ("baseline decodes with" in lines) == ("in the decoding" in content["gate"]["reason"]) == bool(penalty)


def check_likelihoods(folder, start):
    """Each must be that of the option's bytes after these of the start and the prompt's."""
    for row in rows_in(folder):
        for request, ((logged, _),) in zip(row["arguments"].values(), row["resps"], strict=True):
            prompt, ending = start + request["arg_0"], request["arg_1"]
            assert float(logged) == pytest.approx(sum(token_logprobs((prompt + ending).encode())[len(prompt) :]))


@pytest.mark.parametrize("profile", [real.Vllm, real.Sglang])
@pytest.mark.parametrize(
    ("flags", "start"),
    [
        (("--tasks", "choices"), "\1"),
        (("--tasks", "bare_choices"), "\1"),
        (("--tasks", "choices", "--model_args", "add_bos_token=False"), ""),
        (("--tasks", "choices", "--apply_chat_template"), ""),
    ],
    ids=["plain", "no prompt", "turned off", "template"],
)
def test_a_prompt_starts_with_one_bos_token(ask, serve, tmp_path, profile, flags, start):
    ask(serve(profile=profile), tmp_path, *flags)
    check_likelihoods(tmp_path, start)
    prompt = rows_in(tmp_path)[0]["arguments"]["gen_args_0"]["arg_0"]
    assert prompt.startswith("\1<user>") == ("--apply_chat_template" in flags)


def test_without_a_bos_token_the_eos_token_stands_for_an_empty_prompt(ask, serve, tmp_path):
    ask(serve(profile=real.Vllm, bos="", has_tokenizer_info=True), tmp_path / "a", "--tasks", "bare_choices")
    check_likelihoods(tmp_path / "a", "\2")
    printed = ask(serve(profile=real.Vllm, bos=""), tmp_path / "b", "--tasks", "bare_choices", status=2)
    assert "add tokenizer=OWNER/NAME to --model_args" in refusal(printed)


def test_the_harnesss_own_completions_client_gets_the_bos_token_too(ask, serve, tmp_path):
    arguments = f"model=lab/chat,base_url={serve(profile=real.Vllm).url}/completions"
    ask(None, tmp_path, "--model", "local-completions", "--model_args", arguments, "--tasks", "choices")
    check_likelihoods(tmp_path, "\1")


def test_a_baseline_without_the_bos_token_is_refused(ask, serve, run, tmp_path):
    server, gate = serve(profile=real.Vllm), ("--baseline", tmp_path / "a", "--tolerance", 2)
    ask(server, tmp_path / "a", "--tasks", "choices", "--model_args", "add_bos_token=False")
    assert "without the BOS token" in refusal(ask(server, tmp_path / "b", *gate, status=2))
    ask(server, tmp_path / "with", "--tasks", "choices")
    assert "in the use of the BOS token" in unwrapped(run("compare", tmp_path / "with", tmp_path / "a").out)
    # As the last release and the harness record it.
    file, content = next((tmp_path / "a").glob("results_*")), results_in(tmp_path / "a")
    del content["config"]["model_args"]["add_bos_token"]
    file.write_text(json.dumps(content))
    assert "without the BOS token" in refusal(ask(server, tmp_path / "b", *gate, status=2))


@pytest.mark.parametrize("profile", [real.LlamaCpp, real.Vllm])
def test_a_base_model_generates_without_transformers(ask, serve, tmp_path, profile):
    server = serve(add, profile)
    assert figures_in(ask(f"{server.url}/completions", tmp_path, *SUMS, "--items", 8)[0])["raw"] == 1
    prompt = server.requests[0]["prompt"]
    assert isinstance(prompt, str) if profile is real.LlamaCpp else prompt[0][0] == 1
