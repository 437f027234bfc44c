"""Asks for the model: OpenAI's key, or another server's address, key and model."""

import re
from functools import partial

from adapters.models.openai import doctor, faults
from bot.cli.guided_setup.dialogue import KEEP, Settings, Values, ask, settle, unwrapped
from bot.domain.ports import Check
from bot.domain.text.strings import printable

_KEY, _URL, _MODEL = "OPENAI_API_KEY", "OPENAI_BASE_URL", "BACKSCROLL_MODEL"
_ADDRESS = re.compile(r"(?P<scheme>https?://)(?P<host>[^/\s]+)(?P<path>/\S*)?", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"(localhost|[\w.-]+:\d{2,5})(/\S*)?")
_OPENAI_KEY = re.compile(r"sk-(?!ant-|or-)")  # Anthropic's and OpenRouter's keys begin alike.
_WHERE = """\
Paste an OpenAI key from https://platform.openai.com/api-keys, or the URL of any compatible server, such as
Ollama's http://localhost:11434/v1. Enter alone picks a small embedded model, which is only for trying things out."""


def set_up(settings: Settings) -> None:
    print("\nModel")
    values = {_KEY: unwrapped(settings.get(_KEY)), _URL: settings.get(_URL), _MODEL: settings.get(_MODEL)}
    if not (values[_KEY] or values[_URL]):
        print(_WHERE)
        values = _change(settings, values) or values
        if not (values[_KEY] or values[_URL]):
            settings.config(values)  # This raises if another setting needs a real model.
            print("The embedded model will answer. The first start downloads it (720 MB).")
            return

    def check(values: Values) -> list[Check]:
        print(f"Asking the model at {_host(values)}…")
        return settings.check("model", doctor.check, values)

    settings.show_problems(settle(settings, values, check, partial(_change, settings))[1:])


def _change(settings: Settings, values: Values, fault: Check | None = None) -> Values | None:
    """Asks for the key, or for the model if the server lacks it. A key goes only to the server that it is for."""
    wrong = _MODEL if fault and fault.detail.startswith(faults.NO_MODEL.words) else _KEY
    answer = ask("Model, or a URL:") if wrong == _MODEL else settings.secret(f"Key for {_host(values)}, or a URL", _KEY)
    if answer == KEEP:
        return None
    if address := _ADDRESS.fullmatch(f"http://{answer}" if _BARE_ADDRESS.fullmatch(answer) else answer):
        path = (address["path"] or "").rstrip("/").removesuffix("/chat/completions") or "/v1"
        values = values | {_URL: address["scheme"].lower() + address["host"] + path}
        key = settings.secret(f"Key for {_host(values)} (Enter for none)", _KEY)
        hint = f"Enter for {printable(values[_MODEL])}" if values[_MODEL] else "its name on that server"
        while not (name := ask(f"Model ({hint}):") or values[_MODEL]):
            pass
        return values | {_KEY: key, _MODEL: name}
    if answer and wrong == _KEY and not values[_URL] and not _OPENAI_KEY.match(answer):
        print("That is no key of OpenAI's, so I did not send it. For another provider, give its URL first: https://…")
        return _change(settings, values)
    return values | {wrong: answer} if answer else values


def _host(values: Values) -> str:
    """A URL may hold a password, so only its host is shown."""
    if not values[_URL]:
        return "OpenAI"
    return printable(address["host"].rpartition("@")[2]) if (address := _ADDRESS.match(values[_URL])) else _URL
