import base64
import json
import os
import random
import socket
import subprocess
import sys
import textwrap
import uuid

import pytest
import tiktoken

from adapters.tokens.estimate import estimate
from adapters.tokens.tokenizer import Tokenizer

rng = random.Random(0)
ENGLISH = (
    "I went to the support group yesterday and it was so powerful. We talked about the launch, which is now on "
    "Friday, and I think that we should tell the rest of the team before they make other plans for the weekend."
)
SAMPLES = {
    "english": ENGLISH,
    "german": "Die Veröffentlichung wurde auf Freitag verschoben, weil die Datenbanksicherung fehlgeschlagen ist.",
    "russian": "Завтра я пойду плавать, а потом мы обсудим запуск.",
    "korean": "내일은 수영을 가야지! 끝나고 떡볶이 먹을래? ㅋㅋㅋ",
    "chinese": "我明天要去游泳，然後我們再討論發佈計劃。",
    "japanese": "明日は泳ぎに行きます。そのあとリリースの予定を確認しましょう。",
    "thai": "พรุ่งนี้ฉันจะไปว่ายน้ำแล้วเราค่อยคุยกัน",
    "hindi": "मैं कल तैरने जाऊँगी, फिर हम योजना पर बात करेंगे।",
    "emoji": "🎉🧑🏽‍🚀👨‍👩‍👧‍👦🇰🇷❤️🫠" * 5,
    "code": "def f(xs):\n    return {k: v**2 for k, v in enumerate(xs) if v % 2 != 0}\n\tx=[i<<3|j&~k];\n",
    "hex": rng.randbytes(200).hex(),
    "base64": base64.b64encode(rng.randbytes(300)).decode(),
    "letters": "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=300)),
    "url": f"https://example.com/a/{uuid.UUID(int=rng.getrandbits(128))}?q=%EC%88%98%EC%98%81&v=dQw4w9WgXcQ",
    "digits": " ".join(str(rng.getrandbits(rng.randint(1, 60))) for _ in range(40)),
    "whitespace": "".join(rng.choices([" ", "\t", "\n", "\r\n", "\u00a0", "\u3000"], k=300)),
    "special": "<|endoftext|> and <|im_start|>",
}
needs_vocabulary = pytest.mark.usefixtures("vocabulary")
pytestmark = pytest.mark.usefixtures("no_download")


def true_count(text, name):
    return len(tiktoken.get_encoding(name).encode_ordinary(text))


@needs_vocabulary
@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_errs_high(kind):
    for text in (SAMPLES[kind], SAMPLES[kind] * 20):
        assert estimate(text) >= max(true_count(text, "o200k_base"), true_count(text, "cl100k_base"))


@needs_vocabulary
def test_the_estimate_wastes_little_on_english():
    assert estimate(ENGLISH) <= 1.25 * true_count(ENGLISH, "o200k_base")


@needs_vocabulary
@pytest.mark.parametrize(
    ("model", "encoding"),
    [
        ("gpt-4o-mini", "o200k_base"),
        ("openai/gpt-4o", "o200k_base"),
        ("gpt-4", "cl100k_base"),
        ("qwen3", "cl100k_base"),
    ],
)
async def test_counts_are_exact_once_the_vocabulary_is_there(model, encoding):
    tokenizer = Tokenizer(model)
    assert await tokenizer.ready(60)
    for text in (*SAMPLES.values(), "", "\ud800", ENGLISH * 100):
        assert tokenizer.count(text) == true_count(text, encoding)


@needs_vocabulary
async def test_very_long_unbroken_runs_are_counted():
    tokenizer = Tokenizer("gpt-4o-mini")
    assert await tokenizer.ready(60)
    assert tokenizer.count("a" * 200_000) == 25_000
    assert 7_000 < tokenizer.count(" " * 1_000_000) < 10_000


def count_in_new_process(cache, wait):
    script = f"""
        import asyncio, json
        from adapters.tokens.tokenizer import Tokenizer
        tokenizer = Tokenizer("gpt-4o-mini")
        counts = [tokenizer.count("내일은 수영"), asyncio.run(tokenizer.ready({wait})), tokenizer.count("내일은 수영")]
        print(json.dumps(counts))
    """
    environment = {**os.environ, "TIKTOKEN_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=True)
    return json.loads(done.stdout), done.stderr


def test_without_a_vocabulary_it_says_so_once_and_estimates(tmp_path):
    counts, said = count_in_new_process(tmp_path, 50)
    assert counts == [estimate("내일은 수영"), False, estimate("내일은 수영")]
    assert len(said.splitlines()) == 1
    assert "estimates" in said


def test_a_download_that_hangs_holds_up_neither_counting_nor_exit(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{silent.getsockname()[1]}")
        counts, _ = count_in_new_process(tmp_path, 0.5)
    assert counts == [estimate("내일은 수영"), False, estimate("내일은 수영")]
