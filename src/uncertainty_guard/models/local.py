"""A chat model that runs in this process, with true logprobs and token entropies."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from uncertainty_guard.core.errors import SettingsError, UnsupportedInputError
from uncertainty_guard.similarity.encoders.devices import pick_device
from uncertainty_guard.similarity.encoders.native import loading_quietly

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

# Requests take turns: torch already uses every core for one.
_generating = threading.Lock()


@dataclass(frozen=True)
class _Loaded:
    tokenizer: Any
    network: Any


class LocalChatModel(BaseChatModel):
    """A causal or encoder-decoder transformers model, by name or folder. Text only.

    Logprobs and entropies are the model's own, over its whole vocabulary, before temperature.
    """

    model: str = DEFAULT_MODEL
    temperature: float = Field(default=0.0, ge=0)
    max_tokens: int = Field(default=128, ge=1)
    device: str | None = None

    def __init__(self, model: str = DEFAULT_MODEL, **fields: Any) -> None:
        super().__init__(**{"model": model, **fields})

    @property
    def _llm_type(self) -> str:
        return "local-transformers"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model, "temperature": self.temperature, "max_tokens": self.max_tokens}

    def warmup(self) -> None:
        self._loaded()

    def _loaded(self) -> _Loaded:
        with loading_quietly():
            return _load(self.model, pick_device(self.device))

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        if kwargs.get("tools") or kwargs.get("response_format"):
            raise UnsupportedInputError("LocalChatModel takes no tools or schemas")
        loaded = self._loaded()
        with _generating:
            prompt = _encode(loaded, messages)
            temperature = kwargs.get("temperature", self.temperature)
            limit = min(kwargs.get("max_tokens", self.max_tokens), _room_after(loaded, prompt))
            tokens, text, ended = _continue(loaded, prompt, temperature, limit, stop or [])
        read = prompt["input_ids"].shape[1]
        metadata: dict[str, Any] = {
            "model_name": self.model,
            "finish_reason": "stop" if ended else "length",
            "logprobs": {"content": tokens} if kwargs.get("logprobs") else None,
        }
        usage = {
            "input_tokens": read,
            "output_tokens": len(tokens),
            "total_tokens": read + len(tokens),
        }
        reply = AIMessage(text, response_metadata=metadata, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@cache
def _load(name: str, device: str) -> _Loaded:
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

    try:
        two_part = AutoConfig.from_pretrained(name).is_encoder_decoder
        kind: Any = AutoModelForSeq2SeqLM if two_part else AutoModelForCausalLM
        dtype = "float32" if device == "cpu" else "auto"
        network = kind.from_pretrained(name, dtype=dtype, use_safetensors=True)
        return _Loaded(AutoTokenizer.from_pretrained(name), network.to(device).eval())
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"The local model {name!r} did not load ({type(error).__name__}). Check the name or "
            "the folder, and that the model hub can be reached."
        ) from error


def _encode(loaded: _Loaded, messages: list[BaseMessage]) -> Any:
    turns = convert_to_openai_messages(messages)
    if not all(isinstance(turn["content"], str) for turn in turns):
        raise UnsupportedInputError("LocalChatModel reads text only")
    tokenizer = loaded.tokenizer
    if tokenizer.chat_template:
        text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    else:
        text = "\n\n".join(turn["content"] for turn in turns)
    special = not tokenizer.chat_template
    prompt = tokenizer(text, add_special_tokens=special, return_tensors="pt", verbose=False)
    if _room_after(loaded, prompt) < 1:
        length, limit = prompt["input_ids"].shape[1], _positions(loaded)
        raise UnsupportedInputError(f"the prompt has {length} tokens, and the model takes {limit}")
    return prompt.to(loaded.network.device)


def _positions(loaded: _Loaded) -> int:
    config = loaded.network.config
    return int(getattr(config, "max_position_embeddings", loaded.tokenizer.model_max_length))


def _room_after(loaded: _Loaded, prompt: Any) -> int:
    """On CUDA, one token past the last position would break every later call in the process."""
    left = _positions(loaded) - int(prompt["input_ids"].shape[1])
    return _positions(loaded) if loaded.network.config.is_encoder_decoder and left >= 0 else left


def _continue(
    loaded: _Loaded, prompt: Any, temperature: float, limit: int, stop: list[str]
) -> tuple[list[dict[str, Any]], str, bool]:
    """Each new token's figures, the text, and whether the model ended by itself."""
    import torch

    tokenizer, network = loaded.tokenizer, loaded.network
    sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
    with torch.inference_mode():
        output = network.generate(
            **prompt,
            **sampling,
            **({"stop_strings": stop, "tokenizer": tokenizer} if stop else {}),
            do_sample=bool(temperature),
            max_new_tokens=limit,
            output_logits=True,
            return_dict_in_generate=True,
        )
        logprobs = torch.cat(output.logits).float().log_softmax(dim=-1)
        entropies = torch.special.entr(logprobs.exp()).sum(dim=-1).tolist()
    ids = output.sequences[0, -len(entropies) :].tolist()
    tokens = [
        {"token": piece, "logprob": logprobs[step, token].item(), "entropy": entropies[step]}
        for step, (token, piece) in enumerate(zip(ids, _pieces(tokenizer, ids), strict=True))
    ]
    text = tokenizer.decode(ids, skip_special_tokens=True)
    cuts = [text.index(word) for word in stop if word in text]
    ended = bool(cuts) or len(ids) < limit or ids[-1] in tokenizer.all_special_ids
    return tokens, text[: min(cuts, default=None)].strip(), ended


def _pieces(tokenizer: Any, ids: list[int]) -> list[str]:
    """What each token adds to the text. One that holds part of a character adds nothing."""
    pieces, written = [], ""
    for end in range(1, len(ids) + 1):
        text = tokenizer.decode(ids[:end]).rstrip("\ufffd")
        pieces.append(text[len(written) :])
        written = text
    return pieces
