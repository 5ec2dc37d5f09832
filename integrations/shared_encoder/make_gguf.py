"""Writes a BERT encoder from the Hugging Face cache as a GGUF file for llama-server.

python make_gguf.py sentence-transformers/all-MiniLM-L6-v2 all-MiniLM-L6-v2.gguf
"""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

UNUSED = ("pooler.", "embeddings.position_ids")


def as_llama_token(token: str) -> str:
    """WordPiece marks the pieces that go on with a word; llama.cpp marks those that start one."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token.removeprefix("##") if token.startswith("##") else f"\u2581{token}"


def add_vocabulary(writer: gguf.GGUFWriter, model: str) -> None:
    tokens = Path(hf_hub_download(model, "vocab.txt")).read_text("utf-8").rstrip("\n").split("\n")
    special = {
        "[UNK]": writer.add_unk_token_id,
        "[PAD]": writer.add_pad_token_id,
        "[CLS]": writer.add_bos_token_id,
        "[SEP]": writer.add_sep_token_id,
        "[MASK]": writer.add_mask_token_id,
    }
    kind = gguf.TokenType
    writer.add_tokenizer_model("bert")
    writer.add_token_list([as_llama_token(token) for token in tokens])
    writer.add_token_types([kind.CONTROL if token in special else kind.NORMAL for token in tokens])
    for token, add in special.items():
        add(tokens.index(token))


def main(model: str, output: str) -> None:
    config = json.loads(Path(hf_hub_download(model, "config.json")).read_text())
    if config["model_type"] != "bert":
        sys.exit(f"{model} is not a BERT model. Use llama.cpp's convert_hf_to_gguf.py.")
    partial = Path(f"{output}.part")
    writer = gguf.GGUFWriter(partial, "bert")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    add_vocabulary(writer, model)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, weight in load_file(hf_hub_download(model, "model.safetensors")).items():
        if not name.startswith(UNUSED):
            writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), weight)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
