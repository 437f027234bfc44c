"""The loopback model. It answers at once, or after a set delay, and leaves all counting for later."""

import asyncio
import base64
import json
import operator
import re
import socket
import struct
import zlib
from itertools import takewhile
from typing import Any

import tiktoken
from aiohttp import web

from benchmarks.stack.protocol import BACKGROUND_MODEL, reply_to, sentences

FLOOR = "floor"  # the key that marks the bare SDK's calls, which are not counted
_SUMMARY_WORDS = 100  # where the prompt names no length
_CACHE_FROM, _CACHE_STEP = 1024, 128  # OpenAI's rule


def _derived(prompt: str, wants_json: bool) -> str:
    if wants_json:
        numbers = re.findall(r"^\[(\d+)\].*Busan", prompt, re.MULTILINE)
        facts = [{"message": int(number), "subject": "I", "relation": "likes", "object": "Busan"} for number in numbers]
        return json.dumps({"facts": facts})
    if "knowledge triples" in prompt:
        return "(Busan, is liked by, Mina)"
    if "proper nouns" in prompt:
        return "Busan"
    asked = re.search(r"at most (\d+) words", prompt)
    return " ".join(sentences(len(prompt), 40).split()[: int(asked[1]) if asked else _SUMMARY_WORDS])


def _vector(text: object, size: int) -> list[float]:
    counts = [0.0] * size
    for word in str(text).split():
        counts[zlib.crc32(word.encode()) % size] += 1
    length = sum(count**2 for count in counts) ** 0.5 or 1
    return [count / length for count in counts]


class Model:
    def __init__(self) -> None:
        self.calls: list[tuple[str, list[dict[str, str]], str]] = []
        self.delay = 0.0

    async def chat(self, request: web.Request) -> web.Response:
        body = await request.json()
        prompt = body["messages"][-1]["content"]
        background = body["model"] == BACKGROUND_MODEL
        text = _derived(prompt, "response_format" in body) if background else reply_to(prompt.removesuffix("\nAI:"))
        if self.delay:
            await asyncio.sleep(self.delay)
        elif request.headers["Authorization"] != f"Bearer {FLOOR}":
            self.calls.append((body["model"], body["messages"], text))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        head = {"id": "0", "object": "chat.completion", "created": 0, "model": body["model"]}
        return web.json_response({**head, "choices": [choice], "usage": usage})

    async def embed(self, request: web.Request) -> web.Response:
        body = await request.json()
        data = []
        for index, text in enumerate([body["input"]] if isinstance(body["input"], str) else body["input"]):
            vector = _vector(text, body.get("dimensions", 512))
            packed = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
            data.append({"index": index, "embedding": packed if body.get("encoding_format") == "base64" else vector})
        return web.json_response(
            {"model": body["model"], "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
        )

    async def count(self, _: web.Request) -> web.Response:
        return web.json_response(len(self.calls))

    async def reset(self, request: web.Request) -> web.Response:
        self.calls, self.delay = [], float(request.query.get("delay", 0))
        return web.json_response(None)

    async def totals(self, _: web.Request) -> web.Response:
        encode = tiktoken.get_encoding("o200k_base").encode_ordinary
        totals = dict.fromkeys(("background_calls", "tokens", "prompt_tokens", "prefix", "cached"), 0)
        previous: list[Any] = []
        for model, messages, answer in self.calls:
            prompt = encode("".join(f"<{message['role']}>{message['content']}\n" for message in messages))
            totals["tokens"] += len(prompt) + len(encode(answer))
            if model == BACKGROUND_MODEL:
                totals["background_calls"] += 1
                continue
            if previous:
                shared = sum(takewhile(bool, map(operator.eq, previous, prompt)))
                totals["prompt_tokens"] += len(prompt)
                totals["prefix"] += shared
                totals["cached"] += shared // _CACHE_STEP * _CACHE_STEP if shared >= _CACHE_FROM else 0
            previous = prompt
        return web.json_response(totals)


def main() -> None:
    model, app = Model(), web.Application(client_max_size=1 << 26)
    app.router.add_post("/v1/chat/completions", model.chat)
    app.router.add_post("/v1/embeddings", model.embed)
    for name in ("count", "reset", "totals"):
        app.router.add_get(f"/{name}", getattr(model, name))
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=4096)


if __name__ == "__main__":
    main()
