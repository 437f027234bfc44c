"""The embedded model, on the real llama.cpp: a tiny model with random weights, and once the real one."""

import asyncio
import json
import os
import socket
from contextlib import asynccontextmanager

import aiohttp
import gguf
import numpy as np
import pytest

from adapters.models import prepare
from adapters.models.embedded.model import EmbeddedModel, RepliesFirst
from adapters.models.openai import doctor
from bot.domain.errors import ContextOverflowError, InputError, ModelError
from bot.domain.model_calls import ChatMessage, Request
from bot.settings.environment import EMBEDDED, parse_config

HELLO = Request(EMBEDDED, (ChatMessage("user", "Hello"),), max_tokens=8, json_schema={"const": "hi"})


@asynccontextmanager
async def embedded(config):
    model = EmbeddedModel(config)
    try:
        yield model
    finally:
        await model.close()


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "tiny model"
    folder.mkdir()
    tokens = ["<|im_end|>", *gguf.vocab.bytes_to_unicode().values(), "ab"]
    shapes = {"model.embed_tokens": (len(tokens), 64), "model.norm": (64,)}
    shapes |= {f"model.layers.0.{name}_layernorm": (64,) for name in ("input", "post_attention")}
    shapes |= {f"model.layers.0.self_attn.{name}_proj": (64, 64) for name in "qkvo"}
    shapes |= {f"model.layers.0.mlp.{name}_proj": (64, 64) for name in ("gate", "up", "down")}
    header, data, rng = {}, b"", np.random.default_rng(0)
    for name, shape in shapes.items():
        start, data = len(data), data + rng.normal(0, 0.1, shape).astype("<f2").tobytes()
        header[f"{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": [start, len(data)]}
    head = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(head).to_bytes(8, "little") + head + data)
    files = {
        "config": {
            "model_type": "llama", "vocab_size": len(tokens), "hidden_size": 64, "intermediate_size": 64,
            "num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1, "rms_norm_eps": 1e-5,
            "max_position_embeddings": 8192, "rope_theta": 10_000, "bos_token_id": 0, "eos_token_id": 0,
        },
        "tokenizer": {
            "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
            "added_tokens": [{"id": 0, "content": tokens[0]}],
            "model": {"vocab": {token: number for number, token in enumerate(tokens)}, "merges": ["a b"]},
        },
        "tokenizer_config": {"chat_template": "{% for m in messages %}{{ m.content }}\n{% endfor %}"},
    }  # fmt: skip
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.fixture
def settings(tmp_path):
    return lambda source: parse_config(
        {"BACKSCROLL_EMBEDDED_MODEL": str(source), "BACKSCROLL_CACHE": str(tmp_path / "cache")}
    )


@pytest.fixture
def offline(monkeypatch, tmp_path):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        for name in ("HF_ENDPOINT", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.delenv("no_proxy", raising=False)
        yield


async def test_a_folder_is_converted_once_and_then_serves_quietly(folder, settings, tmp_path, capfd, offline):
    async with embedded(settings(folder)) as model:
        assert (await model.complete(HELLO)).text == '"hi"'
        with pytest.raises(ContextOverflowError):
            await model.complete(Request(EMBEDDED, (ChatMessage("user", "x" * 5_000),)))
    assert "Converting" in capfd.readouterr().err
    [converted] = (tmp_path / "cache").rglob("*.gguf")
    for source in (folder, converted):
        assert [check.ok for check in await doctor.check(settings(source))] == [True]
    assert capfd.readouterr() == ("", "")


async def test_its_server_is_on_loopback_behind_a_key_and_ends_with_the_bot(folder, settings):
    async with embedded(settings(folder)) as model, aiohttp.ClientSession() as http:
        url = (await (await model.prepare())._server.sdk()).base_url
        assert url.host == "127.0.0.1"
        async with http.post(f"{url}chat/completions", json={}) as response:
            assert response.status == 401
        model._process.stdin.close()  # all that a killed bot does
        assert await asyncio.wait_for(model._process.wait(), 20) == 0
        assert (await model.complete(HELLO)).text == '"hi"'  # and a dead model is started again


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: folder / "no" / "such", "does not exist"),
        (lambda folder: folder / "config.json", "no GGUF file"),
        (lambda folder: folder.parent, "neither safetensors"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer.json is missing"),
        (lambda folder: os.truncate(folder / "model.safetensors", 9_000), "no whole chat model"),
        (lambda folder: (folder / "config.json").write_text("{}") and None, "only SmolLM2"),
        (lambda folder: (folder / "x.gguf").write_bytes(b"GGUF broken") and None, "cannot load"),
    ],
)
async def test_a_bad_model_gets_one_clear_message_and_caches_nothing(folder, settings, tmp_path, capfd, damage, words):
    async with embedded(settings(damage(folder) or folder)) as model:
        with pytest.raises(InputError, match=words):
            await prepare(model)
    assert "Traceback" not in capfd.readouterr().err
    assert not [file for file in (tmp_path / "cache").rglob("*.*") if file.suffix != ".lock"]


async def test_with_no_network_the_operator_is_told_the_ways_out(settings, offline, caplog):
    async with embedded(settings("HuggingFaceTB/SmolLM2-360M-Instruct")) as model:
        with pytest.raises(ModelError, match="could not be started"):
            await model.complete(HELLO)
    assert "could not be downloaded" in caplog.text
    assert "OPENAI_BASE_URL" in caplog.text


async def test_a_reply_interrupts_background_work_which_then_starts_again():
    turns, steps, begun = RepliesFirst(), [], asyncio.Event()

    async def summarise():
        steps.append("summary")
        if not begun.is_set():
            begun.set()
            await asyncio.Event().wait()
        return "summarised"

    async def reply():
        await asyncio.sleep(0)
        steps.append("reply")

    work = asyncio.create_task(turns.background(summarise))
    await begun.wait()
    await asyncio.gather(turns.reply(reply), turns.reply(reply))
    assert await work == "summarised"
    assert steps == ["summary", "reply", "reply", "summary"]


async def test_the_real_model_answers_from_its_history():
    history = (
        ChatMessage("system", "You are a helpful assistant."),
        ChatMessage("user", "Mina: My name is Mina and I live in Ilsan."),
        ChatMessage("assistant", "Nice to meet you!"),
        ChatMessage("user", "Mina: What is my name and where do I live?"),
    )
    async with embedded(parse_config({})) as model:
        try:
            await prepare(model)
        except ModelError as error:
            if "could not be downloaded" in str(error):
                pytest.skip("the model hub cannot be reached")
            raise
        answer = await model.complete(Request(EMBEDDED, history, max_tokens=40))
    assert "Mina" in answer.text
    assert "Ilsan" in answer.text
    assert not answer.text.startswith("Sure!")
