"""Shared prefixes give the harness's log-likelihoods, whatever the architecture."""

import random
from types import SimpleNamespace

import pytest
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from estimator.rounds.prefixes import SharedPrefixes
from tests.support.networks import LLAMA, byte_tokenizer, network

WINDOW = LLAMA | {"sliding_window": 24}
MIXED = {"layer_types": ["sliding_attention", "full_attention"]}
LONG_ROPE = {"type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
SHARING = {
    "llama": LLAMA,
    "gpt2": {"n_positions": 512},
    "gpt_neox": {"intermediate_size": 64},
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 32},
    "bloom": {},
    "falcon": {"alibi": True},
    "mpt": {},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 24, "num_layers": 2},
    "mistral": WINDOW,
    "gemma2": WINDOW,
    "gemma3_text": WINDOW | MIXED,
    "gpt_oss": WINDOW | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_moe": LLAMA | {"moe_intermediate_size": 16, "num_experts": 4, "num_experts_per_tok": 2},
}
PLAIN = {
    "mamba": ({"state_size": 4}, "recurrent layers"),
    "lfm2": (LLAMA | {"layer_types": ["conv", "full_attention"]}, "recurrent layers"),
    "t5": ({"d_ff": 64, "d_kv": 8, "decoder_start_token_id": 256}, "an encoder"),
    "bert": ({"intermediate_size": 64}, "attend to later ones"),
}


def requests(seed=0):
    """Items that share their examples in pairs, with options of uneven length, a twin, and no context at all."""
    rng = random.Random(seed)

    def text(least, most):
        return "".join(rng.choices("abcdefg ", k=rng.randint(least, most))) + "."

    examples = [text(60, 90) for _ in range(3)]
    prompts = [examples[at % 3] + text(5, 60) for at in range(6)]
    pairs = [(prompt, text(0, 45)) for prompt in prompts for _ in range(4)]
    pairs += [(prompts[0], letter) for letter in "ABCD"] + [(prompts[1] + word, " ends so.") for word in ("it", "he")]
    return [Instance("loglikelihood", {}, pair, 0) for pair in (*pairs, pairs[0], ("", "alone"), ("a", "b"))]


def both_ways(model, *rounds, **options):
    """Assert that the results agree. Return the share of the harness's tokens that were read, and what was said."""
    lm, said, read, results = HFLM(model, tokenizer=byte_tokenizer(), **options), [], [], []
    reader = model.encoder if model.config.is_encoder_decoder else model
    reader.get_input_embeddings().register_forward_hook(lambda _, tokens, __: read.append(tokens[0].numel()))
    totals = []
    for is_shared in (False, True):
        if is_shared:
            lm._loglikelihood_tokens = SharedPrefixes(lm, "It", said.append)
        results.append([result for each in rounds or [requests()] for result in lm.loglikelihood(each, True)])
        totals.append(sum(read) - sum(totals))
    plain, shared = results
    assert [value for value, _ in shared] == pytest.approx([value for value, _ in plain], abs=1e-4)
    assert [is_greedy for _, is_greedy in shared] == [is_greedy for _, is_greedy in plain]
    return totals[1] / totals[0], " ".join(said)


@pytest.mark.parametrize("kind", SHARING)
def test_a_model_with_attention_alone_reads_each_prefix_once(kind):
    share, said = both_ways(network(kind, **SHARING[kind] or {"use_cache": True}))
    assert not said and share < 0.5


@pytest.mark.parametrize("kind", PLAIN)
def test_other_models_take_the_plain_path_and_say_why(kind):
    settings, cause = PLAIN[kind]
    share, said = both_ways(network(kind, **settings), **{"backend": "causal"} if kind == "bert" else {})
    assert cause in said and share >= 1


def test_prompts_that_are_cut_to_the_window_score_as_in_the_harness():
    share, said = both_ways(network(), max_length=128)
    assert not said and 0.5 < share < 1


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("phi3", {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 140}),
        ("llama", {"rope_scaling": {"rope_type": "dynamic", "factor": 4.0}, "max_position_embeddings": 140}),
    ],
)
def test_a_request_past_the_length_at_which_positions_are_rescaled_is_read_whole(kind, settings):
    share, said = both_ways(network(kind, **LLAMA | settings), max_length=512)
    assert not said and 0.5 < share < 1


def test_a_quantised_cache_is_not_used():
    model = network()
    model.generation_config.cache_implementation = "quantized"
    assert both_ways(model)[0] < 0.5
    lm, said = HFLM(model, tokenizer=byte_tokenizer()), []
    model.config.quantization_config = {"kv_cache_scheme": {"num_bits": 8}}
    SharedPrefixes(lm, "It", said.append)
    assert len(said) == 1 and "cache is quantised" in said[0]


def test_an_adapter_that_a_prompts_words_turn_on_takes_the_plain_path():
    for words, is_plain in ((None, False), ([1, 2], True)):
        model = network()
        model.peft_config = {
            "a": SimpleNamespace(is_prompt_learning=False, peft_type="LORA", alora_invocation_tokens=words)
        }
        assert ("its adapter" in both_ways(model)[1]) == is_plain


def test_a_fault_that_shows_only_in_a_later_and_longer_request_is_found():
    def spoil(_, arguments, options, output):
        if (cache := options.get("cache", options.get("past_key_values"))) is not None and cache.get_seq_length() > 200:
            output.logits.mul_(1.01)

    model = network()
    model.register_forward_hook(spoil, with_kwargs=True)
    longer = [Instance("loglikelihood", {}, ("x" * 200 + each.args[0], each.args[1]), 0) for each in requests(1)]
    alone = [Instance("loglikelihood", {}, ("y" * 900, "z"), 0)]
    assert "sharing it changed a log-likelihood" in both_ways(model, requests(), alone, longer)[1]


def test_a_greedy_continuation_is_told_apart():
    model, tokenizer = network(), byte_tokenizer()
    lm = HFLM(model, tokenizer=tokenizer)
    context = tokenizer.encode("a prompt that is long enough to be shared")
    greedy = model.generate(torch.tensor([context]), max_new_tokens=4, do_sample=False)[0, len(context) :].tolist()
    endings = greedy, [*greedy[:-1], (greedy[-1] + 1) % 256], greedy[:1]
    results = SharedPrefixes(lm, "It", print)([(None, context, ending) for ending in endings])
    assert [is_greedy for _, is_greedy in results] == [True, False, True]


def test_rounding_in_bfloat16_is_no_fault():
    said = []
    lm = HFLM(network().to(torch.bfloat16), tokenizer=byte_tokenizer())
    lm._loglikelihood_tokens = SharedPrefixes(lm, "It", said.append)
    assert len(lm.loglikelihood(requests())) == len(requests()) and not said
