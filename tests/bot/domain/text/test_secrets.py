"""Every key here is made up, and put together when the test runs."""

import random
import string

import pytest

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
    "around", ["postgres://app:{}@db.internal/shop", "ACME_API_KEY={}", "Authorization: Bearer {}", "the token is {}."]
)
def test_a_secret_of_no_known_make_is_masked_by_its_place_and_only_once(around):
    assert masked(around.format(made_up(32))) == masked(around.format(MASK)) == around.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "the locker code is 4711, and the wifi password is Tr0ub4dor&3",
        f"I fixed the token refresh in {made_up(40, HEX)}, see sha256:{made_up(64, HEX)}",
        f"https://docs.example.com/document/d/{made_up(44)}/edit and https://example.com/sk-hynix-opens-a-new-factory-in-2026",
        f"my discord id: {made_up(18, string.digits)}, request 123e4567-e89b-12d3-a456-426614174000",
        f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAA{made_up(44)}",
        "token = getAccessTokenFromRequestV2() reads the secret: /run/secrets/db_password_2026",
    ],
)
def test_ordinary_chat_is_left_as_it_is(text):
    assert masked(text) == text
