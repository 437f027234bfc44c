"""A tiny random sentence model, and a plain forward pass to compare with."""

import json
import math

import numpy as np

WORDS = ["?", "my", "dog", "is", "ill"]
CONFIG = {"model_type": "bert", "hidden_act": "gelu", "num_hidden_layers": 2, "num_attention_heads": 4}


def write(folder):
    sizes = {"word": len(WORDS), "position": 16, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings": (size, 32) for name, size in sizes.items()}
    shapes["embeddings.LayerNorm"] = (32,)
    layer = {f"attention.{name}": (32, 32) for name in ("self.query", "self.key", "self.value", "output.dense")}
    layer |= {"intermediate.dense": (64, 32), "output.dense": (32, 64)}
    layer |= {"attention.output.LayerNorm": (32,), "output.LayerNorm": (32,)}
    shapes |= {f"encoder.layer.{number}.{name}": shape for number in range(2) for name, shape in layer.items()}
    random, weights, header, data = np.random.default_rng(0), {}, {}, b""
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, 0.2, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.2, shape[0])
    for name, values in weights.items():
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": [len(data), len(data) + values.size * 4]}
        data += values.astype("<f4").tobytes()
    head = json.dumps(header).encode()
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "model.safetensors").write_bytes(len(head).to_bytes(8, "little") + head + data)
    (folder / "config.json").write_text(json.dumps(CONFIG | {"max_position_embeddings": 16}))
    model = {"type": "WordPiece", "vocab": {word: number for number, word in enumerate(WORDS)}, "unk_token": "?"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return weights


def forward(weights, ids, layers=2, heads=4):
    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": slice(len(ids)), "token_type": 0}
    x = norm("embeddings", sum(weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items()))
    for name in (f"encoder.layer.{number}" for number in range(layers)):
        parts = (linear(f"{name}.attention.self.{part}", x) for part in ("query", "key", "value"))
        query, key, value = (part.reshape(len(ids), heads, -1).swapaxes(0, 1) for part in parts)
        scores = np.exp(query @ key.swapaxes(1, 2) / math.sqrt(key.shape[2]))
        attended = (scores / scores.sum(2, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
        x = norm(f"{name}.attention.output", x + linear(f"{name}.attention.output.dense", attended))
        wide = linear(f"{name}.intermediate.dense", x)
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(f"{name}.output", x + linear(f"{name}.output.dense", wide))
    return x
