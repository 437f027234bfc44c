"""Every key here is made up, and put together when the test runs."""

import asyncio
import random
import string
from concurrent.futures import Future

import pytest

from bot.domain.text import secrets
from bot.domain.text.secrets import MASK, masked

HEX = "0123456789abcdef"


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def key_file(lines):
    return "\n".join([f"-----BEGIN {'PRIVATE'} KEY-----", *(made_up(64 + number) for number in range(lines))])


TOKEN = f"ghp_{made_up(36)}"
KEYS = {
    "GitHub": TOKEN,
    "Google": f"AIza{made_up(35)}",
    "Stripe": f"sk_live_{made_up(24)}",
    "Stripe's webhooks": f"whsec_{made_up(32)}",
    "Google's sign-in": f"ya29.{made_up(150)}",
    "Hugging Face": f"hf_{made_up(34)}",
    "Anthropic": f"sk-ant-api03-{made_up(93)}AA",
    "cut off": f"sk-proj-{made_up(40)}",
    "Slack": f"xoxb-{made_up(12, string.digits)}-{made_up(13, string.digits)}-{made_up(24)}",
    "Discord": f"M{made_up(25)}.{made_up(6)}.{made_up(38)}",
    "AWS": f"AKIA{made_up(16, string.ascii_uppercase)} {made_up(40)}",
    "private key": f"{key_file(20)}\nAb==\n-----END PRIVATE KEY-----",
    "half a private key": key_file(3),
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_is_masked_whatever_stands_around_it(kind):
    for around in ("{}", "use {}, ok?", "**{}**.", "_{} too_", "키는{}입니다", "\0x\0 ({})", "word " * 3195 + "{} end"):
        assert masked(around.format(KEYS[kind])) == around.format(MASK)


@pytest.mark.parametrize(
    "around",
    [
        "ACME_API_KEY={}",
        "Authorization: Bearer {}",
        "Authorization: Basic {}",
        "the token is {}.",
        "Private-Lines: 1\n{}",
    ],
)
def test_a_secret_of_no_known_make_is_masked_by_its_place_and_only_once(around):
    assert masked(around.format(made_up(32))) == masked(around.format(MASK)) == around.format(MASK)


@pytest.mark.parametrize("around", ["postgres://app:{}@db.example.com/shop", "redis://:{}@cache", 'DB_PASSWORD="{}"'])
def test_a_short_password_is_masked_in_a_link_or_a_variable(around):
    assert masked(around.format("7" + made_up(9))) == masked(around.format(MASK)) == around.format(MASK)


async def test_the_event_loop_goes_on_while_the_scanner_loads(monkeypatch):
    loading = Future()
    monkeypatch.setattr(secrets, "_scanner", lambda: loading)
    await secrets.prepare("ordinary words")
    waiting = asyncio.ensure_future(secrets.prepare(TOKEN))
    await asyncio.sleep(0)
    assert not waiting.done()
    loading.set_result(None)
    await waiting


@pytest.mark.parametrize(
    "text",
    [
        "the locker code is 4711, and the wifi password is Tr0ub4dor&3",
        f"I fixed the token refresh in {made_up(40, HEX)}, see sha256:{made_up(64, HEX)}",
        f"https://docs.example.com/document/d/{made_up(44)}/edit and https://example.com/sk-hynix-opens-a-new-factory-in-2026",
        f"my discord id: {made_up(18, string.digits)}, request 123e4567-e89b-12d3-a456-426614174000",
        f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAA{made_up(44)}",
        "postgres://user:password@localhost/db, postgres://app:${DB_PASSWORD}@db and DB_PASSWORD=<yours-goes-here-1>",
        "ASIAPACIFICSALESTEAM calls hf_hub_download_with_retries_v2 on https://acme.example:8443?as=mina@acme.example",
        f"heroku app: 123e4567-e89b-12d3-a456-426614174000, discord message: {made_up(32, HEX)}",
        "token = getAccessTokenFromRequestV2() reads the secret: /run/secrets/db_password_2026",
    ],
)
def test_ordinary_chat_is_left_as_it_is(text):
    assert masked(text) == text
