"""Makes buttons. Each carries all that a press needs, since any process may get the press."""

import json
import re
from collections.abc import Sequence
from typing import Any

from bot.domain.commands import Button, Call

BUTTON = re.compile(r"_command\d*$")  # This matches the action id of every button.


def actions(buttons: Sequence[Button], call: Call | None = None) -> list[dict[str, Any]]:
    """Returns the blocks that hold the buttons. `call` is the command that they answer, if there is one."""
    elements = [_button(button, number, call) for number, button in enumerate(buttons)]
    return [{"type": "actions", "elements": elements}] if elements else []


def _button(button: Button, number: int, call: Call | None) -> dict[str, Any]:
    state: dict[str, str | bool] = {"words": button.words, "form": button.form}
    if call:  # A press must not reach further than its command did.
        state |= {"session": call.place.session, "with_threads": call.with_threads and not call.message_id}
    return {
        "type": "button",
        "action_id": f"{button.id}_command{number or ''}",
        "text": {"type": "plain_text", "text": button.label[:75]},
        "value": json.dumps(state),
        **({} if button.style == "secondary" else {"style": button.style}),
    }
