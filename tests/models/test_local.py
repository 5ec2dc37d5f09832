import pytest
import torch
from helpers import word_guard
from langchain_core.messages import HumanMessage

from uncertainty_guard import LocalChatModel, SettingsError, Verdict

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_logprobs_and_entropies_are_the_models_own_at_any_temperature():
    model = LocalChatModel(SMALL, temperature=0.5, max_tokens=1, device="cpu")
    (token,) = model.invoke("Name a colour.", logprobs=True).response_metadata["logprobs"][
        "content"
    ]
    tokenizer, network = model._loaded().tokenizer, model._loaded().network
    turns = [{"role": "user", "content": "Name a colour."}]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
    with torch.no_grad():
        true = torch.distributions.Categorical(logits=network(**prompt).logits[0, -1])
    assert token["entropy"] == pytest.approx(true.entropy().item(), abs=1e-3)
    assert token["logprob"] == pytest.approx(
        true.logits[tokenizer.encode(token["token"])[0]].item(), abs=1e-3
    )


def test_a_guard_gets_exact_cocoa_from_an_encoder_decoder():
    model = LocalChatModel("google/flan-t5-small", max_tokens=20)
    guard = word_guard(model, method="cocoa_mte", sample_temperature=0.1, timeout=600)
    verdict = Verdict.of(guard.invoke("The cat is black. What colour is the cat?"))
    assert verdict.scores["mte"] > 0
    assert "top_k_entropy" not in [reason.code for reason in verdict.reasons]


def test_a_cut_off_answer_and_a_stop_word_are_told_apart():
    model = LocalChatModel(SMALL, max_tokens=4)
    cut = model.invoke("Tell me a long story.")
    first, second, *_ = cut.text.split()
    stopped = model.invoke("Tell me a long story.", stop=[f" {second}"])
    assert cut.response_metadata["finish_reason"] == "length"
    assert (stopped.text, stopped.response_metadata["finish_reason"]) == (first, "stop")


def test_what_it_cannot_read_is_refused():
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    for prompt in ([HumanMessage([image])], "word " * 9000):
        with pytest.raises(ValueError, match=r"text only|the model takes 8192"):
            LocalChatModel(SMALL).invoke(prompt)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(SettingsError, match="did not load"):
        LocalChatModel(str(tmp_path)).warmup()


def test_a_reply_stops_at_the_models_last_position(tmp_path):
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-small")
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    sizes = {"n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 1}
    GPT2LMHeadModel(
        GPT2Config(vocab_size=len(tokenizer), eos_token_id=None, **sizes)
    ).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert LocalChatModel(str(tmp_path)).invoke("Name a city.").usage_metadata["total_tokens"] == 16
