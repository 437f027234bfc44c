"""Asks for a command's options in a modal. That carries all the state, since any process may get its submission."""

import json
from typing import Any

from adapters.forms import form_fields
from adapters.slack.api import Json
from bot.commands.spec import Command, Option
from bot.domain.commands import Call, Options

FORM = "command_form"
_TITLE_LENGTH, _TEXT_LENGTH = 24, 3000


def form(command: Command, call: Call) -> dict[str, Any]:
    given = dict(call.options or {})
    state = {"words": call.words, "session": call.place.session, "with_threads": call.with_threads, "options": given}
    return {
        "type": "modal",
        "title": _plain((command.menu or command.name)[:_TITLE_LENGTH]),
        "callback_id": FORM,
        "private_metadata": json.dumps(state),
        "submit": _plain("Submit"),
        "blocks": [_input(option) for option in form_fields(command, given)],
    }


def submitted(view: Json) -> tuple[Json, Options]:
    """Returns what the form carried, and all the options. Slack escapes nothing in what was typed there."""
    state = json.loads(view["private_metadata"])
    typed = {name: block[name].get("value") or "" for name, block in view["state"]["values"].items()}
    return state, typed | state["options"]


def _input(option: Option) -> Json:
    element = {"type": "plain_text_input", "action_id": option.name, "multiline": True, "max_length": _TEXT_LENGTH}
    return {"type": "input", "block_id": option.name, "label": _plain(option.meaning), "element": element}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text}
