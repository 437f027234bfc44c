"""Converts a SmolLM2 model from safetensors to an 8-bit GGUF file, which llama.cpp needs."""

import json
from pathlib import Path
from typing import Any

import gguf
from safetensors import SafetensorError
from tqdm import tqdm

from adapters.embeddings.tensors import read_tensor, tensor_shapes
from bot.domain.errors import InputError

_EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0
_BLOCK = 32  # This many numbers share one scale.


def convert(folder: Path, target: Path) -> None:
    writer = gguf.GGUFWriter(target, "llama")
    try:
        shape, vocabulary = _read(folder / "config.json"), _read(folder / "tokenizer.json")
        steps = [step["type"] for step in (vocabulary.get("pre_tokenizer") or {}).get("pretokenizers", ())]
        if shape.get("model_type") != "llama" or shape.get("rope_scaling") or steps != ["Digits", "ByteLevel"]:
            raise InputError("BACKSCROLL_EMBEDDED_MODEL: only SmolLM2 models are converted; give any other as GGUF")
        _add_shape(writer, shape)
        _add_vocabulary(writer, shape, vocabulary, folder)
        _add_weights(writer, shape, folder)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    except FileNotFoundError as error:
        raise InputError(f"BACKSCROLL_EMBEDDED_MODEL: {error.filename} is missing") from None
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"BACKSCROLL_EMBEDDED_MODEL: {folder} holds no whole chat model; fetch it again") from None
    finally:
        writer.close()


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_shape(writer: gguf.GGUFWriter, shape: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(shape["max_position_embeddings"])
    writer.add_embedding_length(shape["hidden_size"])
    writer.add_feed_forward_length(shape["intermediate_size"])
    writer.add_block_count(shape["num_hidden_layers"])
    writer.add_head_count(shape["num_attention_heads"])
    writer.add_head_count_kv(shape["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(shape["rms_norm_eps"])
    writer.add_rope_freq_base(shape.get("rope_parameters", shape)["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, shape: dict[str, Any], vocabulary: dict[str, Any], folder: Path) -> None:
    added = {token["id"]: token["content"] for token in vocabulary["added_tokens"]}
    tokens = {number: text for text, number in vocabulary["model"]["vocab"].items()} | added
    numbers = range(shape["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens.get(number, f"[PAD{number}]") for number in numbers])
    writer.add_token_types([gguf.TokenType.CONTROL if number in added else gguf.TokenType.NORMAL for number in numbers])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in vocabulary["model"]["merges"]]
    )
    writer.add_bos_token_id(shape["bos_token_id"])
    writer.add_eos_token_id(shape["eos_token_id"])
    writer.add_add_bos_token(False)
    own_file = folder / "chat_template.jinja"
    writer.add_chat_template(
        own_file.read_text("utf-8") if own_file.is_file() else _read(folder / "tokenizer_config.json")["chat_template"]
    )


def _add_weights(writer: gguf.GGUFWriter, shape: dict[str, Any], folder: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape["num_hidden_layers"])
    heads = {"q_proj": shape["num_attention_heads"], "k_proj": shape["num_key_value_heads"]}
    tensors = [(file, name) for file in sorted(folder.glob("*.safetensors")) for name in tensor_shapes(file)]
    if not tensors:
        raise InputError("BACKSCROLL_EMBEDDED_MODEL has no safetensors; if it has a GGUF file, give that file's path")
    for file, name in tqdm(tensors, desc="Converting the model", unit="tensor", mininterval=0.5):
        values = read_tensor(file, name)
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring pairs, not the two halves.
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        gguf_name = names[name.removesuffix(".weight")] + ".weight"
        if values.ndim == 2 and values.shape[1] % _BLOCK == 0:
            writer.add_tensor(gguf_name, gguf.quantize(values, _EIGHT_BIT), raw_dtype=_EIGHT_BIT)
        else:
            writer.add_tensor(gguf_name, values)
