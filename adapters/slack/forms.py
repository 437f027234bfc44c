"""Asks for a command's options in a modal. That carries all the state, since any process may get its submission."""

import json
from collections.abc import Iterator, Mapping
from textwrap import shorten
from typing import Any

from adapters.forms import form_fields, given_options
from adapters.slack.api import Json
from bot.commands.spec import Command, Option
from bot.domain.commands import Call, Options
from bot.domain.text.splitting import split

FORM = "command_form"
_TITLE_LENGTH, _TEXT_LENGTH = 24, 3000


def form(command: Command, call: Call, filled: Mapping[str, str]) -> dict[str, Any]:
    given = dict(call.options or {})
    fields = form_fields(command, {*given, *given_options(call.words)})
    state = {"words": call.words, "session": call.place.session, "with_threads": call.with_threads, "options": given}
    return {
        "type": "modal",
        "title": _plain(shorten(command.menu or command.meaning, _TITLE_LENGTH, placeholder="…")),
        "callback_id": FORM,
        "private_metadata": json.dumps(state | {"pressed": call.pressed}),
        "submit": _plain("Submit"),
        "blocks": [box for option in fields for box in _inputs(option, filled.get(option.name, ""))],
    }


def submitted(view: Json) -> tuple[Json, Options]:
    """Returns what the form carried, and all the options. Slack escapes nothing in what was typed there."""
    state = json.loads(view["private_metadata"])
    typed: dict[str, str] = {}
    for block in view["blocks"]:
        name = block["element"]["action_id"]
        text = view["state"]["values"][block["block_id"]][name].get("value")
        typed[name] = "\n\n".join(filter(None, [typed.get(name), text]))
    return state, typed | state["options"]


def _inputs(option: Option, text: str) -> Iterator[Json]:
    """A text that is too long for one box goes on in further ones."""
    element = {"type": "plain_text_input", "action_id": option.name, "multiline": True, "max_length": _TEXT_LENGTH}
    for number, part in enumerate(split(text, _TEXT_LENGTH) or [""]):
        yield {
            "type": "input",
            "block_id": f"{option.name}{number or ''}",
            "label": _plain("Continued" if number else option.meaning),
            "element": element | ({"initial_value": part} if part else {}),
            "optional": number > 0,
        }


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text}
